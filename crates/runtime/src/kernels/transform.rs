//! The three changes of basis of Winograd's convolution, for a 3 x 3 window.
//!
//! A tile of `TILE` x `TILE` outputs takes `TILE + 2` points along each side. Every transform is
//! separable, and runs on vectors of channels or features. The scale factors that are usually in
//! the kernel's transform are in the output's, because kernels can be the larger by far.

use crate::simd::Vector;

/// From a square of input pixels to points.
pub const INPUT: u8 = 0;
/// From a window of weights to points.
pub const WINDOW: u8 = 1;
/// From points to a tile of outputs.
pub const OUTPUT: u8 = 2;

/// The longest side of any square.
pub const MAX_SIDE: usize = 6;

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
    /// Element `(i, j)` of its result goes to `to + i * to_row + j * to_column`.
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
    /// Returns whether an [`OUTPUT`] transform's results are all finite.
    ///
    /// # Safety
    /// The processor must support `V`, and every address that the fields describe must be valid.
    #[inline(always)]
    pub unsafe fn run<V: Vector<Lane = f32>, const TILE: usize, const KIND: u8>(&self) -> bool {
        let (side_in, side_out) = match KIND {
            INPUT => (TILE + 2, TILE + 2),
            WINDOW => (3, TILE + 2),
            _ => (TILE + 2, TILE),
        };
        let Transform { rows, columns, to_row, to_column, .. } = *self;
        // SAFETY: guaranteed by the caller.
        unsafe {
            let zero = V::splat(0.0);
            let mut poison = zero;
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
                    for i in 0..side_out {
                        let mut line = [zero; MAX_SIDE];
                        for j in 0..side_in {
                            line[j] = half[j][i];
                        }
                        line = along_line::<V, TILE, KIND>(line);
                        let mut total = line[0];
                        for j in 0..side_out {
                            line[j].store(to.add(i * to_row + j * to_column));
                            total = if j > 0 { total.add(line[j]) } else { total };
                        }
                        if KIND == OUTPUT {
                            poison = total.mul_add(zero, poison);
                        }
                    }
                }
            }
            poison.sum() == 0.0
        }
    }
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
