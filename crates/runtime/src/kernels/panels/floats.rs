//! Rows of floats times panels of floats, or of narrower numbers that are widened in registers.

use super::{Grid, Line, Sweep, each_vector};
use crate::memory::CACHE_LINE;
use crate::simd::narrow::Narrow;
use crate::simd::{Scalar, Vector, prefetch};

/// What [`Sweep::read`] widens: floats of 16 bits, or blocks of integers of so many bits.
pub const F16: u32 = 0;
pub const BF16: u32 = 1;
pub const U4: u32 = 4;
pub const U8: u32 = 8;

/// Takes the weights of each step in turn.
trait Consumer<V, const PANELS: usize, const ACROSS: usize> {
    unsafe fn take(&mut self, weights: Line<V, PANELS, ACROSS>);
}

struct Sums<V, const ROWS: usize, const PANELS: usize, const ACROSS: usize> {
    lhs: [*const u8; ROWS],
    offsets: *const isize,
    sums: Grid<V, ROWS, PANELS, ACROSS>,
}

impl<V: Vector, const ROWS: usize, const PANELS: usize, const ACROSS: usize>
    Sums<V, ROWS, PANELS, ACROSS>
{
    #[inline(always)]
    unsafe fn of(sweep: &Sweep, strip: usize) -> Self {
        // SAFETY: guaranteed by the kernel's caller.
        let (lhs, zero) = unsafe { (sweep.rows(strip), V::splat(V::Lane::ZERO)) };
        // The sums' lines may be far away, or with the core that last read them.
        for row in 0..ROWS {
            // SAFETY: there is a pointer for each row of each strip.
            let out = unsafe { *sweep.out.add(strip * ROWS + row) };
            (0..PANELS)
                .for_each(|panel| prefetch(out.wrapping_add(sweep.column + panel * CACHE_LINE)));
        }
        Sums { lhs, offsets: sweep.offsets, sums: [[[zero; ACROSS]; PANELS]; ROWS] }
    }
}

impl<V: Vector, const ROWS: usize, const PANELS: usize, const ACROSS: usize>
    Consumer<V, PANELS, ACROSS> for Sums<V, ROWS, PANELS, ACROSS>
{
    #[inline(always)]
    unsafe fn take(&mut self, weights: Line<V, PANELS, ACROSS>) {
        // SAFETY: there is an offset for each step, at which each row has an element.
        unsafe {
            let offset = *self.offsets;
            self.offsets = self.offsets.add(1);
            for row in 0..ROWS {
                let left = V::splat(*self.lhs[row].wrapping_offset(offset).cast());
                let sums = &mut self.sums[row];
                each_vector!(|p, v| sums[p][v] = left.mul_add(weights[p][v], sums[p][v]));
            }
        }
    }
}

/// Writes a panel of `f32`.
struct Writer(*mut f32);

impl<V: Narrow, const ACROSS: usize> Consumer<V, 1, ACROSS> for Writer {
    #[inline(always)]
    unsafe fn take(&mut self, [weights]: Line<V, 1, ACROSS>) {
        for vector in weights {
            // SAFETY: there is room for a line for each step.
            unsafe { vector.store(self.0) };
            self.0 = self.0.wrapping_add(V::LANES);
        }
    }
}

impl Sweep {
    /// For weights of the rows' own type.
    ///
    /// # Safety
    /// The processor must support `V`, and every address that the fields describe must be valid,
    /// except for those that are only prefetched.
    #[inline(always)]
    pub unsafe fn plain<V: Vector, const ROWS: usize, const PANELS: usize, const ACROSS: usize>(
        &self,
    ) {
        let mut upcoming = self.upcoming;
        for strip in 0..self.strips {
            // SAFETY: guaranteed by the caller.
            unsafe {
                let mut sums = Sums::<V, ROWS, PANELS, ACROSS>::of(self, strip);
                let mut line = self.weights;
                for _ in 0..self.steps / 2 {
                    self.fetch::<ROWS, PANELS>(&mut upcoming, 2);
                    // So few sums leave no slack to wait for the second-level cache.
                    if ROWS == 4 && PANELS * ACROSS == 2 {
                        (8..10).for_each(|ahead| prefetch(line.wrapping_add(ahead * CACHE_LINE)));
                    }
                    sums.take(self.line(line));
                    sums.take(self.line(line.add(CACHE_LINE)));
                    line = line.add(2 * CACHE_LINE);
                }
                if self.steps % 2 == 1 {
                    sums.take(self.line(line));
                }
                self.store(strip, sums.sums, self.accumulate);
            }
        }
    }

