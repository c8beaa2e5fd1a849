//! Rows of signed bytes with a scale for each group, times blocks of quantized weights.
//!
//! A group is summed exactly, in integers, and only then scaled. Its products with nibbles fit 16
//! bits whatever they are, so a processor with short sums takes a weight of 8 bits as two of those.

use super::bytes::{LOW_NIBBLES, splat_word};
use super::{Grid, Line, Sweep, each_vector};
use crate::Blocks;
use crate::memory::CACHE_LINE;
use crate::simd::Vector;
use crate::simd::narrow::{ByteDot, Narrow};

const GROUP: usize = Blocks::GROUP;

impl Sweep {
    /// # Safety
    /// As for [`Sweep::plain`]. Rows are contiguous, and the steps are all that the panels have.
    #[inline(always)]
    pub unsafe fn scaled<
        D: ByteDot,
        const BITS: u32,
        const ROWS: usize,
        const PANELS: usize,
        const ACROSS: usize,
    >(
        &self,
    ) {
        let (lines, count) = (BITS as usize, self.steps / GROUP);
        let mut upcoming = self.upcoming;
        for strip in 0..self.strips {
            // SAFETY: guaranteed by the caller.
            unsafe {
                let mut lhs = self.rows::<ROWS>(strip);
                let mut totals = [[[D::Vector::splat(0.0); ACROSS]; PANELS]; ROWS];
                let (mut header, mut at, mut left) = (self.weights, self.weights, 0);
                for group in 0..count {
                    if left == 0 {
                        (header, at, left) =
                            (at, at.add(self.blocks.header_bytes), self.blocks.length);
                        self.fetch::<1, PANELS>(&mut upcoming, 1);
                        upcoming = upcoming
                            .wrapping_add((self.blocks.header_bytes / CACHE_LINE - 1) * self.pace);
                    }
                    self.fetch::<ROWS, PANELS>(&mut upcoming, lines);
                    let sums = self.group::<D, BITS, ROWS, PANELS, ACROSS>(&lhs, at);
                    let scales: Line<D::Vector, PANELS, ACROSS> = self.line(header);
                    let offsets: Line<D::Vector, PANELS, ACROSS> = self.block_offsets(header);
                    for row in 0..ROWS {
                        let index = (strip * ROWS + row) * count + group;
                        let scale = D::Vector::splat(*self.groups[0].add(index));
                        let sum = D::Vector::splat(*self.groups[1].add(index));
                        each_vector!(|p, v| {
                            let centred = offsets[p][v].mul_add(sum, sums[row][p][v].to_floats());
                            totals[row][p][v] =
                                centred.mul_add(scales[p][v].mul(scale), totals[row][p][v]);
                        });
                        lhs[row] = lhs[row].add(GROUP);
                    }
                    (at, left) = (at.add(lines * CACHE_LINE), left - GROUP);
                }
                self.store(strip, totals, false);
            }
        }
    }

    /// The sums of one group, with the weights as they are stored.
    #[inline(always)]
    unsafe fn group<
        D: ByteDot,
        const BITS: u32,
        const ROWS: usize,
        const PANELS: usize,
        const ACROSS: usize,
    >(
        &self,
        lhs: &[*const u8; ROWS],
        at: *const u8,
    ) -> Grid<D::Vector, ROWS, PANELS, ACROSS> {
        let is_split = BITS == 8 && (D::HAS_SHORT_SUMS || !D::TAKES_UNSIGNED);
        // SAFETY: guaranteed by the kernel's caller.
        unsafe {
            let zeros = [[[D::Vector::splat(0.0); ACROSS]; PANELS]; ROWS];
            let mut totals = zeros;
            for half in 0..1 + u32::from(is_split) {
                let mut sums = zeros;
                for line in 0..BITS as usize {
                    let stored: Line<D::Vector, PANELS, ACROSS> =
                        self.line(at.add(line * CACHE_LINE));
                    for part in 0..8 / BITS {
                        let mut weights = stored;
                        if BITS == 4 || is_split {
                            each_vector!(|p, v| weights[p][v] =
                                stored[p][v].field(4 * (part + half), LOW_NIBBLES));
                        }
                        let step = line as isize * (8 / BITS) as isize + part as isize;
                        for row in 0..ROWS {
                            let (right, sums) = (splat_word(lhs[row], 4 * step), &mut sums[row]);
                            each_vector!(|p, v| {
                                sums[p][v] = match step {
                                    0 => D::products(weights[p][v], right),
                                    _ => D::dot(sums[p][v], weights[p][v], right),
                                }
                            });
                        }
                    }
                }
                for row in 0..ROWS {
                    let totals = &mut totals[row];
                    each_vector!(|p, v| totals[p][v] =
                        totals[p][v].add_ints(D::total(sums[row][p][v], 4 * half)));
                }
            }
            totals
        }
    }
}
