//! Divides the signals of a transform into blocks, and moves a block between an operand and a
//! plane, in which its signals lie side by side.

use crate::Fourier;
use crate::kernels::{Kernels, Pack, ramp};
use crate::memory::{CACHE_LINE, Layout, Region};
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
    plane_offsets: Region<isize>,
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
        caches: CacheBudget,
        scratch: &mut Layout,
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
        let plane_offsets = scratch.reserve(widest + written);
        Self {
            kernels,
            outer,
            inner,
            widest,
            signal_offsets,
            element_offsets,
            written,
            plane_offsets,
        }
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

    /// Copies a plane, given where each of its rows starts, to the block's place in `out`.
    ///
    /// # Safety
    /// `out` must be a result of the transform, and `scratch` must have the planned layout. `spare`
    /// must have room for the block, with each signal padded to whole vectors.
    pub unsafe fn store(
        &self,
        block: &Block,
        (plane, row): (*mut T, impl Fn(usize) -> usize),
        out: *mut T,
        spare: *mut T,
        scratch: *mut u8,
    ) {
        let (signals, lanes) = (block.signals, self.kernels.lanes);
        let (written, inner, line) = (self.written, self.inner.total, CACHE_LINE / size_of::<T>());
        // SAFETY: guaranteed by the caller.
        unsafe {
            let out = out.add(self.start(block, written));
            if inner >= lanes {
                for k in 0..written {
                    let (from, to) = (plane.add(row(k)), out.add(k * inner));
                    // A copy of constant size is no call.
                    match signals == line {
                        true => to
                            .cast::<[u8; CACHE_LINE]>()
                            .write(from.cast::<[u8; CACHE_LINE]>().read()),
                        false => to.copy_from_nonoverlapping(from, signals),
                    }
                }
            } else if inner == 1 && written >= lanes {
                let offsets = self.plane_offsets.at(scratch);
                (0..signals).for_each(|at| *offsets.add(at) = at as isize);
                (0..written).for_each(|k| *offsets.add(signals + k) = row(k) as isize);
                let padded = written.next_multiple_of(lanes);
                (self.kernels.pack)(&Pack {
                    source: plane,
                    depth_offsets: offsets,
                    depth: signals,
                    column_offsets: offsets.add(signals),
                    columns: written,
                    consecutive_columns: false,
                    consecutive_depth: true,
                    panels: if padded == written { out } else { spare },
                    width: padded,
                });
                if padded != written {
                    for at in 0..signals {
                        let signal = spare.add(at * padded);
                        out.add(at * written).copy_from_nonoverlapping(signal, written);
                    }
                }
            } else {
                for group in 0..signals / inner {
                    let (from, to) = (plane.add(group * inner), out.add(group * written * inner));
                    for at in 0..inner {
                        (0..written).for_each(|k| *to.add(k * inner + at) = *from.add(row(k) + at));
                    }
                }
            }
        }
    }

    /// Where a block starts in an operand that has `length` elements of each signal.
    fn start(&self, block: &Block, length: usize) -> usize {
        block.outer * length * self.inner.total + block.inner
    }
}
