//! What the runtime must know of a compiled module besides its code.

mod sizes;

use downhaul_dialects::downhaul::{Dispatch, Section, Table};
use downhaul_ir::attr::{AttrKind, I64};
use downhaul_ir::{Attr, Builder, Dense, Mapping, Module, Op};
use downhaul_runtime::{Routine, Sizes};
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
    pub sizes: Sizes,
}

impl Manifest {
    pub fn of(module: &Module) -> Self {
        let Some(table) = table_of(module) else {
            let routines = routines::defined(module).map(routines::read).collect();
            return Self { routines, ..Self::default() };
        };
        let (sizes, routines) = sizes::of(table);
        let dense = |constant: &Attr| match constant {
            Attr::Dense(dense) => Dense::clone(dense),
            _ => unreachable!("a table holds its constants"),
        };
        Self {
            routines,
            sizes,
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
        let set_up = placed.body().ops().filter(|op| op.is::<Section>() || op.is::<Table>());
        for op in routines::defined(placed).chain(set_up) {
            b.import(op, &mut Mapping::default());
        }
    }
}

pub(crate) fn table_of(placed: &Module) -> Option<Table<'_>> {
    placed.body().ops().find_map(Op::get)
}
