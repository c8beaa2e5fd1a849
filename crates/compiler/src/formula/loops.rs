//! Reshapes the loops of a nest without changing what it computes. Each step is a substitution
//! of new counters for the old ones, after which the index arithmetic simplifies again.

use std::ops::Range;

use downhaul_ir::{Extent, ValueId};
use foldhash::HashMap;

use super::{
    Access, Fold, Formula, Formulas, Guard, Index, Loop, LoopKind, Nest, Node, ROW, Statement,
    Store,
};

/// Replaces counters, and optionally accumulators.
struct Substitution<'a, 'm> {
    formulas: &'a mut Formulas<'m>,
    /// What each of the old loops' counters becomes.
    counters: &'a [Index],
    elements: HashMap<Node, Node>,
    atoms: HashMap<Node, Index>,
}

impl<'m> Formulas<'m> {
    /// Splits loops so that divisions disappear, and joins loops that only ever count together.
    pub fn normalize(&mut self, mut nest: Nest) -> Nest {
        while let Some((number, inner)) = self.useful_split(&nest) {
            nest = self.split(&nest, number, inner);
        }
        for outer in (1..nest.loops.len()).rev().map(|inner| inner - 1) {
            if self.count_together(&nest, outer) {
                let mut loops = nest.loops.clone();
                let inner = loops.remove(outer + 1);
                loops[outer].extent *= inner.extent;
                let mut counters = self.counters(&loops);
                counters.insert(outer, 0.into());
                nest = self.renumber(&nest, loops, &counters);
            }
        }
        nest
    }

    /// Makes two loops of one, the second of `inner` trips.
    pub fn split(&mut self, nest: &Nest, number: usize, inner: Extent) -> Nest {
        let mut loops = nest.loops.clone();
        loops.insert(number + 1, Loop { extent: inner, ..loops[number] });
        loops[number].extent = loops[number].extent.div_floor(inner);
        let mut counters = self.counters(&loops);
        counters[number] = counters[number].clone() * inner + counters.remove(number + 1);
        self.renumber(nest, loops, &counters)
    }

    /// Makes one loop of the first two, which are of one kind.
    pub fn join_outermost(&mut self, nest: &Nest) -> Nest {
        let mut loops = nest.loops[1..].to_vec();
        loops[0].extent *= nest.loops[0].extent;
        let mut counters = self.counters(&loops);
        let both = self.delinearize(counters[0].clone(), &nest.extents()[..2]);
        counters.splice(..1, both);
        self.renumber(nest, loops, &counters)
    }

    /// The nest for only some trips of a free loop.
    pub fn restrict(&mut self, nest: &Nest, number: usize, trips: Range<Extent>) -> Nest {
        let mut loops = nest.loops.clone();
        loops[number].extent = trips.end - trips.start;
        loops.retain(|each| each.extent != 1);
        let mut counters = self.counters(&loops);
        if counters.len() < nest.loops.len() {
            counters.insert(number, 0.into());
        }
        counters[number] = counters[number].clone() + trips.start;
        self.renumber(nest, loops, &counters)
    }

    /// Puts the loops in a new order, given by their old numbers.
    pub fn reorder(&mut self, nest: &Nest, order: &[usize]) -> Nest {
        if order.is_sorted() {
            return nest.clone();
        }
        let loops: Vec<Loop> = order.iter().map(|&old| nest.loops[old]).collect();
        let mut counters = vec![Index::default(); order.len()];
        for (counter, &old) in self.counters(&loops).into_iter().zip(order) {
            counters[old] = counter;
        }
        self.renumber(nest, loops, &counters)
    }

    /// What remains of a nest for one row, once [`ROW`] counts its outermost loops. `None` unless
    /// some of those loops make `rows` trips together.
    pub fn within_row(&mut self, nest: &Nest, rows: Extent) -> Option<Nest> {
        let (extents, outer) = (nest.extents(), nest.row_loops(rows)?);
        let (row, loops) = (self.variable(ROW, rows), nest.loops[outer..].to_vec());
        let mut counters = self.delinearize(row, &extents[..outer]);
        counters.extend(self.counters(&loops));
        Some(self.renumber(nest, loops, &counters))
    }

