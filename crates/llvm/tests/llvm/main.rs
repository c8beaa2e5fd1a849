//! Tests of translation and code generation, with the LLVM that is found on this machine.

mod kernel;
mod maths;
mod mutations;
mod translation;

use downhaul_ir::{Diagnostics, Source, Verified, text, verify};
use downhaul_llvm::Llvm;

/// Every op that a lowering may make.
const EVERY_OP: &str = include_str!("fixtures/every-op.mlir");

fn llvm() -> &'static Llvm {
    Llvm::load().unwrap_or_else(|error| panic!("{error}"))
}

fn check(text: &str) -> Result<Verified, Diagnostics> {
    verify(text::parse(&Source::new("test.mlir", text.into()), downhaul_dialects::registry())?)
}

fn module(text: &str) -> Verified {
    check(text).unwrap_or_else(|errors| panic!("{errors}"))
}
