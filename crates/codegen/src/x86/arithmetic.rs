//! The instructions for operations on lanes, comparisons and blends.

use downhaul_dialects::llvm::{FCmpPredicate, ICmpPredicate};

use super::table::Name::{self, *};
use super::{Instruction, MASK, X86};
use crate::code::{Address, Effect, Kind, Reg};
use crate::machine::{Arithmetic, Lanes, Memory, Selecting};
use crate::shape::Extreme::{Greatest, Least};
use crate::shape::Sign::{Signed, Unsigned};
use crate::shape::{Conversion, Element, Op, Predicate, Rounding, Shape, Sign};

/// Which machines have an instruction.
#[derive(Clone, Copy)]
enum Has {
    All(Name),
    Avx512(Name),
    Neither,
}

use Has::{All, Avx512, Neither};

/// For lanes of 1, 2, 4 and 8 bytes.
fn on_integers(op: Op) -> [Has; 4] {
    match op {
        Op::Add => [Paddb, Paddw, Paddd, Paddq].map(All),
        Op::Subtract => [Psubb, Psubw, Psubd, Psubq].map(All),
        Op::Multiply => [Neither, All(Pmullw), All(Pmulld), Avx512(Pmullq)],
        Op::MultiplyHigh(Signed) => [Neither, All(Pmulhw), Neither, Neither],
        Op::MultiplyHigh(Unsigned) => [Neither, All(Pmulhuw), Neither, Neither],
        Op::MultiplyHalves => [Neither, Neither, Neither, All(Pmuludq)],
        Op::Abs => [All(Pabsb), All(Pabsw), All(Pabsd), Avx512(Pabsq)],
        Op::And => [All(Pand); 4],
        Op::Or => [All(Por); 4],
        Op::Xor => [All(Pxor); 4],
        Op::AndNot => [All(Andnps); 4],
        Op::Min(Signed) => [All(Pminsb), All(Pminsw), All(Pminsd), Avx512(Pminsq)],
        Op::Min(Unsigned) => [All(Pminub), All(Pminuw), All(Pminud), Avx512(Pminuq)],
        Op::Max(Signed) => [All(Pmaxsb), All(Pmaxsw), All(Pmaxsd), Avx512(Pmaxsq)],
        Op::Max(Unsigned) => [All(Pmaxub), All(Pmaxuw), All(Pmaxud), Avx512(Pmaxuq)],
        Op::ShiftLeft => [Neither, Avx512(Psllvw), All(Psllvd), All(Psllvq)],
        Op::ShiftRight(Unsigned) => [Neither, Avx512(Psrlvw), All(Psrlvd), All(Psrlvq)],
        Op::ShiftRight(Signed) => [Neither, Avx512(Psravw), All(Psravd), Avx512(Psravq)],
        Op::LeadingZeros => [Neither, Neither, Avx512(Plzcntd), Avx512(Plzcntq)],
        _ => [Neither; 4],
    }
}

/// The same, with an immediate for the second operand.
fn on_integers_by(op: Op) -> [Has; 4] {
    match op {
        Op::ShiftLeft => [Neither, All(Psllw), All(Pslld), All(Psllq)],
        Op::ShiftRight(Unsigned) => [Neither, All(Psrlw), All(Psrld), All(Psrlq)],
        Op::ShiftRight(Signed) => [Neither, All(Psraw), All(Psrad), Avx512(Psraq)],
        Op::RotateLeft => [Neither, Neither, Avx512(Prold), Avx512(Prolq)],
        _ => [Neither; 4],
    }
}

/// For vectors of `f32` and `f64`, and then for scalars, with an immediate.
fn on_floats(op: Op) -> ([Has; 4], i32) {
    // No exception is raised for a result that is inexact.
    let round = |mode: i32| ([Roundps, Roundpd, Roundss, Roundsd].map(All), 8 | mode);
    // The result has the sign of the operand that is chosen.
    let range = |mode: i32| ([Rangeps, Rangepd, Rangess, Rangesd].map(Avx512), 4 | mode);
    let names = match op {
        Op::Add => [Addps, Addpd, Addss, Addsd],
        Op::Subtract => [Subps, Subpd, Subss, Subsd],
        Op::Multiply => [Mulps, Mulpd, Mulss, Mulsd],
        Op::Divide => [Divps, Divpd, Divss, Divsd],
        Op::Sqrt => [Sqrtps, Sqrtpd, Sqrtss, Sqrtsd],
        Op::Pick(Least) => [Minps, Minpd, Minss, Minsd],
        Op::Pick(Greatest) => [Maxps, Maxpd, Maxss, Maxsd],
        Op::MultiplyAdd => [Fmadd213ps, Fmadd213pd, Fmadd213ss, Fmadd213sd],
        Op::MultiplySubtract => [Fmsub213ps, Fmsub213pd, Fmsub213ss, Fmsub213sd],
        Op::SubtractProduct => [Fnmadd213ps, Fnmadd213pd, Fnmadd213ss, Fnmadd213sd],
        Op::And => [Andps; 4],
        Op::Or => [Orps; 4],
        Op::Xor => [Xorps; 4],
        Op::Round(Rounding::TiesToEven) => return round(0),
        Op::Round(Rounding::Down) => return round(1),
        Op::Round(Rounding::Up) => return round(2),
        Op::Round(Rounding::TowardZero) => return round(3),
        Op::OfNumbers(Least) => return range(0),
        Op::OfNumbers(Greatest) => return range(1),
        _ => return ([Neither; 4], 0),
    };
    (names.map(All), 0)
}

