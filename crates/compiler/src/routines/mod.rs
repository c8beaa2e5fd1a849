//! Between the runtime's descriptions of routines and the ops of the `routine` dialect.

mod read;
mod write;

use downhaul_dialects::routine::IsRoutine;
use downhaul_ir::attr::{AttrKind, Str};
use downhaul_ir::{Builder, Location, Module, Op};
use downhaul_runtime::Routine;
use foldhash::{HashMap, HashSet};

pub use self::read::{call_site, read};
pub use self::write::site;

/// The routines that a module defines, in order.
pub fn defined(module: &Module) -> impl Iterator<Item = Op<'_>> {
    module.body().ops().filter(|op| op.interface::<IsRoutine>().is_some())
}

/// The routine that a valid launch or dispatch names.
pub fn called_by(caller: Op<'_>) -> Option<Routine> {
    match caller.attr("routine")? {
        downhaul_ir::Attr::Symbol(name) => caller.symbol(name).map(read),
        _ => None,
    }
}

pub fn name_of(symbol: Op<'_>) -> Option<&str> {
    symbol.attr("sym_name").and_then(Str::read)
}

/// The routines that a stage adds to a module. Equal ones are defined once.
pub struct Routines {
    names: HashMap<Routine, String>,
    added: Vec<(Routine, Location)>,
    taken: HashSet<String>,
}

impl Routines {
    /// Their names will differ from those of `module`'s symbols.
    pub fn beside(module: &Module) -> Self {
        let taken = module.body().ops().filter_map(name_of).map(String::from).collect();
        Self { names: HashMap::default(), added: Vec::new(), taken }
    }

    /// The name of a routine that is first needed at `location`.
    pub fn add(&mut self, routine: Routine, location: Location) -> String {
        let name = self.names.entry(routine).or_insert_with_key(|routine| {
            let mut name = format!("{}{}", routine.name(), self.added.len());
            while self.taken.contains(&name) {
                name.push('_');
            }
            self.added.push((routine.clone(), location));
            name
        });
        name.clone()
    }

    /// Appends the definitions to the builder's block.
    pub fn define(&self, b: &mut Builder<'_>) {
        let outer = b.location;
        for (routine, location) in &self.added {
            b.location = *location;
            b.create(write::definition(&self.names[routine], routine));
        }
        b.location = outer;
    }
}
