//! Turns what C passes into references, after checking what can be checked.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::slice;

use smallvec::SmallVec;

use crate::Outcome;

/// A list of buffers that stays on the stack, up to the length that the header promises.
pub type Few<T> = SmallVec<[T; 256]>;

/// A `downhaul_input` or a `downhaul_output`.
#[repr(C)]
pub struct Buffer {
    data: *mut u8,
    bytes: usize,
}

impl Buffer {
    /// # Safety
    /// Unless it is NULL, the buffer must have its size for as long as the result is used.
    pub(crate) unsafe fn bytes<'a>(&self) -> Outcome<&'a [u8]> {
        // SAFETY: guaranteed by the caller.
        unsafe { array("data", self.data, self.bytes) }
    }

    /// # Safety
    /// The same, and nothing else may use the buffer meanwhile.
    pub(crate) unsafe fn bytes_mut<'a>(&self) -> Outcome<&'a mut [u8]> {
        // SAFETY: guaranteed by the caller, and `bytes` refuses NULL.
        unsafe {
            Ok(match self.bytes()?.len() {
                0 => &mut [],
                length => slice::from_raw_parts_mut(self.data, length),
            })
        }
    }
}

/// # Safety
/// Unless it is NULL, `start` must point at `length` elements for as long as the result is used.
pub unsafe fn array<'a, T>(name: &str, start: *const T, length: usize) -> Outcome<&'a [T]> {
    match length {
        0 => Ok(&[]),
        _ if start.is_null() => Err(format!("`{name}` is NULL").into()),
        _ if length > isize::MAX as usize / size_of::<T>() => {
            Err(format!("`{name}` cannot have {length} elements").into())
        }
        // SAFETY: guaranteed by the caller.
        _ => Ok(unsafe { slice::from_raw_parts(start, length) }),
    }
}

/// # Safety
/// Unless it is NULL, `text` must be a string for as long as the result is used.
pub unsafe fn path<'a>(text: *const c_char) -> Option<&'a Path> {
    // SAFETY: guaranteed by the caller.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })?;
    Some(Path::new(OsStr::from_bytes(text.to_bytes())))
}

/// Inputs may overlap each other, but compiled code assumes that an output overlaps nothing.
pub fn refuse_overlap(inputs: &[Buffer], outputs: &[Buffer]) -> Outcome {
    let all = inputs
        .iter()
        .map(|input| (input, false))
        .chain(outputs.iter().map(|output| (output, true)));
    let mut sorted: Few<_> = all.filter(|(it, _)| it.bytes > 0 && !it.data.is_null()).collect();
    sorted.sort_unstable_by_key(|(buffer, _)| buffer.data);
    let (mut end_of_any, mut end_of_outputs) = (0, 0);
    for (buffer, is_output) in sorted {
        let (start, end) = (buffer.data.addr(), buffer.data.addr().saturating_add(buffer.bytes));
        if start < if is_output { end_of_any } else { end_of_outputs } {
            return Err("an output overlaps another buffer".into());
        }
        end_of_any = end_of_any.max(end);
        end_of_outputs = if is_output { end } else { end_of_outputs };
    }
    Ok(())
}
