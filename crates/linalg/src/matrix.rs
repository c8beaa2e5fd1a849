//! Matrices: one that owns its columns, and views with any strides.

use std::marker::PhantomData;
use std::ops::{Bound, Index, IndexMut, RangeBounds};
use std::slice;

use crate::vector::convert;
use crate::workspace::Workspace;
use crate::{Scalar, parallel};

/// Column-major.
pub struct Mat<T> {
    elements: Workspace<T>,
    sizes: [usize; 2],
}

#[derive(Clone, Copy)]
pub struct MatRef<'a, T>(Layout<T>, PhantomData<&'a T>);

pub struct MatMut<'a, T>(Layout<T>, PhantomData<&'a mut T>);

// SAFETY: a view is a reference to its elements.
unsafe impl<T: Sync> Sync for MatRef<'_, T> {}
// SAFETY: likewise.
unsafe impl<T: Sync> Sync for MatMut<'_, T> {}

// SAFETY: likewise.
unsafe impl<T: Send> Send for MatMut<'_, T> {}

// SAFETY: likewise.
unsafe impl<T: Sync> Send for MatRef<'_, T> {}

/// No two of its elements coincide.
#[derive(Clone, Copy)]
pub struct Layout<T> {
    pub start: *mut T,
    pub sizes: [usize; 2],
    pub strides: [isize; 2],
}

impl<T: Copy> Layout<T> {
    fn of(start: *mut T, length: usize, rows: usize, columns: usize) -> Self {
        assert_eq!(length, rows * columns);
        Self { start, sizes: [rows, columns], strides: [1, rows as isize] }
    }

    #[inline(always)]
    fn at(&self, i: usize, j: usize) -> *mut T {
        self.start.wrapping_offset(i as isize * self.strides[0] + j as isize * self.strides[1])
    }

    #[inline(always)]
    fn element(&self, (i, j): (usize, usize)) -> *mut T {
        assert!(i < self.sizes[0] && j < self.sizes[1]);
        self.at(i, j)
    }

    #[inline(always)]
    pub fn part(self, rows: impl RangeBounds<usize>, columns: impl RangeBounds<usize>) -> Self {
        let ([i, rows], [j, columns]) = (span(rows, self.sizes[0]), span(columns, self.sizes[1]));
        Self { start: self.at(i, j), sizes: [rows, columns], ..self }
    }

    fn transposed(self) -> Self {
        let Self { start, sizes: [rows, columns], strides: [down, across] } = self;
        Self { start, sizes: [columns, rows], strides: [across, down] }
    }

    fn upside_down(self) -> Self {
        let start = self.at(self.sizes[0].saturating_sub(1), 0);
        Self { start, strides: [-self.strides[0], self.strides[1]], ..self }
    }

    #[inline(always)]
    fn column(&self, j: usize) -> *mut T {
        assert!(j < self.sizes[1] && (self.strides[0] == 1 || self.sizes[0] <= 1));
        self.at(0, j)
    }
}

/// The start and the length.
#[inline(always)]
fn span(range: impl RangeBounds<usize>, size: usize) -> [usize; 2] {
    let start = if let Bound::Included(&start) = range.start_bound() { start } else { 0 };
    let end = match range.end_bound() {
        Bound::Included(&last) => last + 1,
        Bound::Excluded(&end) => end,
        Bound::Unbounded => size,
    };
    assert!(start <= end && end <= size);
    [start, end - start]
}

/// What both kinds of view can do. Each operation takes the view, and gives one of the same kind.
macro_rules! views {
    ($($view:ident)*) => {$(
        impl<T: Copy> $view<'_, T> {
            pub fn layout(&self) -> Layout<T> {
                self.0
            }

            #[inline(always)]
            pub fn nrows(&self) -> usize {
                self.0.sizes[0]
            }

            pub fn ncols(&self) -> usize {
                self.0.sizes[1]
            }

            #[inline(always)]
            pub fn get(self, rows: impl RangeBounds<usize>, columns: impl RangeBounds<usize>) -> Self {
                Self(self.0.part(rows, columns), PhantomData)
            }

            pub fn transpose(self) -> Self {
                Self(self.0.transposed(), PhantomData)
            }

            pub fn reverse_rows(self) -> Self {
                Self(self.0.upside_down(), PhantomData)
            }
        }

        impl<T: Copy> Index<(usize, usize)> for $view<'_, T> {
            type Output = T;

            #[inline(always)]
            fn index(&self, place: (usize, usize)) -> &T {
                // SAFETY: the element is the view's.
                unsafe { &*self.0.element(place) }
            }
        }
    )*};
}

