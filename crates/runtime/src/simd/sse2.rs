//! Vectors for any x86-64 processor.

#![allow(clippy::missing_transmute_annotations)]

use std::arch::x86_64::*;
use std::mem::transmute;

use super::narrow::Narrow;
use super::pairs::{Pair, Words};
use super::portable::Array;
use super::{Ordered, Vector, methods};

impl Vector for __m128 {
    type Lane = f32;
    const LANES: usize = 4;
    const REGISTERS: usize = 16;

    methods! {
        fn splat(value: f32) -> Self = _mm_set1_ps(value);
        fn load(from: *const f32) -> Self = _mm_loadu_ps(from);
        fn load_first(from: *const f32, count: usize) -> Self = match count {
            0 => _mm_setzero_ps(),
            1 => _mm_load_ss(from),
            2 => _mm_setr_ps(*from, *from.add(1), 0.0, 0.0),
            3 => _mm_setr_ps(*from, *from.add(1), *from.add(2), 0.0),
            _ => Self::load(from),
        };
        fn load_groups(base: *const f32, offsets: *const isize) -> Self = Self::load(base.wrapping_offset(*offsets));
        fn store(self, to: *mut f32) = _mm_storeu_ps(to, self);
        fn store_first(self, to: *mut f32, count: usize) = {
            let (mut rest, mut to) = (self, to);
            if count & 2 != 0 {
                to.cast::<f64>().write_unaligned(_mm_cvtsd_f64(_mm_castps_pd(rest)));
                (rest, to) = (_mm_movehl_ps(rest, rest), to.add(2));
            }
            if count & 1 != 0 {
                _mm_store_ss(to, rest);
            }
        };
        fn add(self, other: Self) -> Self = _mm_add_ps(self, other);
        fn sub(self, other: Self) -> Self = _mm_sub_ps(self, other);
        fn mul_add(self, factor: Self, addend: Self) -> Self = _mm_add_ps(_mm_mul_ps(self, factor), addend);
        fn zip(self, other: Self) -> [Self; 2] = [_mm_unpacklo_ps(self, other), _mm_unpackhi_ps(self, other)];
        fn sum(self) -> f32 = {
            let two = _mm_add_ps(self, _mm_movehl_ps(self, self));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_shuffle_ps::<1>(two, two)))
        };
    }
}

impl Vector for __m128d {
    type Lane = f64;
    const LANES: usize = 2;
    const REGISTERS: usize = 16;

    methods! {
        fn splat(value: f64) -> Self = _mm_set1_pd(value);
        fn load(from: *const f64) -> Self = _mm_loadu_pd(from);
        fn load_first(from: *const f64, count: usize) -> Self = match count {
            0 => _mm_setzero_pd(),
            1 => _mm_load_sd(from),
            _ => Self::load(from),
        };
        fn load_groups(base: *const f64, offsets: *const isize) -> Self = Self::load(base.wrapping_offset(*offsets));
        fn store(self, to: *mut f64) = _mm_storeu_pd(to, self);
        fn store_first(self, to: *mut f64, count: usize) = if count == 1 { _mm_store_sd(to, self) };
        fn add(self, other: Self) -> Self = _mm_add_pd(self, other);
        fn sub(self, other: Self) -> Self = _mm_sub_pd(self, other);
        fn mul_add(self, factor: Self, addend: Self) -> Self = _mm_add_pd(_mm_mul_pd(self, factor), addend);
        fn zip(self, other: Self) -> [Self; 2] = [_mm_unpacklo_pd(self, other), _mm_unpackhi_pd(self, other)];
        fn sum(self) -> f64 = _mm_cvtsd_f64(_mm_add_sd(self, _mm_unpackhi_pd(self, self)));
    }
}

impl Ordered for __m128 {
    methods! {
        fn abs(self) -> Self = _mm_andnot_ps(_mm_set1_ps(-0.0), self);
        fn min(self, other: Self) -> Self = _mm_min_ps(self, other);
        fn max(self, other: Self) -> Self = _mm_max_ps(self, other);
    }
}

impl Words for __m128 {
    methods! {
        fn add_words(self, other: Self) -> Self = transmute(_mm_add_epi32(transmute(self), transmute(other)));
        fn sub_words(self, other: Self) -> Self = transmute(_mm_sub_epi32(transmute(self), transmute(other)));
        fn mul_add_pairs(self, factor: Self, addend: Self) -> Self =
            addend.add_words(transmute(_mm_madd_epi16(transmute(self), transmute(factor))));
        fn sum_words(self) -> Pair = Pair(transmute::<_, [i32; 4]>(self).into_iter().fold(0, i32::wrapping_add));
    }
}

impl Narrow for __m128 {
    methods! {
        fn load_f16(from: *const u16) -> Self = transmute(Array::<f32, 4, 16>::load_f16(from));
        fn load_bf16(from: *const u16) -> Self =
            transmute(_mm_unpacklo_epi16(_mm_setzero_si128(), _mm_loadl_epi64(from.cast())));
        fn mul(self, other: Self) -> Self = _mm_mul_ps(self, other);
        fn field(self, shift: u32, mask: u32) -> Self = {
            let shifted = _mm_srl_epi32(transmute(self), _mm_cvtsi32_si128(shift as i32));
            transmute(_mm_and_si128(shifted, _mm_set1_epi32(mask as i32)))
        };
        fn add_ints(self, other: Self) -> Self = self.add_words(other);
        fn to_floats(self) -> Self = _mm_cvtepi32_ps(transmute(self));
    }
}
