//! Ops that make a tensor from their attributes.

use downhaul_dialects::chlo;
use downhaul_dialects::complex::Number;
use downhaul_dialects::stablehlo::*;
use downhaul_ir::{Attr, Dense, Diagnostic, Op, Type};
use downhaul_tensor::Tensor;
use num_complex::Complex64;

use super::{Rules, Step};
use crate::elements::from_indices;
use crate::fault::{Fault, Outcome};
use crate::scalar::Scalar;

pub const RULES: Rules = rules! {
    // A quantized constant spells its integers without the signedness of their storage type.
    Stored Constant => |op: Constant, step: &Step| {
        let data = constant(*op, op.value())?.data().clone();
        Ok(Tensor::new(step.result().clone(), data)?)
    },
    Stored chlo::Constant => |op: chlo::Constant, _| constant(*op, op.value()).map_err(Fault::from),
    Stored chlo::ConstantLike => constant_like,
    Numeric Iota => |op: Iota, step: &Step| iota(op.iota_dimension(), step),
};

/// The elements of a `dense` or `dense_resource` attribute of `op`.
pub fn constant(op: Op<'_>, value: &Attr) -> Result<Tensor, Diagnostic> {
    let read = || match value {
        Attr::Dense(dense) if dense.ty().element() == Type::INDEX => {
            Dense::from_ints(dense.ty().with_element(Type::I64), dense.ints()).to_tensor()
        }
        Attr::Dense(dense) => dense.to_tensor(),
        Attr::Resource(resource) => {
            let (name, ty) = &**resource;
            let bytes = op.module.resources.get(name);
            let bytes = bytes.ok_or_else(|| format!("the file has no resource `{name}`"))?;
            let host = ty.host_tensor().ok_or_else(|| format!("a resource cannot hold {ty}"))?;
            Tensor::new(host, bytes.clone()).map_err(|error| format!("resource `{name}`: {error}"))
        }
        _ => Err(format!("{value} is not a constant tensor")),
    };
    read().map_err(|cause| Fault::from(cause).at(op))
}

fn constant_like(op: chlo::ConstantLike, step: &Step) -> Outcome<Tensor> {
    let parts = op.value().get().map(|z: &Number| Complex64::new(z.real.get(), z.imaginary.get()));
    let value = (op.value().as_int().map(Scalar::from))
        .or(op.value().as_float().map(Scalar::from))
        .or(parts.map(Scalar::from))
        .ok_or("`value` is not a number")?;
    from_indices(step.result(), |_| value)
}

pub fn iota(axis: i64, step: &Step) -> Outcome<Tensor> {
    from_indices(step.result(), |index| index[axis as usize].into())
}
