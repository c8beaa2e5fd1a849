//! Tests of the built-in code generator. LLVM is the oracle, on each instruction set of this
//! processor.

mod control;
mod listings;
mod operations;
mod oracle;
mod refusals;

use downhaul_compiler::lower;
use downhaul_ir::{Source, Verified, text, verify};

/// Lowered to the llvm dialect.
fn module(text: &str) -> Verified {
    let source = Source::new("test.mlir", text.into());
    let lowered = text::parse(&source, downhaul_dialects::registry())
        .and_then(verify)
        .and_then(|module| lower::to(&module, &["llvm"]))
        .and_then(verify);
    lowered.unwrap_or_else(|errors| panic!("{errors}"))
}
