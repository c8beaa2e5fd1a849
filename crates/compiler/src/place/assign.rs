//! Assigns buffers to values, block by block.
//!
//! A block may overwrite only the buffers that it owns: those that it creates, a loop body's
//! carries, and what only a branch still needs. An op takes over an owned buffer whose value it is
//! the last to use. What a block yields must end up in given buffers; where such a buffer is idle
//! from the moment the value is first written, the value is simply written there.

use downhaul_dialects::downhaul::{Expect, Launch, Measure, Put, Take};
use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::{Constant, Reshape, While};
use downhaul_ir::{Block, Extent, IdMap, Op, Traits, Type, Value, ValueId};
use foldhash::{HashMap, HashSet};

use super::{Buffer, BufferId, Home, Loop, Placement, SectionId, Step};
use crate::analysis::{holder, is_sizing};
use crate::cost::{element_bytes, exact_bytes, guess};

/// A carry of at most this size is copied back; a larger one alternates between two buffers.
const CHEAP_COPY_BYTES: i64 = 1 << 10;

pub fn assign(function: Func<'_>) -> Placement<'_> {
    let mut assigner = Assigner::default();
    let (body, start) = (function.body().entry(), assigner.plan.section(None));
    for argument in body.arguments() {
        assigner.buffers[argument.id] = Some(assigner.slot(argument.ty()));
    }
    let results: Vec<BufferId> = function.outputs().iter().map(|&ty| assigner.slot(ty)).collect();
    let mut scope = assigner.block(body, &[], start);
    assigner.deliver(&mut scope, body, &results, None);
    for (ty, number) in function.outputs().iter().zip(0..).filter(|(ty, _)| ty.is_open()) {
        let symbols = ty.extents().iter().flat_map(|extent| extent.symbols());
        let section = symbols.filter_map(|symbol| assigner.measured_in.get(symbol)).max();
        assigner.plan.sections[*section.unwrap_or(&start)].outputs.push(number);
    }
    Placement { steps: scope.steps, ..assigner.plan }
}

#[derive(Default)]
struct Assigner<'m> {
    plan: Placement<'m>,
    buffers: IdMap<ValueId, Option<BufferId>>,
    /// How many slots follow the arena's.
    slots: i64,
    measured_in: HashMap<&'static str, SectionId>,
    /// The pointer of each.
    cells: HashMap<i64, i64>,
}

/// The state of one block. Times are positions of its ops.
struct Scope<'m> {
    steps: Vec<Step<'m>>,
    /// Where buffers of open sizes are born now.
    section: SectionId,
    now: usize,
    /// The time of the terminator.
    end: usize,
    /// When each value, or any reshape of it, is last used.
    last_use: HashMap<ValueId, usize>,
    owned: HashMap<BufferId, Life>,
}

#[derive(Default)]
struct Life {
    /// When it is first written; `None` if the block was given it.
    birth: Option<usize>,
    last_access: Option<usize>,
    /// The buffers that the op which first writes it reads only in step.
    may_replace: Vec<BufferId>,
}

impl<'m> Assigner<'m> {
    fn slot(&mut self, ty: Type) -> BufferId {
        self.slots += 1;
        self.plan.buffers.push(Buffer { bytes: exact_bytes(ty), home: Home::Slot(self.slots) })
    }

    fn fresh(
        &mut self,
        scope: &mut Scope<'m>,
        bytes: Extent,
        may_replace: Vec<BufferId>,
    ) -> BufferId {
        let buffer = self.plan.buffers.push(Buffer::born_in(scope.section, bytes));
        scope.owned.insert(buffer, Life { birth: Some(scope.now), last_access: None, may_replace });
        buffer
    }

    fn copy(&mut self, scope: &mut Scope<'m>, from: BufferId) -> BufferId {
        let to = self.fresh(scope, self.plan.buffers[from].bytes, Vec::new());
        scope.steps.push(Step::Copy { from, to });
        to
    }

    fn buffer(&self, value: Value<'_>) -> BufferId {
        self.buffers[holder(value).id].expect("a value is defined before it is used")
    }

