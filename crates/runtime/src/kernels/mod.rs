//! The microkernels, each written once over [`Vector`](crate::simd::Vector), and the tables through
//! which drivers reach the copies compiled for each instruction set.
//!
//! Kernels use plain counted loops over arrays of vectors. Those unroll into registers, whereas a
//! closure would not inherit the caller's target features.

#![allow(clippy::needless_range_loop)]

mod dots;
mod fourier;
mod lanewise;
mod pack;
pub mod panels;
pub mod signal;
mod strip;
mod transform;

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m256, __m256d, __m512, __m512d};

pub use self::dots::{DOT_ROWS, Dots};
pub use self::fourier::{Blend, Butterflies, MAX_RADIX, Rows, Unpack};
pub use self::lanewise::Lanewise;
pub use self::pack::{Pack, ramp};
pub use self::strip::{MAX_ROWS, MAX_VECTORS, Strip, steps_per_prefetch, widest_tile};
pub use self::transform::{BOUNDS, MAX_SIDE, Transform};
use crate::Isa;
use crate::simd::baseline;
use crate::simd::bf16::Bf16Pair;
use crate::simd::pairs::{Pair, Pairs};
#[cfg(test)]
use crate::simd::portable::Array;

/// The kernels of one instruction set.
pub struct Set {
    pub f32: Kernels<f32>,
    pub f64: Kernels<f64>,
    pub pairs: Kernels<Pair>,
    /// For tiles of 2 and of 4.
    pub transforms: [Transforms; 2],
    pub fourier: (FourierKernels<f32>, FourierKernels<f64>),
}

pub struct Bf16Kernels {
    pub products: Kernels<Bf16Pair>,
    /// The least bits, without the sign, of a `bf16` that is not zero; 2^16 if there is none.
    pub least_magnitude: unsafe fn(&[u16]) -> u32,
}

pub struct FourierKernels<T> {
    pub butterflies: Kernel<Butterflies<T>>,
    pub blend: Kernel<Blend<T>>,
    pub unpack: Kernel<Unpack<T>>,
}

/// The transforms of Winograd's convolution, for one size of tile.
pub struct Transforms {
    pub input: unsafe fn(&Transform) -> bool,
    pub window: unsafe fn(&Transform) -> bool,
    pub output: unsafe fn(&Transform) -> bool,
}

pub type Kernel<Arguments> = unsafe fn(&Arguments);

/// The kernels for one element type. Tables are indexed by rows less one, then vectors less one.
pub struct Kernels<T: 'static> {
    pub lanes: usize,
    pub registers: usize,
    pub packed: [[Kernel<Strip<T>>; MAX_VECTORS]; MAX_ROWS],
    pub direct: [[Kernel<Strip<T>>; MAX_VECTORS]; MAX_ROWS],
    /// Like `direct`, for the last columns, whose last vector need not be full. One or two rows
    /// wait as long for a narrow tile as for a full one, so theirs can be wider than any other.
    pub ragged: [&'static [Kernel<Strip<T>>]; MAX_ROWS],
    pub dots: [Kernel<Dots<T>>; DOT_ROWS],
    pub lanewise: Kernel<Lanewise<T>>,
    pub pack: Kernel<Pack<T>>,
}

impl Set {
    /// The kernels of `isa`, if this processor can run them.
    pub fn of(isa: Isa) -> Option<&'static Set> {
        match isa {
            _ if !isa.is_supported() => None,
            Isa::Portable | Isa::Neon => Some(&portable::SET),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => Some(&avx2::SET),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => Some(&avx512::SET),
            #[cfg(not(target_arch = "x86_64"))]
            Isa::Avx2 | Isa::Avx512 => None,
        }
    }

    /// The kernels that extend this set, if the processor has an instruction for pairs of `bf16`.
    pub fn bf16(&self) -> Option<&'static Bf16Kernels> {
        #[cfg(target_arch = "x86_64")]
        if std::ptr::eq(self, &avx512::SET) && is_x86_feature_detected!("avx512bf16") {
            return Some(&avx512_bf16::KERNELS);
        }
        None
    }

    /// Every set this processor can run, and one with the tile shapes of AVX-512.
    #[cfg(test)]
    pub fn under_test() -> impl Iterator<Item = (&'static str, &'static Set)> {
        let real = Isa::supported().into_iter().map(|isa| (isa.name(), Set::of(isa).unwrap()));
        real.chain([("wide", &wide::SET)])
    }
}