/// On general registers, and the same with an immediate.
fn on_scalars(op: Op) -> Option<(Name, Option<Name>)> {
    Some(match op {
        Op::Add => (Add, None),
        Op::Subtract => (Sub, None),
        Op::Multiply => (Imul, Some(ImulBy)),
        Op::And => (And, Some(AndBy)),
        Op::Or => (Or, Some(OrBy)),
        Op::Xor => (Xor, Some(XorBy)),
        Op::ShiftLeft => (Shlx, Some(ShlBy)),
        Op::ShiftRight(Unsigned) => (Shrx, Some(ShrBy)),
        Op::ShiftRight(Signed) => (Sarx, Some(SarBy)),
        Op::RotateLeft => (RolBy, Some(RolBy)),
        Op::CountOnes => (Popcnt, None),
        Op::LeadingZeros => (Lzcnt, None),
        Op::Quotient(Unsigned) => (Quotient, None),
        Op::Quotient(Signed) => (SignedQuotient, None),
        Op::Remainder(Unsigned) => (Remainder, None),
        Op::Remainder(Signed) => (SignedRemainder, None),
        Op::MultiplyHigh(Unsigned) => (HighProduct, None),
        Op::MultiplyHigh(Signed) => (SignedHighProduct, None),
        _ => return None,
    })
}

/// The column of a table of instructions on integers.
pub fn by_bytes(shape: Shape) -> usize {
    shape.element.bytes().ilog2() as usize
}

/// The column of a table of instructions on floats.
fn by_format(shape: Shape) -> usize {
    usize::from(shape.element == Element::F64) + 2 * usize::from(!shape.is_vector)
}

impl Arithmetic for X86 {
    fn lanewise(&mut self, op: Op, shape: Shape, operands: &[Reg]) -> Option<Reg> {
        if shape.is_general() {
            self.on_general(op, shape, operands)
        } else if shape.element.is_float() {
            let (names, immediate) = on_floats(op);
            let opcode = self.present(names[by_format(shape)])?.of(shape).with(immediate);
            // A scalar instruction copies its upper lanes from an operand, and would wait for it.
            let twice = [operands[0]; 2];
            let operands =
                if opcode.form().inputs.len() > operands.len() { &twice } else { operands };
            Some(self.emit(opcode, self.kind(shape), operands))
        } else if self.kind(shape) == MASK {
            let names = [(Op::And, Kand), (Op::Or, Kor), (Op::Xor, Kxor), (Op::AndNot, Kandn)];
            let (_, name) = names.into_iter().find(|row| row.0 == op)?;
            Some(self.emit(name.at(0), MASK, operands))
        } else {
            self.on_vectors(op, shape, operands)
        }
    }

    fn convert(&mut self, conversion: Conversion, from: Shape, to: Shape, x: Reg) -> Option<Reg> {
        self.converted(conversion, from, to, x)
    }

    fn compare(&mut self, predicate: Predicate, shape: Shape, operands: [Reg; 2]) -> (Reg, bool) {
        let (name, immediate) = match (predicate, self.has_avx512()) {
            (Predicate::Float(predicate), has_masks) => {
                let names = [[Cmpps, Cmppd, Cmpss, Cmpsd], [Kcmpps, Kcmppd, Kcmpss, Kcmpsd]];
                (names[usize::from(has_masks)][by_format(shape)], float_relation(predicate))
            }
            (Predicate::Int(predicate), true) => {
                let (sign, relation) = integer_relation(predicate);
                let names =
                    [[Kpcmpb, Kpcmpw, Kpcmpd, Kpcmpq], [Kpcmpub, Kpcmpuw, Kpcmpud, Kpcmpuq]];
                (names[usize::from(sign == Unsigned)][by_bytes(shape)], relation)
            }
            (Predicate::Int(predicate), false) => {
                return self.compare_integers(predicate, shape, operands);
            }
        };
        (self.emit(name.of(shape).with(immediate), self.kind(shape.mask()), &operands), false)
    }

