//! The ways in which loading and running a program can fail.

use std::io;

use downhaul_calls::CallError;

use crate::Isa;

/// Why a program could not be loaded.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("this processor does not support the {0} instruction set")]
    UnsupportedIsa(Isa),
    #[error("object {index} cannot be loaded: {reason}")]
    Object { index: usize, reason: String },
    #[error("undefined symbol `{0}`")]
    UndefinedSymbol(String),
    #[error("symbol `{0}` is defined more than once")]
    DuplicateSymbol(String),
    #[error("routine {index} is invalid: {reason}")]
    Routine { index: usize, reason: &'static str },
    #[error("there is no custom call target @{0}")]
    UnknownTarget(String),
    #[error("cannot map {bytes} bytes of code and constants: {cause}")]
    Mapping { bytes: usize, cause: io::Error },
}

/// Why a program could not be run.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("cannot allocate {bytes} bytes for {purpose}: {cause}")]
    Allocation { bytes: usize, purpose: &'static str, cause: io::Error },
    #[error("cannot start {threads} threads: {cause}")]
    Threads { threads: usize, cause: String },
    /// A custom call or an assertion has failed, at this offset in the program's text.
    #[error("{cause}")]
    Call { offset: Option<u32>, cause: Box<CallError> },
}
