//! The routine that computes an op which is neither a kernel nor a product.

use downhaul_dialects::downhaul;
use downhaul_dialects::routine::{self, Signal};
use downhaul_ir::{Extent, Op, OpState, Type};

/// It has no name yet.
pub fn of(op: Op<'_>) -> OpState {
    if let Some(call) = op.get::<downhaul::Call>() {
        return routine::Call::state("", call.target(), call.site());
    }
    if let Some(op) = op.get() {
        return fourier(op);
    }
    let sorted = op.operand(0).ty();
    let [rows, length, _] = around(sorted, sorted.rank() - 1);
    match op.get::<downhaul::Argsort>() {
        Some(op) => routine::Argsort::state("", sorted.element(), rows, length, op.keep()),
        None => routine::SortBy::state("", rows, length),
    }
}

fn fourier(op: downhaul::Fourier<'_>) -> OpState {
    let (signal, whole) = match (op.inputs().len(), op.outputs().len()) {
        (1, 1) => (Signal::FromRealToPairs, op.operand(0)),
        (1, _) => (Signal::FromReal, op.operand(0)),
        (_, 1) => (Signal::ToReal, op.result(0)),
        _ => (Signal::Complex, op.operand(0)),
    };
    let [outer, length, inner] = around(whole.ty(), op.axis() as usize);
    routine::Fourier::state("", signal, whole.ty().element(), outer, length, inner)
}

/// The number of elements before an axis, along it and after it.
fn around(ty: Type, axis: usize) -> [Extent; 3] {
    let (before, after) = (&ty.extents()[..axis], &ty.extents()[axis + 1..]);
    [before.iter().product(), ty.extents()[axis], after.iter().product()]
}
