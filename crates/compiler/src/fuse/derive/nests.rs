//! The loop nests that write an op's results to memory.
//!
//! Concatenation, padding and updates get a nest for each piece of the result, so that no element
//! ever tests where it is.

use downhaul_dialects::downhaul::{Scan, SortBy};
use downhaul_dialects::stablehlo::{Concatenate, DynamicUpdateSlice, Pad, Reduce, Scatter};
use downhaul_ir::{Block, Extent, Op, Type, Value, ValueList};

use super::Deriver;
use super::elements::Indexing;
use crate::analysis::Bounds;
use crate::analysis::reductions::combiners;
use crate::cost::fusion;
use crate::formula::{
    Fold, Formula, Guard, Index, Loop, LoopKind, Nest, Node, Statement, Store, strides,
};

impl<'m> Deriver<'m> {
    /// With `in_place`, the results are taken to hold the first operands already. A scatter is
    /// always in place.
    pub fn nests(&mut self, op: Op<'m>, in_place: bool) -> Vec<Nest> {
        let result = op.result(0);
        if result.shape().contains(&0) {
            Vec::new()
        } else if let Some(op) = op.get::<Reduce>() {
            let nest = self.reduce(op);
            vec![self.unroll_if_short(nest)]
        } else if let Some(op) = op.get::<Scan>() {
            let nest = self.scan(op);
            vec![self.unroll_if_short(nest)]
        } else if let Some(op) = op.get::<Concatenate>() {
            self.concatenate(op)
        } else if let Some(op) = op.get::<Pad>() {
            self.pad(op)
        } else if let Some(op) = op.get::<DynamicUpdateSlice>() {
            self.update(op, in_place)
        } else if let Some(op) = op.get::<Scatter>() {
            Vec::from_iter(self.scatter(op))
        } else {
            let whole = whole(result.extents());
            Vec::from_iter(
                self.piece(result, &whole, |this, at| (at.to_vec(), this.compute(op, at))),
            )
        }
    }

    /// The nest of a comparator, whose verdict stands in for the sort's result.
    pub fn comparison(&mut self, sort: SortBy<'m>) -> Nest {
        let ty = sort.inputs().at(0).ty();
        let each = Loop { extent: ty.count(), kind: LoopKind::Free };
        let points = [0, 1].map(|number| {
            let position = self.variable(number, each.extent);
            self.delinearize(position, ty.extents())
        });
        let pairs =
            sort.inputs().iter().flat_map(|input| points.iter().map(move |point| (input, point)));
        let arguments = Vec::from_iter(pairs.map(|(input, point)| self.element(input, point)));
        let verdict = self.apply(sort.comparator().entry(), &arguments)[0];
        let store =
            Store { address: Index::default(), writes: vec![(sort.positions().id, verdict)] };
        Nest { loops: vec![each; 2], statements: vec![Statement::Store(store)], ..Nest::default() }
    }

    fn unroll_if_short(&mut self, nest: Nest) -> Nest {
        let (trips, nodes) = (nest.trips_of(LoopKind::Folded), self.nodes(&nest).len() as i64);
        if trips.known().is_some_and(|trips| fusion::is_better_written_out(trips, nodes)) {
            self.unroll_folds(&nest)
        } else {
            nest
        }
    }

    /// Adds a loop to `nest` for each of `axes` in turn, and sets their counters in `point`.
    fn add_loops(
        &mut self,
        nest: &mut Nest,
        kind: LoopKind,
        axes: impl IntoIterator<Item = usize>,
        shape: &[Extent],
        point: &mut [Index],
    ) {
        for axis in axes.into_iter().filter(|&axis| shape[axis] != 1) {
            point[axis] = self.variable(nest.loops.len() as u32, shape[axis]);
            nest.loops.push(Loop { extent: shape[axis], kind });
        }
    }

