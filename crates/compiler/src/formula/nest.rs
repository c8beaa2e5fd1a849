//! A loop nest, and the statements in its innermost loop.

pub use downhaul_dialects::kernel::LoopKind;
use downhaul_ir::{Extent, Extents, Op, OpId, Traits, Type, ValueId};
use foldhash::HashMap;

use super::{Formula, Formulas, Index, Node, ON_TRIP};
use crate::cost::{guess, latency, of_element};

#[derive(Clone, Debug, Default)]
pub struct Nest {
    /// Outermost first; variable `n` counts loop `n`. Folded loops come last.
    pub loops: Vec<Loop>,
    pub statements: Vec<Statement>,
    /// Nothing is written unless all hold. Only a nest of one store has any.
    pub guards: Vec<Guard>,
    /// Whether it overwrites some of what an earlier nest wrote.
    pub overlays: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loop {
    /// At least 2, or else open and never negative.
    pub extent: Extent,
    pub kind: LoopKind,
}

/// Holds if a coordinate is at least zero and below its bound.
#[derive(Clone, Debug)]
pub struct Guard {
    pub coordinate: Index,
    pub bound: Extent,
    /// How often the address holds the coordinate.
    pub stride: Extent,
}

#[derive(Clone, Debug)]
pub enum Statement {
    Store(Store),
    Fold(Fold),
}

/// Writes one element of each target, after all have been computed.
#[derive(Clone, Debug)]
pub struct Store {
    pub address: Index,
    pub writes: Vec<(ValueId, Node)>,
}

/// Starts accumulators at `inits`, replaces them by `next` on each trip of the folded loops, and
/// stores them at the end.
#[derive(Clone, Debug)]
pub struct Fold {
    pub address: Index,
    pub targets: Vec<ValueId>,
    pub inits: Vec<Node>,
    pub next: Vec<Node>,
    /// Stores after every trip instead.
    pub is_scan: bool,
}

/// One element of a tensor in memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub value: ValueId,
    pub address: Index,
}

impl Nest {
    /// How often the statements run.
    pub fn trips(&self) -> Extent {
        self.loops.iter().map(|each| each.extent).product()
    }

    /// How often the loops of one kind go round, taken together.
    pub fn trips_of(&self, kind: LoopKind) -> Extent {
        self.loops.iter().filter(|each| each.kind == kind).map(|each| each.extent).product()
    }

    pub fn extents(&self) -> Extents {
        self.loops.iter().map(|each| each.extent).collect()
    }

    /// How many of the outermost loops are free.
    pub fn free_prefix(&self) -> usize {
        self.loops.iter().take_while(|each| each.kind == LoopKind::Free).count()
    }

    /// How many of the outermost free loops make `rows` trips together, if any number does.
    pub fn row_loops(&self, rows: Extent) -> Option<usize> {
        let trips =
            |outer: usize| self.loops[..outer].iter().map(|each| each.extent).product::<Extent>();
        (0..=self.free_prefix()).find(|&outer| trips(outer) == rows)
    }

    pub fn folds(&self) -> impl Iterator<Item = &Fold> {
        self.statements.iter().filter_map(|statement| match statement {
            Statement::Fold(fold) => Some(fold),
            Statement::Store(_) => None,
        })
    }

    pub fn stores(&self) -> impl Iterator<Item = &Store> {
        self.statements.iter().filter_map(|statement| match statement {
            Statement::Store(store) => Some(store),
            Statement::Fold(_) => None,
        })
    }

    pub fn writes(&self) -> impl Iterator<Item = Access> {
        let stored = self
            .stores()
            .flat_map(|store| store.writes.iter().map(|write| (write.0, &store.address)));
        let folded = self
            .folds()
            .flat_map(|fold| fold.targets.iter().map(|&target| (target, &fold.address)));
        stored.chain(folded).map(|(value, address)| Access { value, address: address.clone() })
    }

    /// Whether each trip stores this very element.
    pub fn stores_at(&self, access: &Access) -> bool {
        let mut there = self.stores().filter(|store| store.address == access.address);
        there.any(|store| store.writes.iter().any(|write| write.0 == access.value))
    }

    /// The indices that the statements hold directly.
    pub fn indices(&self) -> impl Iterator<Item = &Index> {
        let guards = self.guards.iter().map(|guard| &guard.coordinate);
        let addresses = self.stores().map(|store| &store.address);
        addresses.chain(self.folds().map(|fold| &fold.address)).chain(guards)
    }
}

/// How many statements write each value.
pub fn count_writes(nests: &[Nest]) -> HashMap<ValueId, usize> {
    let mut counts = HashMap::default();
    for write in nests.iter().flat_map(Nest::writes) {
        *counts.entry(write.value).or_default() += 1;
    }
    counts
}

