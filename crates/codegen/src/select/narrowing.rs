//! Computes in narrow integers what the program widens first. Indices are often treated so.

use downhaul_dialects::llvm::{Add, And, Constant, Mul, Or, SExt, ShuffleVector, Sub, XOr, ZExt};
use downhaul_ir as ir;

use super::Selector;
use super::value::{Value, constant_lane, shape};
use crate::machine::Machine;
use crate::shape::{Element, Op, Sign};

/// How many ops are looked through.
const DEPTH: u32 = 4;

/// What an integer was extended from, and how.
pub fn unextended(value: ir::Value<'_>) -> Option<(ir::Value<'_>, Sign)> {
    let signed = value.producer::<SExt>().map(|op| (op.arg(), Sign::Signed));
    signed.or(value.producer::<ZExt>().map(|op| (op.arg(), Sign::Unsigned)))
}

impl<'m, M: Machine> Selector<'m, M> {
    pub(super) fn truncation(&mut self, op: ir::Op<'m>) -> Value {
        let (wide, to) = (op.operand(0), shape(op.result(0)));
        let narrow =
            (to.is_vector && !to.element.is_mask()).then(|| self.low_bits(wide, to.element, DEPTH));
        narrow.flatten().unwrap_or_else(|| {
            let wide = self.value(wide);
            self.resize(wide, to.element, Sign::Unsigned)
        })
    }

    /// `None` unless they can be had without narrowing any vector.
    fn low_bits(&mut self, value: ir::Value<'m>, to: Element, depth: u32) -> Option<Value> {
        let (op, narrow) = (value.op()?, shape(value).of(to));
        if let Some((source, sign)) = unextended(value) {
            let source = self.value(source);
            return (source.shape.element.bits() <= to.bits())
                .then(|| self.resize(source, to, sign));
        }
        if let Some(bits) = self.value(value).uniform {
            return Some(self.uniform(narrow, bits));
        }
        if op.is::<Constant>() {
            return Some(self.constants(narrow, |lane| constant_lane(value, lane).unwrap_or(0)));
        }
        if let Some(scalar) = op.get::<ShuffleVector>().and_then(|op| self.repeated_by(op)) {
            return Some(self.splat(narrow, scalar.read_as(to)));
        }
        let modular = [
            (Add::DEF, Op::Add),
            (Sub::DEF, Op::Subtract),
            (Mul::DEF, Op::Multiply),
            (And::DEF, Op::And),
            (Or::DEF, Op::Or),
            (XOr::DEF, Op::Xor),
        ];
        let (_, operation) = modular.into_iter().find(|row| row.0 == op.def() && depth > 0)?;
        let operands = [
            self.low_bits(op.operand(0), to, depth - 1)?,
            self.low_bits(op.operand(1), to, depth - 1)?,
        ];
        Some(self.apply(operation, &operands))
    }

    /// Two halves have a cheaper product than two whole numbers.
    pub(super) fn product(&mut self, op: Mul<'m>) -> Value {
        let operands: [Value; 2] = self.operands(*op);
        let is_half = |slot: usize| match unextended(op.operand(slot)) {
            Some((source, sign)) => sign == Sign::Unsigned && shape(source).element.bits() <= 32,
            None => operands[slot]
                .uniform
                .is_some_and(|bits| bits >> 32 == 0 && !bits.is_power_of_two()),
        };
        let is_long = operands[0].shape.element == Element::Int(64) && operands[0].shape.is_vector;
        self.apply(
            if is_long && is_half(0) && is_half(1) { Op::MultiplyHalves } else { Op::Multiply },
            &operands,
        )
    }
}
