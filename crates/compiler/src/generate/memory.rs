//! Emits loads and stores, by how their addresses move along the vector loop.

use downhaul_dialects::{arith, downhaul, memref, ub, vector};
use downhaul_ir::{Extent, Type, ValueId};

use super::scalar::{self, storage_type, with_lanes};
use super::values::Emitter;
use crate::cost::vectors::MOST_SHUFFLED_STRIDE;
use crate::cost::{CACHE_LINE, element_bytes};
use crate::formula::{Access, Formula, Index, Nest};

/// Where a tensor is.
#[derive(Clone, Copy)]
pub struct Memory {
    pub memref: ValueId,
    /// If the memory holds only the current row, the length of a row; otherwise 0.
    pub row_size: Extent,
    /// Added to every address.
    pub offset: Option<ValueId>,
}

impl Emitter<'_, '_, '_> {
    pub(super) fn load(&mut self, source: ValueId, address: &Index, lanes: i64) -> ValueId {
        let (memory, element) =
            (self.memory[&source], self.formulas.module.value(source).ty().element());
        let stored = |lanes| with_lanes(storage_type(element), lanes);
        let value = match self.lane_stride(address, lanes) {
            None if lanes == 1 => {
                let at = self.locate(memory, address);
                memref::Load::build(self.b, memory.memref, &[at])
            }
            Some(Extent::Known(stride)) if stride.abs() <= MOST_SHUFFLED_STRIDE => {
                let lowest = (stride * (lanes - 1)).min(0);
                let at = self.locate(memory, &(address.clone() + lowest));
                let span = vector::Load::build(
                    self.b,
                    memory.memref,
                    &[at],
                    stored(stride.abs() * (lanes - 1) + 1),
                );
                let picked: Vec<i64> = (0..lanes).map(|lane| lane * stride - lowest).collect();
                if stride == 1 { span } else { vector::Shuffle::build(self.b, span, span, &picked) }
            }
            Some(stride)
                if let Some(value) = self.load_with_neighbours(source, address, stride, lanes) =>
            {
                return value;
            }
            Some(stride) => {
                let mut lane = |lane: i64| {
                    let at = self.locate(memory, &(address.clone() + stride * lane));
                    memref::Load::build(self.b, memory.memref, &[at])
                };
                let elements: Vec<ValueId> = (0..lanes).map(&mut lane).collect();
                vector::FromElements::build(self.b, &elements)
            }
            None => {
                let (at, offsets, all) = self.scattered(memory, address, lanes);
                let unused = ub::Poison::build(self.b, stored(lanes));
                vector::Gather::build(self.b, memory.memref, &[at], offsets, all, unused)
            }
        };
        scalar::from_storage(self.b, value, element)
    }

    /// Does nothing for a tensor that lives in registers alone.
    pub(super) fn store(&mut self, target: ValueId, address: &Index, lanes: i64, value: ValueId) {
        let Some(&memory) = self.memory.get(&target) else { return };
        let value =
            scalar::to_storage(self.b, value, self.formulas.module.value(target).ty().element());
        match self.lane_stride(address, lanes) {
            None if lanes == 1 => {
                let at = self.locate(memory, address);
                memref::Store::build(self.b, value, memory.memref, &[at]);
            }
            Some(Extent::ONE) => {
                let at = self.locate(memory, address);
                vector::Store::build(self.b, value, memory.memref, &[at]);
            }
            Some(stride) => {
                for lane in 0..lanes {
                    let at = self.locate(memory, &(address.clone() + stride * lane));
                    let element = vector::Extract::build(self.b, value, &[], &[lane]);
                    memref::Store::build(self.b, element, memory.memref, &[at]);
                }
            }
            None => {
                let (at, offsets, all) = self.scattered(memory, address, lanes);
                vector::Scatter::build(self.b, memory.memref, &[at], offsets, all, value);
            }
        }
    }

    /// Stores whose lanes fill each other's gaps become one, as for the coordinates of points.
    pub(super) fn store_all(&mut self, stores: &[(ValueId, &Index, ValueId)], lanes: i64) {
        let mut left = Vec::from_iter(stores.iter().rev().copied());
        while let Some((target, address, value)) = left.pop() {
            let stride = self.lane_stride(address, lanes).and_then(Extent::known);
            let stride = stride.filter(|stride| (2..=MOST_SHUFFLED_STRIDE).contains(stride));
            let neighbour = |offset| {
                let wanted = address.clone() + offset;
                left.iter().position(|store| store.0 == target && *store.1 == wanted)
            };
            let neighbours: Option<Vec<usize>> =
                stride.and_then(|stride| (1..stride).map(neighbour).collect());
            let Some((neighbours, &memory)) = neighbours.zip(self.memory.get(&target)) else {
                self.store(target, address, lanes, value);
                continue;
            };
            let element = self.formulas.module.value(target).ty().element();
            let values = [value].into_iter().chain(neighbours.iter().map(|&at| left[at].2));
            let values =
                Vec::from_iter(values.map(|value| scalar::to_storage(self.b, value, element)));
            let (woven, at) = (self.interleave(&values, lanes), self.locate(memory, address));
            vector::Store::build(self.b, woven, memory.memref, &[at]);
            let mut positions = 0..;
            left.retain(|_| positions.next().is_some_and(|at| !neighbours.contains(&at)));
        }
    }

    /// The first lanes of two to four vectors, then their second lanes, and so on.
    fn interleave(&mut self, vectors: &[ValueId], lanes: i64) -> ValueId {
        let count = vectors.len() as i64;
        let mut pair = |vectors: &[ValueId]| {
            vector::Shuffle::build(
                self.b,
                vectors[0],
                vectors[vectors.len() - 1],
                &Vec::from_iter(0..2 * lanes),
            )
        };
        let halves = if count == 2 {
            [vectors[0], vectors[1]]
        } else {
            [pair(&vectors[..2]), pair(&vectors[2..])]
        };
        let picked = Vec::from_iter((0..count * lanes).map(|at| at % count * lanes + at / count));
        vector::Shuffle::build(self.b, halves[0], halves[1], &picked)
    }

    /// Fetches each line of `lanes` consecutive elements, unless they live in registers alone.
    pub(super) fn prefetch(&mut self, access: &Access, lanes: i64) {
        let Some(&memory) = self.memory.get(&access.value) else { return };
        let per_line = CACHE_LINE / element_bytes(self.formulas.module.value(access.value).ty());
        for first in (0..lanes).step_by(per_line as usize) {
            let at = self.locate(memory, &(access.address.clone() + first));
            downhaul::Prefetch::build(self.b, memory.memref, at);
        }
    }

    /// Lets later loads of this element use `value`.
    pub(super) fn forward(
        &mut self,
        nest: &Nest,
        target: ValueId,
        address: &Index,
        lanes: i64,
        value: ValueId,
    ) {
        if self.registers.forward(nest, target, address, self.formulas) {
            let load = self.formulas.node(Formula::Load(target, address.clone()));
            self.remember(load, lanes, value);
        }
    }

    /// The distance between the addresses of neighbouring lanes, if there are lanes and it is fixed.
    fn lane_stride(&self, address: &Index, lanes: i64) -> Option<Extent> {
        self.formulas.exact_stride(address, self.vector_loop.filter(|_| lanes > 1)?)
    }

    /// The position in the memref of the first lane's element.
    pub(super) fn locate(&mut self, memory: Memory, address: &Index) -> ValueId {
        let at = self.index(&(address.clone() - self.row.clone() * memory.row_size), 1);
        memory.offset.map_or(at, |offset| arith::AddI::build(self.b, offset, at))
    }

    /// The position that all lanes share, each lane's offset from it, and a mask of all lanes.
    fn scattered(
        &mut self,
        memory: Memory,
        address: &Index,
        lanes: i64,
    ) -> (ValueId, ValueId, ValueId) {
        let (varying, shared) = address.partition(|atom, _| self.varies(atom));
        // The shared part has to be within the tensor itself.
        let lowest = self.formulas.range(&shared).0.min(0);
        let all = arith::Constant::int(self.b, 1, with_lanes(Type::I1, lanes));
        (self.locate(memory, &(shared - lowest)), self.index(&(varying + lowest), lanes), all)
    }
}
