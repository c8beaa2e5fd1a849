//! The shapes of tile that each instruction set has registers for, and their compiled kernels.

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::{float32x4_t, float64x2_t};
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m256, __m256d, __m512, __m512d};

use super::Sweep;
use super::floats::{BF16, F16, U4, U8};
use crate::Isa;
use crate::kernels::Kernel;
use crate::kernels::signal::{Transform, Transforms};
use crate::simd::narrow::{ByteDot, Narrow};
#[cfg(target_arch = "aarch64")]
use crate::simd::neon::NeonDot;
#[cfg(test)]
use crate::simd::pairs::Pair;
use crate::simd::pairs::Pairs;
use crate::simd::portable::{Array, ArrayDot};
#[cfg(target_arch = "x86_64")]
use crate::simd::x86::{ShortDot, Vnni};
use crate::simd::{Vector, baseline};

/// For strips of 1, 2, .. rows: the kernels for 1, 2 and 4 panels, as far as they fit.
pub type Tiles = &'static [&'static [Kernel<Sweep>]];

/// For rows of floats, or of pairs.
pub struct FloatKernels {
    pub f32: Tiles,
    pub f64: Tiles,
    pub pairs: Tiles,
    /// For weights of `f16`, `bf16`, 4 bits and 8 bits: those for few rows, and the one that widens.
    pub narrow: [(Tiles, Kernel<Sweep>); 4],
    /// For convolutions along one axis, in chunks of 3, 4 and 5 taps.
    pub signals: [Transforms; 3],
}

/// For rows of bytes.
pub struct ByteKernels {
    /// Whether `bytes` takes rows of `u8`, or else of `i8`.
    pub takes_unsigned: bool,
    pub bytes: Tiles,
    /// For weights of 4 bits and of 8.
    pub scaled: [Tiles; 2],
    /// How many products they make in a cycle, roughly.
    pub rate: f64,
}

macro_rules! tiles {
    ($kernel:ident $lead:tt $across:tt [$($rows:literal: $($panels:literal)*),*]) => {
        &[$(&[$(tiles!(@one $kernel $lead $rows $panels $across)),*]),*]
    };
    (@one $kernel:ident [$($lead:tt)*] $rows:literal $panels:literal $across:tt) => {
        $kernel::<$($lead)*, $rows, $panels, $across>
    };
}

