//! The ways in which loading and running a program can fail.

use std::io;

use downhaul_calls::CallError;
use downhaul_tensor::TensorError;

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
    #[error("its sizes are invalid: {0}")]
    Sizes(&'static str),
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
    /// Sizes contradict each other or the program, or no memory could hold them.
    #[error("{0}")]
    Size(String),
    #[error("cannot allocate output `{name}`: {cause}")]
    Output { name: String, cause: TensorError },
    #[error("the routine `{name}` cannot take these sizes: {reason}")]
    Routine { name: &'static str, reason: &'static str },
    /// Devices cannot exchange what the program says.
    #[error("{0}")]
    Devices(String),
    #[error("the run was interrupted")]
    Interrupted,
    /// A custom call or an assertion has failed, at this offset in the program's text.
    #[error("{cause}")]
    Call { offset: Option<u32>, cause: Box<CallError> },
}