    /// For one strip, and weights of a narrower `FORMAT`.
    ///
    /// # Safety
    /// As for [`Sweep::plain`].
    #[inline(always)]
    pub unsafe fn narrow<
        V: Narrow,
        const FORMAT: u32,
        const ROWS: usize,
        const PANELS: usize,
        const ACROSS: usize,
    >(
        &self,
    ) {
        // SAFETY: guaranteed by the caller.
        unsafe {
            let mut sums = Sums::<V, ROWS, PANELS, ACROSS>::of(self, 0);
            self.read::<V, FORMAT, PANELS, ACROSS>(&mut sums);
            self.store(0, sums.sums, self.accumulate);
        }
    }

    /// Writes one panel as `f32` to the first row of `out`, for many rows to share.
    ///
    /// # Safety
    /// As for [`Sweep::plain`].
    #[inline(always)]
    pub unsafe fn widen<V: Narrow, const FORMAT: u32, const ACROSS: usize>(&self) {
        // SAFETY: guaranteed by the caller.
        unsafe { self.read::<V, FORMAT, 1, ACROSS>(&mut Writer((*self.out).cast())) }
    }

    #[inline(always)]
    pub(super) unsafe fn line<V: Vector, const PANELS: usize, const ACROSS: usize>(
        &self,
        at: *const u8,
    ) -> Line<V, PANELS, ACROSS> {
        // SAFETY: the caller names a line of the panels.
        unsafe {
            let mut line = [[V::splat(V::Lane::ZERO); ACROSS]; PANELS];
            each_vector!(|p, v| line[p][v] = self.load(at, p, v));
            line
        }
    }

    /// The zero points, negated, of the block whose header is `at`.
    #[inline(always)]
    pub(super) unsafe fn block_offsets<V: Narrow, const PANELS: usize, const ACROSS: usize>(
        &self,
        at: *const u8,
    ) -> Line<V, PANELS, ACROSS> {
        // SAFETY: without a common one, they follow the scales.
        unsafe {
            match self.blocks.offset {
                Some(offset) => [[V::splat(offset); ACROSS]; PANELS],
                None => self.line(at.add(CACHE_LINE)),
            }
        }
    }

    #[inline(always)]
    unsafe fn read<V: Narrow, const FORMAT: u32, const PANELS: usize, const ACROSS: usize>(
        &self,
        consumer: &mut impl Consumer<V, PANELS, ACROSS>,
    ) {
        let (mut at, mut upcoming, mut left) = (self.weights, self.upcoming, self.steps);
        // SAFETY: guaranteed by the kernel's caller.
        unsafe {
            let mut weights = [[V::splat(0.0); ACROSS]; PANELS];
            if FORMAT == F16 || FORMAT == BF16 {
                for step in 0..self.steps {
                    if step % 2 == 0 {
                        self.fetch::<1, PANELS>(&mut upcoming, 1);
                    }
                    each_vector!(|p, v| {
                        let from = at.add(p * self.panel_bytes).cast::<u16>().add(v * V::LANES);
                        weights[p][v] =
                            if FORMAT == F16 { V::load_f16(from) } else { V::load_bf16(from) };
                    });
                    consumer.take(weights);
                    at = at.add(CACHE_LINE / 2);
                }
                return;
            }
            let in_a_word = 32 / FORMAT.max(U4) as usize;
            while left > 0 {
                let scales = self.line::<V, PANELS, ACROSS>(at);
                let offsets = self.block_offsets::<V, PANELS, ACROSS>(at);
                let length = left.min(self.blocks.length);
                at = at.add(self.blocks.header_bytes);
                self.fetch::<1, PANELS>(&mut upcoming, self.blocks.header_bytes / CACHE_LINE);
                for _ in 0..length / in_a_word {
                    self.fetch::<1, PANELS>(&mut upcoming, 1);
                    for step in 0..in_a_word as u32 {
                        let shift = step % 4 * 8 + step / 4 * 4;
                        each_vector!(|p, v| {
                            let stored = self.load::<V>(at, p, v).field(shift, (1 << FORMAT) - 1);
                            weights[p][v] = stored.to_floats().add(offsets[p][v]).mul(scales[p][v]);
                        });
                        consumer.take(weights);
                    }
                    at = at.add(CACHE_LINE);
                }
                left -= length;
            }
        }
    }
}
