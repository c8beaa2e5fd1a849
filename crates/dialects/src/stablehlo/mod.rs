//! The `stablehlo` dialect, version 1.27: a file for each family of ops.
//!
//! A label such as `C13` is the number that the specification gives the constraint. A label occurs
//! twice where part of a constraint is only a warning, because valid programs break it.

mod arithmetic;
pub(crate) mod attrs;
pub(crate) mod bytecode;
mod call;
mod collective;
mod compression;
mod control;
mod conversion;
mod convolution;
mod creation;
mod dot;
mod dynamic;
mod foreign;
mod gather;
mod groups;
mod layout;
mod linalg;
mod normalization;
mod pooling;
mod random;
mod reduction;
pub(crate) mod rules;
mod scatter;
mod selection;
mod slicing;
mod syntax;
mod transfer;
pub mod types;
mod window;

pub use arithmetic::*;
pub use attrs::*;
pub use call::*;
pub use collective::*;
pub use compression::Blocks;
pub use control::*;
pub use conversion::*;
pub use convolution::*;
pub use creation::*;
pub use dot::*;
use downhaul_ir::Dialect;
pub use dynamic::*;
pub use gather::*;
pub use groups::*;
pub use layout::*;
pub use linalg::*;
pub use normalization::*;
pub use pooling::*;
pub use random::*;
pub use reduction::*;
pub use rules::{constant_ints, shape};
pub use scatter::*;
pub use selection::*;
pub use slicing::*;
pub use transfer::*;
pub use types::{Future, Token};
pub use window::{WindowAxis, window_positions, with_gaps};

pub static DIALECT: Dialect = Dialect {
    parse_attr: Some(attrs::parse),
    parse_type: Some(types::parse),
    check_encoding: Some(shape::check_bounds),
    explain_unknown: Some(foreign::explain),
    synonyms: crate::synonyms::STABLEHLO,
    bytecode: bytecode::ENCODING,
    ..Dialect::new(
        "stablehlo",
        &[
            arithmetic::UNARY,
            arithmetic::TRANSCENDENTAL,
            arithmetic::BINARY,
            arithmetic::TERNARY,
            arithmetic::OPS,
            call::OPS,
            control::OPS,
            conversion::OPS,
            convolution::OPS,
            creation::OPS,
            dot::OPS,
            gather::OPS,
            layout::OPS,
            pooling::OPS,
            reduction::OPS,
            scatter::OPS,
            selection::OPS,
            slicing::OPS,
            collective::OPS,
            dynamic::OPS,
            linalg::OPS,
            normalization::OPS,
            random::OPS,
            transfer::OPS,
        ],
    )
};
