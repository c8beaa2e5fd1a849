//! Uniformly quantized types in bytecode, where VHLO stores them in the same way.

use downhaul_ir::bytecode::{Decoded, Encoding, Reader};
use downhaul_ir::{Type, TypeKind};

use super::{Parameters, Quantized};

pub(super) const ENCODING: Encoding = Encoding {
    ty: |r, code| match code {
        4 => per_tensor(r).map(Some),
        5 => per_axis(r).map(Some),
        _ => Ok(None),
    },
    ..Encoding::PLAIN
};

pub fn per_tensor(r: &mut Reader<'_>) -> Decoded<Type> {
    let mut quantized = without_parameters(r)?;
    quantized.parameters = vec![Parameters::new(r.double()?, r.signed()?)];
    (quantized.storage_min, quantized.storage_max) = (r.signed()?, r.signed()?);
    r.checked(quantized.check()).map(|()| Type::dialect(quantized))
}

pub fn per_axis(r: &mut Reader<'_>) -> Decoded<Type> {
    let mut quantized = without_parameters(r)?;
    quantized.axis = Some(r.unsigned()? as i64);
    (quantized.storage_min, quantized.storage_max) = (r.signed()?, r.signed()?);
    let scales: Vec<f64> = r.list(Reader::double)?;
    let zero_points: Vec<i64> = r.list(Reader::signed)?;
    if scales.len() != zero_points.len() {
        return Err(r.error("a quantized type needs one zero point for each scale"));
    }
    let pairs = scales.into_iter().zip(zero_points);
    quantized.parameters = pairs.map(|(scale, zero)| Parameters::new(scale, zero)).collect();
    r.checked(quantized.check()).map(|()| Type::dialect(quantized))
}

fn without_parameters(r: &mut Reader<'_>) -> Decoded<Quantized> {
    let (is_signed, storage, expressed) = (r.unsigned()? & 1 == 1, r.ty()?, r.ty()?);
    let TypeKind::Integer { width: width @ 1..=32, .. } = *storage.kind() else {
        return Err(r.error("the storage type must be an integer of 1 to 32 bits"));
    };
    // `u8` is a signless integer that only the flag marks as unsigned.
    let is_abbreviated = !is_signed && !storage.is_unsigned();
    let storage = if is_abbreviated { Type::unsigned(width) } else { storage };
    let (storage_min, storage_max, axis, parameters) = Default::default();
    Ok(Quantized { storage, is_abbreviated, storage_min, storage_max, expressed, axis, parameters })
}