macro_rules! kernel {
    ($name:ident<$type:ident: $bound:ident, $($constant:ident: $kind:ty),*> $($features:literal)?) => {
        $(#[target_feature(enable = $features)])?
        unsafe fn $name<$type: $bound, $(const $constant: $kind),*>(sweep: &Sweep) {
            // SAFETY: the table was chosen for this processor, and the caller vouches for the rest.
            unsafe { sweep.$name::<$type, $($constant),*>() }
        }
    };
}

macro_rules! transform {
    ($name:ident $vector:ty $(, $features:literal)? $(=> $result:ty)?) => {
        $(#[target_feature(enable = $features)])?
        unsafe fn $name<const R: usize>(arguments: &Transform) $(-> $result)? {
            // SAFETY: as for the other kernels.
            unsafe { arguments.$name::<$vector, R>() }
        }
    };
}

macro_rules! floats {
    ($name:ident: $f32:ty, $f64:ty, $pairs:ty, $across:tt, $plain:tt, $few:tt $(, $features:literal)?) => {
        static $name: FloatKernels = {
            kernel!(plain<V: Vector, ROWS: usize, PANELS: usize, ACROSS: usize> $($features)?);
            kernel!(narrow<V: Narrow, FORMAT: u32, ROWS: usize, PANELS: usize, ACROSS: usize> $($features)?);
            kernel!(widen<V: Narrow, FORMAT: u32, ACROSS: usize> $($features)?);
            transform!(input $f32 $(, $features)?);
            transform!(weights $f32 $(, $features)?);
            transform!(output $f32 $(, $features)? => u64);
            const fn signals<const R: usize>() -> Transforms {
                Transforms { input: input::<R>, weights: weights::<R>, output: output::<R> }
            }
            FloatKernels {
                signals: [signals::<3>(), signals::<4>(), signals::<5>()],
                f32: tiles!(plain [$f32] $across $plain),
                f64: tiles!(plain [$f64] $across $plain),
                pairs: tiles!(plain [$pairs] $across $plain),
                narrow: [
                    (tiles!(narrow [$f32, F16] $across $few), widen::<$f32, F16, $across>),
                    (tiles!(narrow [$f32, BF16] $across $few), widen::<$f32, BF16, $across>),
                    (tiles!(narrow [$f32, U4] $across $few), widen::<$f32, U4, $across>),
                    (tiles!(narrow [$f32, U8] $across $few), widen::<$f32, U8, $across>),
                ],
            }
        };
    };
}

macro_rules! bytes {
    ($name:ident: $dot:ty, $rate:literal, $across:tt, $bytes:tt, $scaled:tt $(, $features:literal)?) => {
        static $name: ByteKernels = {
            kernel!(bytes<D: ByteDot, ROWS: usize, PANELS: usize, ACROSS: usize> $($features)?);
            kernel!(scaled<D: ByteDot, BITS: u32, ROWS: usize, PANELS: usize, ACROSS: usize> $($features)?);
            ByteKernels {
                takes_unsigned: <$dot>::TAKES_UNSIGNED,
                bytes: tiles!(bytes [$dot] $across $bytes),
                scaled: [tiles!(scaled [$dot, 4] $across $scaled), tiles!(scaled [$dot, 8] $across $scaled)],
                rate: $rate,
            }
        };
    };
}

type Narrowest = Array<f32, 4, 16>;

floats!(PORTABLE: baseline::F32, baseline::F64, Pairs<baseline::F32>, 4, [1: 1, 2: 1], [1: 1]);
bytes!(PORTABLE_UNSIGNED: ArrayDot<Narrowest, true>, 4.0, 4, [1: 1], [1: 1]);
bytes!(PORTABLE_SIGNED: ArrayDot<Narrowest, false>, 4.0, 4, [1: 1], [1: 1]);

#[cfg(test)]
floats!(WIDE: Array<f32, 16, 32>, Array<f64, 8, 32>, Array<Pair, 16, 32>, 1,
    [1: 1 2 4, 2: 1 2 4, 3: 1 2 4], [1: 1 2 4, 2: 1 2]);
#[cfg(test)]
bytes!(WIDE_BYTES: ArrayDot<Array<f32, 16, 32>, true>, 64.0, 1, [1: 1 2 4, 2: 1 2 4], [1: 1 2, 2: 1 2]);

#[cfg(target_arch = "aarch64")]
floats!(NEON: float32x4_t, float64x2_t, Pairs<float32x4_t>, 4, [1: 1 2, 2: 1 2, 3: 1, 4: 1, 5: 1, 6: 1], [1: 1, 2: 1]);
#[cfg(target_arch = "aarch64")]
bytes!(NEON_BYTES: NeonDot<false>, 8.0, 4, [1: 1, 2: 1, 3: 1, 4: 1], [1: 1, 2: 1]);
#[cfg(target_arch = "aarch64")]
bytes!(NEON_DOT: NeonDot<true>, 32.0, 4, [1: 1 2, 2: 1, 3: 1, 4: 1, 5: 1, 6: 1], [1: 1, 2: 1, 3: 1, 4: 1], "dotprod");

#[cfg(target_arch = "x86_64")]
floats!(AVX2: __m256, __m256d, Pairs<__m256>, 2, [1: 1 2 4, 2: 1 2, 3: 1, 4: 1, 5: 1, 6: 1], [1: 1 2, 2: 1], "avx2,fma,f16c");
#[cfg(target_arch = "x86_64")]
bytes!(AVX2_BYTES: ShortDot<__m256>, 40.0, 2, [1: 1, 2: 1, 3: 1, 4: 1], [1: 1, 2: 1, 3: 1, 4: 1], "avx2,fma,f16c");
#[cfg(target_arch = "x86_64")]
bytes!(AVX_VNNI: Vnni<__m256>, 64.0, 2, [1: 1 2, 2: 1, 3: 1, 4: 1, 5: 1, 6: 1], [1: 1, 2: 1, 3: 1, 4: 1], "avx2,fma,f16c,avxvnni");

#[cfg(target_arch = "x86_64")]
floats!(AVX512: __m512, __m512d, Pairs<__m512>, 1,
    [1: 1 2 4, 2: 1 2 4, 3: 1 2 4, 4: 1 2 4, 5: 1 2 4, 6: 1 2 4], [1: 1 2, 2: 1 2], "avx512f,avx512bw,avx512dq,avx512vl");
#[cfg(target_arch = "x86_64")]
bytes!(AVX512_BYTES: ShortDot<__m512>, 56.0, 1, [1: 1 2, 2: 1 2, 3: 1 2, 4: 1 2], [1: 1 2, 2: 1 2, 3: 1 2, 4: 1 2],
    "avx512f,avx512bw,avx512dq,avx512vl");
#[cfg(target_arch = "x86_64")]
bytes!(AVX512_VNNI: Vnni<__m512>, 128.0, 1, [1: 1 2 4, 2: 1 2 4, 3: 1 2 4, 4: 1 2 4, 5: 1 2 4, 6: 1 2 4],
    [1: 1 2, 2: 1 2, 3: 1 2, 4: 1 2, 5: 1 2, 6: 1 2], "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni");

impl FloatKernels {
    /// For an instruction set that this processor has.
    pub fn of(isa: Isa) -> &'static FloatKernels {
        match isa {
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => &NEON,
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => &AVX2,
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => &AVX512,
            _ => &PORTABLE,
        }
    }

    #[cfg(test)]
    pub fn wide() -> (&'static FloatKernels, &'static ByteKernels) {
        (&WIDE, &WIDE_BYTES)
    }
}

impl ByteKernels {
    /// For an instruction set that this processor has: without its extension for dot products, and
    /// the best that it can run.
    pub fn of(isa: Isa) -> [&'static ByteKernels; 2] {
        let (plain, extended, is_extended) = match isa {
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => {
                (&NEON_BYTES, &NEON_DOT, std::arch::is_aarch64_feature_detected!("dotprod"))
            }
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => (&AVX2_BYTES, &AVX_VNNI, is_x86_feature_detected!("avxvnni")),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => (&AVX512_BYTES, &AVX512_VNNI, is_x86_feature_detected!("avx512vnni")),
            _ => (&PORTABLE_UNSIGNED, &PORTABLE_UNSIGNED, false),
        };
        [plain, if is_extended { extended } else { plain }]
    }

    /// These if they take such rows, and otherwise slow ones that do.
    pub fn taking(&'static self, unsigned: bool) -> &'static ByteKernels {
        match unsigned {
            _ if unsigned == self.takes_unsigned => self,
            true => &PORTABLE_UNSIGNED,
            false => &PORTABLE_SIGNED,
        }
    }
}
