//! Spares a round trip to another type, by computing in the type where it starts and ends.
//!
//! Indices are often widened and then truncated, and the bits of a float changed as an integer.

use downhaul_dialects::llvm::{
    Add, And, Bitcast, Constant, LShr, Mul, Or, SExt, Shl, ShuffleVector, Sub, XOr, ZExt,
};
use downhaul_ir::{self as ir, OpDef};

use super::Selector;
use super::value::{Value, constant_lane, shape};
use crate::machine::Machine;
use crate::shape::{Element, Op, Shape, Sign};

/// How many ops are looked through.
const DEPTH: u32 = 4;

/// The low bits of their results depend only on those of their operands.
static MODULAR: [(&OpDef, Op); 6] = [
    (Add::DEF, Op::Add),
    (Sub::DEF, Op::Subtract),
    (Mul::DEF, Op::Multiply),
    (And::DEF, Op::And),
    (Or::DEF, Op::Or),
    (XOr::DEF, Op::Xor),
];
static SHIFTS: [(&OpDef, Op); 2] =
    [(Shl::DEF, Op::ShiftLeft), (LShr::DEF, Op::ShiftRight(Sign::Unsigned))];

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

    /// `None` unless that is cheaper than to narrow the value.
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
        if let Some(shift) = op.get::<LShr>() {
            return self.shifted_bits(shift, to, depth);
        }
        let (_, operation) = MODULAR.into_iter().find(|row| row.0 == op.def() && depth > 0)?;
        let operands = [
            self.low_bits(op.operand(0), to, depth - 1)?,
            self.low_bits(op.operand(1), to, depth - 1)?,
        ];
        Some(self.apply(operation, &operands))
    }

    fn shifted_bits(&mut self, shift: LShr<'m>, to: Element, depth: u32) -> Option<Value> {
        let ([wide, by], mut source) = (self.operands(*shift), shift.lhs());
        // A `bf16` is computed with as the upper half of an `f32`.
        while let Some(cast) = source.producer::<Bitcast>() {
            source = cast.arg();
        }
        let by = by.uniform.filter(|&by| by <= (wide.shape.element.bits() - to.bits()).into())?;
        match source.producer::<Shl>().filter(|_| source.ty() == shift.lhs().ty()) {
            Some(up) if self.value(up.rhs()).uniform == Some(by) => {
                self.low_bits(up.lhs(), to, depth.checked_sub(1)?)
            }
            _ => (by == 32 && to == Element::Int(32) && wide.shape.element.is_whole())
                .then(|| self.halves(wide, to, 1)),
        }
    }

    /// A scalar as a vector of one lane, if it is made of nothing but the bits of floats.
    pub(super) fn among_floats(&mut self, integer: ir::Value<'m>) -> Option<Value> {
        self.in_one_lane(integer, DEPTH).filter(|bits| bits.uniform.is_none())
    }

    fn in_one_lane(&mut self, value: ir::Value<'m>, depth: u32) -> Option<Value> {
        let (op, lane) = (value.op()?, Shape::vector(shape(value).element, 1));
        if let Some(bits) = constant_lane(value, 0) {
            return Some(self.uniform(lane, bits));
        }
        if let Some(cast) = op.get::<Bitcast>() {
            let float = self.value(cast.arg());
            let is_scalar = float.shape.element.is_float() && !float.shape.is_vector;
            return is_scalar.then_some(Value { shape: lane, ..float });
        }
        let &(_, operation) =
            MODULAR.iter().chain(&SHIFTS).find(|row| row.0 == op.def() && depth > 0)?;
        let operands = [
            self.in_one_lane(op.operand(0), depth - 1)?,
            self.in_one_lane(op.operand(1), depth - 1)?,
        ];
        self.directly(operation, &operands)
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