    fn blend(&mut self, shape: Shape, mask: Reg, yes: Reg, no: Reg) -> Reg {
        let [is_yes, is_no] = [yes, no].map(|choice| self.builder.repeated(choice));
        if self.has_avx512() {
            let (names, operands): (_, &[Reg]) = match is_no {
                Some(0) => ([Keep8, Keep16, Keep32, Keep64], &[yes]),
                _ => ([Pblendmb, Pblendmw, Blendmps, Blendmpd], &[no, yes]),
            };
            let blend = Instruction::new(names[by_bytes(shape)].of(shape), operands, Effect::None);
            return self.builder.compute(blend.under(mask), self.kind(shape));
        }
        match (is_yes, is_no) {
            (Some(u64::MAX), Some(0)) => mask,
            (_, Some(0)) => self.on(Andps, shape, &[mask, yes]),
            (Some(0), _) => self.on(Andnps, shape, &[mask, no]),
            (Some(u64::MAX), _) => self.on(Orps, shape, &[mask, no]),
            _ => self.on(
                [Pblendvb, Pblendvb, Blendvps, Blendvpd][by_bytes(shape)],
                shape,
                &[no, yes, mask],
            ),
        }
    }

    fn mask_bits(&mut self, shape: Shape, mask: Reg) -> Reg {
        let opcode = match shape.element.bytes() {
            _ if self.has_avx512() => KmovOut.at(0),
            4 => Movmskps.of(shape),
            _ => Movmskpd.of(shape),
        };
        self.emit(opcode, Kind::INTEGER, &[mask])
    }
}

impl X86 {
    fn present(&self, has: Has) -> Option<Name> {
        match has {
            All(name) => Some(name),
            Avx512(name) => self.has_avx512().then_some(name),
            Neither => None,
        }
    }

    /// A constant in a general register, if an instruction of this width can hold it.
    pub(super) fn immediate(&self, shape: Shape, reg: Reg) -> Option<i32> {
        let bits = shape.element.extend(self.builder.repeated(reg)?, Signed);
        (bits as i64).try_into().ok()
    }

    fn on_general(&mut self, op: Op, shape: Shape, operands: &[Reg]) -> Option<Reg> {
        let (name, by) = on_scalars(op)?;
        let (mut a, mut b) = (operands[0], operands[operands.len() - 1]);
        if matches!(name, Add | Imul | And | Or | Xor) && self.immediate(shape, a).is_some() {
            (a, b) = (b, a);
        }
        let multiple = |scale: i32| Address::of(a).indexed(a, scale as u8);
        Some(match (name, self.immediate(shape, b), by) {
            // `lea` leaves its operands as they are.
            (Add, Some(number), _) => self.locate(Address::of(a).plus(number)),
            (Sub, Some(number), _) if number != i32::MIN => {
                self.locate(Address::of(a).plus(-number))
            }
            (Imul, Some(factor @ (3 | 5 | 9)), _) => self.locate(multiple(factor - 1)),
            (Shlx, Some(1), _) => self.locate(multiple(1)),
            (Shlx | Shrx | Sarx, Some(number), Some(by)) => {
                self.emit(by.of(shape).with(number & 63), Kind::INTEGER, &[a])
            }
            (_, Some(number), Some(by)) => {
                self.emit(by.of(shape).with(number), Kind::INTEGER, &[a])
            }
            (Sub, ..) if self.immediate(shape, a) == Some(0) => self.on(Neg, shape, &[b]),
            (HighProduct | SignedHighProduct, ..) if shape.bytes() < 8 => return None,
            (Quotient | SignedQuotient | Remainder | SignedRemainder, ..) => {
                let division = Instruction::new(name.of(shape), operands, Effect::Pinned);
                self.builder.compute(division, Kind::INTEGER)
            }
            _ => self.on(name, shape, operands),
        })
    }

