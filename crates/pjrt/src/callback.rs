//! Calls back into Python, for `jax.debug.print`, `pure_callback` and their kin.
//!
//! The Python package lowers each callback to a custom call that holds a number, and knows the
//! function and the types behind that number. It is called on the thread that started the run.

use std::ffi::CStr;
use std::sync::OnceLock;

use downhaul::{CallResult, CustomCall};

pub const TARGET: &str = "downhaul_python_callback";

/// Runs a callback on its operands and then its results. It overwrites the C string in `failure`,
/// with an empty one if all went well.
type Dispatcher =
    unsafe extern "C" fn(number: i64, buffers: *const *const u8, failure: *mut u8, room: usize);

static DISPATCHER: OnceLock<Dispatcher> = OnceLock::new();

/// Names the function that runs every callback. Only the first call has an effect.
///
/// # Safety
/// `dispatcher` must stay callable from any thread, and keep within the buffers that it is given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn downhaul_set_dispatcher(
    dispatcher: unsafe extern "C" fn(i64, *const *const u8, *mut u8, usize),
) {
    DISPATCHER.get_or_init(|| dispatcher);
}

pub fn handle(call: CustomCall<'_, '_>) -> CallResult {
    /// What is left if Python is interrupted before it can say anything.
    const UNFINISHED: &[u8] = b"the callback did not finish";
    let dispatcher = DISPATCHER.get().ok_or("only the Python package can run callbacks")?;
    let number =
        call.config.get("number").and_then(|number| number.as_int()).ok_or("it has no number")?;
    let operands = call.operands.iter().map(|operand| operand.bytes().as_ptr());
    let results =
        call.results.iter_mut().map(|result| result.bytes_mut().as_mut_ptr().cast_const());
    let buffers: Vec<*const u8> = operands.chain(results).collect();
    let mut failure = [0; 8 << 10];
    failure[..UNFINISHED.len()].copy_from_slice(UNFINISHED);
    // SAFETY: the dispatcher emitted this call, so it knows the buffers' types.
    unsafe { dispatcher(number, buffers.as_ptr(), failure.as_mut_ptr(), failure.len()) };
    for result in call.results {
        crate::element::clear_spare_bits(result.ty().element, result.bytes_mut());
    }
    match CStr::from_bytes_until_nul(&failure)?.to_string_lossy() {
        failure if failure.is_empty() => Ok(()),
        failure => Err(failure.into()),
    }
}
