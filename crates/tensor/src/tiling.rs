//! How a tensor is dealt out among devices.

use serde::{Deserialize, Serialize};

use crate::{Tensor, TensorError, TensorType};

/// Equal tiles, of which each device holds one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tiling {
    /// How many lie along each dimension.
    pub counts: Vec<usize>,
    /// How many terms each has yet to be combined from.
    pub terms: usize,
    /// For each device, the number of its tile, in row-major order, and then of its term.
    pub places: Vec<usize>,
}

impl Tiling {
    /// Whether it deals all of a tensor of this type out among so many devices.
    pub fn suits(&self, whole: &TensorType, devices: usize) -> bool {
        let all = self.counts.iter().fold(self.terms, |all, &count| all.saturating_mul(count));
        let mut places = self.places.clone();
        places.sort_unstable();
        places.dedup();
        (self.counts.len(), self.places.len()) == (whole.shape.len(), devices)
            && all > 0
            && places.into_iter().eq(0..all)
            && whole.shape.iter().zip(&self.counts).all(|(size, count)| size % count == 0)
    }

    /// The type of a tile.
    pub fn part_of(&self, whole: &TensorType) -> TensorType {
        let shape = whole.shape.iter().zip(&self.counts).map(|(size, count)| size / count);
        TensorType { element: whole.element, shape: shape.collect() }
    }

    /// A copy of a device's tile.
    pub fn cut(&self, whole: &Tensor, device: usize) -> Result<Tensor, TensorError> {
        let mut part = Tensor::recycled(self.part_of(whole.ty()))?;
        let (length, starts) = self.runs(whole.ty(), device);
        for (run, start) in part.bytes_mut().chunks_exact_mut(length).zip(starts) {
            run.copy_from_slice(&whole.bytes()[start..][..length]);
        }
        Ok(part)
    }

    /// Puts a device's tile in its place.
    pub fn paste(&self, part: &Tensor, device: usize, whole: &mut Tensor) {
        let ((length, starts), bytes) = (self.runs(whole.ty(), device), whole.bytes_mut());
        for (run, start) in part.bytes().chunks_exact(length).zip(starts) {
            bytes[start..][..length].copy_from_slice(run);
        }
    }

    /// The length in bytes of a tile's contiguous runs, and where each starts in the whole.
    fn runs(
        &self,
        whole: &TensorType,
        device: usize,
    ) -> (usize, impl Iterator<Item = usize> + use<>) {
        let (mut tile, mut stride) = (self.places[device] / self.terms, whole.element.size());
        let (mut length, mut first, mut outer) = (stride, 0, Vec::new());
        for (&size, &count) in whole.shape.iter().zip(&self.counts).rev() {
            first += tile % count * (size / count) * stride;
            match length == stride {
                true => length *= size / count,
                false => outer.push((size / count, stride)),
            }
            (tile, stride) = (tile / count, stride * size);
        }
        let start = move |run: usize| {
            let step = |(start, run), &(size, stride)| (start + run % size * stride, run / size);
            outer.iter().fold((first, run), step).0
        };
        (length.max(1), (0..).map(start))
    }
}
