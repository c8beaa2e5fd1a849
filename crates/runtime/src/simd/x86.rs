//! Vectors for AVX2 and AVX-512.

use std::arch::asm;
use std::arch::x86_64::*;
use std::marker::PhantomData;
use std::mem::transmute;

use super::bf16::Bf16Pair;
use super::narrow::{ByteDot, Narrow};
use super::pairs::{Pair, Words};
use super::{Ordered, Scalar, Vector, methods};

/// An AVX mask of the first `words` 32-bit words.
#[inline(always)]
unsafe fn first_words(words: usize) -> __m256i {
    static SET_THEN_CLEAR: [[i32; 8]; 2] = [[-1; 8], [0; 8]];
    // SAFETY: `words` is at most 8, and the caller has AVX.
    unsafe { _mm256_loadu_si256(SET_THEN_CLEAR.as_ptr().cast::<i32>().add(8 - words).cast()) }
}

/// Stores the first `words` 32-bit words, fewer than 8. A masked store is slow on AMD processors.
#[inline(always)]
unsafe fn store_words(vector: __m256, mut to: *mut f32, words: usize) {
    // SAFETY: the caller has AVX, and `to` is valid for `words` words.
    unsafe {
        let mut rest = _mm256_castps256_ps128(vector);
        if words & 4 != 0 {
            _mm_storeu_ps(to, rest);
            (rest, to) = (_mm256_extractf128_ps::<1>(vector), to.add(4));
        }
        rest.store_first(to, words & 3);
    }
}

/// Group `index` of [`Vector::load_groups`].
#[inline(always)]
unsafe fn group<T: Scalar>(base: *const T, offsets: *const isize, index: usize) -> __m128 {
    // SAFETY: guaranteed by the caller of `load_groups`.
    unsafe { _mm_loadu_ps(base.wrapping_offset(*offsets.add(index * T::GROUP)).cast()) }
}

#[inline(always)]
unsafe fn two_groups<T: Scalar>(base: *const T, offsets: *const isize) -> __m256 {
    // SAFETY: guaranteed by the caller of `load_groups`.
    unsafe { _mm256_set_m128(group(base, offsets, 1), group(base, offsets, 0)) }
}

#[inline(always)]
unsafe fn four_groups<T: Scalar>(base: *const T, offsets: *const isize) -> __m512 {
    // SAFETY: guaranteed by the caller of `load_groups`.
    unsafe {
        let high = two_groups(base, offsets.add(2 * T::GROUP));
        _mm512_insertf32x8::<1>(_mm512_castps256_ps512(two_groups(base, offsets)), high)
    }
}

impl Vector for __m256 {
    type Lane = f32;
    const LANES: usize = 8;
    const REGISTERS: usize = 16;

    methods! {
        fn splat(value: f32) -> Self = _mm256_set1_ps(value);
        fn load(from: *const f32) -> Self = _mm256_loadu_ps(from);
        fn load_first(from: *const f32, count: usize) -> Self =
            _mm256_maskload_ps(from, first_words(count));
        fn load_groups(base: *const f32, offsets: *const isize) -> Self = two_groups(base, offsets);
        fn store(self, to: *mut f32) = _mm256_storeu_ps(to, self);
        fn store_first(self, to: *mut f32, count: usize) = store_words(self, to, count);
        fn add(self, other: Self) -> Self = _mm256_add_ps(self, other);
        fn sub(self, other: Self) -> Self = _mm256_sub_ps(self, other);
        fn mul_add(self, factor: Self, addend: Self) -> Self = _mm256_fmadd_ps(self, factor, addend);
        fn zip(self, other: Self) -> [Self; 2] =
            [_mm256_unpacklo_ps(self, other), _mm256_unpackhi_ps(self, other)];
        fn sum(self) -> f32 = {
            let four = _mm_add_ps(_mm256_castps256_ps128(self), _mm256_extractf128_ps::<1>(self));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        };
    }
}

