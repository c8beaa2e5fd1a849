//! The memory of matrices. Large ones reuse that of earlier ones, whose pages are already there.

use std::ops::{Deref, DerefMut};

use bytemuck::cast_slice_mut;
use downhaul_tensor::{Element, Tensor, TensorType};

use crate::{Scalar, parallel};

/// The allocator keeps smaller blocks by itself.
const LEAST_RECYCLED_BYTES: usize = 256 << 10;

pub struct Workspace<T> {
    /// They lie in one of the two owners, which nothing else touches.
    elements: *mut [T],
    _owners: (Vec<T>, Option<Box<Tensor>>),
}

// SAFETY: it owns its elements.
unsafe impl<T: Sync> Sync for Workspace<T> {}
// SAFETY: likewise.
unsafe impl<T: Send> Send for Workspace<T> {}

impl<T: Scalar> Workspace<T> {
    pub fn zeros(count: usize) -> Self {
        // Memory is reused for equal sizes, so there are only a few.
        let recycled = || {
            let bytes = count.next_multiple_of(1 << (count.ilog2() - 1)) * size_of::<T>();
            Tensor::recycled(TensorType::new(<u8 as Element>::TYPE, [bytes])).ok().map(Box::new)
        };
        let Some(mut tensor) =
            (count * size_of::<T>() >= LEAST_RECYCLED_BYTES).then(recycled).flatten()
        else {
            let mut small = bytemuck::zeroed_vec(count);
            return Self { elements: &raw mut small[..], _owners: (small, None) };
        };
        let elements = &mut cast_slice_mut(tensor.bytes_mut())[..count];
        parallel::each(elements.chunks_mut(parallel::TASK), |part| part.fill(T::zero()));
        Self { elements, _owners: (Vec::new(), Some(tensor)) }
    }
}

impl<T> Deref for Workspace<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: their owner lives as long as this.
        unsafe { &*self.elements }
    }
}

impl<T> DerefMut for Workspace<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: likewise.
        unsafe { &mut *self.elements }
    }
}
