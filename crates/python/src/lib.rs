//! `downhaul._native`: the one shared library of the Python package. It holds what
//! `InferenceSession` needs, the command line, and the PJRT plugin, which JAX loads from this file.
//!
//! Internal to downhaul: the stable API is the package's, in `python/downhaul`.

#![allow(unsafe_code)]

mod arrays;
mod metadata;
mod model;
mod session;
mod stop;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use downhaul::{Module, Options};
use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::{command, metadata::metadata, session::Session, statistics, stop::Stop, warm_up};

    #[pymodule_export]
    const VERSION: &str = downhaul::VERSION;
}

/// Runs the `downhaul` command and returns its exit status. The first argument is its name.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>) -> i32 {
    py.detach(|| downhaul::cli::run(arguments) != ExitCode::SUCCESS).into()
}

/// Loads LLVM and compiles a small program, so that the user's first finds everything ready.
///
/// A failure is dropped here, because that first compilation meets it again and reports it.
#[pyfunction]
fn warm_up(py: Python<'_>) {
    const PROGRAM: &str = "func.func @main(%x: tensor<100xf32>) -> tensor<100xf32> {
      %y = stablehlo.exponential %x : tensor<100xf32>
      return %y : tensor<100xf32>
    }";
    let options = Options::new().threads(NonZeroUsize::MIN);
    py.detach(|| drop(Module::parse(PROGRAM).and_then(|module| module.compile(&options))));
}

/// The plugin's counters, in the order of the fields of `downhaul.Statistics`.
#[pyfunction]
fn statistics() -> [u64; 4] {
    downhaul_pjrt::counts()
}

/// The package's exception for an error with this code.
fn exception(py: Python<'_>, code: &str, message: &str) -> PyErr {
    let made = py
        .import("downhaul._errors")
        .and_then(|errors| errors.call_method1("exception", (code, message)));
    made.map_or_else(|failure| failure, PyErr::from_value)
}

fn raised(py: Python<'_>, error: &downhaul::Error) -> PyErr {
    let is_error = |found: &&downhaul::Diagnostic| found.severity() == downhaul::Severity::Error;
    let code = error.diagnostics().iter().find(is_error).map_or("", |found| found.code());
    exception(py, code, &error.to_string())
}
