//! What the JAX backend needs of Python, and what Python asks of the backend.

use std::ffi::c_void;
use std::num::NonZeroUsize;
use std::sync::atomic::AtomicBool;

use downhaul::{CallResult, Module, Options, TensorType};
use downhaul_pjrt::{CallbackKind, Host, Slots, Target};
use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;

use crate::attach;
use crate::signals::{Handlers, Interruption};

pub struct Interpreter;

impl Host for Interpreter {
    fn interruptibly(&self, run: &mut dyn FnMut(&AtomicBool)) {
        match Interruption::watch(Handlers::Default) {
            Some(interruption) => run(&interruption.flag),
            None => run(&AtomicBool::new(false)),
        }
    }

    unsafe fn call_back(
        &self,
        function: *mut c_void,
        kind: CallbackKind,
        slots: &Slots<'_>,
    ) -> CallResult {
        let describe = |(ty, start): (&TensorType, *mut u8)| {
            (start.expose_provenance(), ty.element.to_string(), ty.shape.clone())
        };
        let [operands, results] = slots
            .each_ref()
            .map(|slots| Vec::from_iter(slots.iter().map(|slot| slot.map(describe))));
        let caller = match kind {
            CallbackKind::Values => "call_with_values",
            CallbackKind::Buffers => "call_with_buffers",
        };
        let outcome = attach(|py| {
            // SAFETY: guaranteed by the caller.
            let function = unsafe { Bound::from_borrowed_ptr(py, function.cast()) };
            let called = py
                .import("downhaul._callbacks")
                .and_then(|module| module.call_method1(caller, (function, operands, results)));
            called.map(drop).map_err(|error| report(py, &error))
        });
        Ok(outcome?)
    }
}

/// No exception can pass through a program, so it goes on as text.
fn report(py: Python<'_>, error: &PyErr) -> String {
    let traceback = error.traceback(py).and_then(|traceback| traceback.format().ok());
    let report = format!("{}{error}", traceback.unwrap_or_default());
    if error.is_instance_of::<PyKeyboardInterrupt>(py) {
        // SAFETY: the call has no preconditions. It has Python raise the exception once more.
        unsafe { ffi::PyErr_SetInterrupt() };
    }
    report
}

fn pointer_in(capsule: &Bound<'_, PyAny>) -> PyResult<usize> {
    // SAFETY: the object is alive, and both calls refuse one that is no capsule.
    let pointer = unsafe {
        ffi::PyCapsule_GetPointer(capsule.as_ptr(), ffi::PyCapsule_GetName(capsule.as_ptr()))
    };
    if pointer.is_null() {
        Err(PyErr::fetch(capsule.py()))
    } else {
        Ok(pointer.expose_provenance())
    }
}

/// Takes the capsules that a package has given to `jax.ffi.register_ffi_target`.
#[pyfunction]
pub fn register_target(
    name: String,
    execute: &Bound<'_, PyAny>,
    instantiate: Option<&Bound<'_, PyAny>>,
    api_version: i32,
) -> PyResult<()> {
    let (execute, instantiate) = (pointer_in(execute)?, instantiate.map(pointer_in).transpose()?);
    let target = match api_version {
        0 => Target::Untyped(execute),
        1 => Target::Typed { instantiate, execute },
        _ => return Err(PyValueError::new_err(format!("there is no API version {api_version}"))),
    };
    // SAFETY: whoever registers a handler vouches for it.
    unsafe { downhaul_pjrt::register_target(name, target) };
    Ok(())
}

/// The same for `jax.ffi.register_ffi_type`, once XLA has given the type its number.
#[pyfunction]
pub fn register_type(id: &Bound<'_, PyAny>, info: &Bound<'_, PyAny>) -> PyResult<()> {
    let [id, info] = [pointer_in(id)?, pointer_in(info)?].map(std::ptr::with_exposed_provenance);
    // SAFETY: whoever registers a type vouches for it.
    unsafe { downhaul_pjrt::register_type(id, info) };
    Ok(())
}

/// Where the elements of a DLPack capsule's tensor start.
#[pyfunction]
pub fn dlpack_address(capsule: &Bound<'_, PyAny>) -> PyResult<usize> {
    #[repr(C)]
    struct DlTensor {
        data: usize,
        device_type_and_shape: [usize; 4],
        byte_offset: usize,
    }
    /// A version, a context, a deleter and flags come before the tensor.
    const VERSIONED: (&std::ffi::CStr, usize) = (c"dltensor_versioned", 32);
    // SAFETY: the object is alive, and a capsule of either name has a tensor at that offset.
    let tensor = unsafe {
        let is_versioned = ffi::PyCapsule_IsValid(capsule.as_ptr(), VERSIONED.0.as_ptr()) != 0;
        let (name, offset) = if is_versioned { VERSIONED } else { (c"dltensor", 0) };
        ffi::PyCapsule_GetPointer(capsule.as_ptr(), name.as_ptr())
            .wrapping_byte_add(offset)
            .cast::<DlTensor>()
            .as_ref()
    };
    tensor.map(|tensor| tensor.data + tensor.byte_offset).ok_or_else(|| PyErr::fetch(capsule.py()))
}

/// The page and the table for the last program that `call` runs.
#[pyfunction]
pub fn explain(call: &Bound<'_, PyAny>) -> PyResult<Option<(String, String)>> {
    let (outcome, pages) = downhaul_pjrt::explaining(|| call.call0());
    outcome.map(|_| pages.map(|pages| (pages.html, pages.table)))
}

/// Compiles a small program, so that the user's first finds everything ready.
///
/// A failure is dropped here, because that first compilation meets it again and reports it.
#[pyfunction]
pub fn warm_up(py: Python<'_>) {
    const PROGRAM: &str = "func.func @main(%x: tensor<100xf32>) -> tensor<100xf32> {
      %y = stablehlo.exponential %x : tensor<100xf32>
      return %y : tensor<100xf32>
    }";
    let options = Options::new().threads(NonZeroUsize::MIN);
    py.detach(|| drop(Module::parse(PROGRAM).and_then(|module| module.compile(&options))));
}

/// The plugin's counters, in the order of the fields of `downhaul.Statistics`.
#[pyfunction]
pub fn statistics() -> [u64; 4] {
    downhaul_pjrt::counts()
}

/// Tells the other processes, if there are any, that this one is about to end.
#[pyfunction]
pub fn leave(py: Python<'_>) {
    py.detach(downhaul_pjrt::leave);
}
