//! Fourier transforms along one axis. A task packs a block of signals side by side, passes them
//! back and forth between two buffers that stay in cache, and stores them.

#[cfg(test)]
mod tests;

use std::f64::consts::TAU;
use std::{mem, slice};

use crate::contract::{ramp, useful_threads};
use crate::kernels::{Butterflies, Kernel, Kernels, MAX_RADIX, Pack, Set};
use crate::library::{Job, Plan};
use crate::memory::{CACHE_LINE, Needs, Region};
use crate::parts::Parts;
use crate::simd::Scalar;
use crate::{Element, Fourier, Signal};

impl Fourier {
    /// A block of longer signals would not fit the second-level cache.
    pub const LONGEST: usize = 4096;

    /// Whether the routine takes signals of this length.
    pub fn suits(length: usize) -> bool {
        (1..=Self::LONGEST).contains(&length) && radixes(length).iter().product::<usize>() == length
    }

    /// `exp(-2 pi i k / n)`. Quarter turns are taken out, so that they are exact.
    pub fn root(k: usize, n: usize) -> [f64; 2] {
        let quarters = 4 * (k % n);
        let (sin, cos) = (TAU * (quarters % n) as f64 / (4 * n) as f64).sin_cos();
        [[cos, -sin], [-sin, -cos], [-cos, sin], [sin, cos]][quarters / n]
    }

    /// How many elements of each signal are read, and how many are written.
    pub(crate) fn stored_lengths(&self) -> [usize; 2] {
        let (whole, half) = (self.length, self.length / 2 + 1);
        match self.signal {
            Signal::Complex => [whole, whole],
            Signal::FromReal => [whole, half],
            Signal::ToReal => [half, whole],
        }
    }
}

/// The factors of `length` that a pass can split by.
fn radixes(mut length: usize) -> Vec<usize> {
    let mut radixes = Vec::new();
    for radix in [4, 2].into_iter().chain((3..=MAX_RADIX).step_by(2)) {
        while length.is_multiple_of(radix) {
            radixes.push(radix);
            length /= radix;
        }
    }
    radixes
}

pub fn plan(it: &Fourier, set: &'static Set, threads: usize, needs: &mut Needs) -> Box<dyn Plan> {
    if it.element == Element::F64 {
        Box::new(Transforms::new(it, &set.f64, set.butterflies.1, |x| x, threads, needs))
    } else {
        Box::new(Transforms::new(it, &set.f32, set.butterflies.0, |x| x as f32, threads, needs))
    }
}

struct Transforms<T: 'static> {
    shape: Fourier,
    kernels: &'static Kernels<T>,
    butterflies: Kernel<Butterflies<T>>,
    radixes: Vec<usize>,
    roots: Vec<[T; 2]>,
    /// A block is one part of each of the axes before and after the transformed one.
    outer: Parts,
    inner: Parts,
    /// Where each signal of a block starts in the input, and where each element of a signal lies.
    signal_offsets: Vec<isize>,
    element_offsets: Vec<isize>,
    buffers: [[Region<T>; 2]; 2],
    buffer_offsets: Region<isize>,
    threads: usize,
}

/// The real and the imaginary parts of a block. Each has a row of `width` for each element.
type Planes<T> = [*mut T; 2];

struct Block {
    outer: usize,
    inner: usize,
    signals: usize,
    width: usize,
}

impl<T: Scalar> Transforms<T> {
    fn new(
        shape: &Fourier,
        kernels: &'static Kernels<T>,
        butterflies: Kernel<Butterflies<T>>,
        round: fn(f64) -> T,
        threads: usize,
        needs: &mut Needs,
    ) -> Self {
        /// Short signals come in blocks of this size, which fit the first-level cache four times.
        const PLANE_BYTES: usize = 4 << 10;
        let (&Fourier { outer, length, inner, .. }, lanes) = (shape, kernels.lanes);
        let is_across = inner >= lanes;
        let unit = if is_across { CACHE_LINE / size_of::<T>() } else { lanes };
        let width = (PLANE_BYTES / size_of::<T>() / length).max(1).next_multiple_of(unit);
        let read = shape.stored_lengths()[0];
        let (outer, inner, signal_offsets) = if is_across {
            (Parts::new(outer, outer), Parts::at_most(inner, width, unit), ramp(width, 1))
        } else {
            let offsets = (0..width).map(|at| (at / inner * read * inner + at % inner) as isize);
            let group = width / inner;
            (Parts::at_most(outer, group, group), Parts::new(inner, 1), offsets.collect())
        };
        // A spare line keeps the planes out of each other's cache sets.
        let plane = length.next_multiple_of(lanes) * width + CACHE_LINE / size_of::<T>();
        Self {
            shape: *shape,
            kernels,
            butterflies,
            radixes: radixes(length),
            roots: (0..length).map(|k| Fourier::root(k, length).map(round)).collect(),
            outer,
            inner,
            signal_offsets,
            element_offsets: ramp(read, shape.inner as isize),
            buffers: [[(); 2]; 2].map(|planes| planes.map(|()| needs.private.reserve(plane))),
            buffer_offsets: needs.private.reserve(width + length),
            threads: useful_threads(shape.work() / lanes as f64, threads),
        }
    }

