//! Makes a placed function read the clock after each dispatch. The time since the reading before
//! goes to that dispatch, so control flow and inline copies count with what follows them.

use downhaul_dialects::downhaul::{Buffer, Dispatch};
use downhaul_dialects::routine;
use downhaul_ir::attr::{AttrKind, I64};
use downhaul_ir::{Attr, Builder, Module, OpId, Type};
use downhaul_tensor::{ElementType, TensorType};
use foldhash::{HashMap, HashSet};

use super::steps::dispatches;
use crate::Compiled;
use crate::manifest::table_of;
use crate::routines::Routines;
use crate::signature::Parameter;

/// A copy of the program, whose last result is the counters.
pub fn inserted(placed: &Compiled) -> Compiled {
    let (mut signature, mut module) = (placed.signature.clone(), placed.module.clone());
    let ty = TensorType::new(ElementType::Unsigned(64), [dispatches(&module).len() + 1, 2]);
    let table = table_of(&placed.module).expect("a placed module has a table");
    let outputs = [table.outputs(), &[Type::from(&ty)]].concat();
    module.set_attr(
        table.id,
        "buffers",
        Some(Attr::Type(Type::function(table.inputs(), &outputs))),
    );
    signature.outputs.push(Parameter {
        name: "downhaul.laps".into(),
        ty,
        open: Vec::new(),
        is_donated: false,
        tiling: None,
    });
    insert(&mut module, (table.inputs().len() + outputs.len()) as i64);
    Compiled { signature, module }
}

/// The counters take `slot`, and the constants move up.
fn insert(placed: &mut Module, slot: i64) {
    let dispatches = dispatches(placed);
    let Some(&first) = dispatches.first() else { return };
    let entry = crate::analysis::entry_of(placed);
    let (context, pointers) = (first.context().id, first.table().id);
    let table = entry.body().entry().arguments().at(1).id;
    // The clock starts as soon as there is room to pass pointers in.
    let marks = first.table().op().into_iter().chain(dispatches.iter().map(|&dispatch| *dispatch));
    let counters: HashMap<OpId, usize> = marks.map(|op| op.id).zip(0..).collect();
    let (mut constants, mut blocks, mut seen) = (Vec::new(), Vec::new(), HashSet::default());
    entry.walk(&mut |op| {
        let constant = op.get::<Buffer>().filter(|buffer| buffer.slot() >= slot);
        constants.extend(constant.map(|buffer| (op.id, buffer.slot())));
        let block = op.block().map(|block| block.id).filter(|_| counters.contains_key(&op.id));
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
            let lap = routines.add(routine::Lap::state("", counter as i64), b.location);
            b.create(Dispatch::of_routine([context, pointers], &lap, &[], &[memory], None));
        }
    }
    routines.define(&mut Builder::at_top(placed));
}
