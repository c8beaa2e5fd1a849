//! A few rows times a large matrix that would have to be converted or dequantized for the library.
//! Writing it out would take several times as long as the product, so generated loops read each
//! element once, widen it in a register and add it to a sum for every row.

use downhaul_builder::expr::{Expr, ids, with_exprs};
use downhaul_dialects::downhaul::Windows;
use downhaul_dialects::stablehlo::{self as hlo, DotDimensionNumbers};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Builder, Extent, Op, Value, ValueId};
use downhaul_target::Target;

use super::products::Product;
use crate::analysis::constants::splat_of;
use crate::analysis::other_axes;
use crate::build;
use crate::cost::products::Widening;
use crate::cost::{element_bytes, elements};
use crate::formula::{is_pointwise, is_view};

pub fn stream_matrix(op: Op<'_>, target: &Target) -> Option<Rewrite> {
    let product = Product::of_floats(op).or_else(|| Product::of_integers(op))?;
    let side = side(&product, target)?;
    // This is what the rule leaves of one row of integers.
    let factors = op.operand(0).producer::<hlo::Multiply>().filter(|_| op.is::<hlo::Reduce>());
    if factors.is_some_and(|factors| factors.operand(side) == product.operands[side]) {
        return None;
    }
    product.rewrite(move |b, operands, numbers| along_matrix(b, operands, side, numbers))
}

/// Which operand to stream, if either.
pub fn side(product: &Product<'_>, target: &Target) -> Option<usize> {
    let sizes = product.sizes();
    // Each row has code of its own.
    let has_fixed_rows = |&side: &usize| {
        let (other, numbers) = (product.operands[1 - side], &product.numbers);
        let rows =
            other_axes(other.rank(), &[numbers.batches()[1 - side], numbers.depths()[1 - side]]);
        rows.iter().all(|&axis| !other.extents()[axis as usize].is_open())
    };
    (0..2).filter(has_fixed_rows).find(|&side| {
        widening(product.operands[side], product.op).is_some_and(|mut widening| {
            let is_narrow = widening.stored_bytes < sizes.element_bytes;
            // Integers have to be packed or converted for the library in any case.
            let is_integer = product.op.is::<hlo::Reduce>();
            widening.ops = widening.ops.max(is_integer.into());
            let is_worth_sparing = is_narrow || (sizes.free[1 - side] == 1 && !widening.is_hoisted);
            widening.ops > 0
                && is_worth_sparing
                && sizes.is_quicker_streamed(side, widening, target)
        })
    })
}

/// Follows a matrix back to memory, past its scales and zero points. `None` if its elements repeat.
fn widening(mut matrix: Value<'_>, product: Op<'_>) -> Option<Widening> {
    /// A longer formula is arithmetic in its own right.
    const MOST_OPS: i64 = 8;
    /// Outside a loop, fusion stores a longer formula rather than repeat it on every trip.
    const MOST_HOISTED_OPS: i64 = 2;
    let (mut ops, mut is_hoisted) = (0, false);
    let is_small = |operand: &Value<'_>| {
        let repeats =
            |op: hlo::BroadcastInDim<'_>| elements(op.operand().ty()) < elements(operand.ty());
        operand.rank() == 0
            || splat_of(*operand).is_some()
            || operand.producer().is_some_and(repeats)
    };
    while let Some(op) =
        matrix.op().filter(|&op| ops < MOST_OPS && (is_view(op) || is_pointwise(op)))
    {
        if op.is::<Windows>() {
            return None;
        }
        ops += i64::from(is_pointwise(op));
        is_hoisted |= is_pointwise(op) && op.block() != product.block();
        let Some(source) = op.operands().iter().find(|operand| !is_small(operand)) else { break };
        matrix = source;
    }
    let widening = Widening { stored_bytes: element_bytes(matrix.ty()), ops, is_hoisted };
    (!is_hoisted || ops <= MOST_HOISTED_OPS).then_some(widening)
}

/// The sums, in the order of a `dot_general`'s, of products that have the matrix's own layout: one
/// reduction, with an input for each row of the other operand.
fn along_matrix(
    b: &mut Builder<'_>,
    operands: [ValueId; 2],
    side: usize,
    numbers: &DotDimensionNumbers,
) -> ValueId {
    let (batches, depths) = (numbers.batches(), numbers.depths());
    let [ours, theirs] = [side, 1 - side].map(|side| [batches[side], depths[side]].concat());
    let mut shared = Vec::from_iter(theirs.into_iter().zip(ours));
    shared.sort_unstable();
    let (theirs, axes): (Vec<i64>, Vec<i64>) = shared.into_iter().unzip();
    with_exprs(b, &[operands[side], operands[1 - side]], |terms| {
        let (matrix, shape) = (terms[0], terms[0].extents());
        let row_shape = Vec::from_iter(axes.iter().map(|&axis| shape[axis as usize]));
        let length: Extent = row_shape.iter().product();
        let own = other_axes(terms[1].rank(), &[&theirs]);
        let count: i64 = own.iter().map(|&axis| terms[1].ty().shape()[axis as usize]).product();
        let rows = terms[1].transpose(&[own, theirs].concat());
        let rows = rows.reshape(&[count.into(), length]);
        let products = Vec::from_iter((0..count).map(|row| {
            matrix * rows.slice(0, row..row + 1).reshape(&row_shape).broadcast(shape, &axes)
        }));
        let zeros = vec![matrix.full(&[], matrix.element(), 0.0).id; products.len()];
        let sums = matrix.with_builder(|b| {
            build::reduce_each(b, hlo::Add::DEF, &ids(&products), &zeros, depths[side])
        });
        let kept = other_axes(shape.len(), &[depths[side]]);
        let free = other_axes(shape.len(), &[batches[side], depths[side]]);
        let position = |axis: &i64| kept.partition_point(|other| other < axis) as i64;
        let order = Vec::from_iter(batches[side].iter().chain(&free).map(position));
        let sums = Vec::from_iter(matrix.siblings(&sums).iter().map(|sums| sums.transpose(&order)));
        vec![Expr::stack(&sums, if side == 0 { order.len() } else { batches[side].len() })]
    })[0]
}
