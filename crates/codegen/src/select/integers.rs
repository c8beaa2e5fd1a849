//! Operations on integers, composed of simpler ones.

use downhaul_dialects::llvm::{self, ICmpPredicate, LShr, Shl};
use downhaul_ir as ir;

use super::Selector;
use super::conditions::Condition;
use super::value::Value;
use crate::machine::Machine;
use crate::shape::Sign::{Signed, Unsigned};
use crate::shape::{Conversion, Element, Op};

impl<'m, M: Machine> Selector<'m, M> {
    /// `x << n | x >> (bits - n)`
    pub(super) fn rotation(&mut self, op: llvm::Or<'m>) -> Option<Value> {
        let shifts = |left: ir::Value<'m>, right: ir::Value<'m>| {
            left.producer::<Shl>().zip(right.producer::<LShr>())
        };
        let (left, right) = shifts(op.lhs(), op.rhs()).or_else(|| shifts(op.rhs(), op.lhs()))?;
        let ([x, by], [_, rest]) = (self.operands(*left), self.operands(*right));
        let (bits, by_bits) = (x.shape.element.bits().into(), by.uniform?);
        let is_rotation = left.lhs() == right.lhs()
            && matches!(bits, 32 | 64)
            && (1..bits).contains(&by_bits)
            && rest.uniform == Some(bits - by_bits);
        is_rotation.then(|| self.directly(Op::RotateLeft, &[x, by]))?
    }

    /// What a constant operand makes cheaper than the machine's own instruction.
    pub(super) fn by_constant(&mut self, op: Op, operands: &[Value]) -> Option<Value> {
        let (x, bits) = match (op, operands) {
            _ if operands[0].shape.element.is_float() => return None,
            (Op::Add | Op::Multiply, &[a, b]) if a.uniform.is_some() => (b, a.uniform?),
            (_, &[a, b]) => (a, b.uniform?),
            _ => return None,
        };
        match (op, bits) {
            (Op::Add | Op::Subtract | Op::Or | Op::Xor | Op::ShiftLeft | Op::ShiftRight(_), 0) => {
                Some(x)
            }
            (Op::Multiply, _) if bits.is_power_of_two() => {
                Some(self.with(Op::ShiftLeft, x, bits.ilog2().into()))
            }
            (Op::Quotient(sign), _) => self.quotient(x, bits, sign),
            (Op::Remainder(Unsigned), _) if bits.is_power_of_two() => {
                Some(self.with(Op::And, x, bits - 1))
            }
            (Op::Remainder(sign), _) => {
                let quotient = self.quotient(x, bits, sign)?;
                Some(self.remainder(operands, quotient))
            }
            _ => None,
        }
    }

    pub(super) fn compose_on_integers(&mut self, op: Op, operands: &[Value]) -> Option<Value> {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let (element, bits) = (a.shape.element, a.shape.element.bits());
        Some(match (op, bits) {
            (Op::Abs, _) => {
                let zero = self.uniform(a.shape, 0);
                let negated = self.apply(Op::Subtract, &[zero, a]);
                self.select(Condition::ints(ICmpPredicate::Slt, a, zero), negated, a)
            }
            (Op::Min(sign) | Op::Max(sign), _) => {
                let above = if sign == Signed { ICmpPredicate::Sgt } else { ICmpPredicate::Ugt };
                let (yes, no) = if op == Op::Max(sign) { (a, b) } else { (b, a) };
                self.select(Condition::ints(above, a, b), yes, no)
            }
            (Op::Multiply, 64) => self.long_product(a, b),
            (Op::MultiplyHigh(sign), 32) => {
                let wide = [a, b].map(|factor| self.resize(factor, Element::Int(64), sign));
                let product = self.apply(Op::Multiply, &wide);
                let high = self.with(Op::ShiftRight(Unsigned), product, 32);
                self.resize(high, element, sign)
            }
            (Op::ShiftRight(Signed), _) if bits == 64 || b.uniform.is_some() => {
                let sign = match b.uniform.filter(|&by| by < bits.into()) {
                    Some(by) => self.uniform(a.shape, element.sign_bit() >> by),
                    None => {
                        let sign = self.uniform(a.shape, element.sign_bit());
                        self.apply(Op::ShiftRight(Unsigned), &[sign, b])
                    }
                };
                let shifted = self.apply(Op::ShiftRight(Unsigned), &[a, b]);
                self.extend_from(shifted, sign)
            }
            // Doubles are precise enough never to round a quotient up to the next integer.
            (Op::Quotient(sign), 32) => {
                let floats =
                    [a, b].map(|x| self.convert(Conversion::ToFloat(sign), x, Element::F64));
                let quotient = self.apply(Op::Divide, &floats);
                self.convert(Conversion::ToInteger(sign), quotient, element)
            }
            (Op::LeadingZeros, _) => {
                let smeared = (0..bits.ilog2()).fold(a, |x, step| {
                    let shifted = self.with(Op::ShiftRight(Unsigned), x, 1 << step);
                    self.apply(Op::Or, &[x, shifted])
                });
                let leading = self.with(Op::Xor, smeared, element.ones());
                self.apply(Op::CountOnes, &[leading])
            }
            _ => return None,
        })
    }

    /// Copies the bit `sign` into the zeros above it.
    pub(super) fn extend_from(&mut self, x: Value, sign: Value) -> Value {
        let flipped = self.apply(Op::Xor, &[x, sign]);
        self.apply(Op::Subtract, &[flipped, sign])
    }

    fn long_product(&mut self, a: Value, b: Value) -> Value {
        let mut product = self.apply(Op::MultiplyHalves, &[a, b]);
        for (x, y) in [(a, b), (b, a)] {
            if x.uniform.is_none_or(|bits| bits >> 32 != 0) {
                let high = self.with(Op::ShiftRight(Unsigned), x, 32);
                let cross = self.apply(Op::MultiplyHalves, &[high, y]);
                let cross = self.with(Op::ShiftLeft, cross, 32);
                product = self.apply(Op::Add, &[product, cross]);
            }
        }
        product
    }
}
