//! Vector operations on numbers narrower than a lane: floats of 16 bits, and integers of 8 and 4.
//!
//! Integers are the bits of a vector of `f32`, so they load, store and splat as floats do.

use super::Vector;

/// # Safety
/// As for [`Vector`].
pub trait Narrow: Vector<Lane = f32> {
    unsafe fn load_f16(from: *const u16) -> Self;
    unsafe fn load_bf16(from: *const u16) -> Self;
    unsafe fn mul(self, other: Self) -> Self;
    /// `self >> shift & mask`, in each lane.
    unsafe fn field(self, shift: u32, mask: u32) -> Self;
    unsafe fn add_ints(self, other: Self) -> Self;
    /// Converts each `i32`.
    unsafe fn to_floats(self) -> Self;
}

/// An instruction that multiplies the four bytes of a lane by four others, and adds them up.
///
/// # Safety
/// As for [`Vector`].
pub trait ByteDot {
    type Vector: Narrow;
    /// Whether a lane holds two sums of 16 bits, each of two of the products. They are right only
    /// while they fit.
    const HAS_SHORT_SUMS: bool;
    /// Whether `left` may hold bytes from 128 to 255. Otherwise they are signed, as `right`'s are.
    const TAKES_UNSIGNED: bool;

    unsafe fn dot(sums: Self::Vector, left: Self::Vector, right: Self::Vector) -> Self::Vector;
    /// Each lane of `sums` as one `i32`, shifted left by 0 or 4.
    unsafe fn total(sums: Self::Vector, shift: u32) -> Self::Vector;

    /// The first term of a sum.
    #[inline(always)]
    unsafe fn products(left: Self::Vector, right: Self::Vector) -> Self::Vector {
        // SAFETY: guaranteed by the caller.
        unsafe { Self::dot(Self::Vector::splat(0.0), left, right) }
    }

    /// The same value, computed here and now. Left to itself, LLVM adds integers up as trees, and
    /// late, so that the sums of a tile no longer fit the registers.
    #[inline(always)]
    unsafe fn settled(value: Self::Vector) -> Self::Vector {
        value
    }
}
