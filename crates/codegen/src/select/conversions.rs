//! Conversions between element types.

use downhaul_dialects::llvm::{FCmpPredicate, FPExt, ICmpPredicate};
use downhaul_ir as ir;
use smallvec::SmallVec;

use super::conditions::Condition;
use super::round_trips::unextended;
use super::value::{Value, shape};
use super::{Reason, Selector};
use crate::code::Class;
use crate::machine::Machine;
use crate::shape::Element::{F32, F64, Int, Mask};
use crate::shape::Sign::{Signed, Unsigned};
use crate::shape::{Conversion, Element, Op, Sign};

impl<'m, M: Machine> Selector<'m, M> {
    pub(super) fn cast(&mut self, conversion: Conversion, op: ir::Op<'m>) -> Result<Value, Reason> {
        let ([x], to) = (self.operands(op), shape(op.result(0)));
        match (conversion, x.shape.element, to.element) {
            (Conversion::Reinterpret, ..) if x.shape.of(to.element) != to => self.recut(x, to),
            (Conversion::Reinterpret, Int(_), F32 | F64)
                if !to.is_vector
                    && let Some(bits) = self.among_floats(op.operand(0)) =>
            {
                Ok(Value { shape: to, ..bits })
            }
            (Conversion::Precision, ..)
                if let Some(widened) = op.operand(0).producer::<FPExt>()
                    && widened.arg().ty() == op.result(0).ty() =>
            {
                Ok(self.value(widened.arg()))
            }
            (Conversion::ToFloat(_), _, Int(_))
            | (Conversion::ToInteger(_), Int(_), _)
            | (Conversion::Precision, F64, Int(_)) => Err("it reaches `f16` only through `f32`"),
            (Conversion::ToFloat(sign), ..)
                if let Some((narrow, own)) = unextended(op.operand(0))
                    && (own == sign || own == Unsigned) =>
            {
                let narrow = self.value(narrow);
                Ok(self.convert(Conversion::ToFloat(own), narrow, to.element))
            }
            _ => Ok(self.convert(conversion, x, to.element)),
        }
    }

    pub(super) fn convert(&mut self, conversion: Conversion, x: Value, to: Element) -> Value {
        let from = x.shape.element;
        match conversion {
            Conversion::Resize(sign) => self.resize(x, to, sign),
            Conversion::Reinterpret if to.is_mask() => x,
            Conversion::Reinterpret if let Some(bits) = x.uniform => {
                self.uniform(x.shape.of(to), bits)
            }
            Conversion::Reinterpret if x.shape.is_general() == x.shape.of(to).is_general() => {
                x.read_as(to)
            }
            Conversion::ToFloat(sign) if !matches!(from, Int(32 | 64)) => {
                let wide = self.resize(x, Int(if from.bits() < 32 { 32 } else { 64 }), sign);
                self.convert(Conversion::ToFloat(Signed), wide, to)
            }
            Conversion::ToInteger(_) if !matches!(to, Int(32 | 64)) => {
                let wide = Int(if to.bits() < 32 { 32 } else { 64 });
                let wide = self.convert(Conversion::ToInteger(Signed), x, wide);
                self.resize(wide, to, Signed)
            }
            Conversion::Precision if (from, to) == (Int(16), F64) => {
                let single = self.convert(conversion, x, F32);
                self.convert(conversion, single, to)
            }
            _ => self
                .by_machine(conversion, x, to)
                .unwrap_or_else(|| self.composed(conversion, x, to)),
        }
    }

    fn by_machine(&mut self, conversion: Conversion, x: Value, to: Element) -> Option<Value> {
        let is_in_vectors = self.machine.kind(x.shape).class == Class::Vector;
        if matches!(conversion, Conversion::Resize(_))
            && (x.shape.element.bytes(), to.bytes()) == (8, 4)
            && is_in_vectors
        {
            return Some(self.halves(x, to, 0));
        }
        self.try_build(x.shape.of(to), self.part_lanes(x.shape), &mut |s, piece, first| {
            let source = s.slice(x, first, piece.lanes);
            s.machine.convert(conversion, x.shape.whole().with_lanes(piece.lanes), piece, source)
        })
    }

    /// Of each lane of 8 bytes, the low half or the high one. One shuffle does it for two parts.
    pub(super) fn halves(&mut self, x: Value, to: Element, which: u32) -> Value {
        let step = self.part_lanes(x.shape);
        self.build(x.shape.of(to), |s, part, first| {
            let sources = [first, first + part.lanes - 1].map(|lane| s.part(x, lane));
            let picks =
                (0..part.lanes).map(|lane| Some(((lane / step) as u8, lane % step * 2 + which)));
            s.machine.shuffle(part.of(Int(32)), sources, &SmallVec::<[_; 16]>::from_iter(picks))
        })
    }

    /// Between integers, of which a mask has one bit.
    pub(super) fn resize(&mut self, x: Value, to: Element, sign: Sign) -> Value {
        let resized = self.resize_bits(x, to, sign);
        self.keep_truth(x, resized)
    }

