//! Folds constants. The work is bounded: only small tensors and splats are evaluated.
//!
//! `simplify` does so throughout, and `legalize` before it refuses an op that may never run.

use downhaul_dialects::downhaul::open_extents;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Dense, Op, OpState, Traits, Type, Values};

use crate::analysis::constants::{dense_of, int_of, splat_of};
use crate::build;
use crate::cost::elements;
use crate::formula::{is_pointwise, is_view};

const MOST_ELEMENTS: i64 = 64;

/// A view of a splat is a splat, and a pointwise op on splats needs one element of each.
pub fn fold_splats(op: Op<'_>) -> Option<Rewrite> {
    splat_of(op.operands().first()?)?;
    let ty = op.results().first()?.ty();
    if is_view(op) || op.is::<hlo::DynamicSlice>() || op.is::<hlo::Gather>() {
        let splat = splat_of(op.operand(0))?.clone();
        let is_folded = ty.is_open() && op.is::<hlo::BroadcastInDim>() && op.operand(0).rank() == 0;
        return (!is_folded).then(|| Rewrite::with(move |b| build::full(b, splat, ty)))?;
    }
    if !is_pointwise(op) || ty.rank() == 0 {
        return None;
    }
    let scalar = |ty: Type| Type::tensor(&[], ty.element());
    let operands =
        op.operands().iter().map(|operand| splat_of(operand)?.reshaped(scalar(operand.ty())));
    let (operands, mut state) = (operands.collect::<Option<Vec<Dense>>>()?, OpState::like(op, &[]));
    Rewrite::with(move |b| {
        state.operands = operands.into_iter().map(|dense| build::constant(b, dense)).collect();
        let element = b.create_value(state.with_results(&[scalar(ty)]));
        build::broadcast(b, element, ty.extents(), &[])
    })
}

pub fn fold_small(op: Op<'_>) -> Option<Rewrite> {
    dense_of(op.operands().first()?)?;
    let is_small = |ty: Type| ty.is_tensor() && elements(ty) <= MOST_ELEMENTS;
    let is_plain = op.has(Traits::PURE)
        && op.regions().len() == 0
        && op.def().dialect() != "downhaul"
        && open_extents(op).next().is_none();
    if !is_plain || !op.operands().iter().chain(op.results()).all(|value| is_small(value.ty())) {
        return None;
    }
    let operands = op.operands().iter().map(|operand| dense_of(operand)?.to_tensor().ok());
    let results = downhaul_reference::evaluate(op, &operands.collect::<Option<Vec<_>>>()?).ok()?;
    let typed = results
        .iter()
        .zip(op.results())
        .map(|(tensor, result)| Dense::new(result.ty(), tensor.data().clone()));
    constants(typed.collect::<Option<_>>()?)
}

pub fn known_branch(op: Op<'_>) -> Option<Rewrite> {
    let (selector, last) = (int_of(op.operands().first()?)?, op.regions().len().checked_sub(1)?);
    let taken = match op {
        _ if op.is::<hlo::If>() => usize::from(selector == 0),
        _ if op.is::<hlo::Case>() => {
            usize::try_from(selector).map_or(last, |index| index.min(last))
        }
        _ => return None,
    };
    let block = op.region(taken).entry().id;
    Rewrite::with_all(move |b| b.inline(block, &[]))
}

/// Replaces each result by a constant.
pub fn constants(values: Vec<Dense>) -> Option<Rewrite> {
    Rewrite::with_all(|b| {
        values.into_iter().map(|dense| build::constant(b, dense)).collect::<Values>()
    })
}
