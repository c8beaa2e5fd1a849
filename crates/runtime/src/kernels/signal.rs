//! The three changes of basis of Winograd's convolution along one axis.
//!
//! A tile of four outputs of a window of `R` taps takes `R + 3` points. A longer window is cut into
//! chunks of four taps, which see the same tiles of input one after another. Two more points bound
//! the terms, as they do in [two dimensions](super::transform).

use super::transform::{doubt, weight_bounds};
use crate::memory::CACHE_LINE;
use crate::parts::pieces;
use crate::simd::Ordered;

pub const TILE: usize = 4;
pub const MOST_TAPS: usize = 32;
const MOST_POINTS: usize = 8;

/// The arguments of a transform, which works on `count` channels or features side by side.
pub struct Transform<'a> {
    /// Each position of a tile's input, each tap, or each point and then the bounds.
    pub from: &'a [*const f32],
    /// Where the first point or output goes, and the distance to the next.
    pub to: *mut f32,
    pub stride: usize,
    /// Where the two bounds go.
    pub bounds: [*mut f32; 2],
    pub count: usize,
    pub taps: usize,
}

/// The transforms for one length of chunk.
pub struct Transforms {
    pub input: unsafe fn(&Transform),
    /// Takes whole lines, and leaves the points of each next chunk `count` further on.
    pub weights: unsafe fn(&Transform),
    /// Returns a bit for each line of features that is in doubt, of at most 64.
    pub output: unsafe fn(&Transform) -> u64,
}

/// The coefficients for chunks of `R` taps. Points come in pairs of opposite sign, then there may be
/// 0, and the last is infinity. These have the least error among numbers of few bits.
struct Scheme {
    points: usize,
    pairs: usize,
    at: [f64; MOST_POINTS],
    /// For each point, the polynomial whose roots are the other finite ones, but not its opposite.
    input: [[f64; MOST_POINTS]; MOST_POINTS],
    weights: [[f64; MOST_POINTS]; MOST_POINTS],
}

impl Scheme {
    const fn of(taps: usize) -> Scheme {
        let at = match taps {
            3 => [0.625, -0.625, 1.5, -1.5, 0.0, 0.0, 0.0, 0.0],
            4 => [0.375, -0.375, 0.75, -0.75, 2.0, -2.0, 0.0, 0.0],
            _ => [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 0.0, 0.0],
        };
        let (points, none) = (taps + TILE - 1, [[0.0; MOST_POINTS]; MOST_POINTS]);
        let mut scheme = Scheme { points, pairs: (points - 1) / 2, at, input: none, weights: none };
        let mut point = 0;
        while point < points {
            let (row, mut scale, mut other) = (&mut scheme.input[point], 1.0, 0);
            row[0] = 1.0;
            while other < points - 1 {
                let is_opposite = other == point ^ 1 && point < 2 * scheme.pairs;
                let mut power = MOST_POINTS;
                while power > 0 && other != point && !is_opposite {
                    power -= 1;
                    row[power] =
                        if power > 0 { row[power - 1] } else { 0.0 } - at[other] * row[power];
                }
                scale *= if other == point { 1.0 } else { at[point] - at[other] };
                other += 1;
            }
            let (mut tap, mut factor) = (0, 1.0 / scale);
            while tap < taps && point < points - 1 {
                scheme.weights[point][tap] = factor;
                (tap, factor) = (tap + 1, factor * at[point]);
            }
            point += 1;
        }
        scheme.weights[points - 1][taps - 1] = 1.0;
        scheme
    }
}

/// The sum of `values` times `factors`, of which those that are zero cost nothing.
#[inline(always)]
unsafe fn combined<V: Ordered>(factors: &[f64; MOST_POINTS], values: &[V]) -> V {
    // SAFETY: the caller has the instruction set.
    unsafe {
        let mut sum = V::splat(0.0);
        for index in 0..values.len() {
            if factors[index] != 0.0 {
                sum = values[index].mul_add(V::splat(factors[index] as f32), sum);
            }
        }
        sum
    }
}

