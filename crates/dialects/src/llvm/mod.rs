//! The `llvm` dialect: LLVM's instructions, types and intrinsics in MLIR's syntax.
//!
//! The constraints are as strict as LLVM's own parser and verifier, which is stricter than MLIR:
//! a module that passes them translates to LLVM IR that LLVM accepts. An op is never asked for its
//! name on the way there, but for the [`Instruction`] or [`Intrinsic`] that it implements.

mod aggregate;
mod arithmetic;
mod attributes;
mod call;
mod cast;
mod constant;
mod control;
mod function;
mod global;
mod intrinsic;
mod memory;
mod rules;
mod types;

use downhaul_ir::Dialect;

pub use self::aggregate::*;
pub use self::arithmetic::*;
pub use self::attributes::*;
pub use self::call::*;
pub use self::cast::*;
pub use self::constant::*;
pub use self::control::*;
pub use self::function::*;
pub use self::global::*;
pub use self::intrinsic::*;
pub use self::memory::*;
pub use self::types::*;

pub static DIALECT: Dialect = Dialect {
    name: "llvm",
    families: &[
        FUNCTIONS,
        GLOBALS,
        CONSTANTS,
        CONTROL,
        CALLS,
        INTEGER_ARITHMETIC,
        FLOAT_ARITHMETIC,
        SELECTION,
        CASTS,
        AGGREGATES,
        MEMORY,
        FLOAT_INTRINSICS,
        INTEGER_INTRINSICS,
        OVERFLOW_INTRINSICS,
        SCALAR_INTRINSICS,
        REDUCTIONS,
        MEMORY_INTRINSICS,
    ],
    parse_attr: Some(attributes::parse),
    parse_type: Some(types::parse),
    check_encoding: None,
    explain_unknown: None,
    bytecode: downhaul_ir::bytecode::Encoding::PLAIN,
};

/// Interface: the op is the LLVM instruction that has its name, and this form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instruction {
    /// `opcode flags type %a, %b`
    Uniform,
    /// `opcode flags type %a, type %b`
    Mixed,
    /// `opcode flags type %a to type`
    Cast,
}
