//! The instructions that convert between element types.

use super::arithmetic::by_bytes;
use super::table::Name::{self, *};
use super::{MASK, X86, XMM};
use crate::code::{Kind, Reg};
use crate::machine::{Lanes, Selecting};
use crate::shape::Conversion::{self, Precision, Reinterpret, Resize, ToFloat, ToInteger};
use crate::shape::Element::{self, F32, F64, Int};
use crate::shape::Shape;
use crate::shape::Sign::{Signed, Unsigned};

/// Of vectors, and whether it needs AVX-512.
fn of_vectors(conversion: Conversion, from: Element, to: Element) -> Option<(Name, bool)> {
    let either = |sign, signed: (Name, bool), unsigned| {
        if sign == Signed { signed } else { (unsigned, true) }
    };
    Some(match (conversion, from, to) {
        (Resize(sign), ..) => {
            let (signed, unsigned) = match (from.bytes(), to.bytes()) {
                (1, 2) => (Pmovsxbw, Pmovzxbw),
                (1, 4) => (Pmovsxbd, Pmovzxbd),
                (1, 8) => (Pmovsxbq, Pmovzxbq),
                (2, 4) => (Pmovsxwd, Pmovzxwd),
                (2, 8) => (Pmovsxwq, Pmovzxwq),
                (4, 8) => (Pmovsxdq, Pmovzxdq),
                (2, 1) => (Pmovwb, Pmovwb),
                (4, 1) => (Pmovdb, Pmovdb),
                (8, 1) => (Pmovqb, Pmovqb),
                (4, 2) => (Pmovdw, Pmovdw),
                (8, 2) => (Pmovqw, Pmovqw),
                (8, 4) => (Pmovqd, Pmovqd),
                _ => return None,
            };
            (if sign == Signed { signed } else { unsigned }, to.bytes() < from.bytes())
        }
        (ToFloat(sign), Int(32), F32) => either(sign, (Cvtdq2ps, false), Cvtudq2ps),
        (ToFloat(sign), Int(32), F64) => either(sign, (Cvtdq2pd, false), Cvtudq2pd),
        (ToFloat(sign), Int(64), F32) => either(sign, (Cvtqq2ps, true), Cvtuqq2ps),
        (ToFloat(sign), Int(64), F64) => either(sign, (Cvtqq2pd, true), Cvtuqq2pd),
        (ToInteger(sign), F32, Int(32)) => either(sign, (Cvttps2dq, false), Cvttps2udq),
        (ToInteger(sign), F64, Int(32)) => either(sign, (Cvttpd2dq, false), Cvttpd2udq),
        (ToInteger(sign), F32, Int(64)) => either(sign, (Cvttps2qq, true), Cvttps2uqq),
        (ToInteger(sign), F64, Int(64)) => either(sign, (Cvttpd2qq, true), Cvttpd2uqq),
        (Precision, Int(16), F32) => (Cvtph2ps, false),
        (Precision, F32, Int(16)) => (Cvtps2ph, false),
        (Precision, F32, F64) => (Cvtps2pd, false),
        (Precision, F64, F32) => (Cvtpd2ps, false),
        _ => return None,
    })
}

impl X86 {
    pub(super) fn converted(
        &mut self,
        conversion: Conversion,
        from: Shape,
        to: Shape,
        x: Reg,
    ) -> Option<Reg> {
        if !from.is_vector {
            return self.convert_scalar(conversion, from, to, x);
        }
        if self.kind(from) == MASK {
            return Some(x);
        }
        match of_vectors(conversion, from.element, to.element)? {
            (name, needs_avx512) if self.has_avx512() || !needs_avx512 => {
                Some(self.emit(name.spanning(from.bytes().max(to.bytes())), self.kind(to), &[x]))
            }
            _ => matches!(conversion, Resize(_)).then(|| self.narrow(from, to, x)),
        }
    }

    fn convert_scalar(
        &mut self,
        conversion: Conversion,
        from: Shape,
        to: Shape,
        x: Reg,
    ) -> Option<Reg> {
        let is_double = usize::from(from.element == F64 || to.element == F64);
        let (opcode, operands): (_, &[Reg]) = match (conversion, from.element, to.element) {
            (ToFloat(Unsigned) | ToInteger(Unsigned), ..) if !self.has_avx512() => return None,
            (Resize(Signed), ..) => {
                ([Movsxb.of(to), Movsxw.of(to), Movsxd.at(0)][by_bytes(from)], &[x])
            }
            (Resize(Unsigned), ..) => ([Movzxb, Movzxw, Mov][by_bytes(from)].at(0), &[x]),
            (Reinterpret, Int(_), _) => (MovdIn.of(from), &[x]),
            (Reinterpret, ..) => (MovdOut.of(to), &[x]),
            (ToFloat(sign), ..) => {
                let names =
                    if sign == Signed { [Cvtsi2ss, Cvtsi2sd] } else { [Cvtusi2ss, Cvtusi2sd] };
                // The upper lanes come from a constant, which nothing has to wait for.
                (names[is_double].of(from), &[self.constant(to, &[0]), x])
            }
            (ToInteger(Signed), ..) => ([Cvttss2si, Cvttsd2si][is_double].of(to), &[x]),
            (ToInteger(Unsigned), ..) => ([Cvttss2usi, Cvttsd2usi][is_double].of(to), &[x]),
            (Precision, Int(_), _) => (Cvtph2ps.at(0), &[self.emit(MovdIn.at(0), XMM, &[x])]),
            (Precision, _, Int(_)) => (MovdOut.at(0), &[self.emit(Cvtps2ph.at(0), XMM, &[x])]),
            (Precision, _, F64) => (Cvtss2sd.at(0), &[x, x]),
            (Precision, ..) => (Cvtsd2ss.at(0), &[x, x]),
        };
        Some(self.emit(opcode, if to.is_general() { Kind::INTEGER } else { XMM }, operands))
    }

    /// Keeps the low end of each lane. Bytes move only within each half of a register.
    fn narrow(&mut self, from: Shape, to: Shape, x: Reg) -> Reg {
        let (ratio, to) =
            (from.element.bytes() / to.element.bytes(), to.of(to.element.container()));
        let in_half = 16 / from.element.bytes();
        if to.element.bytes() == 4 || from.lanes <= in_half {
            return self.shuffle(
                to,
                [x; 2],
                &Vec::from_iter((0..to.lanes).map(|lane| Some((0, lane * ratio)))),
            );
        }
        let room = in_half * ratio;
        let picks = (0..2 * room)
            .map(|at| (at % room < in_half).then(|| (0, at - at % room + at % room * ratio)));
        let packed = self.shuffle(to.with_lanes(2 * room), [x; 2], &Vec::from_iter(picks));
        let high = self.upper(to.with_lanes(in_half), packed, room);
        self.join(to, packed, high, in_half)
    }
}
