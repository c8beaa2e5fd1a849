//! `downhaul._native`: the one shared library of the Python package. It holds what
//! `InferenceSession` needs, the command line, and the PJRT plugin, which JAX loads from this file.
//!
//! Internal to downhaul: the stable API is the package's, in `python/downhaul`.

#![allow(unsafe_code)]

mod arrays;
mod check;
mod jax;
mod metadata;
mod model;
mod session;
mod signals;
mod stop;

use std::ffi::OsString;

use std::process::ExitCode;

use pyo3::ffi;
use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::jax::{
        dlpack_address, explain, leave, register_target, register_type, statistics, warm_up,
    };
    #[pymodule_export]
    use crate::{check::check, command, metadata::metadata, session::Session, stop::Stop};

    #[pymodule_export]
    const VERSION: &str = downhaul::VERSION;

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        downhaul_pjrt::set_host(&crate::jax::Interpreter);
        Ok(())
    }
}

/// Runs the `downhaul` command and returns its exit status. The first argument is its name.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>) -> i32 {
    py.detach(|| downhaul::cli::run(arguments) != ExitCode::SUCCESS).into()
}

/// [`Python::attach`], which alone would not notice that JAX has let go of the interpreter since
/// an outer call of ours took it.
fn attach<T>(work: impl FnOnce(Python<'_>) -> T) -> T {
    struct Held(ffi::PyGILState_STATE);
    impl Drop for Held {
        fn drop(&mut self) {
            // SAFETY: this is the state that taking it gave.
            unsafe { ffi::PyGILState_Release(self.0) }
        }
    }
    // SAFETY: the interpreter has loaded this library, so it is running.
    let _held = Held(unsafe { ffi::PyGILState_Ensure() });
    Python::attach(work)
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
