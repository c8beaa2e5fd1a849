//! CHLO's attributes, which mostly mirror StableHLO's under another prefix.

use downhaul_ir::attr::AttrKind;
use downhaul_ir::bytecode::{Decoded, Reader};
use downhaul_ir::text::{Parsed, Parser};
use downhaul_ir::{Attr, enum_attr};

use crate::stablehlo::attrs::record::{self, records};
use crate::stablehlo::bytecode::enumerator;

enum_attr! {
    pub enum ComparisonDirection("#chlo<comparison_direction ", ">") {
        Eq = "EQ", Ne = "NE", Ge = "GE", Gt = "GT", Le = "LE", Lt = "LT",
    }
}

enum_attr! {
    pub enum ComparisonType("#chlo<comparison_type ", ">") {
        NoType = "NOTYPE", Float = "FLOAT", TotalOrder = "TOTALORDER",
        Signed = "SIGNED", Unsigned = "UNSIGNED",
    }
}

enum_attr! {
    pub enum Precision("#chlo<precision ", ">") {
        Default = "DEFAULT", High = "HIGH", Highest = "HIGHEST",
    }
}

records! {
    #[derive(Default)]
    pub struct RaggedDotDimensionNumbers("#chlo.ragged_dot", complete = false) {
        lhs_batching_dimensions: Vec<i64>,
        rhs_batching_dimensions: Vec<i64>,
        lhs_contracting_dimensions: Vec<i64>,
        rhs_contracting_dimensions: Vec<i64>,
        lhs_ragged_dimensions: Vec<i64>,
        rhs_group_dimensions: Vec<i64>,
    }
}

pub(super) fn parse(p: &mut Parser<'_>, mnemonic: &str) -> Parsed<Option<Attr>> {
    Ok(Some(match mnemonic {
        "comparison_direction" => ComparisonDirection::parse(p)?,
        "comparison_type" => ComparisonType::parse(p)?,
        "precision" => Precision::parse(p)?,
        "ragged_dot" => record::parse::<RaggedDotDimensionNumbers>(p)?,
        _ => return Ok(None),
    }))
}

pub(super) fn decode(r: &mut Reader<'_>, code: u64) -> Decoded<Option<Attr>> {
    match code {
        0 => enumerator(r, ComparisonDirection::ALL).map(Some),
        1 => enumerator(r, ComparisonType::ALL).map(Some),
        _ => Ok(None),
    }
}
