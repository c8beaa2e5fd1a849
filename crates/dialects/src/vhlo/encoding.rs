//! VHLO's attributes and types in bytecode, each read as the builtin or StableHLO one it stands for.

use downhaul_ir::bytecode::{Decoded, Reader};
use downhaul_ir::{Attr, Type};
use downhaul_tensor::FloatFormat;

use crate::quant::bytecode as quant;
use crate::stablehlo::bytecode::{self as shared, enumerator};
use crate::stablehlo::{self as hlo, AxisRef, Mesh, MeshAxis, Token};

pub fn attr(r: &mut Reader<'_>, code: u64) -> Decoded<Option<Attr>> {
    Ok(Some(match code {
        1 => Attr::Array(r.list(Reader::attr)?),
        2 => Attr::Bool(r.one_of(&[false, true])?),
        3 => enumerator(r, hlo::ComparisonDirection::ALL)?,
        4 => enumerator(r, hlo::ComparisonType::ALL)?,
        // The API version of a custom call.
        5 => Attr::int(r.one_of(&[0, 1, 2, 3, 4])?, Type::I32),
        6 => r.dictionary()?,
        7 => enumerator(r, hlo::FftType::ALL)?,
        8 | 9 => r.number()?,
        10 => shared::output_operand_alias(r)?,
        11 => enumerator(r, hlo::Precision::ALL)?,
        12 => enumerator(r, hlo::RngAlgorithm::ALL)?,
        13 => shared::rng_distribution(r)?,
        14 => r.string()?,
        15 => r.dense()?,
        16 => enumerator(r, hlo::Transposition::ALL)?,
        17 => Attr::Type(r.ty()?),
        18 => shared::bounds(r)?,
        19 => enumerator(r, hlo::ResultAccuracyMode::ALL)?,
        20 => shared::result_accuracy(r)?,
        21 => shared::sub_axis_info(r)?,
        22 => {
            let name = r.string_attr()?.to_string();
            let sub_axis_info = (r.unsigned()? != 0).then(|| shared::part(r)).transpose()?;
            Attr::dialect(AxisRef { name, sub_axis_info })
        }
        23 => {
            let (mesh, axes) = (super::upgrade::as_symbols(&r.attr()?), r.attr()?);
            shared::mesh_axes(r, mesh, axes)?
        }
        24 => Attr::dialect(MeshAxis { name: r.string_attr()?.to_string(), size: r.signed()? }),
        25 => {
            Attr::dialect(Mesh { axes: shared::axes_of_mesh(r)?, device_ids: r.optional_attr()? })
        }
        _ => return Ok(None),
    }))
}

pub fn ty(r: &mut Reader<'_>, code: u64) -> Decoded<Option<Type>> {
    Ok(Some(match code {
        0 => Type::I1,
        1 => r.complex_type()?,
        8 => r.function_type()?,
        9 => Type::INDEX,
        10..=14 => Type::int(4 << (code - 10)),
        15..=19 => Type::unsigned(4 << (code - 15)),
        20 => r.tensor_type(false)?,
        21 => r.tensor_type(true)?,
        22 => Token::ty(),
        23 => r.tuple_type()?,
        24 => quant::per_tensor(r)?,
        25 => r.unranked_tensor_type()?,
        26 => crate::shape::ShapeType::Witness.ty(),
        30 => quant::per_axis(r)?,
        31 => Type::int(2),
        32 => Type::unsigned(2),
        33 => Type::NONE,
        41 => r.plain_memref_type()?,
        42 => shared::future(r)?,
        _ => return Ok(float_format(code).map(Type::float)),
    }))
}

fn float_format(code: u64) -> Option<FloatFormat> {
    Some(match code {
        2 => FloatFormat::BF16,
        3 => FloatFormat::F16,
        4 => FloatFormat::F32,
        5 => FloatFormat::F64,
        6 => FloatFormat::F8E4M3FN,
        7 => FloatFormat::F8E5M2,
        27 => FloatFormat::F8E4M3FNUZ,
        28 => FloatFormat::F8E5M2FNUZ,
        29 => FloatFormat::F8E4M3B11FNUZ,
        34 => FloatFormat::TF32,
        35 => FloatFormat::F8E4M3,
        36 => FloatFormat::F8E3M4,
        37 => FloatFormat::F4E2M1FN,
        38 => FloatFormat::F6E2M3FN,
        39 => FloatFormat::F6E3M2FN,
        40 => FloatFormat::F8E8M0FNU,
        43 => FloatFormat::F8E5M3FNU,
        _ => return None,
    })
}
