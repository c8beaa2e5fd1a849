//! Brings every dot to one of two forms: a `dot_general` of f32 or f64, for the matrix library, or
//! a reduction of products, for generated loops.

use downhaul_dialects::stablehlo::{self as hlo, DotDimensionNumbers};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Builder, Op, Type, ValueId};

use super::build;
use super::term::common_float;
use crate::other_axes;

/// A product of at most this many multiplications for each batch is quicker inline.
const MOST_INLINE_TERMS: i64 = 512;

pub fn dot(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Dot>()?;
    let numbers = DotDimensionNumbers {
        lhs_contracting_dimensions: vec![op.lhs().rank() as i64 - 1],
        rhs_contracting_dimensions: vec![0],
        ..Default::default()
    };
    let state = hlo::DotGeneral::state(op.lhs().id, op.rhs().id, &numbers)
        .with_results(&[op.result().ty()]);
    Rewrite::with(|b| b.create_value(state))
}

pub fn dot_general(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::DotGeneral>()?;
    let (numbers, result) = (op.dot_dimension_numbers().clone(), op.result().ty());
    let (depth, is_small) = (depth(op), is_small(op));
    let summed = sum_type(*op, if is_small { i64::MAX } else { depth });
    let is_inline = is_small || !summed.is_float();
    if !is_inline && op.operands().iter().chain(op.results()).all(|it| it.ty().element() == summed)
    {
        return None;
    }
    let operands = [op.lhs().id, op.rhs().id];
    Rewrite::with(move |b| {
        let [lhs, rhs] = operands.map(|operand| build::convert(b, operand, summed));
        let sums = match is_inline {
            true => sum_of_products(b, [lhs, rhs], &numbers, result.shape()),
            false => hlo::DotGeneral::build(b, lhs, rhs, &numbers),
        };
        from_sums(b, sums, result.element())
    })
}

fn depth(op: hlo::DotGeneral<'_>) -> i64 {
    let summed = &op.dot_dimension_numbers().lhs_contracting_dimensions;
    summed.iter().map(|&axis| op.lhs().shape()[axis as usize]).product()
}

pub fn is_small(op: hlo::DotGeneral<'_>) -> bool {
    let batches = op.dot_dimension_numbers().lhs_batching_dimensions.len();
    let outputs: i64 = op.result().shape()[batches..].iter().product();
    depth(op) <= 1 || outputs == 1 || depth(op).saturating_mul(outputs) <= MOST_INLINE_TERMS
}

/// The type in which a contraction adds up its products, `depth` of them to a sum. Narrow integers
/// use a float that holds every partial sum exactly, and so reach the library.
pub fn sum_type(op: Op<'_>, depth: i64) -> Type {
    let elements = [op.operand(0), op.operand(1), op.result(0)].map(|value| value.ty().element());
    if let Some(inexact) = common_float(&elements) {
        return inexact;
    }
    let magnitude = |ty: Type| {
        2f64.powi(ty.bits().unwrap_or(64) as i32 - i32::from(!ty.is_unsigned() && ty != Type::I1))
    };
    let greatest = magnitude(elements[0]) * magnitude(elements[1]) * depth as f64;
    let is_exact = |&(_, digits): &(Type, u32)| greatest <= 2f64.powi(digits as i32);
    let floats = [(Type::F32, f32::MANTISSA_DIGITS), (Type::F64, f64::MANTISSA_DIGITS)];
    floats
        .into_iter()
        .find(is_exact)
        .filter(|_| elements[2] != Type::I1)
        .map_or(elements[2], |it| it.0)
}

/// Converts sums of a [`sum_type`] to the result's element. Integer sums wrap; they do not saturate.
pub fn from_sums(b: &mut Builder<'_>, mut sums: ValueId, element: Type) -> ValueId {
    let summed = b.ty(sums).element();
    if summed.is_float() && !element.is_float() {
        sums = build::convert(b, sums, Type::int(summed.bits().unwrap_or(64)));
    }
    build::convert(b, sums, element)
}

fn sum_of_products(
    b: &mut Builder<'_>,
    operands: [ValueId; 2],
    numbers: &DotDimensionNumbers,
    kept: &[i64],
) -> ValueId {
    let batches = [&numbers.lhs_batching_dimensions, &numbers.rhs_batching_dimensions];
    let depths = [&numbers.lhs_contracting_dimensions, &numbers.rhs_contracting_dimensions];
    let ty = b.ty(operands[0]);
    let shape: Vec<i64> =
        kept.iter().copied().chain(depths[0].iter().map(|&it| ty.shape()[it as usize])).collect();
    let mut free_positions = batches[0].len() as i64..;
    let [lhs, rhs] = [0, 1].map(|side| {
        let mut positions = vec![0; b.ty(operands[side]).rank()];
        let free = other_axes(positions.len(), &[batches[side], depths[side]]);
        let placed =
            batches[side].iter().zip(0..).chain(depths[side].iter().zip(kept.len() as i64..));
        for (&axis, position) in placed.chain(free.iter().zip(&mut free_positions)) {
            positions[axis as usize] = position;
        }
        build::broadcast(b, operands[side], &shape, &positions)
    });
    let (products, zero) = (hlo::Multiply::build(b, lhs, rhs), build::scalar(b, 0.0, ty.element()));
    build::reduce(
        b,
        hlo::Add::DEF,
        products,
        zero,
        &Vec::from_iter(kept.len() as i64..shape.len() as i64),
    )
}
