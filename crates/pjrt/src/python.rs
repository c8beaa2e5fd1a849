//! What the Python package calls besides PJRT: the command line, a warm-up, and counters.

use std::ffi::{CStr, OsStr, c_char};
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStrExt;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::slice;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use downhaul::{Module, Options};

/// Runs the `downhaul` command and returns its exit status.
///
/// # Safety
/// `arguments` must point to `count` C strings, of which the first names the command.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn downhaul_command(count: usize, arguments: *const *const c_char) -> i32 {
    /// What a Rust program exits with after a panic.
    const PANICKED: i32 = 101;
    // SAFETY: guaranteed by the caller.
    let arguments: Vec<&CStr> = unsafe {
        slice::from_raw_parts(arguments, count)
            .iter()
            .map(|&argument| CStr::from_ptr(argument))
            .collect()
    };
    let arguments = arguments.iter().map(|argument| OsStr::from_bytes(argument.to_bytes()));
    let status = panic::catch_unwind(|| downhaul::cli::run(arguments));
    status.map_or(PANICKED, |status| i32::from(status != ExitCode::SUCCESS))
}

/// Loads LLVM and compiles a small program, so that the user's first finds everything ready.
///
/// A failure is dropped here, because that first compilation meets it again and reports it.
#[unsafe(no_mangle)]
pub extern "C" fn downhaul_warm_up() {
    const PROGRAM: &str = "func.func @main(%x: tensor<100xf32>) -> tensor<100xf32> {
      %y = stablehlo.exponential %x : tensor<100xf32>
      return %y : tensor<100xf32>
    }";
    let options = Options::new().threads(NonZeroUsize::MIN);
    drop(panic::catch_unwind(AssertUnwindSafe(|| Module::parse(PROGRAM)?.compile(&options))));
}

/// In the order of the fields of Python's `downhaul.Statistics`.
#[derive(Clone, Copy)]
pub(crate) enum Counter {
    Compilations,
    MemoryHits,
    DiskHits,
    Runs,
}

static COUNTS: [AtomicU64; 4] = [const { AtomicU64::new(0) }; 4];

impl Counter {
    pub(crate) fn increment(self) {
        COUNTS[self as usize].fetch_add(1, Relaxed);
    }
}

/// Writes the value of each counter.
#[unsafe(no_mangle)]
pub extern "C" fn downhaul_statistics(counts: &mut [u64; 4]) {
    *counts = COUNTS.each_ref().map(|count| count.load(Relaxed));
}
