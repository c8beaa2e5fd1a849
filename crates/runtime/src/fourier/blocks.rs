//! Divides the signals of a transform into blocks, and moves a block between an operand and a
//! plane, in which its signals lie side by side.

use crate::Fourier;
use crate::kernels::{Kernel, Kernels, Pack, Rows, Unpack, ramp};
use crate::memory::CACHE_LINE;
use crate::parts::Parts;
use crate::processor::CacheBudget;
use crate::simd::Scalar;

pub struct Blocks<T: 'static> {
    kernels: &'static Kernels<T>,
    /// A block is one part of each of the axes before and after the transformed one.
    outer: Parts,
    inner: Parts,
    pub widest: usize,
    /// Where each signal of a block starts in an input, and where each element of a signal lies.
    signal_offsets: Vec<isize>,
    element_offsets: Vec<isize>,
    /// The length of a signal in an output.
    written: usize,
    unpack: Kernel<Unpack<T>>,
}

pub struct Block {
    outer: usize,
    inner: usize,
    signals: usize,
    /// The elements in a row of a plane: a whole number of vectors.
    pub width: usize,
}

impl<T: Scalar> Blocks<T> {
    /// For planes of about `rows` rows.
    pub fn new(
        shape: &Fourier,
        rows: usize,
        kernels: &'static Kernels<T>,
        unpack: Kernel<Unpack<T>>,
        caches: CacheBudget,
    ) -> Self {
        // Short signals come in planes of which four fill half of the first-level cache at most.
        let plane_bytes = 1 << (caches.l1 / 8).ilog2();
        let (&Fourier { outer, inner, .. }, [read, written]) = (shape, shape.stored_lengths());
        let is_across = inner >= kernels.lanes;
        let unit = if is_across { CACHE_LINE / size_of::<T>() } else { kernels.lanes };
        let widest = (plane_bytes / size_of::<T>() / rows).max(1).next_multiple_of(unit);
        let (outer, inner, signal_offsets) = if is_across {
            (Parts::new(outer, outer), Parts::at_most(inner, widest, unit), ramp(widest, 1))
        } else {
            let offsets = (0..widest).map(|at| (at / inner * read * inner + at % inner) as isize);
            let group = widest / inner;
            (Parts::at_most(outer, group, group), Parts::new(inner, 1), offsets.collect())
        };
        let element_offsets = ramp(read, shape.inner as isize);

        Self { kernels, outer, inner, widest, signal_offsets, element_offsets, written, unpack }
    }

    pub fn parts(&self) -> [Parts; 2] {
        [self.outer, self.inner]
    }

    pub fn count(&self) -> usize {
        self.outer.count * self.inner.count
    }

    pub fn get(&self, number: usize) -> Block {
        let outer = self.outer.get(number / self.inner.count);
        let inner = self.inner.get(number % self.inner.count);
        let signals = outer.len() * inner.len();
        let width = signals.next_multiple_of(self.kernels.lanes);
        Block { outer: outer.start, inner: inner.start, signals, width }
    }

    /// # Safety
    /// `input` must be an operand of the transform, and `plane` must have room for the block.
    pub unsafe fn load(&self, block: &Block, input: *const T, plane: *mut T) {
        let read = self.element_offsets.len();
        // SAFETY: guaranteed by the caller.
        unsafe {
            (self.kernels.pack)(&Pack {
                source: input.add(self.start(block, read)),
                depth_offsets: self.element_offsets.as_ptr(),
                depth: read,
                column_offsets: self.signal_offsets.as_ptr(),
                columns: block.signals,
                consecutive_columns: self.inner.total >= self.kernels.lanes,
                consecutive_depth: self.inner.total == 1,
                panels: plane,
                width: block.width,
            })
        }
    }

    /// Copies a plane to the block's place in `out`.
    ///
    /// # Safety
    /// `out` must be a result of the transform.
    pub unsafe fn store(&self, block: &Block, from: *const T, rows: Rows, out: *mut T) {
        let (signals, length, inner) = (block.signals, self.written, self.inner.total);
        // SAFETY: guaranteed by the caller.
        unsafe {
            let to = out.add(self.start(block, length));
            if inner >= self.kernels.lanes || (inner == 1 && length >= self.kernels.lanes) {
                return (self.unpack)(&Unpack { from, rows, length, signals, to, stride: inner });
            }
            for signal in 0..signals {
                let to = to.add(signal / inner * length * inner + signal % inner);
                for k in 0..length {
                    *to.add(k * inner) = *from.offset(rows.offset(k)).add(signal);
                }
            }
        }
    }

    /// Where a block starts in an operand that has `length` elements of each signal.
    fn start(&self, block: &Block, length: usize) -> usize {
        block.outer * length * self.inner.total + block.inner
    }
}
