//! What the tests of several routines share: seeded numbers and buffers that cannot be overrun.

use std::marker::PhantomData;
use std::slice;

use crate::memory::Pages;
use crate::{Axis, Contraction, Element, Epilogue, Guard};

/// A seeded generator (xorshift with a multiplier).
pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Random {
        Random(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1)
    }

    pub fn bits(&mut self) -> u64 {
        self.0 ^= self.0 >> 12;
        self.0 ^= self.0 << 25;
        self.0 ^= self.0 >> 27;
        self.0.wrapping_mul(0x2545_f491_4f6c_dd1d)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.bits() >> 32) as usize % bound
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

/// An array between two inaccessible pages, touching one of them.
pub struct Fenced<T> {
    _pages: Pages,
    pub start: *mut u8,
    length: usize,
    element: PhantomData<T>,
}

impl<T: Copy> Fenced<T> {
    pub fn new(values: &[T], touches_end: bool) -> Fenced<T> {
        let guard = if touches_end { Guard::End } else { Guard::Start };
        let pages = guard.pages(size_of_val(values)).unwrap();
        let start = pages.start();
        // SAFETY: there is room for the values between the fences.
        unsafe { start.cast::<T>().copy_from_nonoverlapping(values.as_ptr(), values.len()) };
        Fenced { _pages: pages, start, length: values.len(), element: PhantomData }
    }

    pub fn to_vec(&self) -> Vec<T> {
        // SAFETY: `new` initialised the array.
        unsafe { slice::from_raw_parts(self.start.cast(), self.length) }.to_vec()
    }
}

/// Of row-major operands.
pub fn product([batches, rows, depth, columns]: [usize; 4], epilogue: Epilogue) -> Contraction {
    let axis = |size, strides: [usize; 3]| {
        let [lhs, rhs, out] = strides.map(|stride| stride as i64);
        vec![Axis { size, lhs, rhs, out }]
    };
    Contraction {
        element: Element::F32,
        batch: axis(batches, [rows * depth, depth * columns, rows * columns]),
        rows: axis(rows, [depth, 0, columns]),
        columns: axis(columns, [0, 1, 1]),
        depth: axis(depth, [1, columns, 0]),
        lhs_offset: 0,
        rhs_offset: 0,
        epilogue,
        as_written: false,
    }
}