    /// A nest over the points within `bounds`, unless there are none. `write` says where in
    /// `target` each one goes, and what goes there.
    fn piece(
        &mut self,
        target: Value<'m>,
        bounds: &[(Extent, Extent)],
        write: impl FnOnce(&mut Self, &[Index]) -> (Vec<Index>, Node),
    ) -> Option<Nest> {
        let shape: Vec<Extent> = bounds.iter().map(|&(start, end)| end - start).collect();
        if shape.iter().any(|size| size.is_at_most(0)) {
            return None;
        }
        let (mut nest, mut point) = (Nest::default(), vec![Index::default(); shape.len()]);
        self.add_loops(&mut nest, LoopKind::Free, 0..shape.len(), &shape, &mut point);
        let point: Vec<Index> =
            point.into_iter().zip(bounds).map(|(at, ends)| at + ends.0).collect();
        let (destination, element) = write(self, &point);
        let address = self.linearize(&destination, target.extents());
        let writes = vec![(target.id, element)];
        nest.statements.push(Statement::Store(Store { address, writes }));
        Some(nest)
    }

    /// Copies the part of `source` within `bounds` to the points that `place` gives.
    fn copy(
        &mut self,
        target: Value<'m>,
        source: Value<'m>,
        bounds: &[(Extent, Extent)],
        place: impl Fn(usize, Index) -> Index,
    ) -> Option<Nest> {
        self.piece(target, bounds, |this, point| {
            let placed = point.iter().enumerate().map(|(axis, at)| place(axis, at.clone()));
            (placed.collect(), this.element(source, point))
        })
    }

    /// Fills `target` from `background`, which may be a scalar, everywhere but in `hole`.
    fn surround(
        &mut self,
        target: Value<'m>,
        background: Value<'m>,
        hole: Option<&Bounds>,
    ) -> Vec<Nest> {
        let mut pieces = Vec::new();
        let mut rest = whole(target.extents());
        for (axis, &(start, end)) in hole.into_iter().flatten().enumerate() {
            for side in [(Extent::ZERO, start), (end, target.extents()[axis])] {
                rest[axis] = side;
                pieces.push(rest.clone());
            }
            rest[axis] = (start, end);
        }
        pieces.extend(hole.is_none().then_some(rest));
        let fill = |this: &mut Self, point: &[Index]| {
            (point.to_vec(), this.element(background, &point[..background.rank()]))
        };
        pieces.iter().filter_map(|bounds| self.piece(target, bounds, fill)).collect()
    }

    fn concatenate(&mut self, op: Concatenate<'m>) -> Vec<Nest> {
        let (joined, mut end) = (op.dimension() as usize, Extent::ZERO);
        let pieces = op.inputs().iter().filter_map(|input| {
            let start = end;
            end += input.extents()[joined];
            let place = |axis, at: Index| if axis == joined { at + start } else { at };
            self.copy(op.result(), input, &whole(input.extents()), place)
        });
        pieces.collect()
    }

    fn pad(&mut self, op: Pad<'m>) -> Vec<Nest> {
        let (result, low, high) = (op.result(), op.edge_padding_low(), op.edge_padding_high());
        let step = |axis: usize| op.interior_padding()[axis].saturating_add(1);
        // Negative padding drops the elements that would land outside the result.
        let kept = op.operand().extents().iter().enumerate().map(|(axis, &size)| {
            let first_at = |place: Extent| (place - low[axis]).div_ceil(step(axis)).clamp(0, size);
            let start =
                if low[axis].is_at_least(0) { Extent::ZERO } else { first_at(Extent::ZERO) };
            (start, if high[axis].is_at_least(0) { size } else { first_at(result.extents()[axis]) })
        });
        let kept: Bounds = kept.collect();
        let place = |axis: usize, at: Index| at * step(axis) + low[axis];
        let Some(mut inner) = self.copy(result, op.operand(), &kept, place) else {
            return self.surround(result, op.padding_value(), None);
        };
        inner.overlays = op.interior_padding().iter().any(|&gap| gap > 0);
        // In some runs nothing may be kept, and the hole must still lie within the result.
        let hole = kept.iter().enumerate().map(|(axis, &(start, end))| {
            let is_cut = !(low[axis].is_at_least(0) && high[axis].is_at_least(0));
            let place = |at: Extent| {
                if is_cut {
                    (at + low[axis]).clamp(0, result.extents()[axis])
                } else {
                    at + low[axis]
                }
            };
            (place(start), place(end))
        });
        let hole = (!inner.overlays).then(|| hole.collect());
        let mut nests = self.surround(result, op.padding_value(), hole.as_ref());
        nests.push(inner);
        nests
    }

