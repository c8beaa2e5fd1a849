//! Joins the nests of a kernel that can share their loops.

use downhaul_ir::ValueId;
use foldhash::HashMap;

use crate::formula::{Formulas, Nest};

/// Moves each nest up into an earlier one with the same loops, if it needs from that one only the
/// element just computed.
pub fn merge(nests: Vec<Nest>, formulas: &Formulas<'_>) -> Vec<Nest> {
    let mut writes: HashMap<ValueId, usize> = HashMap::default();
    nests
        .iter()
        .flat_map(Nest::writes)
        .for_each(|write| *writes.entry(write.value).or_default() += 1);
    let mut merged: Vec<Nest> = Vec::new();
    // The last nest that writes each value.
    let mut writers: HashMap<ValueId, usize> = HashMap::default();
    for nest in nests {
        let loads = formulas.loads(&nest);
        let earliest = loads.iter().filter_map(|load| writers.get(&load.value)).copied().max();
        let accepts = |&position: &usize| {
            let (host, folds) = (&merged[position], |nest: &Nest| nest.folds().next().is_some());
            let mut from_host =
                loads.iter().filter(|load| writers.get(&load.value) == Some(&position));
            host.extents() == nest.extents()
                && !(host.overlays || nest.overlays)
                && (host.loops == nest.loops || folds(host) != folds(&nest))
                && from_host.all(|load| writes[&load.value] == 1 && host.stores_at(load))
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