    fn bind(&mut self, values: &[ValueId], buffers: &[BufferId]) {
        values.iter().zip(buffers).for_each(|(&value, &buffer)| self.buffers[value] = Some(buffer));
    }

    fn block(&mut self, block: Block<'m>, carries: &[BufferId], section: SectionId) -> Scope<'m> {
        let (steps, now, last_use) = Default::default();
        let owned = carries.iter().map(|&carry| (carry, Life::default())).collect();
        let mut scope = Scope { steps, section, now, end: block.body().len(), last_use, owned };
        let uses: Vec<Vec<Value<'m>>> = block
            .ops()
            .map(|op| op.operands().iter().chain(op.captures()).map(holder).collect())
            .collect();
        for (time, used) in uses.iter().enumerate() {
            scope.last_use.extend(used.iter().map(|value| (value.id, time)));
        }
        for (op, used) in block.ops().zip(&uses) {
            let results = if let Some(constant) = op.get::<Constant>() {
                self.plan.constants.push(constant.value().clone());
                vec![self.slot(constant.output().ty())]
            } else if op.is::<Reshape>() || op.has(Traits::TERMINATOR) {
                Vec::new()
            } else if let Some(launch) = op.get::<Launch>() {
                self.launch(&mut scope, launch)
            } else if is_sizing(op) {
                Vec::from_iter(self.sizing(&mut scope, op))
            } else if let Some(op) = op.get::<While>() {
                self.repeat(&mut scope, op, used)
            } else {
                self.branch(&mut scope, op, used)
            };
            self.bind(op.results().ids, &results);
            for buffer in used.iter().map(|&value| self.buffer(value)).chain(results) {
                scope.owned.entry(buffer).and_modify(|life| life.last_access = Some(scope.now));
            }
            scope.now += 1;
        }
        scope
    }

    /// Whether the current op is the last to use `value`, and may overwrite it.
    fn is_expiring(&self, scope: &Scope<'m>, value: Value<'_>) -> bool {
        scope.owned.contains_key(&self.buffer(value)) && scope.last_use[&value.id] == scope.now
    }

    /// A buffer that holds `value` and that the current op may overwrite.
    fn take_over(
        &mut self,
        scope: &mut Scope<'m>,
        value: Value<'_>,
        is_read_too: bool,
    ) -> BufferId {
        let own = self.buffer(value);
        if self.is_expiring(scope, value) && !is_read_too { own } else { self.copy(scope, own) }
    }

    fn launch(&mut self, scope: &mut Scope<'m>, op: Launch<'m>) -> Vec<BufferId> {
        let arguments: Vec<Value<'m>> = op.arguments().iter().map(holder).collect();
        let pairs =
            |pairs: &'m [[i64; 2]]| pairs.iter().map(|pair| (pair[0] as usize, pair[1] as usize));
        let is_updated = |argument| pairs(op.updates()).any(|pair| pair.1 == argument);
        let mut places: HashMap<ValueId, Vec<usize>> = HashMap::default();
        for (place, argument) in arguments.iter().enumerate() {
            places.entry(argument.id).or_default().push(place);
        }
        let inputs = Vec::from_iter(op.inputs().iter().chain(op.starts()).map(holder));
        let mut results = Vec::new();
        for (position, result) in op.outputs().iter().enumerate() {
            let in_step: Vec<usize> =
                pairs(op.reuses()).filter(|pair| pair.0 == position).map(|pair| pair.1).collect();
            // One value may be several arguments, and each of them has to allow the overwriting.
            let is_read_too = |own: usize| {
                let mut twins =
                    places[&arguments[own].id].iter().copied().filter(|&place| place != own);
                twins.any(|twin| is_updated(twin) || !in_step.contains(&twin))
                    || inputs.contains(&arguments[own])
            };
            if let Some((_, updated)) = pairs(op.updates()).find(|pair| pair.0 == position) {
                results.push(self.take_over(scope, arguments[updated], is_read_too(updated)));
                continue;
            }
            let replaceable = in_step
                .iter()
                .filter(|&&at| !is_read_too(at) && self.is_expiring(scope, arguments[at]));
            let may_replace: Vec<BufferId> =
                replaceable.map(|&at| self.buffer(arguments[at])).collect();
            // A yielded value keeps a buffer of its own, which can then become its destination.
            let is_yielded = scope.last_use.get(&result.id) == Some(&scope.end);
            let is_temporary = |buffer: &BufferId| {
                scope.owned[buffer].birth.is_some() && !results.contains(buffer)
            };
            let reused = may_replace.iter().copied().find(is_temporary).filter(|_| !is_yielded);
            results.push(
                reused.unwrap_or_else(|| self.fresh(scope, exact_bytes(result.ty()), may_replace)),
            );
        }
        let mut operands = Vec::from_iter(op.operands().iter().map(|operand| self.buffer(operand)));
        for (result, argument) in pairs(op.updates()) {
            operands[inputs.len() + argument] = results[result];
        }
        scope.steps.push(Step::Launch { op, operands, results: results.clone() });
        results
    }

    /// `used` holds the loop's operands and then its captures.
    fn repeat(
        &mut self,
        scope: &mut Scope<'m>,
        op: While<'m>,
        used: &[Value<'m>],
    ) -> Vec<BufferId> {
        let mut mentions: HashMap<ValueId, usize> = HashMap::default();
        used.iter().for_each(|value| *mentions.entry(value.id).or_default() += 1);
        let carries = used[..op.operands().len()].iter().map(|&initial| {
            let remaining = mentions.entry(initial.id).and_modify(|count| *count -= 1).or_default();
            self.take_over(scope, initial, *remaining > 0)
        });
        let carries: Vec<BufferId> = carries.collect();
        let (test, body) = (op.cond().entry(), op.body().entry());
        self.bind(test.arguments().ids, &carries);
        self.bind(body.arguments().ids, &carries);
        let tested = self.block(test, &[], scope.section);
        let mut repeated = self.block(body, &carries, scope.section);
        let alternating = self.deliver(&mut repeated, body, &carries, Some(scope.section));
        let condition = self.buffer(test.yielded().at(0));
        let (test, body) = (tested.steps, repeated.steps);
        scope.steps.push(Step::Loop(Loop { op: *op, test, condition, body, alternating }));
        carries
    }

    /// `used` holds the selector and then the captures. The branches own those that expire, and a
    /// result takes the buffer in which some branch leaves it.
    fn branch(&mut self, scope: &mut Scope<'m>, op: Op<'m>, used: &[Value<'m>]) -> Vec<BufferId> {
        let expiring = used[1..].iter().filter(|&&value| self.is_expiring(scope, value));
        let mut inherited: Vec<BufferId> = expiring.map(|&value| self.buffer(value)).collect();
        let blocks = || op.regions().map(|region| region.entry());
        let scopes: Vec<Scope<'m>> =
            blocks().map(|block| self.block(block, &inherited, scope.section)).collect();
        let mut results = Vec::new();
        for (position, result) in op.results().iter().enumerate() {
            let mut yielded = blocks().map(|block| self.buffer(block.yielded().at(position)));
            let kept = yielded.find(|buffer| inherited.contains(buffer));
            inherited.retain(|&buffer| Some(buffer) != kept);
            results.push(
                kept.unwrap_or_else(|| self.fresh(scope, exact_bytes(result.ty()), Vec::new())),
            );
        }
        let branches = scopes.into_iter().zip(blocks()).map(|(mut branch, block)| {
            self.deliver(&mut branch, block, &results, None);
            branch.steps
        });
        let branches = branches.collect();
        scope.steps.push(Step::Branch { op, selector: self.buffer(op.operand(0)), branches });
        results
    }

    /// A section that is entered now. One that has just been entered serves.
    fn enter(&mut self, scope: &mut Scope<'m>) -> SectionId {
        match scope.steps.last() {
            Some(&Step::Enter(last)) => last,
            _ => {
                let section = self.plan.section(None);
                scope.steps.push(Step::Enter(section));
                section
            }
        }
    }

    /// Returns the buffer of the op's result, if it has one.
    fn sizing(&mut self, scope: &mut Scope<'m>, op: Op<'m>) -> Option<BufferId> {
        if let Some(measure) = op.get::<Measure>() {
            let number = self.buffer(measure.size());
            scope.section = self.enter(scope);
            self.plan.sections[scope.section].measures.push((measure, number));
            self.measured_in.extend(measure.extent().as_symbol().zip(Some(scope.section)));
        } else if let Some(expect) = op.get::<Expect>() {
            let is_first = scope.steps.is_empty() && op.parent().is_some_and(Op::is::<Func>);
            let section = if is_first { scope.section } else { self.enter(scope) };
            self.plan.sections[section].checks.push(expect);
        } else if let Some(put) = op.get::<Put>() {
            self.put(scope, put);
        } else {
            let take = op.get::<Take>()?;
            let (bytes, home) =
                (exact_bytes(take.result().ty()), Home::Place(self.cell(take.cell())));
            let from = self.plan.buffers.push(Buffer { bytes, home });
            return Some(self.copy(scope, from));
        }
        None
    }

    fn put(&mut self, scope: &mut Scope<'m>, op: Put<'m>) {
        let (from, start) = (self.buffer(op.operand()), self.cell(op.cell()));
        let (bytes, id) = (self.plan.buffers[from].bytes, self.plan.section(Some(start)));
        let section = &mut self.plan.sections[id];
        section.appends = op.after().is_some();
        section
            .places
            .extend(op.after().map(|count| (start, count * element_bytes(op.operand().ty()))));
        let pointer = start + i64::from(section.appends);
        section.places.push((pointer, bytes));
        let to = self.plan.buffers.push(Buffer { bytes, home: Home::Place(pointer) });
        scope.steps.extend([Step::Enter(id), Step::Copy { from, to }]);
    }

    /// The number of a cell's block, and of the pointer to its start. The next is for what is appended.
    fn cell(&mut self, number: i64) -> i64 {
        let pointer = *self.cells.entry(number).or_insert(self.plan.pointers);
        self.plan.pointers = 2 * self.cells.len() as i64;
        pointer
    }

    /// Gets what a block yields into `destinations`. Returns those that alternate with a spare, which
    /// only the body of a loop may have. Spares lie in the section `around` it.
    fn deliver(
        &mut self,
        scope: &mut Scope<'m>,
        block: Block<'m>,
        destinations: &[BufferId],
        around: Option<SectionId>,
    ) -> Vec<[BufferId; 2]> {
        let (mut alternating, mut copies) = (Vec::new(), Vec::new());
        for (value, &to) in block.yielded().iter().zip(destinations) {
            let from = self.buffer(value);
            let Some(Life { birth: birth @ Some(_), may_replace, .. }) = scope.owned.get(&from)
            else {
                copies.extend((from != to).then_some((from, to)));
                continue;
            };
            let last_access = scope.owned.get(&to).and_then(|life| life.last_access);
            let size = self.plan.buffers[to].bytes;
            if last_access < *birth || (last_access == *birth && may_replace.contains(&to)) {
                self.plan.buffers[from].home = Home::Alias(to);
            } else if let Some(around) = around.filter(|_| guess(size) > CHEAP_COPY_BYTES) {
                self.plan.buffers[from] = Buffer::born_in(around, size);
                alternating.push([to, from]);
            } else {
                copies.push((from, to));
            }
            // A second use of the value finds it taken, and copies.
            scope.owned.remove(&from);
        }
        // The copies happen at once: a source that is also a destination is saved first.
        let overwritten: HashSet<BufferId> = copies.iter().map(|copy| copy.1).collect();
        for (from, _) in copies.iter_mut().filter(|copy| overwritten.contains(&copy.0)) {
            *from = self.copy(scope, *from);
        }
        scope.steps.extend(copies.into_iter().map(|(from, to)| Step::Copy { from, to }));
        alternating
    }
}