    /// What an index will be `trips` trips later in one of a nest's loops, which wraps round.
    pub fn later(&mut self, nest: &Nest, index: &Index, number: usize, trips: i64) -> Index {
        let mut counters = self.counters(&nest.loops);
        let ahead = counters[number].clone() + trips;
        counters[number] = self.divide(&ahead, nest.loops[number].extent).1;
        Substitution::new(self, &counters).index(index)
    }

    /// Makes each trip of the innermost loop, which is free, do the work of `factor`. Also gives
    /// the copies of some other accesses.
    pub fn unroll_innermost(
        &mut self,
        nest: &Nest,
        factor: i64,
        accesses: &[Access],
    ) -> (Nest, Vec<Access>) {
        let (mut loops, last) = (nest.loops.clone(), nest.loops.len() - 1);
        loops[last].extent = loops[last].extent.div_floor(factor);
        loops.pop_if(|innermost| innermost.extent == 1);
        let (mut statements, mut copies) = (vec![Vec::new(); nest.statements.len()], Vec::new());
        for offset in 0..factor {
            let mut counters = self.counters(&loops);
            counters.resize(last + 1, 0.into());
            counters[last] = counters[last].clone() * factor + offset;
            let mut substitution = Substitution::new(self, &counters);
            for (old, new) in nest.statements.iter().zip(&mut statements) {
                new.push(substitution.statement(old));
            }
            copies.extend(
                accesses
                    .iter()
                    .map(|old| Access { address: substitution.index(&old.address), ..*old }),
            );
        }
        (Nest { loops, statements: statements.concat(), ..nest.clone() }, copies)
    }

    /// Turns the folds of a nest into stores of the whole chain of their steps.
    pub fn unroll_folds(&mut self, nest: &Nest) -> Nest {
        if nest.folds().next().is_none() {
            return nest.clone();
        }
        debug_assert_eq!(nest.stores().count(), 0, "folds are unrolled before nests are merged");
        let (kept, folded) = nest.loops.split_at(nest.free_prefix());
        let (trips, mut statements) = (written_out(nest.trips_of(LoopKind::Folded)), Vec::new());
        for fold in nest.folds() {
            let mut state = fold.inits.clone();
            for trip in 0..trips {
                let mut counters = self.counters(kept);
                counters.extend(self.counters_at(folded, trip));
                let mut step = Substitution::new(self, &counters);
                for (&target, &value) in fold.targets.iter().zip(&state) {
                    step.elements.insert(step.formulas.node(Formula::Accumulator(target)), value);
                }
                state = step.elements(&fold.next);
                if fold.is_scan || trip == trips - 1 {
                    let writes = fold.targets.iter().copied().zip(state.iter().copied()).collect();
                    let address = step.index(&fold.address);
                    statements.push(Statement::Store(Store { address, writes }));
                }
            }
        }
        Nest { loops: kept.to_vec(), statements, guards: Vec::new(), overlays: nest.overlays }
    }

    /// A nest without loops for each trip.
    pub fn unroll(&mut self, nest: &Nest) -> Vec<Nest> {
        let nest = self.unroll_folds(nest);
        let trip = |trip| {
            let counters = self.counters_at(&nest.loops, trip);
            self.renumber(&nest, Vec::new(), &counters)
        };
        (0..written_out(nest.trips())).map(trip).collect()
    }

    /// A loop, and a length for its inner part, that would make some division exact.
    fn useful_split(&self, nest: &Nest) -> Option<(usize, Extent)> {
        self.nodes(nest).into_iter().find_map(|node| {
            let (Formula::Quotient(index, divisor) | Formula::Remainder(index, divisor)) =
                self.formula(node)
            else {
                return None;
            };
            index.terms().find_map(|(atom, scale)| {
                let &Formula::Variable { number, extent } = self.formula(atom) else { return None };
                let inner = divisor.div_exact(if scale.is_at_most(0) { -scale } else { scale })?;
                let outer = extent.div_exact(inner)?;
                let is_proper = [inner, outer].iter().all(|&part| part != 1 && part.is_at_least(0));
                (is_proper && number != ROW && nest.loops.len() + 1 < ROW as usize)
                    .then_some((number as usize, inner))
            })
        })
    }