    fn update(&mut self, op: DynamicUpdateSlice<'m>, in_place: bool) -> Vec<Nest> {
        let (result, sizes) = (op.result(), op.update().extents());
        let starts = self.clamped_starts(op.start_indices().iter(), result.extents(), sizes);
        let place = |axis: usize, at: Index| at + starts[axis].clone();
        let inner = self.copy(result, op.update(), &whole(sizes), place);
        if in_place {
            return Vec::from_iter(inner);
        }
        let hole = starts
            .iter()
            .zip(sizes)
            .map(|(start, &size)| start.as_constant().map(|at| (at, at + size)));
        let hole = hole.collect::<Option<Bounds>>().filter(|_| inner.is_some());
        let mut nests = self.surround(result, op.operand(), hole.as_ref());
        nests.extend(inner.map(|inner| Nest { overlays: hole.is_none(), ..inner }));
        nests
    }

    fn reduce(&mut self, op: Reduce<'m>) -> Nest {
        let shape = op.inputs().at(0).extents();
        let (folded, kept): (Vec<usize>, Vec<usize>) =
            (0..shape.len()).partition(|&axis| op.dimensions().contains(&(axis as i64)));
        let (mut nest, mut point) = (Nest::default(), vec![Index::default(); shape.len()]);
        self.add_loops(&mut nest, LoopKind::Free, kept.iter().copied(), shape, &mut point);
        self.add_loops(&mut nest, LoopKind::Folded, folded, shape, &mut point);
        let destination: Vec<Index> = kept.iter().map(|&axis| point[axis].clone()).collect();
        let address = self.linearize(&destination, op.result(0).extents());
        let inputs: Vec<Node> =
            op.inputs().iter().map(|input| self.element(input, &point)).collect();
        let fold = self.fold(op.results(), op.init_values(), op.body().entry(), &inputs, false);
        // Results that do not depend on each other are folds of their own, which may commute.
        let together = if combiners(op.body().entry()).is_some() { 1 } else { inputs.len() };
        for own in (0..inputs.len()).step_by(together).map(|first| first..first + together) {
            nest.statements.push(Statement::Fold(Fold {
                address: address.clone(),
                targets: fold.targets[own.clone()].to_vec(),
                inits: fold.inits[own.clone()].to_vec(),
                next: fold.next[own].to_vec(),
                is_scan: false,
            }));
        }
        nest
    }

    fn scan(&mut self, op: Scan<'m>) -> Nest {
        let (shape, along) = (op.input().extents(), op.dimension() as usize);
        let (mut nest, mut point) = (Nest::default(), vec![Index::default(); shape.len()]);
        let kept = (0..shape.len()).filter(|&axis| axis != along);
        self.add_loops(&mut nest, LoopKind::Free, kept, shape, &mut point);
        self.add_loops(&mut nest, LoopKind::Folded, [along], shape, &mut point);
        if op.reverse() {
            point[along] = Index::from(shape[along] - 1) - point[along].clone();
        }
        let (address, input) = (self.linearize(&point, shape), self.element(op.input(), &point));
        let init = op.operands().slice(1..2);
        let fold = self.fold(op.results(), init, op.body().entry(), &[input], op.reverse());
        nest.statements.push(Statement::Fold(Fold { address, is_scan: true, ..fold }));
        nest
    }

