//! The few vector operations that the microkernels are written in.
//!
//! Every method is always inlined, so it takes the target features of the kernel that uses it.

pub mod bf16;
pub mod narrow;
#[cfg(target_arch = "aarch64")]
pub mod neon;
pub mod pairs;
pub mod portable;
#[cfg(target_arch = "x86_64")]
mod sse2;
#[cfg(target_arch = "x86_64")]
pub mod x86;

use std::ops::{Add, Mul, Sub};

/// The vectors that every processor of the architecture has.
pub mod baseline {
    #[cfg(target_arch = "aarch64")]
    pub use std::arch::aarch64::{float32x4_t as F32, float64x2_t as F64};
    #[cfg(target_arch = "x86_64")]
    pub use std::arch::x86_64::{__m128 as F32, __m128d as F64};
}

/// The type of a lane.
pub trait Scalar:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Send + Sync + 'static
{
    const ZERO: Self;
    /// The lanes in 128 bits, the unit within which shuffles are cheap.
    const GROUP: usize = 16 / size_of::<Self>();
}

impl Scalar for f32 {
    const ZERO: f32 = 0.0;
}

impl Scalar for f64 {
    const ZERO: f64 = 0.0;
}

/// A SIMD register.
///
/// # Safety
/// Every method needs a processor with the implementation's instruction set. Pointers need only be
/// aligned to a lane, and must be valid for the lanes that the method names.
pub trait Vector: Copy {
    type Lane: Scalar;
    const LANES: usize;
    /// How many such registers the processor has.
    const REGISTERS: usize;

    unsafe fn splat(value: Self::Lane) -> Self;
    unsafe fn load(from: *const Self::Lane) -> Self;
    /// Loads the first `count` lanes, which may be all, and zeroes the others.
    unsafe fn load_first(from: *const Self::Lane, count: usize) -> Self;
    /// Loads group `i` from `base + offsets[i * GROUP]`.
    unsafe fn load_groups(base: *const Self::Lane, offsets: *const isize) -> Self;
    unsafe fn store(self, to: *mut Self::Lane);
    /// Stores the first `count` lanes, which are fewer than all.
    unsafe fn store_first(self, to: *mut Self::Lane, count: usize);
    unsafe fn add(self, other: Self) -> Self;
    unsafe fn sub(self, other: Self) -> Self;
    /// `self * factor + addend`, fused where the processor can.
    unsafe fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// Within each group, interleaves the low halves of the two vectors, and the high halves.
    unsafe fn zip(self, other: Self) -> [Self; 2];
    /// The sum of the lanes, in a fixed order.
    unsafe fn sum(self) -> Self::Lane;

    /// Loads the first `count` lanes if that is given, and otherwise all.
    #[inline(always)]
    unsafe fn load_some(from: *const Self::Lane, count: Option<usize>) -> Self {
        // SAFETY: guaranteed by the caller.
        unsafe {
            match count {
                Some(count) => Self::load_first(from, count),
                None => Self::load(from),
            }
        }
    }
}

/// A register of `f32` whose lanes can be compared. Of two, either may be chosen if the first is
/// NaN, and the second if that is.
///
/// # Safety
/// As for [`Vector`].
pub trait Ordered: Vector<Lane = f32> {
    unsafe fn abs(self) -> Self;
    unsafe fn min(self, other: Self) -> Self;
    unsafe fn max(self, other: Self) -> Self;
}

/// Starts to move the line at `address`, which may be invalid, into the first-level cache.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch has no architectural effect.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

/// Like [`prefetch`], but only as far as the second-level cache.
#[inline(always)]
pub fn prefetch_far<T>(address: *const T) {
    // SAFETY: a prefetch has no architectural effect.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

/// Writes the methods of a [`Vector`] implementation, one line each.
macro_rules! methods {
    ($(fn $name:ident($($parameters:tt)*) $(-> $result:ty)? = $body:expr;)*) => {$(
        #[inline(always)]
        unsafe fn $name($($parameters)*) $(-> $result)? {
            // SAFETY: the caller has the instruction set, and pointers valid for the named lanes.
            #[allow(unused_unsafe)]
            unsafe { $body }
        }
    )*};
}
use methods;
