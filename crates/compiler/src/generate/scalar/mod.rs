//! StableHLO's pointwise ops on scalars and vectors, with every case defined that `arith` leaves
//! undefined.
//!
//! In registers integers are signless, a boolean is an `i1`, and a narrow float is held as the f32
//! of the same value. Functions here take StableHLO's element types to tell them apart.

mod convert;
mod floats;
mod integers;

use downhaul_dialects::arith;
use downhaul_dialects::downhaul::Greater;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Attr, Builder, Op, OpDef, Type, ValueId};

pub use self::convert::{convert, from_storage, integer_range, position, storage_type, to_storage};
use self::convert::{register_type, round};
use crate::scalars::{direct, float, int};

pub struct Operand {
    pub value: ValueId,
    /// The value in every lane, if it is known.
    pub constant: Option<Attr>,
}

pub fn apply(b: &mut Builder<'_>, op: Op<'_>, operands: &[Operand]) -> ValueId {
    let (from, to) =
        (op.operand(op.operands().len() - 1).ty().element(), op.result(0).ty().element());
    let value = |position: usize| operands[position].value;
    let outer = std::mem::replace(&mut b.location, op.location());
    let result = if op.is::<hlo::Select>() {
        arith::Select::build(b, value(0), value(1), value(2))
    } else if op.is::<hlo::Convert>() {
        convert(b, value(0), from, to)
    } else if op.is::<hlo::BitcastConvert>() {
        convert::bitcast(b, value(0), from, to)
    } else if op.is::<hlo::Clamp>() {
        let raised = direct(b, extremum(hlo::Maximum::DEF, from), &[value(1), value(0)]);
        direct(b, extremum(hlo::Minimum::DEF, from), &[raised, value(2)])
    } else if let Some(compare) = op.get::<hlo::Compare>() {
        match from.is_float() {
            true => floats::compare(b, compare, value(0), value(1)),
            false => integers::compare(b, compare.comparison_direction(), from, value(0), value(1)),
        }
    } else if op.is::<hlo::Fma>() && register_type(from) != from {
        convert::narrow_fma(b, [0, 1, 2].map(value), to)
    } else if from.is_float() {
        let exact = floats::apply(b, op.def(), operands);
        let only_selects = op.is::<hlo::Maximum>() || op.is::<hlo::Minimum>();
        if only_selects { exact } else { round(b, exact, to) }
    } else {
        integers::apply(b, op.def(), from, operands)
    };
    b.location = outer;
    result
}

pub fn constant(b: &mut Builder<'_>, bits: u64, element: Type, lanes: i64) -> ValueId {
    let ty = with_lanes(register_type(element), lanes);
    match element.float_format() {
        Some(format) if ty.element() != element => {
            arith::Constant::float(b, format.decode(bits), ty)
        }
        _ => arith::Constant::build(b, &arith::splat(bits, ty)),
    }
}

/// The element that a commutative op leaves any other unchanged by.
pub fn identity(b: &mut Builder<'_>, op: Op<'_>, lanes: i64) -> ValueId {
    let element = op.result(0).ty().element();
    let top_bit =
        if integers::is_signed(element) { 1 << (element.bits().unwrap_or(1) - 1) } else { 0 };
    let (float, integer) = match op.def() {
        def if def == hlo::Multiply::DEF => (1.0, 1),
        def if def == hlo::Maximum::DEF || def == Greater::DEF => (f64::NEG_INFINITY, top_bit),
        def if def == hlo::Minimum::DEF => (f64::INFINITY, !top_bit),
        def if def == hlo::And::DEF => (f64::NAN, !0),
        _ => (-0.0, 0),
    };
    match element.is_float() {
        // The register has an infinity even if the format has none.
        true => arith::Constant::float(b, float, with_lanes(register_type(element), lanes)),
        false => constant(b, integer, element, lanes),
    }
}

/// A rounded sum of floats and what the rounding has lost, by Knuth's method.
pub fn sum_and_error(b: &mut Builder<'_>, x: ValueId, y: ValueId) -> (ValueId, ValueId) {
    let sum = arith::AddF::build(b, x, y);
    let kept_of_y = arith::SubF::build(b, sum, x);
    let kept_of_x = arith::SubF::build(b, sum, kept_of_y);
    let lost = [(x, kept_of_x), (y, kept_of_y)].map(|(all, kept)| arith::SubF::build(b, all, kept));
    (sum, arith::AddF::build(b, lost[0], lost[1]))
}

/// A scalar type for one lane, and otherwise a vector.
pub fn with_lanes(element: Type, lanes: i64) -> Type {
    if lanes == 1 { element } else { Type::vector(&[lanes], element) }
}

pub fn lanes_of(ty: Type) -> i64 {
    ty.shape().first().copied().unwrap_or(1)
}

/// The `arith` op for a maximum or a minimum.
fn extremum(def: &OpDef, element: Type) -> &'static OpDef {
    let choices = match element {
        _ if element.is_float() => [arith::MaximumF::DEF, arith::MinimumF::DEF],
        _ if integers::is_signed(element) => [arith::MaxSI::DEF, arith::MinSI::DEF],
        _ => [arith::MaxUI::DEF, arith::MinUI::DEF],
    };
    choices[usize::from(def == hlo::Minimum::DEF)]
}