impl Vector for __m256d {
    type Lane = f64;
    const LANES: usize = 4;
    const REGISTERS: usize = 16;

    methods! {
        fn splat(value: f64) -> Self = _mm256_set1_pd(value);
        fn load(from: *const f64) -> Self = _mm256_loadu_pd(from);
        fn load_first(from: *const f64, count: usize) -> Self =
            _mm256_maskload_pd(from, first_words(2 * count));
        fn load_groups(base: *const f64, offsets: *const isize) -> Self =
            _mm256_castps_pd(two_groups(base, offsets));
        fn store(self, to: *mut f64) = _mm256_storeu_pd(to, self);
        fn store_first(self, to: *mut f64, count: usize) =
            store_words(_mm256_castpd_ps(self), to.cast(), 2 * count);
        fn add(self, other: Self) -> Self = _mm256_add_pd(self, other);
        fn sub(self, other: Self) -> Self = _mm256_sub_pd(self, other);
        fn mul_add(self, factor: Self, addend: Self) -> Self = _mm256_fmadd_pd(self, factor, addend);
        fn zip(self, other: Self) -> [Self; 2] =
            [_mm256_unpacklo_pd(self, other), _mm256_unpackhi_pd(self, other)];
        fn sum(self) -> f64 = {
            let two = _mm_add_pd(_mm256_castpd256_pd128(self), _mm256_extractf128_pd::<1>(self));
            _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)))
        };
    }
}

impl Vector for __m512 {
    type Lane = f32;
    const LANES: usize = 16;
    const REGISTERS: usize = 32;

    methods! {
        fn splat(value: f32) -> Self = _mm512_set1_ps(value);
        fn load(from: *const f32) -> Self = _mm512_loadu_ps(from);
        fn load_first(from: *const f32, count: usize) -> Self =
            _mm512_maskz_loadu_ps(((1u32 << count) - 1) as u16, from);
        fn load_groups(base: *const f32, offsets: *const isize) -> Self = four_groups(base, offsets);
        fn store(self, to: *mut f32) = _mm512_storeu_ps(to, self);
        fn store_first(self, to: *mut f32, count: usize) =
            _mm512_mask_storeu_ps(to, ((1u32 << count) - 1) as u16, self);
        fn add(self, other: Self) -> Self = _mm512_add_ps(self, other);
        fn sub(self, other: Self) -> Self = _mm512_sub_ps(self, other);
        fn mul_add(self, factor: Self, addend: Self) -> Self = _mm512_fmadd_ps(self, factor, addend);
        fn zip(self, other: Self) -> [Self; 2] =
            [_mm512_unpacklo_ps(self, other), _mm512_unpackhi_ps(self, other)];
        fn sum(self) -> f32 = _mm512_reduce_add_ps(self);
    }
}

impl Vector for __m512d {
    type Lane = f64;
    const LANES: usize = 8;
    const REGISTERS: usize = 32;

    methods! {
        fn splat(value: f64) -> Self = _mm512_set1_pd(value);
        fn load(from: *const f64) -> Self = _mm512_loadu_pd(from);
        fn load_first(from: *const f64, count: usize) -> Self =
            _mm512_maskz_loadu_pd(((1u32 << count) - 1) as u8, from);
        fn load_groups(base: *const f64, offsets: *const isize) -> Self =
            _mm512_castps_pd(four_groups(base, offsets));
        fn store(self, to: *mut f64) = _mm512_storeu_pd(to, self);
        fn store_first(self, to: *mut f64, count: usize) =
            _mm512_mask_storeu_pd(to, ((1u32 << count) - 1) as u8, self);
        fn add(self, other: Self) -> Self = _mm512_add_pd(self, other);
        fn sub(self, other: Self) -> Self = _mm512_sub_pd(self, other);
        fn mul_add(self, factor: Self, addend: Self) -> Self = _mm512_fmadd_pd(self, factor, addend);
        fn zip(self, other: Self) -> [Self; 2] =
            [_mm512_unpacklo_pd(self, other), _mm512_unpackhi_pd(self, other)];
        fn sum(self) -> f64 = _mm512_reduce_add_pd(self);
    }
}

