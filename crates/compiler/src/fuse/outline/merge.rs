//! Joins the nests of a kernel that can share their loops.

use downhaul_ir::ValueId;
use foldhash::{HashMap, HashSet};

use crate::cost::guess;
use crate::formula::{Formulas, Nest, count_writes};

/// A processor prefetches about this many streams, and has a register for the address of fewer.
const MOST_STREAMS: usize = 20;
/// A shorter nest is over before a prefetcher would help.
const LONG_NEST: i64 = 128;

/// Moves each nest up into an earlier one with the same loops, if it needs from that one only the
/// element just computed. If the kernel `may_wait` for one nest before the next, none gets too wide.
pub fn merge(nests: Vec<Nest>, may_wait: bool, formulas: &Formulas<'_>) -> Vec<Nest> {
    let writes = count_writes(&nests);
    let mut merged: Vec<Nest> = Vec::new();
    // The last nest that writes each value.
    let mut writers: HashMap<ValueId, usize> = HashMap::default();
    for nest in nests {
        let loads = formulas.loads(&nest);
        let earliest = loads.iter().filter_map(|load| writers.get(&load.value)).copied().max();
        let own = (may_wait && guess(nest.trips()) >= LONG_NEST).then(|| streams(&nest, formulas));
        let accepts = |&position: &usize| {
            let (host, folds) = (&merged[position], |nest: &Nest| nest.folds().next().is_some());
            let mut from_host =
                loads.iter().filter(|load| writers.get(&load.value) == Some(&position));
            host.extents() == nest.extents()
                && !(host.overlays || nest.overlays)
                && (host.loops == nest.loops || folds(host) != folds(&nest))
                && from_host.all(|load| writes[&load.value] == 1 && host.stores_at(load))
                && own
                    .as_ref()
                    .is_none_or(|own| streams(host, formulas).union(own).count() <= MOST_STREAMS)
        };
        let position =
            (earliest.unwrap_or(0)..merged.len()).rev().find(accepts).unwrap_or(merged.len());
        for write in nest.writes() {
            writers
                .entry(write.value)
                .and_modify(|last| *last = position.max(*last))
                .or_insert(position);
        }
        match merged.get_mut(position) {
            Some(host) if host.folds().next().is_some() => host.statements.extend(nest.statements),
            Some(host) => {
                host.loops = nest.loops;
                host.statements.extend(nest.statements);
            }
            None => merged.push(nest),
        }
    }
    merged
}

/// The tensors that a nest runs through.
fn streams(nest: &Nest, formulas: &Formulas<'_>) -> HashSet<ValueId> {
    let innermost = 1 << nest.loops.len() >> 1;
    let accesses = formulas.loads(nest).into_iter().chain(nest.writes());
    accesses
        .filter(|access| formulas.index_dependencies(&access.address) & innermost != 0)
        .map(|access| access.value)
        .collect()
}
