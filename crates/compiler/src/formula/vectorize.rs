//! Chooses which loop of a nest runs across the lanes of a vector.

use super::{Formulas, Index, LoopKind, Nest, Node, ON_TRIP, Term};

/// What finishing a fold across lanes costs, in the time of one vector op.
const HORIZONTAL_COST: f64 = 8.0;

impl Formulas<'_> {
    /// The loop whose vectorisation is estimated to be fastest, if any beats scalar code.
    pub fn vector_loop(&mut self, nest: &Nest, lanes: i64) -> Option<usize> {
        let (nodes, all_commute) =
            (self.nodes(nest), nest.folds().all(|it| it.commutative.is_some()));
        let innermost = nest.loops.len().checked_sub(1)?;
        let mut best = (self.trip_cost(nest, &nodes, innermost, 1), None);
        for (number, each) in nest.loops.iter().enumerate().rev() {
            let guards = nest.stores().flat_map(|store| &store.guards);
            let is_guarded =
                guards.into_iter().any(|it| self.index_dependencies(&it.0) >> number & 1 != 0);
            let finish = match each.kind {
                LoopKind::Free if !is_guarded => 0.0,
                LoopKind::Folded if all_commute => {
                    HORIZONTAL_COST / nest.trips_of(each.kind) as f64
                }
                _ => continue,
            };
            let used = each.extent as f64 / (each.extent as u64).div_ceil(lanes as u64) as f64;
            let cost = self.trip_cost(nest, &nodes, number, lanes.min(each.extent)) / used + finish;
            if cost < best.0 {
                best = (cost, Some(number));
            }
        }
        best.1
    }

    /// By how much an address grows on each trip of a loop, unless that varies.
    pub fn stride(&self, address: &Index, number: usize) -> Option<i64> {
        let mut varying =
            address.terms().filter(|term| self.dependencies(term.0) >> number & 1 != 0);
        varying.try_fold(0, |_, (atom, scale)| {
            matches!(self.term(atom), Term::Variable { .. }).then_some(scale)
        })
    }

    /// The cost of running the statements once, with `lanes` trips of loop `number` at a time.
    fn trip_cost(&self, nest: &Nest, nodes: &[Node], number: usize, lanes: i64) -> f64 {
        let access = |address: &Index| match self.stride(address, number) {
            Some(0 | 1) => 1.0,
            _ if lanes == 1 => 1.0,
            Some(-1..=4) => lanes as f64 / 2.0,
            _ => lanes as f64 * 1.5,
        };
        let varies = |node: &&Node| self.dependencies(**node) & (1 << number | ON_TRIP) != 0;
        let computed = nodes.iter().filter(varies).map(|&node| match self.term(node) {
            Term::Load(_, address) | Term::Current(_, address) => access(address),
            Term::Apply(op, _) => crate::cost::of_element(self.module.op(*op)) as f64,
            Term::Quotient(..) | Term::Remainder(..) => 4.0,
            _ => 0.5,
        });
        let folded = nest.trips_of(LoopKind::Folded) as f64;
        let finished =
            nest.folds().map(|it| access(&it.address) / if it.is_scan { 1.0 } else { folded });
        computed.chain(nest.stores().map(|store| access(&store.address))).chain(finished).sum()
    }
}