impl Ordered for __m256 {
    methods! {
        fn abs(self) -> Self = _mm256_andnot_ps(_mm256_set1_ps(-0.0), self);
        fn min(self, other: Self) -> Self = _mm256_min_ps(self, other);
        fn max(self, other: Self) -> Self = _mm256_max_ps(self, other);
    }
}

impl Ordered for __m512 {
    methods! {
        fn abs(self) -> Self = _mm512_abs_ps(self);
        fn min(self, other: Self) -> Self = _mm512_min_ps(self, other);
        fn max(self, other: Self) -> Self = _mm512_max_ps(self, other);
    }
}

impl Words for __m256 {
    methods! {
        fn add_words(self, other: Self) -> Self =
            _mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(self), _mm256_castps_si256(other)));
        fn sub_words(self, other: Self) -> Self =
            _mm256_castsi256_ps(_mm256_sub_epi32(_mm256_castps_si256(self), _mm256_castps_si256(other)));
        fn mul_add_pairs(self, factor: Self, addend: Self) -> Self = {
            let products = _mm256_madd_epi16(_mm256_castps_si256(self), _mm256_castps_si256(factor));
            addend.add_words(_mm256_castsi256_ps(products))
        };
        fn sum_words(self) -> Pair = {
            let words = _mm256_castps_si256(self);
            let four = _mm_add_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256::<1>(words));
            let two = _mm_add_epi32(four, _mm_unpackhi_epi64(four, four));
            Pair(_mm_cvtsi128_si32(two)) + Pair(_mm_extract_epi32::<1>(two))
        };
    }
}

impl Words for __m512 {
    methods! {
        fn add_words(self, other: Self) -> Self =
            _mm512_castsi512_ps(_mm512_add_epi32(_mm512_castps_si512(self), _mm512_castps_si512(other)));
        fn sub_words(self, other: Self) -> Self =
            _mm512_castsi512_ps(_mm512_sub_epi32(_mm512_castps_si512(self), _mm512_castps_si512(other)));
        fn mul_add_pairs(self, factor: Self, addend: Self) -> Self = {
            let products = _mm512_madd_epi16(_mm512_castps_si512(self), _mm512_castps_si512(factor));
            Words::<Pair>::add_words(addend, _mm512_castsi512_ps(products))
        };
        fn sum_words(self) -> Pair = Pair(_mm512_reduce_add_epi32(_mm512_castps_si512(self)));
    }
}

/// The products take subnormal operands and sums for zero.
impl Words<Bf16Pair> for __m512 {
    methods! {
        fn add_words(self, other: Self) -> Self = Vector::add(self, other);
        fn sub_words(self, other: Self) -> Self = Vector::sub(self, other);
        fn mul_add_pairs(self, factor: Self, addend: Self) -> Self = _mm512_dpbf16_ps(
            addend,
            transmute::<__m512, __m512bh>(self),
            transmute::<__m512, __m512bh>(factor),
        );
        fn sum_words(self) -> Bf16Pair = Bf16Pair(self.sum());
    }
}

impl Narrow for __m256 {
    methods! {
        fn load_f16(from: *const u16) -> Self = _mm256_cvtph_ps(_mm_loadu_si128(from.cast()));
        fn load_bf16(from: *const u16) -> Self =
            _mm256_castsi256_ps(_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast()))));
        fn mul(self, other: Self) -> Self = _mm256_mul_ps(self, other);
        fn field(self, shift: u32, mask: u32) -> Self = {
            let shifted = _mm256_srl_epi32(_mm256_castps_si256(self), _mm_cvtsi32_si128(shift as i32));
            _mm256_castsi256_ps(_mm256_and_si256(shifted, _mm256_set1_epi32(mask as i32)))
        };
        fn add_ints(self, other: Self) -> Self = Words::<Pair>::add_words(self, other);
        fn to_floats(self) -> Self = _mm256_cvtepi32_ps(_mm256_castps_si256(self));
    }
}

