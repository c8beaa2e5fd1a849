//! The formula for one element of a value, found by following ops back to what is in memory.

use downhaul_dialects::downhaul::{SizeValues, Stretch, Transfer, Windows};
use downhaul_dialects::stablehlo::{
    BroadcastInDim, DynamicSlice, Gather, Iota, Reshape, Reverse, Slice, Transpose,
};
use downhaul_ir::{Block, Extent, IdVec, Op, Value, ValueId, id_type};
use foldhash::HashMap;

use super::Deriver;
use crate::analysis::constants::splat_of;
use crate::formula::{Formula, Formulas, Index, Node, is_pointwise};

id_type!(PointId);

/// Interned points, so that a chain of elementwise ops is followed without rehashing its index.
#[derive(Default)]
pub(super) struct Points {
    all: IdVec<PointId, Vec<Index>>,
    interned: HashMap<Vec<Index>, PointId>,
    elements: HashMap<(ValueId, PointId), Node>,
}

impl Points {
    fn intern(&mut self, point: &[Index]) -> PointId {
        self.interned.get(point).copied().unwrap_or_else(|| {
            let id = self.all.push(point.to_vec());
            self.interned.insert(point.to_vec(), id);
            id
        })
    }
}

impl<'m> Deriver<'m> {
    /// The element of `value` at `point`.
    pub(super) fn element(&mut self, value: Value<'m>, point: &[Index]) -> Node {
        let point = self.points.intern(point);
        self.element_at(value, point)
    }

    /// The element of an op's result at `point`, computed even if that result is stored.
    pub(super) fn compute(&mut self, op: Op<'m>, point: &[Index]) -> Node {
        let point = self.points.intern(point);
        self.compute_at(op, point)
    }

    fn element_at(&mut self, value: Value<'m>, point: PointId) -> Node {
        if let Some(&known) = self.points.elements.get(&(value.id, point)) {
            return known;
        }
        let node = match value.op() {
            Some(op) if splat_of(value).is_some() || !self.storage.is_stored(value) => {
                self.compute_at(op, point)
            }
            _ => {
                let address = self.formulas.linearize(&self.points.all[point], value.extents());
                self.node(Formula::Load(value.id, address))
            }
        };
        self.points.elements.insert((value.id, point), node);
        node
    }

    fn compute_at(&mut self, op: Op<'m>, id: PointId) -> Node {
        let element_type = op.result(0).ty().element();
        if let Some(splat) = splat_of(op.result(0)) {
            return self.node(Formula::Constant(splat.bits(0), element_type));
        }
        if is_pointwise(op) {
            let operands = op.operands().iter().map(|operand| match operand.rank() {
                0 => self.element(operand, &[]),
                _ => self.element_at(operand, id),
            });
            let operands = operands.collect();
            return self.node(Formula::Apply(op.id, operands));
        }
        let point = self.points.all[id].clone();
        if let Some(iota) = op.get::<Iota>() {
            return self.iota(point[iota.iota_dimension() as usize].clone(), element_type);
        }
        if let Some(size) = op.get::<SizeValues>() {
            return self.iota(size.extents()[0].into(), element_type);
        }
        let source = match (op.get::<Gather>(), op.get::<DynamicSlice>()) {
            (Some(gather), _) => self.gathered(gather, &point),
            (_, Some(slice)) => {
                let starts = slice.start_indices().iter();
                let starts =
                    self.clamped_starts(starts, slice.operand().extents(), &slice.slice_sizes());
                starts.into_iter().zip(point).map(|(start, offset)| start + offset).collect()
            }
            _ => viewed(self, op, &point),
        };
        self.element(op.operand(0), &source)
    }

    /// Start indices, moved so that a slice of `sizes` lies within `shape`.
    pub(super) fn clamped_starts(
        &mut self,
        starts: impl Iterator<Item = Value<'m>>,
        shape: &[Extent],
        sizes: &[Extent],
    ) -> Vec<Index> {
        let clamped = starts.zip(shape.iter().zip(sizes)).map(|(start, (&length, &size))| {
            let start = self.element(start, &[]);
            self.position(start, Extent::ZERO, length - size)
        });
        clamped.collect()
    }

    fn gathered(&mut self, op: Gather<'m>, point: &[Index]) -> Vec<Index> {
        let (numbers, shape) = (op.dimension_numbers(), op.operand().extents());
        let indexing = Indexing {
            indices: op.start_indices(),
            window_axes: &numbers.offset_dims,
            collapsed_axes: &numbers.collapsed_slice_dims,
            operand_batch_axes: &numbers.operand_batching_dims,
            index_batch_axes: &numbers.start_indices_batching_dims,
            indexed_axes: &numbers.start_index_map,
            vector_axis: numbers.index_vector_dim as usize,
        };
        self.indexed(&indexing, point, shape.len(), |axis| {
            (Extent::ZERO, shape[axis] - op.slice_sizes()[axis].max(1))
        })
    }