/// Compiles every kernel for one instruction set.
macro_rules! instantiate {
    ($module:ident, $f32:ty, $f64:ty, $pairs:ty $(, $features:literal)?) => {
        mod $module {
            use super::transform::{INPUT, OUTPUT, WINDOW};
            use super::*;
            use crate::simd::Vector;

            pub static SET: Set = Set {
                f32: kernels::<$f32>(),
                f64: kernels::<$f64>(),
                pairs: kernels::<$pairs>(),
                transforms: [transforms::<2>(), transforms::<4>()],
                fourier: (fourier::<$f32>(), fourier::<$f64>()),
            };

            const fn fourier<V: Vector>() -> FourierKernels<V::Lane> {
                FourierKernels { butterflies: butterflies::<V>, blend: blend::<V>, unpack: unpack::<V> }
            }

            const fn transforms<const TILE: usize>() -> Transforms {
                Transforms {
                    input: transform::<TILE, INPUT>,
                    window: transform::<TILE, WINDOW>,
                    output: transform::<TILE, OUTPUT>,
                }
            }

            instantiate!(@products $($features)?);
            instantiate!(@kernel butterflies<>(Butterflies) $($features)?);
            instantiate!(@kernel blend<>(Blend) $($features)?);
            instantiate!(@kernel unpack<>(Unpack) $($features)?);

            $(#[target_feature(enable = $features)])?
            unsafe fn transform<const TILE: usize, const KIND: u8>(arguments: &Transform) -> bool {
                // SAFETY: as for the other kernels.
                unsafe { arguments.run::<$f32, TILE, KIND>() }
            }
        }
    };
    (@products $($features:literal)?) => {
        use super::strip::{DIRECT, PACKED, RAGGED};

        const fn kernels<V: Vector>() -> Kernels<V::Lane> {
            Kernels {
                lanes: V::LANES,
                registers: V::REGISTERS,
                packed: strips::<V, PACKED>(),
                direct: strips::<V, DIRECT>(),
                ragged: [
                    &[
                        strip::<V, 1, 1, RAGGED>,
                        strip::<V, 1, 2, RAGGED>,
                        strip::<V, 1, 3, RAGGED>,
                        strip::<V, 1, 4, RAGGED>,
                        strip::<V, 1, 5, RAGGED>,
                        strip::<V, 1, 6, RAGGED>,
                        strip::<V, 1, 7, RAGGED>,
                    ],
                    &[
                        strip::<V, 2, 1, RAGGED>,
                        strip::<V, 2, 2, RAGGED>,
                        strip::<V, 2, 3, RAGGED>,
                        strip::<V, 2, 4, RAGGED>,
                        strip::<V, 2, 5, RAGGED>,
                    ],
                    &[strip::<V, 3, 1, RAGGED>],
                    &[strip::<V, 4, 1, RAGGED>],
                    &[strip::<V, 5, 1, RAGGED>],
                    &[strip::<V, 6, 1, RAGGED>],
                ],
                dots: [dots::<V, 1>, dots::<V, 2>, dots::<V, 3>],
                lanewise: lanewise::<V>,
                pack: pack::<V>,
            }
        }

        const fn strips<V: Vector, const MODE: u8>()
        -> [[Kernel<Strip<V::Lane>>; MAX_VECTORS]; MAX_ROWS] {
            [
                widths::<V, 1, MODE>(),
                widths::<V, 2, MODE>(),
                widths::<V, 3, MODE>(),
                widths::<V, 4, MODE>(),
                widths::<V, 5, MODE>(),
                widths::<V, 6, MODE>(),
            ]
        }

        const fn widths<V: Vector, const ROWS: usize, const MODE: u8>()
        -> [Kernel<Strip<V::Lane>>; MAX_VECTORS] {
            [
                strip::<V, ROWS, 1, MODE>,
                strip::<V, ROWS, 2, MODE>,
                strip::<V, ROWS, 3, MODE>,
                strip::<V, ROWS, 4, MODE>,
            ]
        }

        instantiate!(@kernel strip<ROWS: usize, VECTORS: usize, MODE: u8>(Strip) $($features)?);
        instantiate!(@kernel dots<ROWS: usize>(Dots) $($features)?);
        instantiate!(@kernel lanewise<>(Lanewise) $($features)?);
        instantiate!(@kernel pack<>(Pack) $($features)?);
    };
    (@kernel $name:ident<$($constant:ident: $type:ty),*>($arguments:ident) $($features:literal)?) => {
        $(#[target_feature(enable = $features)])?
        unsafe fn $name<V: Vector, $(const $constant: $type),*>(arguments: &$arguments<V::Lane>) {
            // SAFETY: `Set::of` checked the processor, and the caller vouches for the arguments.
            unsafe { arguments.run::<V, $($constant),*>() }
        }
    };
}

instantiate!(portable, baseline::F32, baseline::F64, Pairs<baseline::F32>);
#[cfg(test)]
instantiate!(wide, Array<f32, 16, 32>, Array<f64, 8, 32>, Array<Pair, 16, 32>);

#[cfg(target_arch = "x86_64")]
instantiate!(avx2, __m256, __m256d, Pairs<__m256>, "avx2,fma");
#[cfg(target_arch = "x86_64")]
instantiate!(avx512, __m512, __m512d, Pairs<__m512>, "avx512f,avx512bw,avx512dq,avx512vl");

#[cfg(target_arch = "x86_64")]
mod avx512_bf16 {
    use super::*;
    use crate::simd::Vector;

    pub static KERNELS: Bf16Kernels =
        Bf16Kernels { products: kernels::<Pairs<__m512, Bf16Pair>>(), least_magnitude };

    instantiate!(@products "avx512f,avx512bw,avx512dq,avx512vl,avx512bf16");

    #[target_feature(enable = "avx512f,avx512bw")]
    unsafe fn least_magnitude(numbers: &[u16]) -> u32 {
        // Subtracting one makes zero the greatest.
        let mut least = u16::MAX;
        for number in numbers {
            least = least.min((number & 0x7fff).wrapping_sub(1));
        }
        u32::from(least) + 1
    }
}
