//! The three changes of basis of Winograd's convolution, for a 3 x 3 window.
//!
//! A tile of `TILE` x `TILE` outputs takes `TILE + 2` points along each side. Every transform is
//! separable, and runs on vectors of channels or features. The scale factors that are usually in
//! the kernel's transform are in the output's, because kernels can be the larger by far.
//!
//! The transforms mix a whole tile, so every output gets a rounding error in proportion to the
//! tile's greatest terms. Two more points measure that. Multiplied and summed over the channels like
//! the others, the first is at least any term of the tile, and the second at most the sum of the
//! magnitudes of any one output's own terms:
//!
//! | Point | Of the input | Of the weights |
//! |---|---|---|
//! | upper | the greatest magnitude | the greatest magnitude |
//! | lower | the least sum of a window's magnitudes | the least magnitude |

use crate::simd::{Ordered, Vector};

/// From a square of input pixels to points.
pub const INPUT: u8 = 0;
/// From a window of weights to points.
pub const WINDOW: u8 = 1;
/// From points to a tile of outputs.
pub const OUTPUT: u8 = 2;

/// The longest side of any square.
pub const MAX_SIDE: usize = 6;

/// The points that follow those of the square: the upper bound, and the lower.
pub const BOUNDS: usize = 2;
/// How far the upper bound may exceed the lower. ResNet-18's own data reach about 200.
const MOST_SPREAD: f32 = 256.0;
/// How far the mean magnitude of a tile's outputs may exceed the lower bound, or half the least of
/// them. Many terms of mixed sign add little to the mean, and a lone outlier much, so this catches
/// one sooner. It also catches an infinity or NaN.
const MOST_MEAN_OUTPUT: f32 = 16.0;
/// The least of nine random weights is about a tenth of their mean, and both limits allow for
/// that. Weights that are all alike get no such allowance: the least counts as this part of them.
const MOST_EVENNESS: f32 = 0.125;

/// Tiles of 4 are evaluated at 0, ±A, ±B and infinity. Numbers near 1/√2 and √2 keep the transforms
/// well conditioned, and these have exact powers.
const A: f64 = 0.625;
const B: f64 = 1.5;

/// The arguments of a transform: `repeats` runs of `vectors` squares each.
pub struct Transform {
    /// Element `(i, j)` of the first square is at `from + rows[i] + columns[j]`.
    pub from: *const f32,
    pub rows: [isize; MAX_SIDE],
    pub columns: [isize; MAX_SIDE],
    /// Element `(i, j)` of its result goes to `to + i * to_row + j * to_column`. A further row holds
    /// the [`BOUNDS`], or for outputs one element, which is zero if they can be trusted.
    pub to: *mut f32,
    pub to_row: usize,
    pub to_column: usize,
    pub vectors: usize,
    pub repeats: usize,
    pub from_step: usize,
    pub to_step: usize,
}

type Line<V> = [V; MAX_SIDE];

