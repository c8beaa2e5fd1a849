//! The microkernel for a few rows times an operand that is contiguous in depth, such as a transposed
//! matrix: dot products with the vectors running along depth, so that nothing is transposed.

use crate::simd::{Scalar, Vector, prefetch};

/// The most rows of one call.
pub const DOT_ROWS: usize = 3;
/// The columns that share each load of a row.
const COLUMNS: usize = 4;

/// The arguments of a kernel for some number of rows. Both operands are contiguous in depth.
pub struct Dots<T> {
    pub lhs: [*const T; DOT_ROWS],
    pub rhs: *const T,
    /// The offset of each column from `rhs`.
    pub column_offsets: *const isize,
    pub columns: usize,
    pub depth: usize,
    pub out: [*mut T; DOT_ROWS],
    /// Whether to add to `out` rather than overwrite it.
    pub accumulate: bool,
    /// How many elements further on to prefetch `rhs`.
    pub ahead: isize,
}

impl<T: Scalar> Dots<T> {
    /// # Safety
    /// The processor must support `V`, and every address that the fields describe must be valid.
    #[inline(always)]
    pub unsafe fn run<V: Vector<Lane = T>, const ROWS: usize>(&self) {
        let ragged = self.depth % V::LANES;
        // Columns far apart are taken together, so that each part of memory is read in order.
        let apart = self.columns.div_ceil(COLUMNS);
        for first in 0..apart {
            // SAFETY: guaranteed by the caller.
            unsafe {
                // Past the last column, that one is computed again and not stored.
                let mut rhs = [self.rhs; COLUMNS];
                for column in 0..COLUMNS {
                    let offset =
                        self.column_offsets.add((first + column * apart).min(self.columns - 1));
                    rhs[column] = self.rhs.wrapping_offset(*offset);
                }
                let mut sums = [[V::splat(T::ZERO); COLUMNS]; ROWS];
                for vector in 0..self.depth / V::LANES {
                    self.step(&mut sums, &rhs, vector * V::LANES, None);
                }
                if ragged > 0 {
                    self.step(&mut sums, &rhs, self.depth - ragged, Some(ragged));
                }
                for row in 0..ROWS {
                    for column in 0..COLUMNS {
                        if first + column * apart < self.columns {
                            let (sum, out) = (
                                sums[row][column].sum(),
                                self.out[row].add(first + column * apart),
                            );
                            *out = if self.accumulate { sum + *out } else { sum };
                        }
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn step<V: Vector<Lane = T>, const ROWS: usize>(
        &self,
        sums: &mut [[V; COLUMNS]; ROWS],
        rhs: &[*const T; COLUMNS],
        at: usize,
        lanes: Option<usize>,
    ) {
        // SAFETY: guaranteed by the caller of `run`.
        unsafe {
            let mut left = [V::splat(T::ZERO); ROWS];
            for row in 0..ROWS {
                left[row] = V::load_some(self.lhs[row].add(at), lanes);
            }
            for column in 0..COLUMNS {
                prefetch(rhs[column].add(at).wrapping_offset(self.ahead));
                let right = V::load_some(rhs[column].add(at), lanes);
                for row in 0..ROWS {
                    sums[row][column] = left[row].mul_add(right, sums[row][column]);
                }
            }
        }
    }
}
