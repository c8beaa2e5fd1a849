//! How an operand of `dot_general` may be stored: scaled in blocks, sparse, or both.
//!
//! The fields that end in `idx` count all of the op's operands, so the first extra one is 2.

use downhaul_ir::attr::{Array, AttrKind, I64, lookup};
use downhaul_ir::text::{Parsed, Parser};
use downhaul_ir::{Attr, NamedAttr};

use super::record::{self, records};

records! {
    pub struct TensorBlockScalingConfig("#stablehlo.tensor_block_scaling_config", complete = true) {
        scale_idx: i64,
        zero_idx: Option<i64>,
        strides: Option<Vec<i64>>,
        steps: Option<Vec<i64>>,
        block_sizes: Option<Vec<i64>>,
    }

    pub struct BlockScalingConfig("#stablehlo.block_scaling_config", complete = true) {
        lhs: Option<TensorBlockScalingConfig>,
        rhs: Option<TensorBlockScalingConfig>,
    }

    pub struct TensorSparsityConfig("#stablehlo.tensor_sparsity_config", complete = true) {
        num_non_zero: i64,
        block_size: i64,
        dimension: i64,
        stride: i64,
        idx: i64,
    }

    pub struct SparsityConfig("#stablehlo.sparsity_config", complete = true) {
        lhs: Option<TensorSparsityConfig>,
        rhs: Option<TensorSparsityConfig>,
    }
}

pub(super) fn parse(p: &mut Parser<'_>, mnemonic: &str) -> Parsed<Option<Attr>> {
    Ok(Some(match mnemonic {
        "block_scaling_config" => record::parse::<BlockScalingConfig>(p)?,
        "tensor_block_scaling_config" => record::parse::<TensorBlockScalingConfig>(p)?,
        "sparsity_config" => record::parse::<SparsityConfig>(p)?,
        "tensor_sparsity_config" => record::parse::<TensorSparsityConfig>(p)?,
        _ => return Ok(None),
    }))
}

/// The record that VHLO stores as a dictionary of dictionaries.
pub(crate) fn from_dictionary(name: &str, stored: &Attr) -> Option<Attr> {
    let int = |fields: &[NamedAttr], name| I64::read(lookup(fields, name)?);
    let ints = |attr: &Attr| Array::read(attr)?.iter().map(I64::read).collect();
    if name == "sparsity_config" {
        let [lhs, rhs] = sides(stored, |fields| {
            Some(TensorSparsityConfig {
                num_non_zero: int(fields, "num_non_zero")?,
                block_size: int(fields, "block_size")?,
                dimension: int(fields, "dimension")?,
                stride: int(fields, "stride")?,
                idx: int(fields, "idx")?,
            })
        })?;
        return Some(Attr::dialect(SparsityConfig { lhs, rhs }));
    }
    let [lhs, rhs] = sides(stored, |fields| {
        Some(TensorBlockScalingConfig {
            scale_idx: int(fields, "scale_idx")?,
            zero_idx: optional(fields, "zero_idx", I64::read)?,
            strides: optional(fields, "strides", ints)?,
            steps: optional(fields, "steps", ints)?,
            block_sizes: optional(fields, "block_sizes", ints)?,
        })
    })?;
    Some(Attr::dialect(BlockScalingConfig { lhs, rhs }))
}

fn sides<T>(stored: &Attr, read: impl Fn(&[NamedAttr]) -> Option<T>) -> Option<[Option<T>; 2]> {
    let side = |name| optional(entries(stored)?, name, |side| read(entries(side)?));
    Some([side("lhs")?, side("rhs")?])
}

fn entries(attr: &Attr) -> Option<&[NamedAttr]> {
    if let Attr::Dict(entries) = attr { Some(entries) } else { None }
}

/// `None` only if the field is there and cannot be read.
fn optional<T>(
    fields: &[NamedAttr],
    name: &str,
    read: impl Fn(&Attr) -> Option<T>,
) -> Option<Option<T>> {
    lookup(fields, name).map_or(Some(None), |attr| read(attr).map(Some))
}