impl Transform {
    /// Returns whether an [`OUTPUT`] transform's results can all be trusted: they are finite, and
    /// their bounds lie close enough together.
    ///
    /// # Safety
    /// The processor must support `V`, and every address that the fields describe must be valid.
    #[inline(always)]
    pub unsafe fn run<V: Ordered, const TILE: usize, const KIND: u8>(&self) -> bool {
        let (side_in, side_out) = match KIND {
            INPUT => (TILE + 2, TILE + 2),
            WINDOW => (3, TILE + 2),
            _ => (TILE + 2, TILE),
        };
        let Transform { rows, columns, to_row, to_column, .. } = *self;
        // SAFETY: guaranteed by the caller.
        unsafe {
            let zero = V::splat(0.0);
            let mut doubts = zero;
            for repeat in 0..self.repeats {
                for vector in 0..self.vectors {
                    let from = self.from.wrapping_add(repeat * self.from_step + vector * V::LANES);
                    let to = self.to.add(repeat * self.to_step + vector * V::LANES);
                    let mut half = [[zero; MAX_SIDE]; MAX_SIDE];
                    for j in 0..side_in {
                        for i in 0..side_in {
                            half[j][i] = V::load(from.wrapping_offset(rows[i] + columns[j]));
                        }
                        half[j] = along_line::<V, TILE, KIND>(half[j]);
                    }
                    let (mut sizes, mut least) = (zero, V::splat(f32::INFINITY));
                    for i in 0..side_out {
                        let mut line = [zero; MAX_SIDE];
                        for j in 0..side_in {
                            line[j] = half[j][i];
                        }
                        line = along_line::<V, TILE, KIND>(line);
                        for j in 0..side_out {
                            line[j].store(to.add(i * to_row + j * to_column));
                        }
                        if KIND == OUTPUT {
                            for j in (0..side_out).step_by(2) {
                                let pair = [line[j].abs(), line[j + 1].abs()];
                                sizes = sizes.add(pair[0].add(pair[1]));
                                least = least.min(pair[0].min(pair[1]));
                            }
                        }
                    }
                    let last_row = to.add(side_out * to_row);
                    if KIND == OUTPUT {
                        let bounds = from.wrapping_offset(rows[1] * side_in as isize);
                        let (upper, lower) = (V::load(bounds), V::load(bounds.offset(columns[1])));
                        let doubt = doubt([upper, lower], [sizes, least], TILE * TILE);
                        doubt.store(last_row);
                        doubts = doubts.add(doubt);
                    } else {
                        let [upper, lower] = match KIND {
                            INPUT => self.input_bounds::<V, TILE>(from),
                            _ => self.window_bounds::<V>(from),
                        };
                        upper.store(last_row);
                        lower.store(last_row.add(to_column));
                    }
                }
            }
            doubts.sum() == 0.0
        }
    }

    #[inline(always)]
    unsafe fn input_bounds<V: Ordered, const TILE: usize>(&self, from: *const f32) -> [V; BOUNDS] {
        // SAFETY: guaranteed by the caller of `run`.
        unsafe {
            let zero = V::splat(0.0);
            let (mut greatest, mut least) = ([zero; MAX_SIDE], [zero; MAX_SIDE]);
            let mut down = [[zero; MAX_SIDE]; MAX_SIDE];
            for j in 0..TILE + 2 {
                let mut line = [zero; MAX_SIDE];
                for i in 0..TILE + 2 {
                    line[i] = V::load(from.wrapping_offset(self.rows[i] + self.columns[j])).abs();
                    greatest[j] = if i > 0 { greatest[j].max(line[i]) } else { line[i] };
                }
                greatest[0] = if j > 0 { greatest[0].max(greatest[j]) } else { greatest[0] };
                // Two neighbouring windows share their middle.
                for i in (0..TILE).step_by(2) {
                    let middle = line[i + 1].add(line[i + 2]);
                    (down[i][j], down[i + 1][j]) = (middle.add(line[i]), middle.add(line[i + 3]));
                }
            }
            for i in 0..TILE {
                for j in (0..TILE).step_by(2) {
                    let middle = down[i][j + 1].add(down[i][j + 2]);
                    let lesser = middle.add(down[i][j].min(down[i][j + 3]));
                    least[i] = if j > 0 { least[i].min(lesser) } else { lesser };
                }
                least[0] = if i > 0 { least[0].min(least[i]) } else { least[0] };
            }
            [greatest[0], least[0]]
        }
    }

    #[inline(always)]
    unsafe fn window_bounds<V: Ordered>(&self, from: *const f32) -> [V; BOUNDS] {
        // SAFETY: guaranteed by the caller of `run`.
        unsafe {
            let first = V::load(from.wrapping_offset(self.rows[0] + self.columns[0])).abs();
            let (mut greatest, mut least) = (first, first);
            for tap in 1..9 {
                let offset = self.rows[tap / 3] + self.columns[tap % 3];
                let magnitude = V::load(from.wrapping_offset(offset)).abs();
                (greatest, least) = (greatest.max(magnitude), least.min(magnitude));
            }
            weight_bounds(greatest, least)
        }
    }
}

