//! From an open routine, which names slots, to one of the sizes that they hold.

use downhaul_calls::{BufferType, CallSite};

use crate::{Argsort, Axis, Contraction, Fourier, Pipeline, Prepacked, Routine, SortBy};

impl Routine {
    /// An [`Open`](Routine::Open) routine with the value of each slot in its place; any other as it
    /// is. A negative size counts as 0.
    pub fn resolved(&self, sizes: &[i64]) -> Routine {
        match self {
            Routine::Open(inner) => inner.map_numbers(&mut |slot| sizes[slot as usize]),
            closed => closed.clone(),
        }
    }

    /// The slots that it names, each once.
    pub(crate) fn slots(&self) -> Vec<usize> {
        let mut slots = Vec::new();
        if let Routine::Open(inner) = self {
            inner.map_numbers(&mut |slot| {
                slots.push(slot as usize);
                slot
            });
        }
        slots.sort_unstable();
        slots.dedup();
        slots
    }

    /// The same routine with `map` applied to each size, stride and offset.
    pub fn map_numbers(&self, map: &mut dyn FnMut(i64) -> i64) -> Routine {
        let mut numbers = Numbers(map);
        let mut size = |size| numbers.size(size);
        match *self {
            Routine::Argsort(Argsort { rows, length, keep, key }) => {
                let [rows, length, keep] = [rows, length, keep].map(size);
                Routine::Argsort(Argsort { rows, length, keep, key })
            }
            Routine::SortBy(SortBy { rows, length }) => {
                Routine::SortBy(SortBy { rows: size(rows), length: size(length) })
            }
            Routine::Fourier(fourier @ Fourier { outer, length, inner, .. }) => {
                let [outer, length, inner] = [outer, length, inner].map(size);
                Routine::Fourier(Fourier { outer, length, inner, ..fourier })
            }
            Routine::Copy { bytes } => Routine::Copy { bytes: size(bytes) },
            Routine::Fill { bytes, pattern } => Routine::Fill { bytes: size(bytes), pattern },
            Routine::Contract(ref product) => Routine::Contract(numbers.contraction(product)),
            Routine::Pack(ref packed) => Routine::Pack(numbers.prepacked(packed)),
            Routine::ContractPacked(ref packed) => {
                Routine::ContractPacked(numbers.prepacked(packed))
            }
            Routine::Pipeline(ref pipeline) => Routine::Pipeline(Pipeline {
                first: numbers.contraction(&pipeline.first),
                second: numbers.contraction(&pipeline.second),
                spare_bytes: numbers.size(pipeline.spare_bytes),
            }),
            Routine::Custom(ref site) => Routine::Custom(CallSite {
                operands: numbers.buffers(&site.operands),
                results: numbers.buffers(&site.results),
                ..site.clone()
            }),
            Routine::Lap { .. } | Routine::Open(_) => self.clone(),
        }
    }
}

struct Numbers<'a>(&'a mut dyn FnMut(i64) -> i64);

impl Numbers<'_> {
    fn size(&mut self, size: usize) -> usize {
        self.0(size as i64).max(0) as usize
    }

    fn axes(&mut self, axes: &[Axis]) -> Vec<Axis> {
        let axis = |&Axis { size, lhs, rhs, out }| {
            let size = self.size(size);
            let [lhs, rhs, out] = [lhs, rhs, out].map(&mut self.0);
            Axis { size, lhs, rhs, out }
        };
        axes.iter().map(axis).collect()
    }

    fn contraction(&mut self, product: &Contraction) -> Contraction {
        Contraction {
            batch: self.axes(&product.batch),
            rows: self.axes(&product.rows),
            columns: self.axes(&product.columns),
            depth: self.axes(&product.depth),
            lhs_offset: self.0(product.lhs_offset),
            rhs_offset: self.0(product.rhs_offset),
            ..*product
        }
    }

    fn prepacked(&mut self, packed: &Prepacked) -> Prepacked {
        Prepacked { contraction: self.contraction(&packed.contraction), ..*packed }
    }

    fn buffers(&mut self, types: &[BufferType]) -> Vec<BufferType> {
        let mut types = types.to_vec();
        let sizes = types.iter_mut().flat_map(|ty| &mut ty.tensor.shape);
        sizes.for_each(|size| *size = self.size(*size));
        types
    }
}