    fn on_vectors(&mut self, op: Op, shape: Shape, operands: &[Reg]) -> Option<Reg> {
        let (x, by) = (operands[0], operands.get(1).and_then(|&reg| self.uniform(shape, reg)));
        if let Some((name, by)) = self.present(on_integers_by(op)[by_bytes(shape)]).zip(by) {
            return Some(self.emit(
                name.of(shape).with(by.min(255) as i32),
                self.kind(shape),
                &[x],
            ));
        }
        let of = |bits: u32| Shape::vector(Element::Int(bits), (shape.bytes() * 8).div_ceil(bits));
        match (op, shape.element.bits(), by) {
            // Bytes are shifted in pairs, and lose what crosses between them.
            (Op::ShiftLeft | Op::ShiftRight(Unsigned), 8, Some(by @ ..8)) => {
                let kept = if op == Op::ShiftLeft { 0xff << by & 0xff } else { 0xff >> by };
                let (by, kept) = (self.constant(of(16), &[by]), self.constant(shape, &[kept]));
                let shifted = self.on_vectors(op, of(16), &[x, by])?;
                Some(self.on(Pand, shape, &[shifted, kept]))
            }
            (Op::RotateLeft, bits, Some(by)) if by % 8 == 0 => {
                let (size, by) = (bits / 8, by as u32 / 8);
                let picks = (0..shape.bytes())
                    .map(|at| Some((0, at - at % size + (at + size - by) % size)));
                Some(self.shuffle(of(8), [x; 2], &Vec::from_iter(picks)))
            }
            // The count of each half of a byte is looked up, and neighbours are added.
            (Op::CountOnes, bits, _) => {
                let bytes = Shape::vector(Element::Int(8), self.kind(shape).bytes.into());
                let counts =
                    Vec::from_iter((0..bytes.lanes).map(|half| (half % 16).count_ones().into()));
                let [counts, low, one, zero] =
                    [&counts[..], &[15], &[1], &[0]].map(|lanes| self.constant(bytes, lanes));
                let high = self.emit(Psrlw.of(shape).with(4), self.kind(shape), &[x]);
                let halves = [x, high].map(|half| {
                    let half = self.on(Pand, shape, &[half, low]);
                    self.on(Pshufb, shape, &[counts, half])
                });
                let sums = match bits {
                    8 => &[][..],
                    16 => &[(Pmaddubsw, one)],
                    32 => &[(Pmaddubsw, one), (Pmaddwd, self.constant(of(16), &[1]))],
                    _ => &[(Psadbw, zero)],
                };
                let in_bytes = self.on(Paddb, shape, &halves);
                Some(
                    sums.iter()
                        .fold(in_bytes, |x, &(name, other)| self.on(name, shape, &[x, other])),
                )
            }
            (Op::MultiplyHigh(sign), 32, Some(_)) => {
                let (name, kind) =
                    (if sign == Signed { Pmuldq } else { Pmuludq }, self.kind(shape));
                let odd = self.emit(Psrlq.of(shape).with(32), kind, &[x]);
                let products = [x, odd].map(|factor| self.on(name, shape, &[factor, operands[1]]));
                let picks = (0..shape.lanes).map(|lane| Some((lane as u8 % 2, lane | 1)));
                Some(self.shuffle(shape, products, &Vec::from_iter(picks)))
            }
            _ => self
                .present(on_integers(op)[by_bytes(shape)])
                .map(|name| self.on(name, shape, operands)),
        }
    }

    /// AVX2 knows only whether integers are equal, or greater with their signs.
    fn compare_integers(
        &mut self,
        predicate: ICmpPredicate,
        shape: Shape,
        [a, b]: [Reg; 2],
    ) -> (Reg, bool) {
        use ICmpPredicate::*;
        let equal = [Pcmpeqb, Pcmpeqw, Pcmpeqd, Pcmpeqq][by_bytes(shape)];
        let (mut pair, is_strict) = match predicate {
            Eq | Ne => return (self.on(equal, shape, &[a, b]), predicate == Ne),
            Sgt | Ugt => ([a, b], true),
            Slt | Ult => ([b, a], true),
            Sle | Ule => ([a, b], false),
            Sge | Uge => ([b, a], false),
        };
        if integer_relation(predicate).0 == Unsigned {
            let name = on_integers(Op::Min(Unsigned))[by_bytes(shape)];
            if let Some(name) = self.present(name) {
                let least = self.on(name, shape, &pair);
                return (self.on(equal, shape, &[least, pair[0]]), is_strict);
            }
            let sign = self.constant(shape, &[shape.element.sign_bit()]);
            pair = pair.map(|operand| self.on(Pxor, shape, &[operand, sign]));
        }
        (self.on([Pcmpgtb, Pcmpgtw, Pcmpgtd, Pcmpgtq][by_bytes(shape)], shape, &pair), !is_strict)
    }
}

/// The immediate of `vpcmp`.
fn integer_relation(predicate: ICmpPredicate) -> (Sign, i32) {
    use ICmpPredicate::*;
    let relation = match predicate {
        Eq => 0,
        Slt | Ult => 1,
        Sle | Ule => 2,
        Ne => 4,
        Sge | Uge => 5,
        Sgt | Ugt => 6,
    };
    (if matches!(predicate, Ult | Ule | Uge | Ugt) { Unsigned } else { Signed }, relation)
}

/// The immediate of `vcmp` is the position of a predicate here.
fn float_relation(predicate: FCmpPredicate) -> i32 {
    use FCmpPredicate::*;
    let all = [Oeq, Olt, Ole, Uno, Une, Uge, Ugt, Ord, Ueq, Ult, Ule, False, One, Oge, Ogt, True];
    all.iter().position(|&own| own == predicate).expect("all are listed") as i32
}
