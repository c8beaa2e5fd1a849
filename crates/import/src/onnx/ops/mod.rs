//! ONNX's ops, a file for each family. Where a definition changed between opsets, its converter
//! asks for the node's version.

mod attention;
mod axes;
mod boxes;
mod control;
mod creation;
mod einsum;
mod elementwise;
mod indexing;
mod layout;
mod loss;
mod matrix;
pub mod microsoft;
mod norm;
mod quantization;
mod random;
mod recurrent;
mod reduction;
mod resize;
mod sampling;
mod selection;
mod sequence;
mod signal;
mod slicing;
mod unpooling;
mod window;

use downhaul_ir::Type;

use crate::error::Outcome;
use crate::registry::{Site, Table};

pub const TABLES: &[Table] = &[
    attention::OPS,
    boxes::OPS,
    control::OPS,
    creation::OPS,
    einsum::OPS,
    elementwise::OPS,
    indexing::OPS,
    layout::OPS,
    loss::OPS,
    matrix::OPS,
    norm::OPS,
    quantization::OPS,
    random::OPS,
    recurrent::OPS,
    reduction::OPS,
    resize::OPS,
    sampling::OPS,
    selection::OPS,
    sequence::OPS,
    signal::OPS,
    slicing::OPS,
    unpooling::OPS,
    window::OPS,
];

/// The element type that a parameter names by its number, where 0 names none.
fn element(c: Site<'_>, names: &'static str) -> Outcome<Option<Type>> {
    let code = c.int(names)?.filter(|&code| code != 0);
    code.map(|code| Ok(super::tensor::element_type(code)?.into())).transpose()
}
