//! Emits a scheduled nest. The vector loop runs whole vectors, and then once more with a shorter
//! vector for what is left, so no access is masked and none goes past the end. If the loop's
//! length is open, what is left runs in short vectors, and then element by element.

use downhaul_dialects::arith::{self, CmpIPredicate};
use downhaul_dialects::{scf, vector};
use downhaul_ir::{Extent, OpId, Type, ValueId, Values};

use super::blocks::Blocks;
use super::scalar;
use super::values::Emitter;
use crate::formula::{
    Dependencies, Fold, Formula, Guard, Index, LoopKind, Node, ON_TRIP, Statement, Store,
};
use crate::nests::Scheduled;

/// The lanes in which an open loop runs what is too short for its own vectors.
const SHORT_LANES: i64 = 8;

/// What one call runs of a nest.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Whole,
    /// A range of the loop with this number.
    Trips(usize, [ValueId; 2]),
    /// The updates of a scatter that land in a range of rows.
    Rows([ValueId; 2]),
}

#[derive(Clone, Copy)]
struct Level<'a> {
    scheduled: &'a Scheduled,
    blocks: Option<&'a Blocks>,
    part: Part,
    /// Whether the nest's guards have been tested.
    is_guarded: bool,
    /// How many loops are open.
    depth: usize,
    /// The width of the vectors inside the vector loop, and 1 outside it.
    lanes: i64,
}