    unsafe fn transform(&self, job: &Job, task: usize, scratch: *mut u8) {
        let outer = self.outer.get(task / self.inner.count);
        let inner = self.inner.get(task % self.inner.count);
        let signals = outer.len() * inner.len();
        let width = signals.next_multiple_of(self.kernels.lanes);
        let block = Block { outer: outer.start, inner: inner.start, signals, width };
        let [mut from, mut to] = self.buffers.map(|planes| planes.map(|it| it.at(scratch)));
        // SAFETY: the block lies within the operands, and each plane has room for it.
        unsafe {
            self.load_signals(job, &block, from);
            let (mut length, mut sequences) = (self.shape.length, 1);
            for &radix in &self.radixes {
                length /= radix;
                let (read, roots) = (from.map(<*mut T>::cast_const), self.roots.as_ptr());
                let pass = Butterflies { from: read, to, radix, length, sequences, width, roots };
                (self.butterflies)(&pass);
                sequences *= radix;
                mem::swap(&mut from, &mut to);
            }
            let (planes, first) = match self.shape.signal {
                Signal::Complex => (&from[..], 2),
                Signal::FromReal => (&from[..], 1),
                Signal::ToReal => (&from[1..], 2),
            };
            for (&plane, operand) in planes.iter().zip(first..) {
                self.store(&block, plane, job.call.operand(operand), to[0], scratch);
            }
        }
    }

    unsafe fn load_signals(&self, job: &Job, block: &Block, [re, im]: Planes<T>) {
        let (length, read, width) = (self.shape.length, self.element_offsets.len(), block.width);
        // SAFETY: guaranteed by the caller.
        unsafe {
            let load = |operand, panels| {
                (self.kernels.pack)(&Pack {
                    source: job.call.operand::<T>(operand).add(self.start(block, read)),
                    depth_offsets: self.element_offsets.as_ptr(),
                    depth: read,
                    column_offsets: self.signal_offsets.as_ptr(),
                    columns: block.signals,
                    consecutive_columns: self.shape.inner >= self.kernels.lanes,
                    consecutive_depth: self.shape.inner == 1,
                    panels,
                    width,
                })
            };
            let row = |plane: *mut T, k| slice::from_raw_parts_mut(plane.add(k * width), width);
            match self.shape.signal {
                Signal::Complex => [re, im].into_iter().zip(0..).for_each(|(to, at)| load(at, to)),
                Signal::FromReal => {
                    load(0, re);
                    slice::from_raw_parts_mut(im, length * width).fill(T::ZERO);
                }
                // With its parts exchanged before and after, a transform is its own inverse.
                Signal::ToReal => {
                    load(0, im);
                    load(1, re);
                    for k in read..length {
                        row(im, k).copy_from_slice(row(im, length - k));
                        let pairs = row(re, k).iter_mut().zip(row(re, length - k));
                        pairs.for_each(|(to, from)| *to = T::ZERO - *from);
                    }
                }
            }
        }
    }

    /// Copies a plane to its place in `out`. `spare` is another plane, which is overwritten.
    unsafe fn store(
        &self,
        block: &Block,
        plane: *mut T,
        out: *mut T,
        spare: *mut T,
        scratch: *mut u8,
    ) {
        let (&Block { signals, width, .. }, lanes) = (block, self.kernels.lanes);
        let (written, inner) = (self.shape.stored_lengths()[1], self.shape.inner);
        // SAFETY: guaranteed by the caller.
        unsafe {
            let out = out.add(self.start(block, written));
            if inner >= lanes {
                for k in 0..written {
                    let (from, to) = (plane.add(k * width), out.add(k * inner));
                    // A copy of constant size is no call.
                    match signals * size_of::<T>() {
                        CACHE_LINE => {
                            to.copy_from_nonoverlapping(from, CACHE_LINE / size_of::<T>())
                        }
                        _ => to.copy_from_nonoverlapping(from, signals),
                    }
                }
            } else if inner == 1 && written >= lanes {
                let offsets = self.buffer_offsets.at(scratch);
                (0..signals).for_each(|at| *offsets.add(at) = at as isize);
                (0..written).for_each(|k| *offsets.add(signals + k) = (k * width) as isize);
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
                for at in (0..signals).filter(|_| padded != written) {
                    out.add(at * written).copy_from_nonoverlapping(spare.add(at * padded), written);
                }
            } else {
                for group in 0..signals / inner {
                    let (from, to) = (plane.add(group * inner), out.add(group * written * inner));
                    for at in 0..inner {
                        (0..written)
                            .for_each(|k| *to.add(k * inner + at) = *from.add(k * width + at));
                    }
                }
            }
        }
    }

    /// Where a block starts in an operand that has `length` elements of each signal.
    fn start(&self, block: &Block, length: usize) -> usize {
        block.outer * length * self.shape.inner + block.inner
    }
}

impl<T: Scalar> Plan for Transforms<T> {
    unsafe fn run(&self, job: &Job) {
        job.pool.run(self.outer.count * self.inner.count, self.threads, |tasks| {
            let scratch = job.scratch.private(tasks.thread);
            // SAFETY: guaranteed by the caller; each block is claimed once.
            tasks.for_each(|task| unsafe { self.transform(job, task, scratch) });
        });
    }
}
