//! Fourier transforms along one axis. A task packs a block of signals side by side, passes them
//! back and forth between two buffers that stay in cache, and stores them.
//!
//! A real signal of even length is transformed as a complex one of half that length, whose parts
//! are its even and its odd elements. Its spectrum is a blend of that one's and its mirror image.

mod blocks;
#[cfg(test)]
mod tests;

use std::f64::consts::TAU;
use std::{mem, slice};

use self::blocks::{Block, Blocks};
use crate::kernels::{Blend, Butterflies, FourierKernels, Kernels, MAX_RADIX, Rows};
use crate::library::{Job, RoutinePlan};
use crate::memory::{CACHE_LINE, Needs, Region};
use crate::parts::useful_threads;
use crate::processor::{CacheBudget, Processor};
use crate::simd::Scalar;
use crate::{Element, Fourier, Sharing, Signal};

impl Fourier {
    /// A block of longer signals would not fit the second-level cache.
    const LONGEST: usize = 4096;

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
    fn stored_lengths(&self) -> [usize; 2] {
        let (whole, half) = (self.length, self.length / 2 + 1);
        match self.signal {
            Signal::Complex => [whole, whole],
            Signal::FromReal => [whole, half],
            Signal::FromRealToPairs => [whole, 2 * half],
            Signal::ToReal => [half, whole],
        }
    }

    fn is_halved(&self) -> bool {
        self.signal != Signal::Complex && self.length.is_multiple_of(2) && self.length > 2
    }

    /// The weights of an element and of its conjugated mirror image, in a halved transform.
    fn weights(&self, k: usize) -> [[f64; 2]; 2] {
        let [re, im] = Self::root(k, self.length);
        match self.signal {
            Signal::ToReal => [[1.0 + im, re], [1.0 - im, -re]],
            _ => [[1.0 + im, -re], [1.0 - im, re]].map(|weight| weight.map(|part| part / 2.0)),
        }
    }
}

/// The factors of `length` that a pass can split by.
fn radixes(mut length: usize) -> Vec<usize> {
    let mut radixes = Vec::new();
    // Two passes of 4 are quicker than one of 8 and one of 2.
    while length.is_multiple_of(8) && length.trailing_zeros() != 4 {
        radixes.push(8);
        length /= 8;
    }
    for radix in [4, 2].into_iter().chain((3..=MAX_RADIX).step_by(2)) {
        while length.is_multiple_of(radix) {
            radixes.push(radix);
            length /= radix;
        }
    }
    radixes
}

pub fn plan(
    shape: &Fourier,
    Processor { set, caches, .. }: Processor,
    threads: usize,
    needs: &mut Needs,
) -> Box<dyn RoutinePlan> {
    if shape.element == Element::F64 {
        Box::new(Transforms::new(shape, (&set.f64, &set.fourier.1), |x| x, caches, threads, needs))
    } else {
        Box::new(Transforms::new(
            shape,
            (&set.f32, &set.fourier.0),
            |x| x as f32,
            caches,
            threads,
            needs,
        ))
    }
}

struct Transforms<T: 'static> {
    shape: Fourier,
    blocks: Blocks<T>,
    kernels: &'static FourierKernels<T>,
    radixes: Vec<usize>,
    roots: Vec<[T; 2]>,
    weights: Vec<[[T; 2]; 2]>,
    /// Each holds two planes of `plane` elements.
    buffers: [Region<T>; 2],
    plane: usize,
    cycles: f64,
    threads: usize,
}

/// The real and the imaginary parts of a block. Each has a row of its width for each element.
type Planes<T> = [*mut T; 2];

impl<T: Scalar> Transforms<T> {
    fn new(
        shape: &Fourier,
        (general, kernels): (&'static Kernels<T>, &'static FourierKernels<T>),
        round: fn(f64) -> T,
        caches: CacheBudget,
        threads: usize,
        needs: &mut Needs,
    ) -> Self {
        let (length, blended) = match shape.is_halved() {
            true => (shape.length / 2, shape.length / 2 + 1),
            false => (shape.length, 0),
        };
        let blocks = Blocks::new(shape, length, general, kernels.unpack, caches);
        let rows = length.max(blended);
        // A spare line keeps the planes out of each other's cache sets.
        let plane = rows * blocks.widest + CACHE_LINE / size_of::<T>();
        let cycles = shape.work() / general.lanes as f64;
        Self {
            shape: *shape,
            blocks,
            kernels,
            radixes: radixes(length),
            roots: (0..length).map(|k| Fourier::root(k, length).map(round)).collect(),
            weights: (0..blended)
                .map(|k| shape.weights(k).map(|weight| weight.map(round)))
                .collect(),
            buffers: [(); 2].map(|()| needs.private.reserve(2 * plane)),
            plane,
            cycles,
            threads: useful_threads(cycles, threads),
        }
    }

