//! Copies the elements of a tensor into another order, fast enough for a model's weights.

use crate::{AllocError, BytesMut};

/// Where each element of an array lies in a row-major one. All is counted in elements.
#[derive(Clone, Debug)]
pub struct Strided {
    start: i64,
    /// The size and the stride of each.
    axes: Vec<(i64, i64)>,
}

impl Strided {
    /// A row-major array itself.
    pub fn whole(shape: &[i64]) -> Self {
        let axis = |axis: usize| (shape[axis], shape[axis + 1..].iter().product());
        Self { start: 0, axes: (0..shape.len()).map(axis).collect() }
    }

    /// The size of each axis.
    pub fn shape(&self) -> Vec<i64> {
        self.axes.iter().map(|&(size, _)| size).collect()
    }

    /// Axis `order[i]` becomes axis i.
    #[must_use]
    pub fn transposed(self, order: &[i64]) -> Self {
        Self { axes: order.iter().map(|&axis| self.axes[axis as usize]).collect(), ..self }
    }

    /// Back to front along each of `axes`.
    #[must_use]
    pub fn reversed(mut self, axes: &[i64]) -> Self {
        for &axis in axes {
            let (size, stride) = &mut self.axes[axis as usize];
            self.start += (*size - 1) * *stride;
            *stride = -*stride;
        }
        self
    }

    /// Along each axis, `sizes` elements that lie `steps` apart, from `starts` on.
    #[must_use]
    pub fn sliced(mut self, starts: &[i64], steps: &[i64], sizes: &[i64]) -> Self {
        for (axis, (size, stride)) in self.axes.iter_mut().enumerate() {
            self.start += starts[axis] * *stride;
            (*size, *stride) = (sizes[axis], stride.saturating_mul(steps[axis]));
        }
        self
    }

    /// These elements of `source`, in row-major order. Each has 1, 2, 4, 8 or 16 bytes.
    pub fn copy(&self, source: &[u8], element_bytes: usize) -> Result<BytesMut, AllocError> {
        let count: i64 = self.shape().iter().product();
        let mut target = BytesMut::zeroed(count as usize * element_bytes)?;
        let copy = match element_bytes {
            _ if count == 0 => return Ok(target),
            1 => Self::copy_elements::<1>,
            2 => Self::copy_elements::<2>,
            4 => Self::copy_elements::<4>,
            8 => Self::copy_elements::<8>,
            _ => Self::copy_elements::<16>,
        };
        copy(self, source, &mut target);
        Ok(target)
    }

    fn copy_elements<const N: usize>(&self, source: &[u8], target: &mut [u8]) {
        let long = Vec::from_iter(self.axes.iter().copied().filter(|&(size, _)| size > 1));
        fill(target.as_chunks_mut::<N>().0, source.as_chunks().0, self.start, &long);
    }
}

fn fill<T: Copy>(target: &mut [T], source: &[T], start: i64, axes: &[(i64, i64)]) {
    match *axes {
        [] => target[0] = source[start as usize],
        [(_, stride)] => {
            let places = (0..).map(|step| (start + step * stride) as usize);
            target.iter_mut().zip(places).for_each(|(element, place)| *element = source[place]);
        }
        [(size, stride), ref inner @ ..] => {
            let parts = target.chunks_exact_mut(target.len() / size as usize);
            parts
                .zip(0..)
                .for_each(|(part, step)| fill(part, source, start + step * stride, inner));
        }
    }
}