impl Narrow for __m512 {
    methods! {
        fn load_f16(from: *const u16) -> Self = _mm512_cvtph_ps(_mm256_loadu_si256(from.cast()));
        fn load_bf16(from: *const u16) -> Self =
            _mm512_castsi512_ps(_mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast()))));
        fn mul(self, other: Self) -> Self = _mm512_mul_ps(self, other);
        fn field(self, shift: u32, mask: u32) -> Self = {
            let shifted = _mm512_srl_epi32(_mm512_castps_si512(self), _mm_cvtsi32_si128(shift as i32));
            _mm512_castsi512_ps(_mm512_and_si512(shifted, _mm512_set1_epi32(mask as i32)))
        };
        fn add_ints(self, other: Self) -> Self = Words::<Pair>::add_words(self, other);
        fn to_floats(self) -> Self = _mm512_cvtepi32_ps(_mm512_castps_si512(self));
    }
}

/// Multiplies bytes into sums of 16 bits.
pub struct ShortDot<V>(PhantomData<V>);

/// Multiplies bytes with VNNI.
pub struct Vnni<V>(PhantomData<V>);

/// Implements both for one width of register.
macro_rules! byte_dots {
    ($vector:ty, $register:ident, $feature:literal, $multiply:ident, $add:ident, $add_pairs:ident, $shift:ident, $vnni:ident) => {
        #[allow(clippy::missing_transmute_annotations)]
        impl ByteDot for ShortDot<$vector> {
            type Vector = $vector;
            const HAS_SHORT_SUMS: bool = true;
            const TAKES_UNSIGNED: bool = true;

            methods! {
                fn products(left: $vector, right: $vector) -> $vector = transmute($multiply(transmute(left), transmute(right)));
                fn dot(sums: $vector, left: $vector, right: $vector) -> $vector =
                    Self::settled(transmute($add(transmute(sums), transmute(Self::products(left, right)))));
                fn settled(value: $vector) -> $vector = {
                    #[inline]
                    #[target_feature(enable = $feature)]
                    fn hide(mut value: $vector) -> $vector {
                        // SAFETY: there is no instruction.
                        unsafe { asm!("/* {0} */", inout($register) value, options(nostack, preserves_flags)) };
                        value
                    }
                    hide(value)
                };
                fn total(sums: $vector, shift: u32) -> $vector = {
                    #[repr(align(64))]
                    struct Factors([[i16; 32]; 2]);
                    static FACTORS: Factors = Factors([[1; 32], [16; 32]]);
                    // Read from memory each time, they take no register.
                    let factors = FACTORS.0[shift as usize / 4].as_ptr().cast::<$vector>().read_volatile();
                    transmute($add_pairs(transmute(sums), transmute(factors)))
                };
            }
        }

        #[allow(clippy::missing_transmute_annotations)]
        impl ByteDot for Vnni<$vector> {
            type Vector = $vector;
            const HAS_SHORT_SUMS: bool = false;
            const TAKES_UNSIGNED: bool = true;

            methods! {
                fn dot(sums: $vector, left: $vector, right: $vector) -> $vector =
                    transmute($vnni(transmute(sums), transmute(left), transmute(right)));
                fn total(sums: $vector, shift: u32) -> $vector = transmute($shift(transmute(sums), _mm_cvtsi32_si128(shift as i32)));
            }
        }
    };
}

byte_dots!(
    __m256,
    ymm_reg,
    "avx2",
    _mm256_maddubs_epi16,
    _mm256_add_epi16,
    _mm256_madd_epi16,
    _mm256_sll_epi32,
    _mm256_dpbusd_avx_epi32
);
byte_dots!(
    __m512,
    zmm_reg,
    "avx512bw",
    _mm512_maddubs_epi16,
    _mm512_add_epi16,
    _mm512_madd_epi16,
    _mm512_sll_epi32,
    _mm512_dpbusd_epi32
);
