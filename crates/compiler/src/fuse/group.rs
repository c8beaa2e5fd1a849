//! Groups the roots of one block into kernels, and orders them.
//!
//! Roots arrive in program order. A root pulls down the kernels that it reads, if nothing else
//! has read them yet and they fit; otherwise it moves up into a kernel that everything it needs
//! precedes. Neither move can make a cycle.

use downhaul_ir::{Block, Op, Value, ValueId};
use foldhash::{HashMap, HashSet};

use super::fit::{Fit, Root};
use super::product::Product;
use super::{Fusion, GROUP_KERNELS, is_control_flow, is_filled, is_routine, updated};
use crate::analysis::constants::{dense_of, splat_of};
use crate::analysis::{holder, is_sizing};
use crate::cost::{elements, fusion};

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
    /// Control flow, an op on sizes or cells, or the block's terminator.
    Control(Op<'m>),
}

pub struct Group<'m> {
    /// Each after those that it reads.
    pub roots: Vec<Root<'m>>,
    pub fit: Fit,
}

#[derive(Default)]
pub struct Sequence<'m> {
    /// `None` where a unit has moved away.
    pub units: Vec<Option<Unit<'m>>>,
    /// Where each unit has moved to; its own position if it has not.
    pub moved_to: Vec<usize>,
    /// Whether some later unit must stay after this one.
    is_pinned: Vec<bool>,
    producers: HashMap<ValueId, usize>,
    readers: HashMap<ValueId, Vec<usize>>,
    last_scalar_kernel: Option<usize>,
    /// The position of the last op on sizes, above which nothing may move.
    floor: usize,
}

