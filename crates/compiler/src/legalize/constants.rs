//! Gives every constant its elements, and makes a constant of what has none.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Attr, Dense, Op, Traits, Type, Values};

use crate::build;
use crate::rules::folding::constants;

/// Tensors without elements are constants, so no later stage has to compute with them.
pub fn empty_result(op: Op<'_>) -> Option<Rewrite> {
    let is_empty = |ty: Type| ty.is_tensor() && ty.shape().contains(&0);
    if op.results().is_empty()
        || !op.results().iter().all(|result| is_empty(result.ty()))
        || op.has(Traits::CONSTANT)
        || (op.is::<hlo::BroadcastInDim>()
            && op.result(0).ty().is_open()
            && op.operand(0).rank() == 0)
        || !op.is_pure()
    {
        return None;
    }
    let types = op.results().types();
    Rewrite::with_all(move |b| {
        let empty = |&ty: &Type| {
            if !ty.is_open() {
                return build::constant(b, Dense::from_bits(ty, []));
            }
            let zero = build::scalar(b, 0.0, ty.element());
            build::broadcast(b, zero, ty.extents(), &[])
        };
        Values::from_iter(types.iter().map(empty))
    })
}

pub fn load_resource(op: Op<'_>) -> Option<Rewrite> {
    let Attr::Resource(_) = op.get::<hlo::Constant>()?.value() else { return None };
    constants(vec![data_of(op)?])
}

/// The elements of a constant op, wherever the module keeps them.
pub fn data_of(op: Op<'_>) -> Option<Dense> {
    match op.attr("value")? {
        Attr::Resource(resource) => {
            Dense::new(resource.1, op.module.resources.get(&resource.0)?.clone())
        }
        Attr::Dense(dense) => Some(Dense::clone(dense)),
        _ => None,
    }
}
