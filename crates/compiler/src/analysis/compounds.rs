//! The plain tensors that complex, quantized and tuple values are made of.

use downhaul_dialects::quant::Quantized;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Extent, Type, TypeKind, Types};
use smallvec::smallvec;

pub fn is_compound(ty: Type) -> bool {
    matches!(ty.element().kind(), TypeKind::Complex(_) | TypeKind::Tuple(_) | TypeKind::Dialect(_))
}

/// The types that a value of type `ty` is joined from. Those of a tuple may be compound again.
pub fn parts(ty: Type) -> Types {
    match (ty.element().kind(), Quantized::of(ty)) {
        (_, Some(quantized)) => smallvec![ty.with_element(storage(quantized))],
        (TypeKind::Complex(part), _) => smallvec![ty.with_element(*part); 2],
        (TypeKind::Tuple(members), _) => members.clone(),
        _ if let Some(hlo::Future(members)) = ty.get() => members.clone(),
        _ if ty.get::<hlo::Token>().is_some() => Types::new(),
        _ => smallvec![ty],
    }
}

/// The one tensor of plain numbers that has the same bytes.
pub fn plain_type(ty: Type) -> Type {
    match *ty.element().kind() {
        _ if !ty.is_tensor() => ty,
        TypeKind::Complex(part) => Type::sized(&[ty.extents(), &[Extent::Known(2)]].concat(), part),
        _ => parts(ty)[0],
    }
}

/// The integer type of StableHLO that holds the elements, if there is one.
pub fn storage(quantized: &Quantized) -> Type {
    quantized.storage.host_element().map_or(quantized.storage, Type::from)
}