impl<'m> Fusion<'m> {
    pub(super) fn group(&mut self, block: Block<'m>, in_loop: bool) -> Sequence<'m> {
        let mut sequence = Sequence::default();
        for op in block.ops() {
            let stored = op.results().first().filter(|&result| self.storage.is_stored(result));
            if let Some(product) = self.products.of(op) {
                if product.dot == op {
                    let position = sequence.push(Unit::Product(product.clone()));
                    sequence.record(
                        position,
                        &Vec::from_iter(product.inputs().map(|value| value.id)),
                        &[product.result.id],
                        &[],
                    );
                }
            } else if is_routine(op) {
                let position = sequence.push(Unit::Routine(op));
                sequence.record(position, &self.stored_inputs(op), op.results().ids, &[]);
            } else if is_sizing(op) {
                sequence.floor = sequence.push(Unit::Control(op));
                sequence.record(sequence.floor, &self.stored_inputs(op), op.results().ids, &[]);
            } else if is_control_flow(op) || Some(op) == block.terminator() {
                let overwritten: Vec<_> =
                    op.operands().iter().map(|operand| holder(operand).id).collect();
                let position = sequence.push(Unit::Control(op));
                sequence.record(position, &self.stored_inputs(op), op.results().ids, &overwritten);
            } else if let Some(constant) = stored.filter(|&value| dense_of(value).is_some()) {
                if is_filled(constant) {
                    let position = sequence.push(Unit::Fill(op));
                    sequence.record(position, &[], op.results().ids, &[]);
                }
            } else if stored.is_some() {
                let (root, fit) = self.root(op, in_loop);
                self.add_root(&mut sequence, root, fit);
            }
        }
        sequence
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
            updated(op).filter(|_| self.storage.is_in_place(op)).map(|value| value.id).collect();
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

    fn add_root(&mut self, sequence: &mut Sequence<'m>, root: Root<'m>, mut fit: Fit) {
        let (op, inputs) = (root.op, root.inputs.clone());
        let overwritten: Vec<ValueId> =
            updated(op).filter(|_| root.in_place).map(|value| value.id).collect();
        let mut producers: Vec<usize> =
            inputs.iter().filter_map(|&input| sequence.producer(input)).collect();
        producers.sort_unstable_by(|a, b| b.cmp(a));
        producers.dedup();

        let (mut pulled, mut roots) = (Vec::new(), Vec::new());
        for &producer in &producers {
            if !sequence.is_pinned[producer]
                && let Some(joint) = self.joint_fit(sequence, producer, &root, &fit, &roots)
                && let Some(Unit::Kernel(mut group)) = sequence.units[producer].take()
            {
                group.roots.append(&mut roots);
                (fit, roots) = (joint, group.roots);
                pulled.push(producer);
            }
        }

        let earlier_readers = overwritten.iter().flat_map(|&value| sequence.readers(value));
        let earliest =
            producers.iter().copied().chain(earlier_readers).fold(sequence.floor, usize::max);
        let large = inputs
            .iter()
            .filter(|&&input| fusion::repays_common_kernel(elements(op.module.value(input).ty())));
        let siblings = large.filter_map(|&input| sequence.readers(input).next_back());
        let scalars = sequence
            .last_scalar_kernel
            .filter(|_| fit.is_scalar)
            .map(|last| sequence.current(last));
        let hosts = producers.first().copied().into_iter().chain(siblings).chain(scalars);
        let host = hosts
            .filter(|&host| pulled.is_empty() && host >= earliest)
            .find_map(|host| Some((host, self.joint_fit(sequence, host, &root, &fit, &[])?)));

        let position = match host {
            Some((host, joint)) => {
                let Some(Unit::Kernel(group)) = &mut sequence.units[host] else {
                    unreachable!("only kernels fit");
                };
                group.fit = joint;
                group.roots.push(root);
                host
            }
            None => {
                roots.push(root);
                sequence.push(Unit::Kernel(Group { roots, fit }))
            }
        };
        pulled.into_iter().for_each(|old| sequence.moved_to[old] = position);
        if matches!(&sequence.units[position], Some(Unit::Kernel(group)) if group.fit.is_scalar) {
            sequence.last_scalar_kernel = sequence.last_scalar_kernel.max(Some(position));
        }
        sequence.record(position, &inputs, op.results().ids, &overwritten);
    }

    /// How the kernel at `position` would fit with `root` and the `others` already joined to it.
    fn joint_fit(
        &mut self,
        sequence: &Sequence<'m>,
        position: usize,
        root: &Root<'m>,
        fit: &Fit,
        others: &[Root<'m>],
    ) -> Option<Fit> {
        let Some(Unit::Kernel(group)) = &sequence.units[position] else { return None };
        let is_local = |value| sequence.producer(value) == Some(position);
        let joint = Some(group.fit.with(fit))
            .filter(|joint| joint.is_viable() && self.options.allows(&GROUP_KERNELS))?;
        let joint = joint.reading(root, is_local, &mut self.formulas);
        // Only scalar kernels mix updates in place with other roots.
        let clashes = || {
            let joined = || others.iter().chain([root]);
            group.roots.iter().any(|a| joined().any(|b| a.clashes_with(b) || b.clashes_with(a)))
        };
        (joint.is_viable() && !(joint.is_scalar && clashes())).then_some(joint)
    }
}

impl Group<'_> {
    pub fn reads_in_step(&self, value: Value<'_>) -> bool {
        self.roots.iter().all(|root| root.reads_in_step(value))
    }
}

impl<'m> Sequence<'m> {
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
            inputs.iter().filter_map(|&input| self.producer(input)).chain(readers).collect();
        before
            .into_iter()
            .filter(|&other| other != position)
            .for_each(|other| self.is_pinned[other] = true);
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
        self.readers(value)
            .next()
            .filter(|&first| self.readers(value).all(|reader| reader == first))
    }

    /// The results of a group at `position` that need memory outside its kernel.
    pub fn outputs(&self, group: &Group<'m>, position: usize) -> Vec<Value<'m>> {
        let escaping = group.roots.iter().flat_map(|root| {
            let escapes = |result: &Value<'_>| {
                root.in_place || self.readers(result.id).any(|at| at != position)
            };
            root.op.results().iter().filter(escapes)
        });
        escaping.collect()
    }
}
