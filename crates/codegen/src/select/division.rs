//! Quotients and remainders. By a constant they are a product and shifts, by the method of
//! Granlund and Montgomery.

use downhaul_ir as ir;

use super::Selector;
use super::value::{Parts, Value};
use crate::machine::Machine;
use crate::shape::Sign::{Signed, Unsigned};
use crate::shape::{Op, Shape, Sign};

impl<'m, M: Machine> Selector<'m, M> {
    /// A program that wants both results, as one that rounds down does, divides once.
    pub(super) fn division(&mut self, operation: Op, op: ir::Op<'m>) -> Value {
        let (operands, sign) = (self.operands::<2>(op), operation.extension().unwrap_or(Signed));
        let key = (operands.map(|operand| self.registers(operand)), operands[0].shape, sign);
        if operands[0].shape.element.is_mask() {
            return self.apply(operation, &operands);
        }
        let is_remainder = operation == Op::Remainder(sign);
        let quotient = match self.quotients.get(&key) {
            Some(&quotient) => quotient,
            None if is_remainder
                && (!operands[0].shape.is_vector || operands[1].uniform.is_some()) =>
            {
                return self.apply(operation, &operands);
            }
            None => self.apply(Op::Quotient(sign), &operands),
        };
        self.quotients.insert(key, quotient);
        if is_remainder { self.remainder(&operands, quotient) } else { quotient }
    }

    pub(super) fn remainder(&mut self, operands: &[Value], quotient: Value) -> Value {
        let multiple = self.apply(Op::Multiply, &[quotient, operands[1]]);
        self.apply(Op::Subtract, &[operands[0], multiple])
    }

    /// `None` for elements too narrow to have [`Op::MultiplyHigh`].
    pub(super) fn quotient(&mut self, x: Value, divisor: u64, sign: Sign) -> Option<Value> {
        let element = x.shape.element;
        Some(match (sign, element.extend(divisor, sign)) {
            // To divide by zero is undefined.
            (_, 0 | 1) => x,
            (Unsigned, divisor) if divisor.is_power_of_two() => {
                self.with(Op::ShiftRight(Unsigned), x, divisor.ilog2().into())
            }
            _ if element.bits() < 16 => return None,
            (Unsigned, divisor) => self.unsigned_quotient(x, divisor.into()),
            (Signed, divisor) => {
                let quotient = self.signed_quotient(x, (divisor as i64).unsigned_abs().into());
                let zero = self.uniform(x.shape, 0);
                if (divisor as i64) < 0 {
                    self.apply(Op::Subtract, &[zero, quotient])
                } else {
                    quotient
                }
            }
        })
    }

    fn unsigned_quotient(&mut self, x: Value, divisor: u128) -> Value {
        let (bits, shift) = (x.shape.element.bits(), divisor.ilog2());
        let scale = 1u128 << (bits + shift);
        let rounded_up = scale.div_ceil(divisor);
        let scaled = if rounded_up * divisor - scale <= 1 << shift {
            self.with(Op::MultiplyHigh(Unsigned), x, rounded_up as u64)
        } else {
            // The factor needs one bit more than there is, which is added without overflow.
            let factor = (((2 << shift) - divisor) << bits) / divisor + 1;
            let high = self.with(Op::MultiplyHigh(Unsigned), x, factor as u64);
            let rest = self.apply(Op::Subtract, &[x, high]);
            let half = self.with(Op::ShiftRight(Unsigned), rest, 1);
            self.apply(Op::Add, &[high, half])
        };
        self.with(Op::ShiftRight(Unsigned), scaled, shift.into())
    }

    fn signed_quotient(&mut self, x: Value, divisor: u128) -> Value {
        let (bits, mut shift) = (x.shape.element.bits(), divisor.ilog2());
        if divisor == 1 {
            return x;
        }
        let scale = 1u128 << (bits + shift - 1);
        let short = scale.div_ceil(divisor);
        let sign = self.with(Op::ShiftRight(Signed), x, (bits - 1).into());
        let (scaled, correction) = if divisor.is_power_of_two() {
            let top = if shift == 1 { x } else { sign };
            let bias = self.with(Op::ShiftRight(Unsigned), top, (bits - shift).into());
            (self.apply(Op::Add, &[x, bias]), self.uniform(x.shape, 0))
        } else if short * divisor - scale <= 1 << shift {
            shift -= 1;
            (self.with(Op::MultiplyHigh(Signed), x, short as u64), sign)
        } else {
            // The factor has its top bit set, so as a signed number it is short of `x` once.
            let factor = (2 * scale).div_ceil(divisor);
            let high = self.with(Op::MultiplyHigh(Signed), x, factor as u64);
            (self.apply(Op::Add, &[high, x]), sign)
        };
        let floor = self.with(Op::ShiftRight(Signed), scaled, shift.into());
        self.apply(Op::Subtract, &[floor, correction])
    }
}

/// The operands of a division, and how they are read.
pub type Division = ([Parts; 2], Shape, Sign);