    /// # Safety
    /// As for [`RoutinePlan::run`]. `scratch` is this thread's, and no other has the block.
    unsafe fn transform(&self, job: &Job, block: &Block, scratch: *mut u8) {
        let starts = self.buffers.map(|buffer| buffer.at(scratch));
        let mut buffers = starts.map(|start| [start, start.wrapping_add(self.plane)]);
        let ([re, im], width, n) = (buffers[0], block.width, self.roots.len());
        // SAFETY: the block lies within the operands, and the buffers have room for it.
        unsafe {
            let load = |operand, plane| self.blocks.load(block, job.call.operand(operand), plane);
            let row = |plane: *mut T, k| slice::from_raw_parts_mut(plane.add(k * width), width);
            match (self.shape.signal, self.shape.is_halved()) {
                (Signal::Complex, _) => {
                    load(0, re);
                    load(1, im);
                    self.passes(&mut buffers, width, false);
                }
                (Signal::FromReal | Signal::FromRealToPairs, false) => {
                    load(0, re);
                    slice::from_raw_parts_mut(im, n * width).fill(T::ZERO);
                    self.passes(&mut buffers, width, false);
                }
                (Signal::FromReal | Signal::FromRealToPairs, true) => {
                    load(0, re);
                    self.passes(&mut buffers, width, true);
                    buffers[0].iter().for_each(|&part| row(part, n).copy_from_slice(row(part, 0)));
                    self.blend(buffers[0], buffers[1], width);
                    buffers.swap(0, 1);
                }
                // With its parts exchanged before and after, a transform is its own inverse.
                (Signal::ToReal, false) => {
                    load(0, im);
                    load(1, re);
                    for k in n / 2 + 1..n {
                        row(im, k).copy_from_slice(row(im, n - k));
                        let pairs = row(re, k).iter_mut().zip(row(re, n - k));
                        pairs.for_each(|(to, from)| *to = T::ZERO - *from);
                    }
                    self.passes(&mut buffers, width, false);
                }
                (Signal::ToReal, true) => {
                    load(0, re);
                    load(1, im);
                    [0, n].into_iter().for_each(|k| row(im, k).fill(T::ZERO));
                    buffers.swap(0, 1);
                    self.blend([re, im], [buffers[0][1], buffers[0][0]], width);
                    self.passes(&mut buffers, width, false);
                }
            }
            self.store(job, block, buffers[0]);
        }
    }

    /// Transforms what the first buffer holds, and makes the one with the result the first.
    unsafe fn passes(&self, [from, to]: &mut [Planes<T>; 2], width: usize, is_interleaved: bool) {
        let (mut length, mut sequences) = (self.roots.len(), 1);
        for &radix in &self.radixes {
            length /= radix;
            let (read, step) = match is_interleaved && sequences == 1 {
                true => ([from[0], from[0].wrapping_add(width)], 2 * width),
                false => (*from, sequences * width),
            };
            let roots = self.roots.as_ptr();
            let pass =
                Butterflies { from: read, step, to: *to, radix, length, sequences, width, roots };
            // SAFETY: guaranteed by the caller.
            unsafe { (self.kernels.butterflies)(&pass) };
            sequences *= radix;
            mem::swap(from, to);
        }
    }

    unsafe fn blend(&self, from: Planes<T>, to: Planes<T>, width: usize) {
        let (weights, rows) = (self.weights.as_ptr(), self.weights.len());
        // SAFETY: guaranteed by the caller.
        unsafe { (self.kernels.blend)(&Blend { from, to, rows, width, weights }) }
    }

    unsafe fn store(&self, job: &Job, block: &Block, [re, im]: Planes<T>) {
        let width = block.width as isize;
        // SAFETY: guaranteed by the caller.
        unsafe {
            let out = |operand| job.call.operand::<T>(operand);
            let store = |from: *mut T, rows, to| self.blocks.store(block, from, rows, out(to));
            let plain = Rows { to_odd: width, to_next_pair: 2 * width };
            let paired = |even: *mut T, odd: *mut T| Rows {
                to_odd: odd.offset_from(even),
                to_next_pair: width,
            };
            match self.shape.signal {
                Signal::Complex => {
                    [(re, 2), (im, 3)].into_iter().for_each(|(part, to)| store(part, plain, to))
                }
                Signal::FromReal => {
                    [(re, 1), (im, 2)].into_iter().for_each(|(part, to)| store(part, plain, to))
                }
                Signal::FromRealToPairs => store(re, paired(re, im), 1),
                Signal::ToReal if self.shape.is_halved() => store(im, paired(im, re), 2),
                Signal::ToReal => store(im, plain, 2),
            }
        }
    }
}

impl<T: Scalar> RoutinePlan for Transforms<T> {
    unsafe fn run(&self, job: &Job) {
        job.pool.run(self.blocks.count(), self.threads, |tasks| {
            let scratch = job.scratch.private(tasks.thread);
            // SAFETY: guaranteed by the caller; each block is claimed once.
            tasks.for_each(|task| unsafe { self.transform(job, &self.blocks.get(task), scratch) });
        });
    }

    fn sharing(&self) -> Sharing {
        Sharing::of_parts(&self.blocks.parts(), self.cycles, self.threads)
    }
}
