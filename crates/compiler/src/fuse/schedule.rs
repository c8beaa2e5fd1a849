//! Groups the stages of one block into kernels, and orders them.
//!
//! Stages arrive in program order. A stage pulls down the kernels that it reads, if nothing else
//! has read them yet and they fit; otherwise it moves up into a kernel that everything it needs
//! precedes. Neither move can make a cycle.

use downhaul_ir::{Block, Op, Value, ValueId};
use foldhash::{HashMap, HashSet};

use super::fit::{Fit, Stage};
use super::product::Product;
use super::{Fusion, is_control_flow, is_routine, updated};
use crate::analysis::constants::{dense_of, splat_of};
use crate::analysis::holder;
use crate::cost::{bytes, elements};

/// Sharing an input of at least this many elements is a reason to share a kernel.
const WORTH_SHARING: i64 = 1 << 10;

/// A larger splat is written out by each run instead of being kept with the program.
const MOST_STORED_SPLAT_BYTES: i64 = 128;

/// One step of the fused program.
pub enum Unit<'m> {
    Kernel(Group<'m>),
    Product(Product<'m>),
    /// A product whose tiles go straight to a kernel.
    Epilogue(Product<'m>, Group<'m>),
    /// A product, a kernel on its rows, and a product of the result.
    Pipeline(Product<'m>, Group<'m>, Box<Product<'m>>),
    /// A sort or a custom call.
    Routine(Op<'m>),
    /// A splat that has to be in memory.
    Fill(Op<'m>),
    /// Control flow, or the block's terminator.
    Control(Op<'m>),
}

pub struct Group<'m> {
    /// Each after those that it reads.
    pub stages: Vec<Stage<'m>>,
    pub fit: Fit,
}

#[derive(Default)]
pub struct Schedule<'m> {
    /// `None` where a unit has moved away.
    pub units: Vec<Option<Unit<'m>>>,
    /// Where each unit has moved to; its own position if it has not.
    pub moved_to: Vec<usize>,
    /// Whether some later unit must stay after this one.
    is_pinned: Vec<bool>,
    producers: HashMap<ValueId, usize>,
    readers: HashMap<ValueId, Vec<usize>>,
    last_scalar_kernel: Option<usize>,
}

impl<'m> Fusion<'m> {
    pub(super) fn schedule(&mut self, block: Block<'m>, in_loop: bool) -> Schedule<'m> {
        let mut schedule = Schedule::default();
        for op in block.ops() {
            let stored = op.results().first().filter(|&result| self.storage.is_stored(result));
            if let Some(product) = self.products.of(op) {
                if product.dot == op {
                    let position = schedule.push(Unit::Product(product.clone()));
                    schedule.record(
                        position,
                        &Vec::from_iter(product.inputs().map(|it| it.id)),
                        &[product.result.id],
                        &[],
                    );
                }
            } else if is_routine(op) {
                let position = schedule.push(Unit::Routine(op));
                schedule.record(position, &self.stored_inputs(op), op.results().ids, &[]);
            } else if is_control_flow(op) || Some(op) == block.terminator() {
                let overwritten: Vec<_> = op.operands().iter().map(|it| holder(it).id).collect();
                let position = schedule.push(Unit::Control(op));
                schedule.record(position, &self.stored_inputs(op), op.results().ids, &overwritten);
            } else if let Some(constant) = stored.and_then(dense_of) {
                if constant.is_splat() && bytes(constant.ty()) > MOST_STORED_SPLAT_BYTES {
                    let position = schedule.push(Unit::Fill(op));
                    schedule.record(position, &[], op.results().ids, &[]);
                }
            } else if stored.is_some() {
                let (stage, fit) = self.stage(op, in_loop);
                self.add_stage(&mut schedule, stage, fit);
            }
        }
        schedule
    }

    /// The values in memory that an op, with its regions and what it computes inline, depends on.
    pub(super) fn stored_inputs(&self, op: Op<'m>) -> Vec<ValueId> {
        let mut pending: Vec<Value<'m>> = op.operands().iter().chain(op.captures()).collect();
        op.walk(&mut |inner| {
            pending.extend(self.products.of(inner).into_iter().flat_map(Product::inputs))
        });
        // A kernel writes a splat into its formulas even if something else has it in memory.
        let is_kernel = !(is_control_flow(op) || is_routine(op) || op.results().is_empty());
        let mut inputs: Vec<ValueId> =
            updated(op).filter(|_| self.storage.is_in_place(op)).map(|it| it.id).collect();
        let mut seen: HashSet<ValueId> = inputs.iter().copied().collect();
        while let Some(value) = pending.pop() {
            match value.op() {
                _ if !seen.insert(value.id) || (is_kernel && splat_of(value).is_some()) => {}
                Some(inlined) if !self.storage.is_stored(value) => {
                    pending.extend(inlined.operands())
                }
                _ => inputs.push(value.id),
            }
        }
        inputs
    }

    fn add_stage(&mut self, schedule: &mut Schedule<'m>, stage: Stage<'m>, mut fit: Fit) {
        let (op, inputs) = (stage.op, stage.inputs.clone());
        let overwritten: Vec<ValueId> =
            updated(op).filter(|_| stage.in_place).map(|it| it.id).collect();
        let mut producers: Vec<usize> =
            inputs.iter().filter_map(|&input| schedule.producer(input)).collect();
        producers.sort_unstable_by(|a, b| b.cmp(a));
        producers.dedup();

        let (mut pulled, mut stages) = (Vec::new(), Vec::new());
        for &producer in &producers {
            if !schedule.is_pinned[producer]
                && let Some(joint) = self.joint_fit(schedule, producer, &stage, &fit, &stages)
                && let Some(Unit::Kernel(mut group)) = schedule.units[producer].take()
            {
                group.stages.append(&mut stages);
                (fit, stages) = (joint, group.stages);
                pulled.push(producer);
            }
        }

        let earlier_readers = overwritten.iter().flat_map(|&value| schedule.readers(value));
        let earliest = producers.iter().copied().chain(earlier_readers).max().unwrap_or(0);
        let large =
            inputs.iter().filter(|&&input| elements(op.module.value(input).ty()) >= WORTH_SHARING);
        let siblings = large.filter_map(|&input| schedule.readers(input).next_back());
        let scalars =
            schedule.last_scalar_kernel.filter(|_| fit.is_scalar).map(|it| schedule.current(it));
        let hosts = producers.first().copied().into_iter().chain(siblings).chain(scalars);
        let host = hosts
            .filter(|&host| pulled.is_empty() && host >= earliest)
            .find_map(|host| Some((host, self.joint_fit(schedule, host, &stage, &fit, &[])?)));

        let position = match host {
            Some((host, joint)) => {
                let Some(Unit::Kernel(group)) = &mut schedule.units[host] else {
                    unreachable!("only kernels fit");
                };
                group.fit = joint;
                group.stages.push(stage);
                host
            }
            None => {
                stages.push(stage);
                schedule.push(Unit::Kernel(Group { stages, fit }))
            }
        };
        pulled.into_iter().for_each(|old| schedule.moved_to[old] = position);
        if matches!(&schedule.units[position], Some(Unit::Kernel(group)) if group.fit.is_scalar) {
            schedule.last_scalar_kernel = schedule.last_scalar_kernel.max(Some(position));
        }
        schedule.record(position, &inputs, op.results().ids, &overwritten);
    }

    /// How the kernel at `position` would fit with `stage` and the `others` already joined to it.
    fn joint_fit(
        &mut self,
        schedule: &Schedule<'m>,
        position: usize,
        stage: &Stage<'m>,
        fit: &Fit,
        others: &[Stage<'m>],
    ) -> Option<Fit> {
        let Some(Unit::Kernel(group)) = &schedule.units[position] else { return None };
        let is_local = |value| schedule.producer(value) == Some(position);
        let joint = group.fit.with(fit).reading(stage, is_local, &mut self.formulas);
        // Only scalar kernels mix updates in place with other stages.
        let clashes = || {
            let joined = || others.iter().chain([stage]);
            group.stages.iter().any(|a| joined().any(|b| a.clashes_with(b) || b.clashes_with(a)))
        };
        (joint.is_viable() && !(joint.is_scalar && clashes())).then_some(joint)
    }
}

impl Group<'_> {
    pub fn reads_in_step(&self, value: Value<'_>) -> bool {
        self.stages.iter().all(|stage| stage.reads_in_step(value))
    }
}

impl<'m> Schedule<'m> {
    fn push(&mut self, unit: Unit<'m>) -> usize {
        self.units.push(Some(unit));
        self.moved_to.push(self.units.len() - 1);
        self.is_pinned.push(false);
        self.units.len() - 1
    }

    fn record(
        &mut self,
        position: usize,
        inputs: &[ValueId],
        outputs: &[ValueId],
        overwritten: &[ValueId],
    ) {
        let readers = overwritten.iter().flat_map(|&value| self.readers(value));
        let before: Vec<usize> =
            inputs.iter().filter_map(|&it| self.producer(it)).chain(readers).collect();
        before.into_iter().filter(|&it| it != position).for_each(|it| self.is_pinned[it] = true);
        inputs.iter().for_each(|&input| self.readers.entry(input).or_default().push(position));
        self.producers.extend(outputs.iter().map(|&output| (output, position)));
    }

    fn current(&self, mut position: usize) -> usize {
        while self.moved_to[position] != position {
            position = self.moved_to[position];
        }
        position
    }

    /// The position of the unit that writes `value`, if that is in this block.
    fn producer(&self, value: ValueId) -> Option<usize> {
        self.producers.get(&value).map(|&position| self.current(position))
    }

    fn readers(&self, value: ValueId) -> impl DoubleEndedIterator<Item = usize> {
        self.readers.get(&value).into_iter().flatten().map(|&position| self.current(position))
    }

    /// The one unit that reads `value`, if there is just one.
    pub fn only_reader(&self, value: ValueId) -> Option<usize> {
        self.readers(value).next().filter(|&first| self.readers(value).all(|it| it == first))
    }

    /// The results of a group at `position` that need memory outside its kernel.
    pub fn outputs(&self, group: &Group<'m>, position: usize) -> Vec<Value<'m>> {
        let escaping = group.stages.iter().flat_map(|stage| {
            let escapes =
                |it: &Value<'_>| stage.in_place || self.readers(it.id).any(|at| at != position);
            stage.op.results().iter().filter(escapes)
        });
        escaping.collect()
    }
}
