//! The microkernel for many tiny products side by side, as in a depthwise convolution: the vectors
//! run along a batch axis that is contiguous in both operands and the result.

use crate::simd::{Scalar, Vector};

/// The arguments of the kernel, for one element of each of `lanes` results.
pub struct Lanewise<T> {
    pub lhs: *const T,
    pub rhs: *const T,
    /// For each step of depth, the offset of the first lane's element.
    pub lhs_offsets: *const isize,
    pub rhs_offsets: *const isize,
    pub depth: usize,
    pub out: *mut T,
    pub lanes: usize,
    /// Whether to add to `out` rather than overwrite it.
    pub accumulate: bool,
}

impl<T: Scalar> Lanewise<T> {
    /// # Safety
    /// The processor must support `V`, and every address that the fields describe must be valid.
    #[inline(always)]
    pub unsafe fn run<V: Vector<Lane = T>>(&self) {
        /// With two loads for each product, this many sums keep the load units busy.
        const VECTORS: usize = 4;
        let mut first = 0;
        while first < self.lanes {
            let left = self.lanes - first;
            // SAFETY: guaranteed by the caller.
            first += unsafe {
                if left >= VECTORS * V::LANES {
                    self.sum::<V, VECTORS>(first, None)
                } else {
                    self.sum::<V, 1>(first, (left < V::LANES).then_some(left))
                }
            };
        }
    }

    /// Computes the lanes from `first` on, and returns how many it had room for.
    #[inline(always)]
    unsafe fn sum<V: Vector<Lane = T>, const VECTORS: usize>(
        &self,
        first: usize,
        lanes: Option<usize>,
    ) -> usize {
        // SAFETY: guaranteed by the caller of `run`.
        unsafe {
            let mut sums = [V::splat(T::ZERO); VECTORS];
            for step in 0..self.depth {
                let lhs = self.lhs.wrapping_offset(*self.lhs_offsets.add(step)).add(first);
                let rhs = self.rhs.wrapping_offset(*self.rhs_offsets.add(step)).add(first);
                for vector in 0..VECTORS {
                    let left = V::load_some(lhs.add(vector * V::LANES), lanes);
                    sums[vector] =
                        left.mul_add(V::load_some(rhs.add(vector * V::LANES), lanes), sums[vector]);
                }
            }
            for vector in 0..VECTORS {
                let (mut sum, out) = (sums[vector], self.out.add(first + vector * V::LANES));
                if self.accumulate {
                    sum = sum.add(V::load_some(out, lanes));
                }
                match lanes {
                    Some(count) => sum.store_first(out, count),
                    None => sum.store(out),
                }
            }
        }
        VECTORS * V::LANES
    }
}
