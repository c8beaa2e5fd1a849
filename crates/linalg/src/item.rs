//! One item of a batch: its part of each operand and result.

use bytemuck::Pod;

use crate::Scalar;
use crate::matrix::{MatMut, MatRef};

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

    pub fn view<T: Scalar>(&self, operand: usize, rows: usize, columns: usize) -> MatRef<'a, T> {
        MatRef::of(self.elements(operand), rows, columns)
    }

    /// The first result, which starts as a copy of an operand.
    pub fn copy<T: Scalar>(
        &mut self,
        operand: usize,
        rows: usize,
        columns: usize,
    ) -> MatMut<'_, T> {
        let (given, result) = (self.elements::<T>(operand), self.result::<T>(0));
        MatMut::of(result, rows, columns).copy_from(MatRef::of(given, rows, columns));
        MatMut::of(result, rows, columns)
    }

    /// An operand, for all the items.
    pub fn all<T: Pod>(&self, operand: usize) -> &'a [T] {
        bytemuck::try_cast_slice(self.operands[operand]).unwrap_or_default()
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
        MatMut::of(out, matrix.nrows(), matrix.ncols()).copy_from(matrix);
    }

    /// The results, for all the items.
    pub fn all_results<const N: usize>(&mut self) -> [&mut [u8]; N] {
        let mut results = self.results.iter_mut();
        std::array::from_fn(|_| &mut **results.next().expect("the signature has this many"))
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
