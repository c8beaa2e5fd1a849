//! Whether a thread's arithmetic takes subnormal floats for zero, which the processor decides.

use std::arch::asm;

use serde::{Deserialize, Serialize};

/// What arithmetic does with subnormal operands and results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Subnormals {
    #[default]
    Kept,
    Flushed,
}

/// Gives a thread back the bits that it had. Dropped on the thread that made it.
pub(crate) struct Restore(u64);

/// MXCSR's flush-to-zero and denormals-are-zero, and FPCR's FZ.
const FLUSH_BITS: u64 = if cfg!(target_arch = "x86_64") { 1 << 15 | 1 << 6 } else { 1 << 24 };

impl Subnormals {
    pub(crate) fn of_this_thread() -> Self {
        if control() & FLUSH_BITS == 0 { Self::Kept } else { Self::Flushed }
    }

    /// Holds on this thread until the result is dropped.
    #[must_use]
    pub(crate) fn enter(self) -> Restore {
        Restore(exchange(if self == Self::Flushed { FLUSH_BITS } else { 0 }))
    }
}

impl Drop for Restore {
    fn drop(&mut self) {
        exchange(self.0);
    }
}

/// Sets the flush bits and returns the old ones. Writing stalls the processor, so it is avoided.
fn exchange(bits: u64) -> u64 {
    let old = control();
    if old & FLUSH_BITS != bits {
        set_control(old & !FLUSH_BITS | bits);
    }
    old & FLUSH_BITS
}

#[cfg(target_arch = "x86_64")]
fn control() -> u64 {
    let mut bits = 0u32;
    // SAFETY: this stores four bytes to `bits`.
    unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack, preserves_flags)) };
    bits.into()
}

#[cfg(target_arch = "x86_64")]
fn set_control(bits: u64) {
    // SAFETY: only the flush bits change. The Rust code that runs meanwhile is this crate's, which
    // relies on no subnormal.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &(bits as u32), options(nostack)) };
}

#[cfg(target_arch = "aarch64")]
fn control() -> u64 {
    let bits;
    // SAFETY: this only reads a register.
    unsafe { asm!("mrs {}, fpcr", out(reg) bits, options(nostack, preserves_flags)) };
    bits
}

#[cfg(target_arch = "aarch64")]
fn set_control(bits: u64) {
    // SAFETY: as on x86-64.
    unsafe { asm!("msr fpcr, {}", in(reg) bits, options(nostack)) };
}