    /// A fold without an address. If `prepends`, the body takes the inputs first.
    fn fold(
        &mut self,
        targets: ValueList<'m>,
        inits: ValueList<'m>,
        body: Block<'m>,
        inputs: &[Node],
        prepends: bool,
    ) -> Fold {
        let state: Vec<Node> =
            targets.iter().map(|target| self.node(Formula::Accumulator(target.id))).collect();
        let arguments = if prepends { [inputs, &state] } else { [&state, inputs] }.concat();
        Fold {
            address: Index::default(),
            targets: targets.ids.to_vec(),
            inits: inits.iter().map(|init| self.element(init, &[])).collect(),
            next: self.apply(body, &arguments),
            is_scan: false,
        }
    }

    fn scatter(&mut self, op: Scatter<'m>) -> Option<Nest> {
        let (shape, updated) = (op.updates().at(0).extents(), op.result(0).extents());
        if shape.contains(&Extent::ZERO) {
            return None;
        }
        let numbers = op.scatter_dimension_numbers();
        let indexing = Indexing {
            indices: op.scatter_indices(),
            window_axes: &numbers.update_window_dims,
            collapsed_axes: &numbers.inserted_window_dims,
            operand_batch_axes: &numbers.input_batching_dims,
            index_batch_axes: &numbers.scatter_indices_batching_dims,
            indexed_axes: &numbers.scatter_dims_to_operand_dims,
            vector_axis: numbers.index_vector_dim as usize,
        };
        let (window, scattered): (Vec<usize>, Vec<usize>) =
            (0..shape.len()).partition(|&axis| indexing.window_axes.contains(&(axis as i64)));
        // Updates of different batches never meet.
        let position = |axis: &i64| *axis as usize - usize::from(*axis > numbers.index_vector_dim);
        let batches =
            Vec::from_iter(indexing.index_batch_axes.iter().map(|axis| scattered[position(axis)]));
        let ordered = scattered.into_iter().filter(|axis| !batches.contains(axis));
        let (mut nest, mut point) = (Nest::default(), vec![Index::default(); shape.len()]);
        self.add_loops(&mut nest, LoopKind::Free, batches.iter().copied(), shape, &mut point);
        self.add_loops(&mut nest, LoopKind::Ordered, ordered, shape, &mut point);
        self.add_loops(&mut nest, LoopKind::Free, window, shape, &mut point);
        // A start beyond these limits misses the operand just as one at the limit does. They keep
        // the address from overflowing, which 32 bits cannot do to a tensor of this size.
        let is_safe = indexing.indices.ty().element() == Type::I32
            && op.result(0).ty().count().known().is_some_and(|count| count < 1 << 24);
        let limits = |axis: usize| match is_safe {
            true => (i64::from(i32::MIN).into(), i64::from(i32::MAX).into()),
            false => (-updated[axis], updated[axis]),
        };
        let destination = self.indexed(&indexing, &point, updated.len(), limits);
        let address = self.linearize(&destination, updated);
        for ((coordinate, &bound), stride) in
            destination.into_iter().zip(updated).zip(strides(updated))
        {
            let (low, high) = self.range(&coordinate);
            nest.guards.extend((!(low.is_at_least(0) && high.is_below(bound))).then_some(Guard {
                coordinate,
                bound,
                stride,
            }));
        }
        let mut arguments = Vec::new();
        for target in op.results() {
            arguments.push(self.node(Formula::Current(target.id, address.clone())));
        }
        for update in op.updates() {
            arguments.push(self.element(update, &point));
        }
        let combined = self.apply(op.update_computation().entry(), &arguments);
        let writes = op.results().ids.iter().copied().zip(combined).collect();
        nest.statements.push(Statement::Store(Store { address, writes }));
        Some(nest)
    }
}

fn whole(shape: &[Extent]) -> Bounds {
    shape.iter().map(|&size| (Extent::ZERO, size)).collect()
}