    /// The operand's point for one point of a gather's result or a scatter's updates. Each start
    /// index is clamped to the `limits` of its axis.
    pub(super) fn indexed(
        &mut self,
        indexing: &Indexing<'m>,
        point: &[Index],
        rank: usize,
        limits: impl Fn(usize) -> (Extent, Extent),
    ) -> Vec<Index> {
        let among = |axes: &[i64], axis: usize| axes.contains(&(axis as i64));
        let mut source = vec![Index::default(); rank];
        let kept = (0..rank).filter(|&axis| {
            !among(indexing.collapsed_axes, axis) && !among(indexing.operand_batch_axes, axis)
        });
        for (axis, &window_axis) in kept.zip(indexing.window_axes) {
            source[axis] = point[window_axis as usize].clone();
        }
        let batch = (0..point.len()).filter(|&axis| !among(indexing.window_axes, axis));
        let mut lookup: Vec<Index> = batch.map(|axis| point[axis].clone()).collect();
        lookup.insert(indexing.vector_axis, 0.into());
        for (&axis, &from) in indexing.operand_batch_axes.iter().zip(indexing.index_batch_axes) {
            source[axis as usize] = lookup[from as usize].clone();
        }
        for (&axis, component) in indexing.indexed_axes.iter().zip(0..) {
            lookup[indexing.vector_axis] = Index::from(component);
            let start = self.element(indexing.indices, &lookup[..indexing.indices.rank()]);
            let (axis, (min, max)) = (axis as usize, limits(axis as usize));
            source[axis] = source[axis].clone() + self.position(start, min, max);
        }
        source
    }

    /// What a block of ops on single elements yields for `arguments`.
    pub(super) fn apply(&mut self, block: Block<'m>, arguments: &[Node]) -> Vec<Node> {
        let mut local: HashMap<ValueId, Node> =
            block.arguments().ids.iter().copied().zip(arguments.iter().copied()).collect();
        let lookup = |this: &mut Self, local: &HashMap<ValueId, Node>, value: Value<'m>| {
            let origin = vec![Index::default(); value.rank()];
            local.get(&value.id).copied().unwrap_or_else(|| this.element(value, &origin))
        };
        for op in block.body() {
            let operands = op.operands().iter().map(|operand| lookup(self, &local, operand));
            let operands: smallvec::SmallVec<[Node; 4]> = operands.collect();
            let node = match operands.first() {
                None => self.compute(op, &vec![Index::default(); op.result(0).rank()]),
                Some(_) if is_pointwise(op) => self.node(Formula::Apply(op.id, operands)),
                Some(&only_element) => only_element,
            };
            local.insert(op.result(0).id, node);
        }
        block.yielded().iter().map(|value| lookup(self, &local, value)).collect()
    }
}

/// The dimension numbers that gather and scatter share under different names.
pub(super) struct Indexing<'m> {
    pub indices: Value<'m>,
    pub window_axes: &'m [i64],
    pub collapsed_axes: &'m [i64],
    pub operand_batch_axes: &'m [i64],
    pub index_batch_axes: &'m [i64],
    pub indexed_axes: &'m [i64],
    pub vector_axis: usize,
}

/// Which point of a view's operand appears at `point` of its result.
pub fn viewed(formulas: &mut Formulas<'_>, op: Op<'_>, point: &[Index]) -> Vec<Index> {
    let (shape, rank) = (op.operand(0).extents(), op.operand(0).rank());
    let at = |axis: usize| point[axis].clone();
    if op.is::<Transfer>() {
        point.to_vec()
    } else if let Some(op) = op.get::<BroadcastInDim>() {
        let axes = op.broadcast_dimensions().iter().zip(shape);
        axes.map(|(&axis, &size)| if size == 1 { 0.into() } else { at(axis as usize) }).collect()
    } else if let Some(op) = op.get::<Transpose>() {
        let mut source = point.to_vec();
        for (index, &axis) in point.iter().zip(op.permutation()) {
            source[axis as usize] = index.clone();
        }
        source
    } else if let Some(op) = op.get::<Slice>() {
        let starts = op.start_indices();
        (0..rank).map(|axis| at(axis) * op.strides()[axis] + starts[axis]).collect()
    } else if op.is::<Stretch>() {
        let step = |(&own, &size): (&Extent, &Extent)| {
            if own == size { Extent::ONE } else { (own - 1).is_positive_flag() }
        };
        shape
            .iter()
            .zip(op.result(0).extents())
            .map(step)
            .zip(point)
            .map(|(step, at)| at.clone() * step)
            .collect()
    } else if let Some(op) = op.get::<Reverse>() {
        let flip = |axis: usize| Index::from(shape[axis] - 1) - at(axis);
        let is_flipped = |axis: usize| op.dimensions().contains(&(axis as i64));
        (0..rank).map(|axis| if is_flipped(axis) { flip(axis) } else { at(axis) }).collect()
    } else if let Some(op) = op.get::<Windows>() {
        let (strides, dilations) = (op.strides(), op.dilations());
        (0..rank).map(|axis| at(axis) * strides[axis] + at(rank + axis) * dilations[axis]).collect()
    } else {
        debug_assert!(op.is::<Reshape>(), "{} is not a view", op.name());
        let address = formulas.linearize(point, op.result(0).extents());
        formulas.delinearize(address, shape)
    }
}