views!(MatRef MatMut);

impl<'a, T: Scalar> MatRef<'a, T> {
    pub fn of(elements: &'a [T], rows: usize, columns: usize) -> Self {
        Self(Layout::of(elements.as_ptr().cast_mut(), elements.len(), rows, columns), PhantomData)
    }

    pub fn of_column(elements: &'a [T]) -> Self {
        Self::of(elements, elements.len(), 1)
    }

    /// Its elements must be adjacent.
    #[inline(always)]
    pub fn column(self, j: usize) -> &'a [T] {
        // SAFETY: the elements are the view's.
        unsafe { slice::from_raw_parts(self.0.column(j), self.nrows()) }
    }

    pub fn reverse_cols(self) -> Self {
        self.transpose().reverse_rows().transpose()
    }

    pub fn reverse_rows_and_cols(self) -> Self {
        self.reverse_rows().reverse_cols()
    }

    /// A copy in any type.
    pub fn converted<U: Scalar>(self) -> Mat<U> {
        let mut copy = Mat::zeros(self.nrows(), self.ncols());
        copy.as_mut().copy_from(self);
        copy
    }
}

impl<'a, T: Scalar> MatMut<'a, T> {
    pub fn of(elements: &'a mut [T], rows: usize, columns: usize) -> Self {
        Self(Layout::of(elements.as_mut_ptr(), elements.len(), rows, columns), PhantomData)
    }

    pub fn of_column(elements: &'a mut [T]) -> Self {
        Self::of(elements, elements.len(), 1)
    }

    /// # Safety
    /// Nothing else may use these elements meanwhile.
    pub unsafe fn at(layout: Layout<T>) -> Self {
        Self(layout, PhantomData)
    }

    pub fn rb(&self) -> MatRef<'_, T> {
        MatRef(self.0, PhantomData)
    }

    pub fn rb_mut(&mut self) -> MatMut<'_, T> {
        MatMut(self.0, PhantomData)
    }

    /// Its elements must be adjacent.
    #[inline(always)]
    pub fn column(self, j: usize) -> &'a mut [T] {
        // SAFETY: the elements are the view's, which is given up.
        unsafe { slice::from_raw_parts_mut(self.0.column(j), self.nrows()) }
    }

    #[inline(always)]
    pub fn columns(self) -> impl Iterator<Item = &'a mut [T]> {
        (0..self.ncols()).map(move |j| Self(self.0, PhantomData).column(j))
    }

    pub fn two_columns(self, first: usize, second: usize) -> [&'a mut [T]; 2] {
        assert_ne!(first, second);
        [first, second].map(|j| Self(self.0, PhantomData).column(j))
    }

    pub fn split_at_col(self, j: usize) -> (Self, Self) {
        (Self(self.0, PhantomData).get(.., ..j), self.get(.., j..))
    }

    pub fn split_at_row(self, i: usize) -> (Self, Self) {
        (Self(self.0, PhantomData).get(..i, ..), self.get(i.., ..))
    }

    /// Rounds or widens the elements of `from`.
    pub fn copy_from<U: Scalar>(self, from: MatRef<'_, U>) {
        assert_eq!(self.0.sizes, from.0.sizes);
        parallel::columns(self, from.nrows(), |columns, to| to.copy_alone(from.get(.., columns)));
    }

    fn copy_alone<U: Scalar>(mut self, from: MatRef<'_, U>) {
        /// A transposition goes by strips, whose lines stay in the cache.
        const STRIP: usize = 32;
        if self.0.strides[0] == 1 && from.0.strides[0] == 1 {
            for (j, to) in self.columns().enumerate() {
                match bytemuck::try_cast_slice(from.column(j)) {
                    Ok(same) if T::ELEMENT == U::ELEMENT => to.copy_from_slice(same),
                    _ => convert(to, from.column(j)),
                }
            }
            return;
        }
        for first in (0..from.nrows()).step_by(STRIP) {
            for j in 0..from.ncols() {
                (first..from.nrows().min(first + STRIP))
                    .for_each(|i| self[(i, j)] = from[(i, j)].cast());
            }
        }
    }
}

