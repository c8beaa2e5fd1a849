//! The `chlo` dialect: the ops of client libraries, which decompose into StableHLO.

mod attrs;
mod broadcasting;
mod constant;
mod math;
mod ragged;
mod sequence;

pub use attrs::*;
pub use broadcasting::*;
pub use constant::*;
use downhaul_ir::Dialect;
use downhaul_ir::bytecode::{Encoding, Stored};
pub use math::*;
pub use ragged::*;
pub use sequence::*;

pub static DIALECT: Dialect = Dialect {
    parse_attr: Some(attrs::parse),
    synonyms: crate::synonyms::CHLO,
    bytecode: Encoding { attr: attrs::decode, stored, ..Encoding::PLAIN },
    ..Dialect::new(
        "chlo",
        &[
            math::UNARY,
            math::TESTS,
            math::BINARY,
            broadcasting::UNIFORM,
            broadcasting::OPS,
            constant::OPS,
            ragged::OPS,
            sequence::OPS,
        ],
    )
};

fn stored(name: &str) -> Option<Stored> {
    let layouts = &["k", "is_stable? k"];
    (name == "top_k").then(|| Stored { name: TopK::DEF.name.into(), layouts })
}
