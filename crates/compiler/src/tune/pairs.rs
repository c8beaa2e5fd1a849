//! Packs narrow integers and `bf16` in pairs. Two steps of a sum share each 32-bit word, which lets
//! the matrix library make twice as many products as it does of `f32`, exactly and at any depth.

use downhaul_builder::expr::{resized, with_exprs};
use downhaul_dialects::downhaul::Windows;
use downhaul_dialects::stablehlo::{self as hlo, DotDimensionNumbers};
use downhaul_ir::{Builder, Extent, Extents, Op, OpState, Type, Value, ValueId};
use downhaul_tensor::FloatFormat;

use crate::analysis::beneath;
use crate::analysis::constants::int_of;
use crate::build;
use crate::formula::is_view;

/// The longest of the summed axes, in each operand, that can be paired without writing out the
/// windows of a convolution.
pub fn axes(operands: [Value<'_>; 2], numbers: &DotDimensionNumbers) -> Option<[usize; 2]> {
    let [left, right] = numbers.depths();
    let summed = left.iter().zip(right).map(|(&left, &right)| [left as usize, right as usize]);
    let possible = summed.filter(|axes| !operands[0].extents()[axes[0]].is_open()).filter(|axes| {
        (0..2).all(|side| windows_of(source(operands[side], axes[side], |_, _| {}).0).is_none())
    });
    possible.max_by_key(|axes| operands[0].shape()[axes[0]])
}

/// Halves an axis: each element of its first half shares a word with one of the second. That is
/// done beneath the views, which cost the library nothing, and beneath a convolution's padding.
pub fn paired(b: &mut Builder<'_>, x: ValueId, axis: usize) -> ValueId {
    let length = b.ty(x).shape()[axis];
    let half = (length + 1) / 2;
    at_source(b, x, axis, (half, Type::I32), |b, source, axis| {
        with_exprs(b, &[source], |x| {
            let bits = if is_bf16(x[0].ty()) { x[0].bitcast(Type::I16) } else { x[0] };
            let [low, mut high] =
                [0, length - half].map(|start| bits.slice(axis, start..start + half).to(Type::I32));
            // The middle element of an odd number is in both halves.
            if length % 2 == 1 {
                high = high.except(high.iota(high.extents(), axis, Type::I32).eq(0), 0);
            }
            vec![low & 0xffff | high << 16]
        })[0]
    })
}

/// Lets `change` give an axis another length and element type beneath the ops that leave it whole.
pub fn at_source(
    b: &mut Builder<'_>,
    x: ValueId,
    axis: usize,
    (length, element): (i64, Type),
    change: impl FnOnce(&mut Builder<'_>, ValueId, usize) -> ValueId,
) -> ValueId {
    let mut steps = Vec::new();
    let (source, axis) = source(b.value(x), axis, |op, axis| {
        let ty = Type::sized(&resized(op.result(0).extents(), axis, length), element);
        steps.push(OpState::like(op, &[]).with_results(&[ty]));
    });
    let source = source.id;
    steps.into_iter().rfold(change(b, source, axis), |changed, mut step| {
        step.operands.push(changed);
        if step.def == hlo::Pad::DEF {
            step.operands.push(build::scalar(b, 0.0, element));
        }
        b.create_value(step)
    })
}

pub fn is_bf16(ty: Type) -> bool {
    ty.element().float_format() == Some(FloatFormat::BF16)
}

/// Follows an axis back through the ops that leave it as it is, and shows each to `visit`.
fn source<'m>(
    mut value: Value<'m>,
    mut axis: usize,
    mut visit: impl FnMut(Op<'m>, usize),
) -> (Value<'m>, usize) {
    while let Some((op, own)) = value.op().and_then(|op| Some((op, operand_axis(op, axis)?))) {
        visit(op, axis);
        (value, axis) = (op.operand(0), own);
    }
    (value, axis)
}

/// The axis of the first operand that appears, whole and in order, as `axis` of the result.
pub fn operand_axis(op: Op<'_>, axis: usize) -> Option<usize> {
    if let Some(op) = op.get::<hlo::Transpose>() {
        return Some(op.permutation()[axis] as usize);
    }
    if op.is::<hlo::Reshape>() {
        let place =
            |shape: &[Extent], axis: usize| (shape[..axis].iter().product::<Extent>(), shape[axis]);
        let (from, to) = (op.operand(0).extents(), op.result(0).extents());
        return (0..from.len()).find(|&own| place(from, own) == place(to, axis));
    }
    if let Some(op) = op.get::<Windows>() {
        return (op.sizes().get(axis) == Some(&1) && op.strides()[axis] == 1).then_some(axis);
    }
    let op = op.get::<hlo::Pad>().filter(|op| int_of(op.padding_value()) == Some(0))?;
    let amounts =
        [op.edge_padding_low(), op.edge_padding_high(), Extents::of(op.interior_padding())];
    amounts.iter().all(|amounts| amounts[axis] == 0).then_some(axis)
}

/// The windows of a convolution, if `value` is a view of them.
pub fn windows_of(value: Value<'_>) -> Option<Windows<'_>> {
    beneath(value, |op| is_view(op) && !op.is::<Windows>()).producer()
}