impl Formulas<'_> {
    /// Whether an address lies in this one of a tensor's rows, which have `size` elements.
    pub fn is_in_row(&self, address: &Index, row: Index, size: Extent) -> bool {
        let (low, high) = self.range(&(address.clone() - row * size));
        low.is_at_least(0) && high.is_below(size)
    }

    /// Every node that running the nest evaluates.
    pub fn nodes(&self, nest: &Nest) -> Vec<Node> {
        let atoms = nest.indices().flat_map(Index::terms).map(|(atom, _)| atom);
        let written = nest.stores().flat_map(|store| store.writes.iter().map(|write| write.1));
        let folded = nest.folds().flat_map(|fold| fold.inits.iter().chain(&fold.next).copied());
        self.reachable(atoms.chain(written).chain(folded))
    }

    pub fn loads(&self, nest: &Nest) -> Vec<Access> {
        let loads = self.nodes(nest).into_iter().filter_map(|node| match self.formula(node) {
            Formula::Load(value, address) => {
                Some(Access { value: *value, address: address.clone() })
            }
            _ => None,
        });
        loads.collect()
    }

    /// A rough measure of a nest's time: scalar ops, weighted by their cost.
    pub fn work(&self, nest: &Nest) -> i64 {
        guess(nest.trips()).saturating_mul(self.work_of_a_trip(nest))
    }

    pub fn work_of_a_trip(&self, nest: &Nest) -> i64 {
        self.weigh_a_trip(nest, of_element, |_| 1)
    }

    /// The same in the time of `f32` additions: a vector holds half as many elements of `f64`.
    pub fn time_of_a_trip(&self, nest: &Nest) -> i64 {
        self.weigh_a_trip(nest, latency, |node| if self.ty(node) == Type::F64 { 2 } else { 1 })
    }

    fn weigh_a_trip(
        &self,
        nest: &Nest,
        cost: fn(Op<'_>) -> i64,
        width: impl Fn(Node) -> i64,
    ) -> i64 {
        let costs = self.nodes(nest).into_iter().map(|node| match *self.formula(node) {
            Formula::Apply(op, _) => cost(self.module.op(op)) * width(node),
            Formula::Load(..) | Formula::Current(..) => width(node),
            _ => 0,
        });
        costs.sum::<i64>() + nest.statements.len() as i64
    }

    /// Bounds on how far from zero the terms of each index of a nest go.
    pub fn index_bounds(&self, nest: &Nest) -> Vec<Extents> {
        let nodes = self.nodes(nest);
        let indices =
            nodes.iter().filter_map(|&node| self.formula(node).index()).chain(nest.indices());
        let bounds = indices.map(|index| {
            let terms = index.terms().map(|(atom, scale)| self.range(&(Index::atom(atom) * scale)));
            let far = |(low, high): (Extent, Extent)| {
                if low.is_at_least(0) { high } else { high.max(-low) }
            };
            terms.chain([(index.constant, index.constant)]).map(far).collect()
        });
        bounds.collect()
    }

    /// Whether the vectors along a loop hold indices, and not only elements.
    pub fn has_lanes_of_indices(&self, nest: &Nest, number: usize) -> bool {
        self.nodes(nest).into_iter().any(|node| {
            let is_computed = matches!(
                self.formula(node),
                Formula::Quotient(..)
                    | Formula::Remainder(..)
                    | Formula::Position { .. }
                    | Formula::Iota(..)
            );
            is_computed && self.dependencies(node) & (1 << number | ON_TRIP) != 0
        })
    }

    /// The cost of the costliest chain of ops in which each needs the one before, within a trip.
    pub fn longest_chain(&self, nest: &Nest) -> i64 {
        let (mut nodes, mut chains) = (self.nodes(nest), HashMap::<Node, i64>::default());
        let stored: HashMap<ValueId, Node> =
            nest.stores().flat_map(|store| store.writes.iter().copied()).collect();
        // A node is interned after its operands, and a load after the statement that it reads.
        nodes.sort_unstable();
        for node in nodes {
            let chain = match self.formula(node) {
                Formula::Apply(op, operands) => {
                    let before = operands.iter().filter_map(|operand| chains.get(operand)).max();
                    before.unwrap_or(&0) + latency(self.module.op(*op))
                }
                Formula::Load(value, _) => {
                    *stored.get(value).and_then(|node| chains.get(node)).unwrap_or(&0)
                }
                _ => continue,
            };
            chains.insert(node, chain);
        }
        chains.into_values().max().unwrap_or(0)
    }

    /// If a fold just applies a commutative op to its accumulator and an input: those two. Its
    /// trips may then be taken in any order.
    pub fn commutative(&self, fold: &Fold) -> Option<(OpId, Node)> {
        let (&[next], false) = (&fold.next[..], fold.is_scan) else { return None };
        let Formula::Apply(op, operands) = self.formula(next) else { return None };
        let &[a, b] = &operands[..] else { return None };
        let is_state = |node| *self.formula(node) == Formula::Accumulator(fold.targets[0]);
        let (state, input) = if is_state(a) { (a, b) } else { (b, a) };
        let commutes = self.module.op(*op).has(Traits::COMMUTATIVE);
        (commutes && is_state(state) && self.dependencies(input) & ON_TRIP == 0)
            .then_some((*op, input))
    }

    /// The counter of one of a nest's loops.
    pub fn counter(&mut self, nest: &Nest, number: usize) -> Node {
        self.node(Formula::Variable { number: number as u32, extent: nest.loops[number].extent })
    }
}