impl Transform<'_> {
    /// # Safety
    /// The processor must support `V`. There must be a position for each tap of each output, and for
    /// each point, and room for whole vectors where they go.
    #[inline(always)]
    pub unsafe fn input<V: Ordered, const R: usize>(&self) {
        let scheme = const { &Scheme::of(R) };
        let span = self.taps + TILE - 1;
        for first in (0..self.count).step_by(V::LANES) {
            let lanes = (first + V::LANES > self.count).then(|| self.count - first);
            // SAFETY: guaranteed by the caller.
            unsafe {
                let zero = V::splat(0.0);
                let mut values = [zero; MOST_POINTS];
                for index in 0..scheme.points {
                    values[index] = V::load_some(self.from.get_unchecked(index).add(first), lanes);
                }
                let (to, values) = (self.to.add(first), &values[..scheme.points]);
                for point in (0..2 * scheme.pairs).step_by(2) {
                    let (factors, at) = (&scheme.input[point], scheme.at[point] as f32);
                    let (higher, lower) =
                        (combined(factors, &values[1..]), combined(factors, values));
                    lower.mul_add(V::splat(at), higher).store(to.add(point * self.stride));
                    lower.mul_add(V::splat(-at), higher).store(to.add((point + 1) * self.stride));
                }
                for point in 2 * scheme.pairs..scheme.points {
                    combined(&scheme.input[point], values).store(to.add(point * self.stride));
                }

                // The windows differ only in their ends.
                let mut ends = [zero; 2 * (TILE - 1)];
                for index in 0..TILE - 1 {
                    ends[index] = values[index].abs();
                    ends[TILE - 1 + index] =
                        V::load_some(self.from.get_unchecked(self.taps + index).add(first), lanes)
                            .abs();
                }
                let [a, b, c, x, y, z] = ends;
                let (mut greatest, mut middle) = (a.max(b).max(c).max(x.max(y).max(z)), zero);
                for index in TILE - 1..self.from.len() {
                    let magnitude =
                        V::load_some(self.from.get_unchecked(index).add(first), lanes).abs();
                    greatest = greatest.max(magnitude);
                    middle = if index < span - (TILE - 1) { middle.add(magnitude) } else { middle };
                }
                let least = b.add(c).add(a.min(x)).min(x.add(y).add(c.min(z)));
                greatest.store(self.bounds[0].add(first));
                least.add(middle).store(self.bounds[1].add(first));
            }
        }
    }

    /// # Safety
    /// The processor must support `V`, and every address that the fields describe must be valid.
    #[inline(always)]
    pub unsafe fn weights<V: Ordered, const R: usize>(&self) {
        /// The points lie a multiple of a page apart, so each is written some lines at a time.
        const TOGETHER: usize = 256;
        let scheme = const { &Scheme::of(R) };
        for some in pieces(0..self.count, TOGETHER) {
            // SAFETY: guaranteed by the caller.
            unsafe {
                for (chunk, taps) in self.from.chunks(R).enumerate() {
                    for point in 0..scheme.points {
                        // A tap beyond the window is any other, times zero.
                        let (mut from, mut factors) = ([taps[0]; R], [V::splat(0.0); R]);
                        for (tap, &own) in taps.iter().enumerate() {
                            (from[tap], factors[tap]) =
                                (own, V::splat(scheme.weights[point][tap] as f32));
                        }
                        let to = self.to.add(point * self.stride + chunk * self.count);
                        for first in some.clone().step_by(V::LANES) {
                            let mut sum = V::splat(0.0);
                            for tap in 0..R {
                                sum = V::load(from[tap].add(first)).mul_add(factors[tap], sum);
                            }
                            sum.store(to.add(first));
                        }
                    }
                }
                for first in some.step_by(V::LANES) {
                    let (mut greatest, mut least) = (V::splat(0.0), V::splat(f32::INFINITY));
                    for from in self.from {
                        let magnitude = V::load(from.add(first)).abs();
                        (greatest, least) = (greatest.max(magnitude), least.min(magnitude));
                    }
                    let [upper, lower] = weight_bounds(greatest, least);
                    upper.store(self.bounds[0].add(first));
                    lower.store(self.bounds[1].add(first));
                }
            }
        }
    }

    /// # Safety
    /// As for [`Transform::weights`].
    #[inline(always)]
    pub unsafe fn output<V: Ordered, const R: usize>(&self) -> u64 {
        let (scheme, mut doubts) = (const { &Scheme::of(R) }, 0);
        let width = CACHE_LINE / size_of::<f32>();
        for line in 0..self.count.div_ceil(width) {
            // SAFETY: guaranteed by the caller.
            unsafe {
                let zero = V::splat(0.0);
                let mut doubted = zero;
                for first in (line * width..(line + 1) * width).step_by(V::LANES) {
                    let mut sums = [zero; MOST_POINTS + 2];
                    for point in 0..scheme.points + 2 {
                        sums[point] = V::load(self.from.get_unchecked(point).add(first));
                    }
                    let mut outputs = [zero; TILE];
                    outputs[TILE - 1] = sums[scheme.points - 1];
                    if 2 * scheme.pairs + 2 == scheme.points {
                        outputs[0] = sums[scheme.points - 2];
                    }
                    for point in (0..2 * scheme.pairs).step_by(2) {
                        let (by_parity, at) = (
                            [sums[point].add(sums[point + 1]), sums[point].sub(sums[point + 1])],
                            scheme.at[point] as f32,
                        );
                        let powers = [1.0, at, at * at, at * at * at];
                        for index in 0..TILE {
                            outputs[index] = by_parity[index % 2]
                                .mul_add(V::splat(powers[index]), outputs[index]);
                        }
                    }
                    let (mut sizes, mut least) = (zero, V::splat(f32::INFINITY));
                    for index in 0..TILE {
                        outputs[index].store(self.to.add(index * self.stride + first));
                        (sizes, least) =
                            (sizes.add(outputs[index].abs()), least.min(outputs[index].abs()));
                    }
                    doubted = doubted.add(doubt(
                        [sums[scheme.points], sums[scheme.points + 1]],
                        [sizes, least],
                        TILE,
                    ));
                }
                doubts |= u64::from(doubted.sum() != 0.0) << line;
            }
        }
        doubts
    }
}
