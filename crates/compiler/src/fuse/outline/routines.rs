//! The routine that computes an op which is neither a kernel nor a product.

use downhaul_dialects::downhaul;
use downhaul_ir::{Op, Type};
use downhaul_runtime::{Argsort, Element, Fourier, Key, Routine, Signal, SortBy};

use crate::routines::call_site;

pub fn of(op: Op<'_>) -> Routine {
    if let Some(call) = op.get::<downhaul::Call>() {
        return Routine::Custom(call_site(call.target(), call.site(), op.location()));
    }
    if let Some(op) = op.get() {
        return fourier(op);
    }
    let sorted = op.operand(0).ty();
    let [rows, length, _] = around(sorted, sorted.rank() - 1);
    let Some(op) = op.get::<downhaul::Argsort>() else {
        return Routine::SortBy(SortBy { rows, length });
    };
    let key = if sorted.element().bits() == Some(64) { Key::U64 } else { Key::U32 };
    Routine::Argsort(Argsort { rows, length, keep: op.keep().estimate() as usize, key })
}

fn fourier(op: downhaul::Fourier<'_>) -> Routine {
    let (signal, whole) = match (op.inputs().len(), op.outputs().len()) {
        (1, _) => (Signal::FromReal, op.operand(0)),
        (_, 1) => (Signal::ToReal, op.result(0)),
        _ => (Signal::Complex, op.operand(0)),
    };
    let element = if whole.ty().element() == Type::F64 { Element::F64 } else { Element::F32 };
    let [outer, length, inner] = around(whole.ty(), op.axis() as usize);
    Routine::Fourier(Fourier { element, signal, outer, length, inner })
}

/// The number of elements before an axis, along it and after it.
fn around(ty: Type, axis: usize) -> [usize; 3] {
    let (before, after) = (&ty.shape()[..axis], &ty.shape()[axis + 1..]);
    [before.iter().product(), ty.shape()[axis], after.iter().product()].map(|count| count as usize)
}
