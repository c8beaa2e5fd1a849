//! Checks, compiles and runs StableHLO programs on the CPU.

#![warn(missing_docs)]

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod error;
mod lower;
mod module;

pub use error::{Diagnostic, Error, Result, Severity};
pub use module::Module;
