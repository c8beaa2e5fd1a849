//! What the runtime must know of a compiled module besides its code.

use downhaul_dialects::downhaul::{Dispatch, Table};
use downhaul_ir::attr::{AttrKind, I64};
use downhaul_ir::{Attr, Builder, Dense, Mapping, Module, Op};
use downhaul_runtime::Routine;
use foldhash::HashMap;

use crate::routines;

/// A module's routines and its `downhaul.table`, which lowering drops.
#[derive(Default)]
pub struct Manifest {
    pub routines: Vec<Routine>,
    pub constants: Vec<Dense>,
    pub arena_bytes: usize,
    /// Pairs of an argument and a result that a caller may give the same memory, to save a copy.
    pub handovers: Vec<[usize; 2]>,
}

impl Manifest {
    pub fn of(module: &Module) -> Self {
        let routines = routines::defined(module).map(routines::read).collect();
        let Some(table) = table_of(module) else { return Self { routines, ..Self::default() } };
        let dense = |constant: &Attr| match constant {
            Attr::Dense(dense) => Dense::clone(dense),
            _ => unreachable!("a table holds its constants"),
        };
        Self {
            routines,
            constants: table.constants().into_iter().map(dense).collect(),
            arena_bytes: table.arena() as usize,
            handovers: table.handovers().iter().map(|pair| pair.map(|at| at as usize)).collect(),
        }
    }

    /// Copies the manifest of `placed` into the module that has its code, and tells each dispatch
    /// there the number by which the runtime knows its routine.
    pub(crate) fn carry_over(placed: &Module, generated: &mut Module) {
        let names = routines::defined(placed).map(routines::name_of);
        let numbers: HashMap<Option<&str>, i64> = names.zip(0..).collect();
        let mut calls = Vec::new();
        crate::analysis::entry_of(generated).walk(&mut |op| {
            let routine = op.get().and_then(Dispatch::routine);
            calls.extend(numbers.get(&routine).map(|&number| (op.id, number)));
        });
        for (dispatch, number) in calls {
            generated.set_attr(dispatch, "number", Some(I64::write(number)));
        }
        let mut b = Builder::at_top(generated);
        for op in routines::defined(placed).chain(table_of(placed).as_deref().copied()) {
            b.import(op, &mut Mapping::default());
        }
    }
}

pub(crate) fn table_of(placed: &Module) -> Option<Table<'_>> {
    placed.body().ops().find_map(Op::get)
}
