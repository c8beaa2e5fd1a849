//! The `chlo` dialect: the ops of client libraries, which decompose into StableHLO.

mod math;
mod sequence;

use downhaul_ir::Dialect;
pub use math::*;
pub use sequence::*;

pub static DIALECT: Dialect =
    Dialect::new("chlo", &[math::UNARY, math::TESTS, math::BINARY, sequence::OPS]);
