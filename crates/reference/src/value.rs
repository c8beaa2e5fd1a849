//! What an SSA value holds during a run.

use std::sync::Arc;

use downhaul_dialects::quant::Quantized;
use downhaul_ir::Type;
use downhaul_tensor::{ElementType, Tensor, TensorType};

use crate::fault::Outcome;
use crate::trace::nan::Causes;

#[derive(Clone)]
pub enum Value {
    /// A quantized tensor holds its stored integers; only its IR type says what they stand for.
    Tensor(Tensor),
    /// A tensor that is not all finite, in a run that looks for the cause.
    Spoiled(Tensor, Causes),
    Token,
    /// A tuple, or a future, which is always complete.
    Tuple(Arc<[Value]>),
}

impl Value {
    /// Adds the tensors that it is made of, in order.
    pub fn collect_tensors(&self, found: &mut Vec<Tensor>) {
        match self {
            Self::Tensor(tensor) | Self::Spoiled(tensor, _) => found.push(tensor.clone()),
            Self::Token => {}
            Self::Tuple(members) => members.iter().for_each(|member| member.collect_tensors(found)),
        }
    }

    pub fn tensor(&self) -> Option<&Tensor> {
        if let Self::Tensor(tensor) | Self::Spoiled(tensor, _) = self { Some(tensor) } else { None }
    }

    pub fn into_tensor(self) -> Outcome<Tensor> {
        match self {
            Self::Tensor(tensor) | Self::Spoiled(tensor, _) => Ok(tensor),
            Self::Token => Err("expected a tensor, found a token".into()),
            Self::Tuple(_) => Err("expected a tensor, found a tuple".into()),
        }
    }
}

pub fn values(tensors: &[Tensor]) -> Vec<Value> {
    tensors.iter().cloned().map(Value::Tensor).collect()
}

pub fn tensors(values: Vec<Value>) -> Outcome<Vec<Tensor>> {
    values.into_iter().map(Value::into_tensor).collect()
}

/// The host tensor that holds a value of type `ty`, if that is a static tensor. Quantized elements
/// are held as their storage type, and `index` as `i64`.
pub fn host_type(ty: Type) -> Option<TensorType> {
    if !(ty.is_tensor() && ty.is_static()) {
        return None;
    }
    let element = match Quantized::of(ty) {
        Some(quantized) => quantized.storage.host_element()?,
        None if ty.element() == Type::INDEX => ElementType::I64,
        None => ty.element().host_element()?,
    };
    Some(crate::elements::tensor_type(element, ty.shape()))
}

/// Like [`host_type`], with the reason if there is none.
pub fn held_as(ty: Type) -> Outcome<TensorType> {
    host_type(ty).ok_or_else(|| match ty.is_static() {
        true => format!("a value of type {ty} cannot be computed").into(),
        false => format!("the shape of {ty} does not follow from the shapes of the inputs").into(),
    })
}
