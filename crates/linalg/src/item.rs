//! One item of a batch: its part of each operand and result.

use bytemuck::Pod;
use faer::{Mat, MatRef};

use crate::Scalar;

/// The `info` of a matrix that is not finite, as `gesdd` and `geev` report it.
pub const NOT_FINITE: i32 = -4;
pub const NO_CONVERGENCE: i32 = 1;

pub struct Item<'a, 'b> {
    pub operands: &'a [&'a [u8]],
    pub results: &'a mut [&'b mut [u8]],
    pub index: usize,
    pub batch: usize,
}

impl<'a> Item<'a, '_> {
    pub fn elements<T: Pod>(&self, operand: usize) -> &'a [T] {
        let all = self.operands[operand];
        let length = all.len() / self.batch;
        // An empty buffer need not be aligned.
        if length == 0 { &[] } else { bytemuck::cast_slice(&all[self.index * length..][..length]) }
    }

    pub fn view<T: Pod>(&self, operand: usize, rows: usize, columns: usize) -> MatRef<'a, T> {
        MatRef::from_column_major_slice(self.elements(operand), rows, columns)
    }

    pub fn matrix<T: Scalar>(&self, operand: usize, rows: usize, columns: usize) -> Mat<T> {
        converted(self.view::<T>(operand, rows, columns))
    }

    pub fn result<T: Pod>(&mut self, result: usize) -> &mut [T] {
        let all = &mut *self.results[result];
        match all.len() / self.batch {
            0 => &mut [],
            length => bytemuck::cast_slice_mut(&mut all[self.index * length..][..length]),
        }
    }

    pub fn put<T: Pod>(&mut self, result: usize, values: impl IntoIterator<Item = T>) {
        self.result(result).iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
    }

    /// Rounds `matrix` to `T`. An empty one, which nobody asked to be computed, leaves zeros.
    pub fn put_matrix<T: Scalar, U: Scalar>(&mut self, result: usize, matrix: MatRef<'_, U>) {
        let out = self.result::<T>(result);
        if matrix.ncols() == 0 || matrix.nrows() == 0 {
            return out.fill(T::zero());
        }
        for (slots, column) in out.chunks_exact_mut(matrix.nrows()).zip(matrix.col_iter()) {
            slots.iter_mut().zip(column.iter()).for_each(|(slot, value)| *slot = value.cast());
        }
    }

    /// Sets LAPACK's `info`, which is always the last result.
    pub fn put_info(&mut self, info: i32) {
        self.put(self.results.len() - 1, [info]);
    }

    /// Reports a failure, and sets every bit of the other results, which makes each float a NaN.
    pub fn fail(&mut self, info: i32) {
        (0..self.results.len()).for_each(|result| self.result::<u8>(result).fill(u8::MAX));
        self.put_info(info);
    }
}

pub fn converted<T: Scalar, U: Scalar>(matrix: MatRef<'_, T>) -> Mat<U> {
    Mat::from_fn(matrix.nrows(), matrix.ncols(), |i, j| matrix[(i, j)].cast())
}
