//! Folds constants. The work is bounded: only small tensors and splats are evaluated.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Attr, Dense, Op, OpState, Traits, Type, Values};

use crate::analysis::constants::{dense_of, splat_of};
use crate::build;
use crate::cost::elements;
use crate::formula::{is_pointwise, is_view};

const MOST_ELEMENTS: i64 = 64;

/// Tensors without elements are constants, so no later stage has to compute with them.
pub fn empty_result(op: Op<'_>) -> Option<Rewrite> {
    let is_empty = |ty: Type| ty.is_tensor() && ty.shape().contains(&0);
    if op.results().is_empty()
        || !op.results().iter().all(|it| is_empty(it.ty()))
        || op.has(Traits::CONSTANT)
        || !op.is_pure()
    {
        return None;
    }
    constants(op.results().iter().map(|result| Dense::from_bits(result.ty(), [])).collect())
}

pub fn load_resource(op: Op<'_>) -> Option<Rewrite> {
    let Attr::Resource(_) = op.get::<hlo::Constant>()?.value() else { return None };
    constants(vec![data_of(op)?])
}

/// The elements of a constant op, wherever the module keeps them.
pub fn data_of(op: Op<'_>) -> Option<Dense> {
    match op.attr("value")? {
        Attr::Resource(it) => Dense::new(it.1, op.module.resources.get(&it.0)?.clone()),
        Attr::Dense(dense) => Some(Dense::clone(dense)),
        _ => None,
    }
}

/// A view of a splat is a splat, and a pointwise op on splats needs one element of each.
pub fn fold_splats(op: Op<'_>) -> Option<Rewrite> {
    splat_of(op.operands().first()?)?;
    let ty = op.results().first()?.ty();
    if is_view(op) || op.is::<hlo::DynamicSlice>() || op.is::<hlo::Gather>() {
        return constants(vec![splat_of(op.operand(0))?.reshaped(ty)?]);
    }
    if !is_pointwise(op) || ty.rank() == 0 {
        return None;
    }
    let scalar = |ty: Type| Type::tensor(&[], ty.element());
    let operands = op.operands().iter().map(|it| splat_of(it)?.reshaped(scalar(it.ty())));
    let (operands, mut state) = (operands.collect::<Option<Vec<Dense>>>()?, OpState::like(op, &[]));
    Rewrite::with(move |b| {
        state.operands = operands.into_iter().map(|dense| build::constant(b, dense)).collect();
        let element = b.create_value(state.with_results(&[scalar(ty)]));
        build::broadcast(b, element, ty.shape(), &[])
    })
}

pub fn fold_small(op: Op<'_>) -> Option<Rewrite> {
    dense_of(op.operands().first()?)?;
    let is_small = |ty: Type| ty.is_tensor() && elements(ty) <= MOST_ELEMENTS;
    let is_plain =
        op.has(Traits::PURE) && op.regions().len() == 0 && op.def().dialect() != "downhaul";
    if !is_plain || !op.operands().iter().chain(op.results()).all(|it| is_small(it.ty())) {
        return None;
    }
    let operands = op.operands().iter().map(|it| dense_of(it)?.to_tensor().ok());
    let results = downhaul_reference::evaluate(op, &operands.collect::<Option<Vec<_>>>()?).ok()?;
    let typed = results
        .iter()
        .zip(op.results())
        .map(|(it, result)| Dense::new(result.ty(), it.data().clone()));
    constants(typed.collect::<Option<_>>()?)
}

fn constants(values: Vec<Dense>) -> Option<Rewrite> {
    Rewrite::with_all(|b| {
        values.into_iter().map(|dense| build::constant(b, dense)).collect::<Values>()
    })
}
