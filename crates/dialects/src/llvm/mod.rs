//! The `llvm` dialect: LLVM's instructions, types and intrinsics in MLIR's syntax.
//!
//! The constraints are as strict as LLVM's own parser and verifier, which is stricter than MLIR:
//! a module that passes them translates to LLVM IR that LLVM accepts. An op is never asked for its
//! name on the way there, but for the [`Instruction`] or [`Intrinsic`] that it implements.

mod aggregate;
mod arithmetic;
mod assembly;
mod atomic;
mod attributes;
mod call;
mod call_syntax;
mod cast;
mod constant;
mod control;
mod exceptions;
mod function;
mod global;
mod initializer;
mod intrinsic;
mod labels;
mod linking;
mod memory;
pub mod metadata;
mod module;
mod parameters;
mod passthrough;
mod rules;
mod types;

use downhaul_ir::Dialect;

pub use self::aggregate::*;
pub use self::arithmetic::*;
pub use self::assembly::*;
pub use self::atomic::*;
pub use self::attributes::*;
pub use self::call::*;
pub use self::cast::*;
pub use self::constant::*;
pub use self::control::*;
pub use self::exceptions::*;
pub use self::function::*;
pub use self::global::*;
pub use self::intrinsic::*;
pub use self::labels::*;
pub use self::linking::*;
pub use self::memory::*;
pub use self::module::*;
pub use self::parameters::*;
pub use self::passthrough::Passed;
pub use self::types::*;

pub static DIALECT: Dialect = Dialect {
    name: "llvm",
    families: &[
        FUNCTIONS,
        GLOBALS,
        COMDATS,
        SETTINGS,
        CONSTANTS,
        CONTROL,
        LABELS,
        CALLS,
        EXCEPTIONS,
        ASSEMBLY,
        INTEGER_ARITHMETIC,
        FLOAT_ARITHMETIC,
        SELECTION,
        CASTS,
        AGGREGATES,
        MEMORY,
        ATOMICS,
        FLOAT_INTRINSICS,
        INTEGER_INTRINSICS,
        OVERFLOW_INTRINSICS,
        SCALAR_INTRINSICS,
        REDUCTIONS,
        CONVERTING_INTRINSICS,
        MEMORY_INTRINSICS,
        HINTS,
    ],
    parse_attr: Some(attributes::parse),
    parse_type: Some(types::parse),
    check_encoding: None,
    check_named: Some(module::check_named),
    explain_unknown: None,
    synonyms: &[],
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
