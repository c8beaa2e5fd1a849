//! Vectors for AArch64.

use std::arch::aarch64::*;
use std::arch::asm;
use std::mem::transmute;

use super::narrow::{ByteDot, Narrow};
use super::pairs::{Pair, Words};
use super::portable::Array;
use super::{Ordered, Vector, methods};

type F32Array = Array<f32, 4, 32>;
type F64Array = Array<f64, 2, 32>;

impl Vector for float32x4_t {
    type Lane = f32;
    const LANES: usize = 4;
    const REGISTERS: usize = 32;

    methods! {
        fn splat(value: f32) -> Self = vdupq_n_f32(value);
        fn load(from: *const f32) -> Self = vld1q_f32(from);
        fn load_first(from: *const f32, count: usize) -> Self =
            transmute::<F32Array, Self>(F32Array::load_first(from, count));
        fn load_groups(base: *const f32, offsets: *const isize) -> Self =
            vld1q_f32(base.wrapping_offset(*offsets));
        fn store(self, to: *mut f32) = vst1q_f32(to, self);
        fn store_first(self, to: *mut f32, count: usize) =
            transmute::<Self, F32Array>(self).store_first(to, count);
        fn add(self, other: Self) -> Self = vaddq_f32(self, other);
        fn sub(self, other: Self) -> Self = vsubq_f32(self, other);
        fn mul_add(self, factor: Self, addend: Self) -> Self = vfmaq_f32(addend, factor, self);
        fn zip(self, other: Self) -> [Self; 2] = [vzip1q_f32(self, other), vzip2q_f32(self, other)];
        fn sum(self) -> f32 = vaddvq_f32(self);
    }
}

impl Vector for float64x2_t {
    type Lane = f64;
    const LANES: usize = 2;
    const REGISTERS: usize = 32;

    methods! {
        fn splat(value: f64) -> Self = vdupq_n_f64(value);
        fn load(from: *const f64) -> Self = vld1q_f64(from);
        fn load_first(from: *const f64, count: usize) -> Self =
            transmute::<F64Array, Self>(F64Array::load_first(from, count));
        fn load_groups(base: *const f64, offsets: *const isize) -> Self =
            vld1q_f64(base.wrapping_offset(*offsets));
        fn store(self, to: *mut f64) = vst1q_f64(to, self);
        fn store_first(self, to: *mut f64, count: usize) =
            transmute::<Self, F64Array>(self).store_first(to, count);
        fn add(self, other: Self) -> Self = vaddq_f64(self, other);
        fn sub(self, other: Self) -> Self = vsubq_f64(self, other);
        fn mul_add(self, factor: Self, addend: Self) -> Self = vfmaq_f64(addend, factor, self);
        fn zip(self, other: Self) -> [Self; 2] = [vzip1q_f64(self, other), vzip2q_f64(self, other)];
        fn sum(self) -> f64 = vaddvq_f64(self);
    }
}

impl Ordered for float32x4_t {
    methods! {
        fn abs(self) -> Self = vabsq_f32(self);
        fn min(self, other: Self) -> Self = vminq_f32(self, other);
        fn max(self, other: Self) -> Self = vmaxq_f32(self, other);
    }
}

impl Words for float32x4_t {
    methods! {
        fn add_words(self, other: Self) -> Self =
            vreinterpretq_f32_s32(vaddq_s32(vreinterpretq_s32_f32(self), vreinterpretq_s32_f32(other)));
        fn sub_words(self, other: Self) -> Self =
            vreinterpretq_f32_s32(vsubq_s32(vreinterpretq_s32_f32(self), vreinterpretq_s32_f32(other)));
        fn mul_add_pairs(self, factor: Self, addend: Self) -> Self = {
            let (left, right) = (vreinterpretq_s32_f32(self), vreinterpretq_s32_f32(factor));
            let low = vmlal_s16(vreinterpretq_s32_f32(addend), vmovn_s32(left), vmovn_s32(right));
            vreinterpretq_f32_s32(vmlal_s16(low, vshrn_n_s32::<16>(left), vshrn_n_s32::<16>(right)))
        };
        fn sum_words(self) -> Pair = Pair(vaddvq_s32(vreinterpretq_s32_f32(self)));
    }
}

impl Narrow for float32x4_t {
    methods! {
        fn load_f16(from: *const u16) -> Self = {
            let halves = vld1_u16(from);
            let floats: Self;
            asm!("fcvtl {0:v}.4s, {1:v}.4h", lateout(vreg) floats, in(vreg) halves, options(pure, nomem, nostack));
            floats
        };
        fn load_bf16(from: *const u16) -> Self = vreinterpretq_f32_u32(vshll_n_u16::<16>(vld1_u16(from)));
        fn mul(self, other: Self) -> Self = vmulq_f32(self, other);
        fn field(self, shift: u32, mask: u32) -> Self = {
            let shifted = vshlq_u32(vreinterpretq_u32_f32(self), vdupq_n_s32(-(shift as i32)));
            vreinterpretq_f32_u32(vandq_u32(shifted, vdupq_n_u32(mask)))
        };
        fn add_ints(self, other: Self) -> Self = self.add_words(other);
        fn to_floats(self) -> Self = vcvtq_f32_s32(vreinterpretq_s32_f32(self));
    }
}

/// With the dot product extension, or else with widening multiplications.
pub struct NeonDot<const HAS_DOT: bool>;

impl<const HAS_DOT: bool> ByteDot for NeonDot<HAS_DOT> {
    type Vector = float32x4_t;
    const HAS_SHORT_SUMS: bool = false;
    const TAKES_UNSIGNED: bool = false;

    methods! {
        fn dot(sums: float32x4_t, left: float32x4_t, right: float32x4_t) -> float32x4_t = {
            if HAS_DOT {
                return signed_dot(sums, left, right);
            }
            let (left, right) = (vreinterpretq_s8_f32(left), vreinterpretq_s8_f32(right));
            let (low, high) = (vmull_s8(vget_low_s8(left), vget_low_s8(right)), vmull_high_s8(left, right));
            sums.add_words(vreinterpretq_f32_s32(vpaddq_s32(vpaddlq_s16(low), vpaddlq_s16(high))))
        };
        fn total(sums: float32x4_t, shift: u32) -> float32x4_t =
            vreinterpretq_f32_s32(vshlq_s32(vreinterpretq_s32_f32(sums), vdupq_n_s32(shift as i32)));
    }
}

#[inline]
#[target_feature(enable = "dotprod")]
unsafe fn signed_dot(mut sums: float32x4_t, left: float32x4_t, right: float32x4_t) -> float32x4_t {
    // SAFETY: the caller has the extension, and the instruction touches only these registers.
    unsafe {
        asm!(
            "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
            inout(vreg) sums, in(vreg) left, in(vreg) right,
            options(pure, nomem, nostack),
        );
    }
    sums
}
