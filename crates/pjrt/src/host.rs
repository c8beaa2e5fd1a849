//! What only the Python interpreter can do for a run.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use downhaul::{CallResult, TensorType};

pub trait Host: Sync {
    /// Calls `run` with a flag that Ctrl-C sets, if it will raise an exception on this thread.
    fn interruptibly(&self, run: &mut dyn FnMut(&AtomicBool));

    /// # Safety
    /// `function` must be a Python object that is alive.
    unsafe fn call_back(
        &self,
        function: *mut c_void,
        kind: CallbackKind,
        slots: &Slots<'_>,
    ) -> CallResult;
}

/// The type and the address of each operand of a call, and then of each result. A token has neither.
pub type Slots<'a> = [Vec<Option<(&'a TensorType, *mut u8)>>; 2];

#[derive(Clone, Copy)]
pub enum CallbackKind {
    /// The function takes arrays and returns arrays.
    Values,
    /// It is lent the memory of the operands and of the results.
    Buffers,
}

static HOST: OnceLock<&dyn Host> = OnceLock::new();

/// Only the first call has an effect.
pub fn set_host(host: &'static dyn Host) {
    HOST.get_or_init(|| host);
}

pub(crate) fn host() -> Option<&'static dyn Host> {
    HOST.get().copied()
}
