//! Rows of bytes times panels of bytes, into exact sums of 32 bits.
//!
//! Without VNNI, x86 adds products in 16 bits, where they may saturate. A panel marks the pairs of
//! steps whose weights are too large to add both so, and those that are too large even singly.

use super::{Grid, Line, Sweep, each_vector};

use crate::memory::CACHE_LINE;
use crate::parts::pieces;
use crate::simd::Vector;
use crate::simd::narrow::{ByteDot, Narrow};

pub const LOW_NIBBLES: u32 = 0x0f0f_0f0f;

/// The pairs of steps whose marks share a word.
pub const MARKED_TOGETHER: usize = 64;

/// The positions of the bits that are set.
struct Ones(u64);

impl Iterator for Ones {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lowest = (self.0 != 0).then(|| self.0.trailing_zeros() as usize);
        self.0 &= self.0.wrapping_sub(1);
        lowest
    }
}

/// Four bytes of a row in every lane.
#[inline(always)]
pub unsafe fn splat_word<V: Narrow>(row: *const u8, offset: isize) -> V {
    // SAFETY: the caller names four bytes of the row.
    unsafe { V::splat(row.wrapping_offset(offset).cast::<f32>().read_unaligned()) }
}

impl Sweep {
    /// # Safety
    /// As for [`Sweep::plain`]. The steps are all that the panels have.
    #[inline(always)]
    pub unsafe fn bytes<D: ByteDot, const ROWS: usize, const PANELS: usize, const ACROSS: usize>(
        &self,
    ) {
        let mut upcoming = self.upcoming;
        for strip in 0..self.strips {
            // SAFETY: guaranteed by the caller.
            unsafe {
                let (lhs, zero) = (self.rows::<ROWS>(strip), D::Vector::splat(0.0));
                let mut sums = [[[zero; ACROSS]; PANELS]; ROWS];
                let marks = self.weights.add(self.steps * CACHE_LINE);
                for pairs in pieces(0..self.steps / 2, MARKED_TOGETHER) {
                    let line =
                        |pair: usize| self.weights.add((pairs.start + pair) * 2 * CACHE_LINE);
                    let rows = |pair: usize| {
                        (&lhs, self.offsets.cast::<[isize; 2]>().add(pairs.start + pair).read())
                    };
                    if !D::HAS_SHORT_SUMS {
                        for pair in 0..pairs.len() {
                            self.fetch::<ROWS, PANELS>(&mut upcoming, 2);
                            self.add_singly::<D, ROWS, PANELS, ACROSS>(
                                &mut sums,
                                rows(pair),
                                line(pair),
                            );
                        }
                        continue;
                    }
                    let (all, mut single, mut split) =
                        (u64::MAX >> (MARKED_TOGETHER - pairs.len()), 0, 0);
                    for panel in 0..PANELS {
                        let own = marks
                            .add(panel * self.panel_bytes)
                            .cast::<[u64; 2]>()
                            .add(pairs.start / MARKED_TOGETHER)
                            .read_unaligned();
                        (single, split) = (single | own[0], split | own[1]);
                    }
                    // A loop for each way keeps its sums in registers, and has no branch to mispredict.
                    for pair in Ones(all & !single & !split) {
                        self.fetch::<ROWS, PANELS>(&mut upcoming, 2);
                        self.add_two::<D, ROWS, PANELS, ACROSS>(
                            &mut sums,
                            rows(pair),
                            line(pair),
                            None,
                        );
                    }
                    for pair in Ones(all & single & !split) {
                        self.fetch::<ROWS, PANELS>(&mut upcoming, 2);
                        self.add_singly::<D, ROWS, PANELS, ACROSS>(
                            &mut sums,
                            rows(pair),
                            line(pair),
                        );
                    }
                    for pair in Ones(all & split) {
                        self.fetch::<ROWS, PANELS>(&mut upcoming, 2);
                        self.add_two::<D, ROWS, PANELS, ACROSS>(
                            &mut sums,
                            rows(pair),
                            line(pair),
                            Some(0),
                        );
                    }
                    for pair in Ones(all & split) {
                        self.add_two::<D, ROWS, PANELS, ACROSS>(
                            &mut sums,
                            rows(pair),
                            line(pair),
                            Some(4),
                        );
                    }
                }
                self.store(strip, sums, false);
            }
        }
    }

    #[inline(always)]
    unsafe fn add_singly<
        D: ByteDot,
        const ROWS: usize,
        const PANELS: usize,
        const ACROSS: usize,
    >(
        &self,
        sums: &mut Grid<D::Vector, ROWS, PANELS, ACROSS>,
        (lhs, offsets): (&[*const u8; ROWS], [isize; 2]),
        line: *const u8,
    ) {
        // SAFETY: guaranteed by the kernel's caller.
        unsafe {
            for step in 0..2 {
                let weights: Line<D::Vector, PANELS, ACROSS> =
                    self.line(line.add(step * CACHE_LINE));
                for row in 0..ROWS {
                    let (left, sums) = (splat_word(lhs[row], offsets[step]), &mut sums[row]);
                    each_vector!(|p, v| {
                        sums[p][v] = match D::HAS_SHORT_SUMS {
                            true => D::settled(
                                sums[p][v].add_ints(D::total(D::products(left, weights[p][v]), 0)),
                            ),
                            false => D::dot(sums[p][v], left, weights[p][v]),
                        }
                    });
                }
            }
        }
    }

    /// Adds two steps in 16 bits: of whole bytes, or of the `nibble` at a shift, which always fits.
    #[inline(always)]
    unsafe fn add_two<D: ByteDot, const ROWS: usize, const PANELS: usize, const ACROSS: usize>(
        &self,
        sums: &mut Grid<D::Vector, ROWS, PANELS, ACROSS>,
        (lhs, offsets): (&[*const u8; ROWS], [isize; 2]),
        line: *const u8,
        nibble: Option<u32>,
    ) {
        // SAFETY: guaranteed by the kernel's caller.
        unsafe {
            let zero = D::Vector::splat(0.0);
            let first: Line<D::Vector, PANELS, ACROSS> = self.line(line);
            let second: Line<D::Vector, PANELS, ACROSS> = self.line(line.add(CACHE_LINE));
            for row in 0..ROWS {
                let mut left: [D::Vector; 2] = [zero; 2];
                for step in 0..2 {
                    left[step] = splat_word(lhs[row], offsets[step]);
                    if let Some(shift) = nibble {
                        left[step] = D::settled(left[step]).field(shift, LOW_NIBBLES);
                    }
                }
                each_vector!(|p, v| {
                    let both = D::dot(D::products(left[0], first[p][v]), left[1], second[p][v]);
                    sums[row][p][v] =
                        D::settled(sums[row][p][v].add_ints(D::total(both, nibble.unwrap_or(0))));
                });
            }
        }
    }
}