impl<T: Copy> IndexMut<(usize, usize)> for MatMut<'_, T> {
    #[inline(always)]
    fn index_mut(&mut self, place: (usize, usize)) -> &mut T {
        // SAFETY: the element is the view's.
        unsafe { &mut *self.0.element(place) }
    }
}

impl<T: Scalar> Clone for Mat<T> {
    fn clone(&self) -> Self {
        self.as_ref().converted()
    }
}

impl<T: Scalar> Mat<T> {
    pub fn empty() -> Self {
        Self::zeros(0, 0)
    }

    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { elements: Workspace::zeros(rows * columns), sizes: [rows, columns] }
    }

    pub fn identity(rows: usize, columns: usize) -> Self {
        let mut matrix = Self::zeros(rows, columns);
        (0..rows.min(columns)).for_each(|j| matrix[(j, j)] = T::one());
        matrix
    }

    pub fn from_fn(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> T + Sync) -> Self {
        Self::by_columns(rows, columns, |j, column| {
            for i in 0..column.len() {
                column[i] = entry(i, j);
            }
        })
    }

    /// Threads share the columns, which start as zeros.
    pub fn by_columns(rows: usize, columns: usize, fill: impl Fn(usize, &mut [T]) + Sync) -> Self {
        let mut matrix = Self::zeros(rows, columns);
        parallel::columns(matrix.as_mut(), rows, |numbers, part| {
            numbers.zip(part.columns()).for_each(|(j, column)| fill(j, column))
        });
        matrix
    }

    pub fn nrows(&self) -> usize {
        self.sizes[0]
    }

    pub fn ncols(&self) -> usize {
        self.sizes[1]
    }

    pub fn as_ref(&self) -> MatRef<'_, T> {
        MatRef::of(&self.elements, self.sizes[0], self.sizes[1])
    }

    pub fn as_mut(&mut self) -> MatMut<'_, T> {
        MatMut::of(&mut self.elements, self.sizes[0], self.sizes[1])
    }

    pub fn get(
        &self,
        rows: impl RangeBounds<usize>,
        columns: impl RangeBounds<usize>,
    ) -> MatRef<'_, T> {
        self.as_ref().get(rows, columns)
    }

    pub fn get_mut(
        &mut self,
        rows: impl RangeBounds<usize>,
        columns: impl RangeBounds<usize>,
    ) -> MatMut<'_, T> {
        self.as_mut().get(rows, columns)
    }

    pub fn column(&self, j: usize) -> &[T] {
        &self.elements[j * self.sizes[0]..][..self.sizes[0]]
    }

    pub fn column_mut(&mut self, j: usize) -> &mut [T] {
        &mut self.elements[j * self.sizes[0]..][..self.sizes[0]]
    }

    pub fn elements(&self) -> &[T] {
        &self.elements
    }

    pub fn elements_mut(&mut self) -> &mut [T] {
        &mut self.elements
    }
}

impl<T> Index<(usize, usize)> for Mat<T> {
    type Output = T;

    fn index(&self, (i, j): (usize, usize)) -> &T {
        debug_assert!(i < self.sizes[0]);
        &self.elements[i + j * self.sizes[0]]
    }
}

impl<T> IndexMut<(usize, usize)> for Mat<T> {
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut T {
        debug_assert!(i < self.sizes[0]);
        &mut self.elements[i + j * self.sizes[0]]
    }
}
