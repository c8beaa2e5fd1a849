//! Brings every dot to one of two forms: a `dot_general` of f32 or f64 or a dot of pairs, for the
//! matrix library, or a reduction of products, for generated loops.

use downhaul_dialects::downhaul::Windows;
use downhaul_dialects::stablehlo::{self as hlo, DotDimensionNumbers};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Builder, Op, Type, Value, ValueId};

use super::pairs;
use crate::analysis::other_axes;
use crate::build;
use crate::build::term::{common_float, with_terms};
use crate::cost::elements;
use crate::formula::{is_pointwise, is_view};

/// A product of at most this many multiplications for each batch is quicker inline.
const MOST_INLINE_TERMS: i64 = 512;

pub fn dot(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Dot>()?;
    let numbers = DotDimensionNumbers {
        lhs_contracting_dimensions: vec![op.lhs().rank() as i64 - 1],
        rhs_contracting_dimensions: vec![0],
        ..Default::default()
    };
    let state = hlo::DotGeneral::plain(op.lhs().id, op.rhs().id, &numbers)
        .with_results(&[op.result().ty()]);
    Rewrite::with(|b| b.create_value(state))
}

pub fn dot_general(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::DotGeneral>()?;
    let (numbers, result) = (op.dot_dimension_numbers().clone(), op.result().ty());
    let (operands, wraps) = ([op.lhs().id, op.rhs().id], wraps(*op));
    if let Some(side) = streamed_matrix(op) {
        let summed = sum_type(*op, i64::MAX);
        return Rewrite::with(move |b| {
            let operands = operands.map(|operand| build::convert(b, operand, summed));
            let sums = matrix_times_vector(b, operands, side, &numbers);
            let sums = build::reshape(b, sums, result.shape());
            from_sums(b, sums, result.element(), wraps)
        });
    }
    let is_small = is_small(op);
    if !is_small && pairs::suits(*op, depth(op)) {
        return Rewrite::with(move |b| {
            let sums = pairs::dot(b, operands, &numbers);
            build::convert(b, sums, result.element())
        });
    }
    let summed = sum_type(*op, if is_small { i64::MAX } else { depth(op) });
    let is_inline = is_small || !summed.is_float();
    if !is_inline && op.operands().iter().chain(op.results()).all(|it| it.ty().element() == summed)
    {
        return None;
    }
    Rewrite::with(move |b| {
        let [lhs, rhs] = operands.map(|operand| build::convert(b, operand, summed));
        let sums = match is_inline {
            true => sum_of_products(b, [lhs, rhs], &numbers, result.shape()),
            false => b.create_value(hlo::DotGeneral::plain(lhs, rhs, &numbers)),
        };
        from_sums(b, sums, result.element(), wraps)
    })
}

pub fn depth(op: hlo::DotGeneral<'_>) -> i64 {
    let summed = &op.dot_dimension_numbers().lhs_contracting_dimensions;
    summed.iter().map(|&axis| op.lhs().shape()[axis as usize]).product()
}

pub fn is_small(op: hlo::DotGeneral<'_>) -> bool {
    let batches = op.dot_dimension_numbers().lhs_batching_dimensions.len();
    let outputs: i64 = op.result().shape()[batches..].iter().product();
    depth(op) <= 1 || outputs == 1 || depth(op).saturating_mul(outputs) <= MOST_INLINE_TERMS
}

/// If this is a vector times a large matrix that would have to be converted or dequantized for the
/// library: the matrix's side. Each element is used once, so writing it out first would take
/// several times as long as the product.
fn streamed_matrix(op: hlo::DotGeneral<'_>) -> Option<usize> {
    const FEWEST_ELEMENTS: i64 = 1 << 16;
    let is_computed = |mut matrix: Value<'_>| {
        let element = matrix.ty().element();
        while let Some(view) = matrix.op().filter(|&it| is_view(it)) {
            if view.is::<Windows>() {
                return false;
            }
            matrix = view.operand(0);
        }
        let is_nearby = |source: Op<'_>| source.block() == op.block() && is_pointwise(source);
        ![Type::F32, Type::F64].contains(&element) || matrix.op().is_some_and(is_nearby)
    };
    let terms = elements(op.result().ty()).saturating_mul(depth(op));
    let is_matrix = |it: Value<'_>| elements(it.ty()) == terms && is_computed(it);
    let is_real = op.operands().iter().all(|it| !it.ty().element().is_complex());
    op.operands().iter().position(is_matrix).filter(|_| is_real && terms >= FEWEST_ELEMENTS)
}

/// The sums, in the order of a `dot_general`'s, of products that have the matrix's own layout.
fn matrix_times_vector(
    b: &mut Builder<'_>,
    operands: [ValueId; 2],
    side: usize,
    numbers: &DotDimensionNumbers,
) -> ValueId {
    let (batches, depths) = (numbers.batches(), numbers.depths());
    let [ours, theirs] = [side, 1 - side].map(|it| [batches[it], depths[it]].concat());
    let mut shared = Vec::from_iter(theirs.into_iter().zip(ours));
    shared.sort_unstable();
    let axes = Vec::from_iter(shared.iter().map(|it| it.1));
    with_terms(b, &[operands[side], operands[1 - side]], |terms| {
        let (matrix, shape) = (terms[0], terms[0].shape());
        let vector = terms[1].reshape(&Vec::from_iter(axes.iter().map(|&it| shape[it as usize])));
        let kept = other_axes(shape.len(), &[depths[side]]);
        let free = other_axes(shape.len(), &[batches[side], depths[side]]);
        let position = |axis: &i64| kept.partition_point(|it| it < axis) as i64;
        let order = Vec::from_iter(batches[side].iter().chain(&free).map(position));
        vec![(matrix * vector.broadcast(shape, &axes)).sum(depths[side]).transpose(&order)]
    })[0]
}

/// The type in which a contraction adds up its products, `depth` of them to a sum. Integers use f64
/// if that holds every partial sum exactly, and so reach the library.
pub fn sum_type(op: Op<'_>, depth: i64) -> Type {
    let elements = [op.operand(0), op.operand(1), op.result(0)].map(|value| value.ty().element());
    if let Some(inexact) = common_float(&elements) {
        return inexact;
    }
    let magnitude = |ty: Type| {
        2f64.powi(ty.bits().unwrap_or(64) as i32 - i32::from(!ty.is_unsigned() && ty != Type::I1))
    };
    let greatest = magnitude(elements[0]) * magnitude(elements[1]) * depth as f64;
    let is_exact = greatest <= 2f64.powi(f64::MANTISSA_DIGITS as i32) && elements[2] != Type::I1;
    if is_exact { Type::F64 } else { elements[2] }
}

/// Whether a contraction's sums wrap, as those of integers do. Sums of floats saturate.
pub fn wraps(op: Op<'_>) -> bool {
    op.operands().iter().chain(op.results()).all(|it| it.ty().element().is_integer())
}

/// Converts sums of a [`sum_type`] to the result's element.
pub fn from_sums(b: &mut Builder<'_>, mut sums: ValueId, element: Type, wraps: bool) -> ValueId {
    if wraps && b.ty(sums).element().is_float() {
        sums = build::convert(b, sums, Type::I64);
    }
    build::convert(b, sums, element)
}

fn sum_of_products(
    b: &mut Builder<'_>,
    operands: [ValueId; 2],
    numbers: &DotDimensionNumbers,
    kept: &[i64],
) -> ValueId {
    let (batches, depths) = (numbers.batches(), numbers.depths());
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
