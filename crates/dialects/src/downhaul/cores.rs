//! The two cores, and the op that moves a value between them.

use downhaul_ir::decl::one;
use downhaul_ir::{TypeRule, enum_attr, op, require};

/// Lists the core of each result of an op.
pub const CORE: &str = "downhaul.core";

/// Numbers the run of ops, all of one core, that an op belongs to.
pub const BLOCK: &str = "downhaul.block";

const VALUE: TypeRule = TypeRule::ANY;

enum_attr! {
    /// Where a value is computed.
    #[derive(Default)]
    pub enum Core("#downhaul<core ", ">") {
        /// Matrix work, and the movement that feeds it.
        Cube = "cube",
        /// Everything else.
        #[default]
        Vector = "vector",
    }
}

op! {
    /// The same value, on the core `destination`.
    "downhaul.transfer" Transfer(operand: VALUE) { destination: Core } -> (result: VALUE)
    traits(PURE)
    syntax "$operand to $destination $attrs : $type(operand, result)"
    infer(|op| one(op.operand().ty()))
    ensures {
        result "The result has the operand's type." => |op| {
            require!(op.result().ty() == op.operand().ty(), "it is {}", op.result().ty())
        },
    }
}