impl Emitter<'_, '_, '_> {
    pub(super) fn nest(&mut self, scheduled: &Scheduled, part: Part) {
        self.vector_loop = scheduled.vector.map(|vector| vector.0);
        let loads = self.formulas.loads(&scheduled.nest).into_iter();
        self.argument_loads =
            loads.filter(|load| self.formulas.module.value(load.value).op().is_none()).collect();
        let blocks = Blocks::of(scheduled, self.formulas);
        let level = Level {
            scheduled,
            blocks: blocks.as_ref(),
            part,
            is_guarded: false,
            depth: 0,
            lanes: 1,
        };
        let unfolded = scheduled.nest.loops.iter().filter(|each| each.kind != LoopKind::Folded);
        self.unless_empty(unfolded.map(|each| each.extent).product(), &[], |this| {
            this.free_loops(level);
            Values::new()
        });
        self.vector_loop = None;
    }

    /// Runs loops that make so many `trips` together. If those are none, it gives `state` instead.
    pub(super) fn unless_empty(
        &mut self,
        trips: Extent,
        state: &[ValueId],
        loops: impl FnOnce(&mut Self) -> Values,
    ) -> Values {
        if !trips.is_open() || trips.is_at_least(1) {
            return loops(self);
        }
        let [trips, zero] = [trips, Extent::ZERO].map(|count| self.index_constant(count));
        let has_trips = arith::CmpI::build(self.b, trips, zero, CmpIPredicate::Sgt);
        let (then, otherwise) = (self.fenced(loops), self.region(&[], 0, |_, _| state.into()));
        let op = scf::If::build(self.b, has_trips, then, otherwise);
        self.b.results(op)
    }

    fn free_loops(&mut self, level: Level<'_>) {
        // Guards are tested as soon as the loops that they depend on are open.
        let (guards, loops) = (&level.scheduled.nest.guards, level.scheduled.nest.loops.len());
        let unopened = (1 << loops) - (1 << level.depth);
        let is_known =
            |guard: &Guard| self.formulas.index_dependencies(&guard.coordinate) & unopened == 0;
        if !level.is_guarded && !guards.is_empty() && guards.iter().all(is_known) {
            let mut holds = self.all_hold(guards);
            if let (Part::Rows(owned), Some(owner)) = (level.part, &level.scheduled.owner) {
                if let Some(row) = &owner.ahead {
                    let is_owned = self.is_within(row, owned);
                    self.when(is_owned, |this| this.fetch_row(level));
                }
                let is_owned = self.is_within(&owner.coordinate, owned);
                holds = arith::AndI::build(self.b, holds, is_owned);
            }
            return self.when(holds, |this| this.free_loops(Level { is_guarded: true, ..level }));
        }
        match level.scheduled.nest.loops.get(level.depth).map(|each| each.kind) {
            Some(LoopKind::Folded) => self.folds(level),
            Some(_) => drop(self.open(level, Values::new(), &|this, inner, none| {
                this.free_loops(inner);
                none
            })),
            None => drop(self.statements(level, &[])),
        }
    }

    /// Runs the innermost loop for its prefetches alone.
    fn fetch_row(&mut self, level: Level<'_>) {
        self.open(level, Values::new(), &|this, inner, none| {
            inner.scheduled.prefetches.iter().for_each(|access| this.prefetch(access, inner.lanes));
            none
        });
    }

    /// Runs `body` inside the next loop, passing `state` from trip to trip.
    fn open(
        &mut self,
        level: Level<'_>,
        mut state: Values,
        body: &dyn Fn(&mut Self, Level<'_>, Values) -> Values,
    ) -> Values {
        let (nest, number) = (&level.scheduled.nest, level.depth);
        let (extent, step) = (nest.loops[number].extent, level.scheduled.step(number));
        let counter = self.formulas.counter(nest, number);
        let inner = |lanes| Level {
            depth: number + 1,
            lanes: if step > 1 { lanes } else { level.lanes },
            ..level
        };
        let part = match level.part {
            Part::Trips(shared, range) if shared == number => Some(range),
            _ => None,
        };
        let blocks = level.blocks.filter(|blocks| blocks.number == number);
        let Extent::Known(extent) = extent else {
            let body = |this: &mut Self, lanes, state| body(this, inner(lanes), state);
            return self.of_open_length((counter, extent, step), part, blocks, state, &body);
        };
        let whole = extent / step * step;
        let once = |this: &mut Self, at: i64, lanes: i64, state: Values| {
            let at = this.index_constant(at);
            this.scoped(1 << number, |this| {
                this.remember(counter, 1, at);
                body(this, inner(lanes), state)
            })
        };
        let last = self.index_constant(whole);
        if let Some(blocks) = blocks {
            state = self.for_each_block(blocks, counter, (last, step), &state, |this, _, state| {
                body(this, inner(step), state)
            });
        } else if whole == step && part.is_none() {
            state = once(self, 0, step, state);
        } else if whole > 0 {
            let range = match part {
                Some([begin, end]) if whole < extent => {
                    [begin, arith::MinSI::build(self.b, end, last)]
                }
                Some(range) => range,
                None => [self.index_constant(0), last],
            };
            state = self.for_loop(counter, 0, range, step, &state, |this, _, state| {
                body(this, inner(step), state)
            });
        }
        // A vector of an odd length is slow to load, and inside a fold that is paid on every trip.
        // Its results may be computed twice, so it reaches back instead.
        let (rest, even) = (extent - whole, ((extent - whole) as u64).next_power_of_two() as i64);
        let encloses_fold =
            nest.loops[number].kind == LoopKind::Free && nest.folds().next().is_some();
        let rest = if encloses_fold && even <= extent { even } else { rest };
        match part {
            _ if whole == extent => state,
            None => once(self, extent - rest, rest, state),
            Some([begin, end]) => {
                let starts_before = arith::CmpI::build(self.b, begin, last, CmpIPredicate::Sle);
                let ends_after = arith::CmpI::build(self.b, end, last, CmpIPredicate::Sgt);
                let has_rest = arith::AndI::build(self.b, starts_before, ends_after);
                self.when(has_rest, |this| drop(once(this, extent - rest, rest, Values::new())));
                state
            }
        }
    }

    /// Runs `part` of an open loop, or all of it, in ever fewer lanes.
    fn of_open_length(
        &mut self,
        (counter, extent, step): (Node, Extent, i64),
        part: Option<[ValueId; 2]>,
        blocks: Option<&Blocks>,
        mut state: Values,
        body: &dyn Fn(&mut Self, i64, Values) -> Values,
    ) -> Values {
        let all = [Extent::ZERO, extent].map(|bound| self.index_constant(bound));
        let [mut begin, end] =
            part.map_or(all, |[begin, end]| [begin, arith::MinSI::build(self.b, end, all[1])]);
        // Every part starts at a multiple of the step, so the extent tells what can be left.
        let is_needed = |&lanes: &i64| {
            lanes == step
                || (lanes < step
                    && extent
                        .div_exact(if lanes == 1 { SHORT_LANES.min(step) } else { step })
                        .is_none())
        };
        let mut widths = Vec::from_iter([step, SHORT_LANES, 1].into_iter().filter(is_needed));
        widths.dedup();
        for &lanes in &widths {
            let mut last = end;
            if lanes > 1 {
                let mask = self.index_constant(-lanes);
                let whole = arith::AndI::build(self.b, end, mask);
                last = arith::MaxSI::build(self.b, whole, begin);
            }
            let trip = |this: &mut Self, _, state| body(this, lanes, state);
            state = match blocks.filter(|_| lanes == step) {
                Some(blocks) => self.for_each_block(blocks, counter, (last, step), &state, trip),
                None => self.for_loop(counter, 0, [begin, last], lanes, &state, trip),
            };
            begin = last;
        }
        match blocks.filter(|_| widths.len() > 1) {
            Some(blocks) => blocks.end_block(self.b, state),
            None => state,
        }
    }

    /// An `scf.for` whose counter is `counter`, and whose scope also binds `binds`.
    pub(super) fn for_loop(
        &mut self,
        counter: Node,
        binds: Dependencies,
        [begin, end]: [ValueId; 2],
        step: i64,
        state: &[ValueId],
        body: impl FnOnce(&mut Self, ValueId, Values) -> Values,
    ) -> Values {
        let mut types = self.b.types(state);
        types.insert(0, Type::INDEX);
        let region =
            self.region(&types, binds | self.formulas.dependencies(counter), |this, arguments| {
                this.remember(counter, 1, arguments[0]);
                body(this, arguments[0], arguments[1..].into())
            });
        let step = self.index_constant(step);
        let op = scf::For::build(self.b, begin, end, step, state, region);
        self.b.results(op)
    }

    pub(super) fn when(&mut self, condition: ValueId, body: impl FnOnce(&mut Self)) {
        let then = self.region(&[], 0, |this, _| {
            body(this);
            Values::new()
        });
        let otherwise = self.b.new_region();
        scf::If::build(self.b, condition, then, otherwise);
    }

    /// Runs the folded loops, and stores what they accumulate.
    fn folds(&mut self, level: Level<'_>) {
        let nest = &level.scheduled.nest;
        // Across the lanes of a folded loop, each lane folds its own elements, from the identity.
        let across =
            level.scheduled.vector.filter(|vector| vector.0 >= level.depth).map(|vector| vector.1);
        let mut state = Values::new();
        for fold in nest.folds() {
            match (across, self.formulas.commutative(fold)) {
                (Some(lanes), Some((op, _))) => state.push(self.identity(op, lanes)),
                _ => state.extend(fold.inits.iter().map(|&init| self.value(init, level.lanes))),
            }
        }
        if let Some(blocks) = level.blocks {
            blocks.start(self.b, &mut state);
        }
        let trips = nest.trips_of(LoopKind::Folded);
        let state =
            self.unless_empty(trips, &state, |this| this.folded_loops(level, state.clone()));
        let mut positions = 0..;
        for fold in nest.folds() {
            for ((&target, &init), at) in fold.targets.iter().zip(&fold.inits).zip(&mut positions) {
                let mut value = self.accumulated(level, &state, at, state[at]);
                if let (Some(lanes), Some((op, _))) = (across, self.formulas.commutative(fold)) {
                    let (init, total) = (self.value(init, 1), self.horizontal(op, value, lanes));
                    value = self.combine(op, &[init, total]);
                }
                if !fold.is_scan {
                    self.forward(nest, target, &fold.address, level.lanes, value);
                    self.store(target, &fold.address, level.lanes, value);
                }
            }
        }
    }

    /// The result so far of the fold whose accumulator is at `position` and holds `value`.
    fn accumulated(
        &mut self,
        level: Level<'_>,
        state: &[ValueId],
        position: usize,
        value: ValueId,
    ) -> ValueId {
        level.blocks.map_or(value, |blocks| blocks.whole(self.b, state, position, value))
    }

    fn folded_loops(&mut self, level: Level<'_>, state: Values) -> Values {
        if level.depth == level.scheduled.nest.loops.len() {
            return self.statements(level, &state);
        }
        self.open(level, state, &|this, inner, state| this.folded_loops(inner, state))
    }

    /// One trip of the innermost loop. Every load comes before any store, so that a result may
    /// share its memory with an argument.
    fn statements(&mut self, level: Level<'_>, state: &[ValueId]) -> Values {
        let (mut next, lanes) = (Values::new(), level.lanes);
        if !matches!(level.part, Part::Rows(_)) {
            level.scheduled.prefetches.iter().for_each(|access| self.prefetch(access, lanes));
        }
        let mut pending: Vec<(ValueId, &Index, ValueId)> = Vec::new();
        for statement in &level.scheduled.nest.statements {
            self.scoped(ON_TRIP, |this| match statement {
                Statement::Store(Store { address, writes }) => {
                    for &(target, element) in writes {
                        let value = this.value(element, lanes);
                        this.forward(&level.scheduled.nest, target, address, lanes, value);
                        pending.push((target, address, value));
                    }
                }
                Statement::Fold(fold) => {
                    let values = this.fold_step(fold, &state[next.len()..], lanes);
                    for (&target, value) in fold.targets.iter().zip(values) {
                        if fold.is_scan {
                            let running = this.accumulated(level, state, next.len(), value);
                            pending.push((target, &fold.address, running));
                        }
                        next.push(value);
                    }
                }
            });
        }
        self.store_all(&pending, lanes);
        next.extend_from_slice(&state[next.len()..]);
        next
    }

    fn all_hold(&mut self, guards: &[Guard]) -> ValueId {
        let mut all = None;
        for guard in guards {
            let (index, bound) =
                (self.index(&guard.coordinate, 1), self.index_constant(guard.bound));
            // Compared as unsigned, a negative index is beyond the bound too.
            let is_within = arith::CmpI::build(self.b, index, bound, CmpIPredicate::Ult);
            all =
                Some(all.map_or(is_within, |others| arith::AndI::build(self.b, others, is_within)));
        }
        all.expect("the store has a guard")
    }

    fn is_within(&mut self, index: &Index, [begin, end]: [ValueId; 2]) -> ValueId {
        let ends = [self.index(index, 1), end];
        let [offset, length] = ends.map(|end| arith::SubI::build(self.b, end, begin));
        arith::CmpI::build(self.b, offset, length, CmpIPredicate::Ult)
    }

    fn fold_step(&mut self, fold: &Fold, state: &[ValueId], lanes: i64) -> Values {
        let width = scalar::lanes_of(self.b.ty(state[0]));
        if let Some((op, input)) = self.formulas.commutative(fold).filter(|_| lanes < width) {
            let (input, identity) = (self.value(input, lanes), self.identity(op, width));
            let widened = if lanes == 1 {
                vector::Insert::build(self.b, input, identity, &[], &[0])
            } else {
                let sources: Vec<i64> =
                    (0..width).map(|lane| if lane < lanes { lane } else { lanes + lane }).collect();
                vector::Shuffle::build(self.b, input, identity, &sources)
            };
            return smallvec::smallvec![self.combine(op, &[state[0], widened])];
        }
        for (&target, &value) in fold.targets.iter().zip(state) {
            let accumulator = self.formulas.node(Formula::Accumulator(target));
            self.remember(accumulator, lanes, value);
        }
        fold.next.iter().map(|&next| self.value(next, lanes)).collect()
    }

    /// Folds the lanes of a vector, half onto half.
    fn horizontal(&mut self, op: OpId, mut value: ValueId, mut lanes: i64) -> ValueId {
        while lanes > 1 {
            lanes /= 2;
            let halves = [0, lanes].map(|start| match lanes {
                1 => vector::Extract::build(self.b, value, &[], &[start]),
                _ => vector::Shuffle::build(
                    self.b,
                    value,
                    value,
                    &Vec::from_iter(start..start + lanes),
                ),
            });
            value = self.combine(op, &halves);
        }
        value
    }

    fn identity(&mut self, op: OpId, lanes: i64) -> ValueId {
        scalar::identity(self.b, self.formulas.module.op(op), lanes)
    }
}