    /// Whether every index steps through loop `outer` and the next as through one loop.
    fn count_together(&mut self, nest: &Nest, outer: usize) -> bool {
        let (a, b) = (self.counter(nest, outer), self.counter(nest, outer + 1));
        let (inner, nodes) = (nest.loops[outer + 1], self.nodes(nest));
        let mut indices =
            nodes.iter().filter_map(|&node| self.formula(node).index()).chain(nest.indices());
        nest.loops[outer].kind == inner.kind
            && indices.all(|index| index.coefficient(a) == index.coefficient(b) * inner.extent)
    }

    fn counters(&mut self, loops: &[Loop]) -> Vec<Index> {
        loops.iter().zip(0..).map(|(each, number)| self.variable(number, each.extent)).collect()
    }

    fn counters_at(&mut self, loops: &[Loop], trip: i64) -> Vec<Index> {
        self.delinearize(trip.into(), &loops.iter().map(|each| each.extent).collect::<Vec<_>>())
    }

    fn renumber(&mut self, nest: &Nest, loops: Vec<Loop>, counters: &[Index]) -> Nest {
        let mut substitution = Substitution::new(self, counters);
        let statements = nest.statements.iter().map(|old| substitution.statement(old)).collect();
        let guards = nest
            .guards
            .iter()
            .map(|guard| Guard { coordinate: substitution.index(&guard.coordinate), ..*guard });
        Nest { loops, statements, guards: guards.collect(), overlays: nest.overlays }
    }
}

impl<'a, 'm> Substitution<'a, 'm> {
    fn new(formulas: &'a mut Formulas<'m>, counters: &'a [Index]) -> Self {
        Self { formulas, counters, elements: HashMap::default(), atoms: HashMap::default() }
    }

    fn statement(&mut self, statement: &Statement) -> Statement {
        match statement {
            Statement::Store(store) => {
                let write = |&(target, node): &(ValueId, Node)| (target, self.element(node));
                Statement::Store(Store {
                    writes: store.writes.iter().map(write).collect(),
                    address: self.index(&store.address),
                })
            }
            Statement::Fold(fold) => Statement::Fold(Fold {
                address: self.index(&fold.address),
                targets: fold.targets.clone(),
                inits: self.elements(&fold.inits),
                next: self.elements(&fold.next),
                is_scan: fold.is_scan,
            }),
        }
    }

    fn elements(&mut self, nodes: &[Node]) -> Vec<Node> {
        nodes.iter().map(|&node| self.element(node)).collect()
    }

    fn element(&mut self, node: Node) -> Node {
        if let Some(&done) = self.elements.get(&node) {
            return done;
        }
        let formula = match self.formulas.formula(node).clone() {
            Formula::Load(value, address) => Formula::Load(value, self.index(&address)),
            Formula::Current(value, address) => Formula::Current(value, self.index(&address)),
            Formula::Apply(op, operands) => Formula::Apply(op, self.elements(&operands).into()),
            Formula::Iota(index, ty) => {
                let index = self.index(&index);
                return self.formulas.iota(index, ty);
            }
            _ => return node,
        };
        let done = self.formulas.node(formula);
        self.elements.insert(node, done);
        done
    }

    fn index(&mut self, index: &Index) -> Index {
        let sum = index
            .terms()
            .fold(index.constant.into(), |sum: Index, (atom, scale)| sum + self.atom(atom) * scale);
        self.formulas.recombine(sum)
    }

    fn atom(&mut self, atom: Node) -> Index {
        if let Some(done) = self.atoms.get(&atom) {
            return done.clone();
        }
        let done = match self.formulas.formula(atom).clone() {
            Formula::Variable { number, .. } if number != ROW => {
                self.counters[number as usize].clone()
            }
            Formula::Quotient(index, divisor) => self.divide(&index, divisor).0,
            Formula::Remainder(index, divisor) => self.divide(&index, divisor).1,
            Formula::Position { element, min, max } => {
                let element = self.element(element);
                self.formulas.position(element, min, max)
            }
            _ => Index::atom(atom),
        };
        self.atoms.insert(atom, done.clone());
        done
    }

    fn divide(&mut self, index: &Index, divisor: Extent) -> (Index, Index) {
        let index = self.index(index);
        self.formulas.divide(&index, divisor)
    }
}

fn written_out(trips: Extent) -> i64 {
    trips.known().expect("a loop of an open length is never unrolled")
}
