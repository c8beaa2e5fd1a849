//! Makes a placed function read the clock after each dispatch. The time since the reading before
//! goes to that dispatch, so control flow and inline copies count with what follows them.

use downhaul_dialects::downhaul::{Buffer, Dispatch};
use downhaul_ir::attr::{AttrKind, I64};
use downhaul_ir::{Builder, Module, OpId, Type};
use downhaul_runtime::Routine;
use foldhash::{HashMap, HashSet};

use super::steps::dispatches;
use crate::routines::Routines;

/// The counters take the slot after the function's `parameters`, which are its inputs and results.
pub fn insert(placed: &mut Module, parameters: usize) {
    let (slot, dispatches) = (parameters as i64 + 1, dispatches(placed));
    let Some(&first) = dispatches.first() else { return };
    let entry = crate::analysis::entry_of(placed);
    let (context, pointers) = (first.context().id, first.table().id);
    let table = entry.body().entry().arguments().at(1).id;
    // The clock starts as soon as there is room to pass pointers in.
    let marks = first.table().op().into_iter().chain(dispatches.iter().map(|&it| *it));
    let counters: HashMap<OpId, usize> = marks.map(|op| op.id).zip(0..).collect();
    let (mut constants, mut blocks, mut seen) = (Vec::new(), Vec::new(), HashSet::default());
    entry.walk(&mut |op| {
        let constant = op.get::<Buffer>().filter(|it| it.slot() >= slot);
        constants.extend(constant.map(|it| (op.id, it.slot())));
        let block = op.block().map(|it| it.id).filter(|_| counters.contains_key(&op.id));
        blocks.extend(block.filter(|&block| seen.insert(block)));
    });
    for (buffer, slot) in constants {
        placed.set_attr(buffer, "slot", Some(I64::write(slot + 1)));
    }
    let mut routines = Routines::beside(placed);
    let ty = Type::memref(&[(counters.len() * size_of::<[u64; 2]>()) as i64], Type::I8);
    for block in blocks {
        for op in placed.take_ops(block) {
            placed.append(block, op);
            let Some(&counter) = counters.get(&op) else { continue };
            let b = &mut Builder::new(placed, block);
            let memory = Buffer::build(b, table, slot, None, ty);
            let lap = routines.add(Routine::Lap { counter }, b.location);
            b.create(Dispatch::of_routine([context, pointers], &lap, &[], &[memory]));
        }
    }
    routines.define(&mut Builder::at_top(placed));
}