    fn resize_bits(&mut self, x: Value, to: Element, sign: Sign) -> Value {
        let (from, shape) = (x.shape.element, x.shape.of(to));
        if let Some(bits) = x.uniform {
            return self.uniform(shape, from.extend(bits, sign));
        }
        match (from, to) {
            _ if from.bits() == to.bits() => x,
            (Mask(_), _) => {
                let [yes, no] = [from.extend(1, sign), 0].map(|bits| self.uniform(shape, bits));
                self.select(Condition::Is(x), yes, no)
            }
            (_, Mask(_)) => {
                let bit = self.with(Op::And, x.read_as(from.container()), 1);
                let one = self.uniform(bit.shape, 1);
                self.decide(Condition::ints(ICmpPredicate::Eq, bit, one))
            }
            _ if to.bits() < from.bits() && (!shape.is_vector || to.bytes() == from.bytes()) => {
                x.read_as(to)
            }
            _ if to.bits() > from.bits() && !from.is_whole() => {
                let room = Int(from.container().bits().max(if shape.is_vector { 8 } else { 32 }));
                let mut extended = self.with(Op::And, x.read_as(room), from.ones());
                if sign == Signed && from.bits() == 1 {
                    let zero = self.uniform(extended.shape, 0);
                    extended = self.apply(Op::Subtract, &[zero, extended]);
                } else if sign == Signed {
                    let sign = self.uniform(extended.shape, from.sign_bit());
                    extended = self.extend_from(extended, sign);
                }
                self.resize(extended, to, sign)
            }
            _ => self.by_machine(Conversion::Resize(sign), x, to).expect("integers can be resized"),
        }
    }

    /// A mask for lanes of so many bytes.
    pub(super) fn regrained(&mut self, mask: Value, bytes: u32) -> Value {
        match mask.uniform {
            _ if mask.shape.element == Mask(bytes) => mask,
            Some(bit) => self.uniform(mask.shape.of(Mask(bytes)), bit),
            None => {
                let resized = self.by_machine(Conversion::Resize(Signed), mask, Mask(bytes));
                resized.expect("masks can be resized").inverted_if(mask.is_inverted)
            }
        }
    }

    fn composed(&mut self, conversion: Conversion, x: Value, to: Element) -> Value {
        let (to_float, to_integer) = (Conversion::ToFloat(Signed), Conversion::ToInteger(Signed));
        match (conversion, x.shape.element, to) {
            (Conversion::ToFloat(Unsigned), Int(32), _) if !x.shape.is_vector => {
                let wide = self.resize(x, Int(64), Unsigned);
                self.convert(to_float, wide, to)
            }
            // Each half converts exactly, so that the sum is the only rounding.
            (Conversion::ToFloat(Unsigned), Int(32), _) => {
                let halves =
                    [self.with(Op::ShiftRight(Unsigned), x, 16), self.with(Op::And, x, 0xffff)];
                let [high, low] = halves.map(|half| self.convert(to_float, half, to));
                let scale = self.float(high.shape, 65536.0);
                self.apply(Op::MultiplyAdd, &[high, scale, low])
            }
            (Conversion::ToFloat(sign), Int(64), F64) => self.long_to_double(x, sign),
            // Half of a large number is converted, with its last bit kept for the rounding.
            (Conversion::ToFloat(Unsigned), ..) => {
                let is_large = Condition::ints(ICmpPredicate::Slt, x, self.uniform(x.shape, 0));
                let pieces = [self.with(Op::ShiftRight(Unsigned), x, 1), self.with(Op::And, x, 1)];
                let half = self.apply(Op::Or, &pieces);
                let fitted = self.select(is_large, half, x);
                let float = self.convert(to_float, fitted, to);
                let double = self.apply(Op::Add, &[float, float]);
                self.select(is_large, double, float)
            }
            (Conversion::ToInteger(Unsigned), ..) => {
                let limit = self.float(x.shape, to.sign_bit() as f64);
                let is_large = Condition::floats(FCmpPredicate::Oge, x, limit);
                let excess = self.apply(Op::Subtract, &[x, limit]);
                let fitted = self.select(is_large, excess, x);
                let integer = self.convert(to_integer, fitted, to);
                let restored = self.with(Op::Xor, integer, to.sign_bit());
                self.select(is_large, restored, integer)
            }
            _ => {
                assert!(x.shape.is_vector, "scalars have every other conversion");
                self.lane_by_lane(to, &[x], &mut |s, scalars| s.convert(conversion, scalars[0], to))
            }
        }
    }

    /// Puts each half into the mantissa of a power of two, and takes the powers away again.
    fn long_to_double(&mut self, x: Value, sign: Sign) -> Value {
        let [low_power, high_power] = [52, 84].map(|exponent| 2f64.powi(exponent));
        let bias: u64 = if sign == Signed { 1 << 31 } else { 0 };
        let halves = [
            (self.with(Op::And, x, u32::MAX.into()), low_power.to_bits()),
            (self.with(Op::ShiftRight(Unsigned), x, 32), high_power.to_bits() | bias),
        ];
        let [low, high] = halves.map(|(half, power)| {
            let bits = self.with(Op::Xor, half, power);
            self.convert(Conversion::Reinterpret, bits, F64)
        });
        let excess = self.float(high.shape, high_power + (bias << 32) as f64 + low_power);
        let high = self.apply(Op::Subtract, &[high, excess]);
        self.apply(Op::Add, &[high, low])
    }
}
