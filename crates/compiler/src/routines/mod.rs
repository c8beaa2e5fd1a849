//! Defines ops of the `routine` dialect, and reads them as the runtime's descriptions.

mod read;
mod site;

use downhaul_dialects::routine::{self, IsRoutine};
use downhaul_ir::attr::{AttrKind, Str};
use downhaul_ir::{Attr, Builder, Location, Module, NamedAttr, Op, OpDef, OpState};
use downhaul_runtime::Routine;
use foldhash::{HashMap, HashSet};

pub use self::read::{contraction, is_open, read, read_with, storage};
pub use self::site::site;

/// The routines that a module defines, in order.
pub fn defined(module: &Module) -> impl Iterator<Item = Op<'_>> {
    module.body().ops().filter(|op| op.interface::<IsRoutine>().is_some())
}

/// The routine that a valid launch or dispatch names.
pub fn called_by(caller: Op<'_>) -> Option<Routine> {
    match caller.attr("routine")? {
        Attr::Symbol(name) => caller.symbol(name).map(read),
        _ => None,
    }
}

pub fn name_of(symbol: Op<'_>) -> Option<&str> {
    symbol.attr("sym_name").and_then(Str::read)
}

/// The routines that a stage adds to a module. Equal ones are defined once.
pub struct Routines {
    /// A call that may fail is one of its own at each place in the text.
    names: HashMap<(&'static OpDef, Vec<NamedAttr>, Option<u32>), String>,
    added: Vec<(OpState, Location)>,
    taken: HashSet<String>,
}

impl Routines {
    /// Their names will differ from those of `module`'s symbols.
    pub fn beside(module: &Module) -> Self {
        let taken = module.body().ops().filter_map(name_of).map(String::from).collect();
        Self { names: HashMap::default(), added: Vec::new(), taken }
    }

    /// The name of a routine that is first needed at `location`. Its state has none yet.
    pub fn add(&mut self, routine: OpState, location: Location) -> String {
        let place = location.offset.filter(|_| routine.def == routine::Call::DEF);
        let name =
            self.names.entry((routine.def, routine.attrs.clone(), place)).or_insert_with(|| {
                let mut name = format!("{}{}", word(routine.def), self.added.len());
                while self.taken.contains(&name) {
                    name.push('_');
                }
                self.added.push((routine.with_attr("sym_name", Attr::string(&name)), location));
                name
            });
        name.clone()
    }

    /// Appends the definitions to the builder's block.
    pub fn define(&self, b: &mut Builder<'_>) {
        let outer = b.location;
        for (routine, location) in &self.added {
            b.location = *location;
            b.create(routine.clone());
        }
        b.location = outer;
    }
}

fn word(def: &OpDef) -> &str {
    match def.name.trim_start_matches("routine.") {
        "argsort" | "sort_by" => "sort",
        "fourier" => "fft",
        own => own,
    }
}
