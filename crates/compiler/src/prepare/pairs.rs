//! Products of narrow integers and of `bf16`. Two steps of a sum share each 32-bit word, which lets
//! the matrix library make twice as many products as it does of `f32`, exactly and at any depth.

use std::ops::RangeInclusive;

use downhaul_dialects::downhaul::{PairedBf16Dot, PairedDot};
use downhaul_dialects::stablehlo::{self as hlo, DotDimensionNumbers};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Builder, Op, Type, Value, ValueId};
use downhaul_tensor::FloatFormat;

use super::contractions::{depth, wraps};
use crate::analysis::constants::int_of;
use crate::analysis::other_axes;
use crate::build::term::with_terms;
use crate::cost::MOST_PIPELINE_WIDTH;
use crate::formula::{is_pointwise, is_view};

/// Whether a contraction with `depth` products to a sum can be computed in pairs.
pub fn suits(op: Op<'_>, depth: i64) -> bool {
    let result = op.result(0).ty().element();
    if result == Type::I1 || !wraps(op) {
        return false;
    }
    let ranges = [0, 1].map(|side| range(op.operand(side), 8));
    let fits = |range: &RangeInclusive<i128>| {
        i16::try_from(*range.start()).is_ok() && i16::try_from(*range.end()).is_ok()
    };
    let magnitude = |range: &RangeInclusive<i128>| range.start().abs().max(range.end().abs());
    // Sums wrap at 32 bits, which a narrower result cannot tell.
    let never_wraps = || {
        ranges.iter().map(magnitude).product::<i128>() * i128::from(depth) <= i128::from(i32::MAX)
    };
    ranges.iter().all(fits) && (result.bits() <= Some(32) || never_wraps())
}

/// The values that an integer can take, looking back through at most `steps` ops. Exporters widen
/// quantized operands and subtract their zero points before they multiply.
fn range(value: Value<'_>, steps: u32) -> RangeInclusive<i128> {
    let element = value.ty().element();
    let count = 1i128 << element.bits().unwrap_or(64);
    let least = if element.is_unsigned() || element == Type::I1 { 0 } else { -count / 2 };
    let all = least..=least + count - 1;
    let of = |operand: Value<'_>| range(operand, steps - 1).into_inner();
    let known = match value.op().filter(|_| steps > 0) {
        _ if element == Type::I1 => None,
        _ if let Some(number) = int_of(value) => Some((number.into(), number.into())),
        Some(op) if op.is::<hlo::Subtract>() => {
            let (left, right) = (of(op.operand(0)), of(op.operand(1)));
            Some((left.0 - right.1, left.1 - right.0))
        }
        Some(op) if op.is::<hlo::Convert>() && op.operand(0).ty().element().is_integer() => {
            Some(of(op.operand(0)))
        }
        Some(op) if is_view(op) => Some(of(op.operand(0))),
        _ => None,
    };
    known.filter(|it| all.contains(&it.0) && all.contains(&it.1)).map_or(all, |it| it.0..=it.1)
}

/// The `dot_general` of two operands that [`suits`] accepts, as `i32`.
pub fn dot(b: &mut Builder<'_>, operands: [ValueId; 2], numbers: &DotDimensionNumbers) -> ValueId {
    let [lhs, rhs] = both_paired(b, operands, numbers);
    PairedDot::build(b, lhs, rhs, numbers)
}

/// A dot of `f32` that were `bf16`. This rule comes last, because others know only `dot_general`.
pub fn bf16_dot(op: Op<'_>) -> Option<Rewrite> {
    /// With fewer rows or columns, reading the operands takes longer than multiplying them.
    const FEWEST_FREE: i64 = 16;
    let op = op.get::<hlo::DotGeneral>().filter(|it| it.result().ty().element() == Type::F32)?;
    let narrow = |side| {
        let source = op.operand(side).producer::<hlo::Convert>()?.operand();
        is_bf16(source.ty()).then_some(source)
    };
    let (operands, numbers) = ([narrow(0)?, narrow(1)?], op.dot_dimension_numbers().clone());
    let free = [0, 1].map(|side| {
        let shape = operands[side].shape();
        let axes = other_axes(shape.len(), &[numbers.batches()[side], numbers.depths()[side]]);
        axes.iter().map(|&axis| shape[axis as usize]).product::<i64>()
    });
    // Attention gains more from a pipeline, which pairs would break, and needs far less memory.
    let may_end_pipeline =
        |side: usize| is_computed(operands[side]) && free[1 - side] <= MOST_PIPELINE_WIDTH;
    let may_be_pipelined = depth(op) <= MOST_PIPELINE_WIDTH || (0..2).any(may_end_pipeline);
    if may_be_pipelined || free.iter().any(|&it| it < FEWEST_FREE) {
        return None;
    }
    let operands = operands.map(|it| it.id);
    Rewrite::with(move |b| {
        let [lhs, rhs] = both_paired(b, operands, &numbers);
        PairedBf16Dot::build(b, lhs, rhs, &numbers)
    })
}

fn is_bf16(ty: Type) -> bool {
    ty.element().float_format() == Some(FloatFormat::BF16)
}

/// Whether a value comes from arithmetic, as weights do not.
fn is_computed(mut value: Value<'_>) -> bool {
    while let Some(op) = value.op().filter(|&it| is_view(it) || it.is::<hlo::Convert>()) {
        value = op.operand(0);
    }
    value.op().is_some_and(is_pointwise)
}

fn both_paired(
    b: &mut Builder<'_>,
    operands: [ValueId; 2],
    numbers: &DotDimensionNumbers,
) -> [ValueId; 2] {
    let axes = numbers.depths();
    let shape = b.ty(operands[0]).shape();
    let longest = (0..axes[0].len()).max_by_key(|&it| shape[axes[0][it] as usize]).unwrap_or(0);
    [0, 1].map(|side| paired(b, operands[side], axes[side][longest]))
}

/// Halves an axis: each element of its first half shares a word with one of the second.
pub fn paired(b: &mut Builder<'_>, x: ValueId, axis: i64) -> ValueId {
    // A transpose costs the library nothing.
    if let Some(op) = b.value(x).producer::<hlo::Transpose>() {
        let (source, order) = (op.operand().id, op.permutation().to_vec());
        let words = paired(b, source, order[axis as usize]);
        return hlo::Transpose::build(b, words, &order);
    }
    let (axis, length) = (axis as usize, b.ty(x).shape()[axis as usize]);
    let half = (length + 1) / 2;
    with_terms(b, &[x], |x| {
        let bits = if is_bf16(x[0].ty()) { x[0].bitcast(Type::I16) } else { x[0] };
        let [low, mut high] =
            [0, length - half].map(|start| bits.slice(axis, start..start + half).to(Type::I32));
        // The middle element of an odd number is in both halves.
        if length % 2 == 1 {
            high = high.except(high.iota(high.shape(), axis, Type::I32).eq(0), 0);
        }
        vec![low & 0xffff | high << 16]
    })[0]
}
