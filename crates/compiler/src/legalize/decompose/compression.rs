//! A `dot_general` whose operands are scaled in blocks or sparse, as a plain one of what they stand
//! for.

use downhaul_builder::expr::{Expr, Operand, formula, ids, resized};
use downhaul_dialects::stablehlo::{
    self as hlo, Blocks, TensorBlockScalingConfig, TensorSparsityConfig,
};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Extent, Extents, Op, OpState, Type};

use super::Rules;

pub const RULES: Rules = &[(hlo::DotGeneral::DEF, dot_general)];

fn dot_general(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::DotGeneral>().filter(|op| !op.ext_operands().is_empty())?;
    op.operands().iter().all(|operand| operand.ty().is_static()).then_some(())?;
    let sides = [0, 1].map(|side| (op.scaling(side).cloned(), op.sparsity(side).cloned()));
    let (element, result) = (op.scaled_element(), op.result().ty());
    let mut state = OpState::like(*op, &[]).with_results(&[result]);
    state.attrs.retain(|attr| !matches!(attr.name, "block_scaling_config" | "sparsity_config"));
    formula(*op, move |x| {
        if x[..2].iter().any(|operand| operand.ty().shape().contains(&0)) {
            return x[0].full(result.extents(), result.element(), 0.0);
        }
        let dense = [0, 1].map(|side| {
            let (scaling, sparsity) = &sides[side];
            let values =
                scaling.as_ref().map_or(x[side], |scaling| scaled(x[side].to(element), scaling, x));
            sparsity
                .as_ref()
                .map_or(values, |sparsity| scattered(values, sparsity, x[sparsity.idx as usize]))
        });
        x[0].build(|b| b.create_value(OpState { operands: ids(&dense), ..state }))
    })
}

fn scaled<'t>(stored: Expr<'t>, scaling: &TensorBlockScalingConfig, all: &[Expr<'t>]) -> Expr<'t> {
    let for_each_element = |number: i64| {
        (0..stored.rank()).fold(all[number as usize].to(stored.element()), |per_block, axis| {
            let length = stored.ty().shape()[axis];
            repeated(
                per_block,
                axis,
                length,
                scaling.blocks(axis, length, per_block.ty().shape()[axis]),
            )
        })
    };
    let centred = scaling.zero_idx.map_or(stored, |number| stored - for_each_element(number));
    centred * for_each_element(scaling.scale_idx)
}

/// Each block's value, for each of `length` elements along one axis.
fn repeated(per_block: Expr<'_>, axis: usize, length: i64, blocks: Blocks) -> Expr<'_> {
    let Blocks { size, step, stride } = blocks;
    let (period, interleaved) = (size / step * stride, stride / step);
    let periods = (length + period - 1) / period;
    let used = per_block.slice(axis, 0..periods * interleaved);
    let shape = |parts: [i64; 4]| split(used.extents(), axis, &parts);
    let all = used.reshape(&shape([periods, 1, interleaved, 1]));
    let all = all.spread(&shape([periods, size / step, interleaved, step]));
    all.reshape(&resized(used.extents(), axis, periods * period)).slice(axis, 0..length)
}

/// Each stored element in its slot of a group of zeros.
fn scattered<'t>(stored: Expr<'t>, sparsity: &TensorSparsityConfig, slots: Expr<'t>) -> Expr<'t> {
    let &TensorSparsityConfig { block_size, dimension, stride, .. } = sparsity;
    let (axis, length) = (dimension as usize, stored.ty().shape()[dimension as usize]);
    let shape = |slots: i64| split(stored.extents(), axis, &[length / stride, slots, stride]);
    let [values, slots] = [stored, slots.to(Type::I64)]
        .map(|part| part.reshape(&shape(1)).spread(&shape(block_size)));
    let groups = 0.0.like(values).except(slots.eq(slots.positions(axis + 1)), values);
    groups.reshape(&resized(stored.extents(), axis, length * block_size))
}

/// `shape` with several axes in the place of one.
fn split(shape: &[Extent], axis: usize, parts: &[i64]) -> Vec<Extent> {
    [&shape[..axis], &Extents::of(parts), &shape[axis + 1..]].concat()
}