/// Zero if `count` outputs can be trusted, given their bounds, and the sum and the least of their
/// magnitudes.
#[inline(always)]
pub(super) unsafe fn doubt<V: Ordered>(
    [upper, lower]: [V; BOUNDS],
    [sizes, least]: [V; 2],
    count: usize,
) -> V {
    // SAFETY: the caller has the instruction set.
    unsafe {
        let zero = V::splat(0.0);
        let floor = lower.max(least.mul_add(V::splat(0.5), zero));
        let spread = zero.max(lower.mul_add(V::splat(-MOST_SPREAD), upper));
        spread.add(zero.max(floor.mul_add(V::splat(-MOST_MEAN_OUTPUT * count as f32), sizes)))
    }
}

/// Of a window whose magnitudes lie between these.
#[inline(always)]
pub(super) unsafe fn weight_bounds<V: Ordered>(greatest: V, least: V) -> [V; BOUNDS] {
    // SAFETY: the caller has the instruction set.
    unsafe { [greatest, least.min(greatest.mul_add(V::splat(MOST_EVENNESS), V::splat(0.0)))] }
}

/// `factor * scaled + addend`.
#[inline(always)]
unsafe fn plus<V: Vector<Lane = f32>>(addend: V, factor: f64, scaled: V) -> V {
    // SAFETY: the caller has the instruction set.
    unsafe { scaled.mul_add(V::splat(factor as f32), addend) }
}

/// Transforms one line. Entries beyond its length mean nothing.
#[inline(always)]
unsafe fn along_line<V: Vector<Lane = f32>, const TILE: usize, const KIND: u8>(
    x: Line<V>,
) -> Line<V> {
    const A2: f64 = A * A;
    const B2: f64 = B * B;
    // The weights of Lagrange's formula at 0, ±A and ±B.
    const AT_0: f64 = 1.0 / (A2 * B2);
    const AT_A: f64 = 0.5 / (A2 * (A2 - B2));
    const AT_B: f64 = 0.5 / (B2 * (B2 - A2));
    // SAFETY: the caller has the instruction set.
    unsafe {
        let zero = V::splat(0.0);
        match (TILE, KIND) {
            (2, INPUT) => {
                [x[0].sub(x[2]), x[1].add(x[2]), x[2].sub(x[1]), x[3].sub(x[1]), zero, zero]
            }
            (2, WINDOW) => {
                let even = x[0].add(x[2]);
                [x[0], even.add(x[1]), even.sub(x[1]), x[2], zero, zero]
            }
            (2, _) => {
                let (sum, difference) = (x[1].add(x[2]), x[1].sub(x[2]));
                [plus(x[0], 0.5, sum), plus(x[3], 0.5, difference), zero, zero, zero, zero]
            }
            (_, INPUT) => {
                let (even_a, odd_a) = (plus(x[4], -B2, x[2]), plus(x[3], -B2, x[1]));
                let (even_b, odd_b) = (plus(x[4], -A2, x[2]), plus(x[3], -A2, x[1]));
                [
                    plus(plus(x[4], -A2 - B2, x[2]), A2 * B2, x[0]),
                    plus(even_a, A, odd_a),
                    plus(even_a, -A, odd_a),
                    plus(even_b, B, odd_b),
                    plus(even_b, -B, odd_b),
                    plus(plus(x[5], -A2 - B2, x[3]), A2 * B2, x[1]),
                ]
            }
            (_, WINDOW) => {
                let (even_a, even_b) = (plus(x[0], A2, x[2]), plus(x[0], B2, x[2]));
                let at_a = [plus(even_a, A, x[1]), plus(even_a, -A, x[1])];
                [x[0], at_a[0], at_a[1], plus(even_b, B, x[1]), plus(even_b, -B, x[1]), x[2]]
            }
            _ => {
                let (even_a, odd_a) = (x[1].add(x[2]), x[1].sub(x[2]));
                let (even_b, odd_b) = (x[3].add(x[4]), x[3].sub(x[4]));
                [
                    plus(plus(plus(zero, AT_B, even_b), AT_A, even_a), AT_0, x[0]),
                    plus(plus(zero, AT_B * B, odd_b), AT_A * A, odd_a),
                    plus(plus(zero, AT_B * B2, even_b), AT_A * A2, even_a),
                    plus(plus(x[5], AT_B * B * B2, odd_b), AT_A * A * A2, odd_a),
                    zero,
                    zero,
                ]
            }
        }
    }
}
