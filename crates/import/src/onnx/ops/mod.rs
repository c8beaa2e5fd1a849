//! ONNX's ops, a file for each family. Where a definition changed between opsets, its converter
//! asks for the node's version.

mod attention;
mod control;
mod creation;
mod einsum;
mod elementwise;
mod indexing;
mod layout;
mod loss;
mod norm;
mod quantization;
mod recurrent;
mod reduction;
mod resize;
mod sampling;
mod signal;
mod window;

use downhaul_ir::Type;

use crate::error::{Outcome, refuse};
use crate::registry::Builtin::One;
use crate::registry::{Site, Table};

pub const TABLES: &[Table] = &[
    attention::OPS,
    control::OPS,
    creation::OPS,
    einsum::OPS,
    elementwise::OPS,
    indexing::OPS,
    layout::OPS,
    loss::OPS,
    norm::OPS,
    quantization::OPS,
    recurrent::OPS,
    reduction::OPS,
    resize::OPS,
    sampling::OPS,
    signal::OPS,
    window::OPS,
    &[(
        "Compress/NonMaxSuppression/NonZero/Unique",
        One(|_| refuse!("the shape of its result depends on data")),
    )],
];

/// The element type that a parameter names by its number, where 0 names none.
fn element(c: Site<'_>, names: &'static str) -> Outcome<Option<Type>> {
    let code = c.int(names)?.filter(|&code| code != 0);
    code.map(|code| Ok(super::tensor::element_type(code)?.into())).transpose()
}

/// A list that was a parameter before opset `since`, and is the operand at `port` from then on.
fn moved_ints(
    c: Site<'_>,
    names: &'static str,
    since: i64,
    port: usize,
) -> Outcome<Option<Vec<i64>>> {
    if c.version() < since { c.ints(names) } else { c.known_ints(port) }
}
