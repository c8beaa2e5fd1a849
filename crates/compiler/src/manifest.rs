//! What a compiled module says about itself besides its code, in attributes of the module: the
//! library routines that it calls, the constants that it reads and the size of its arena.

use downhaul_ir::attr::{Array, AttrKind, I64};
use downhaul_ir::{Attr, Dense, Module, NamedAttr, Type, intern};
use downhaul_runtime::Routine;
use foldhash::HashMap;
use serde_json::Value as Json;

pub(crate) const ROUTINES: &str = "downhaul.routines";
pub(crate) const CONSTANTS: &str = "downhaul.constants";
pub(crate) const ARENA_BYTES: &str = "downhaul.arena_bytes";
pub(crate) const HANDOVERS: &str = "downhaul.handovers";

/// The entry function takes a context and a table of pointers: the arena, the arguments, the
/// results and then `constants`.
#[derive(Default)]
pub struct Manifest {
    pub routines: Vec<Routine>,
    pub constants: Vec<Dense>,
    pub arena_bytes: usize,
    /// Pairs of an argument and a result that a caller may give the same memory, to save a copy.
    pub handovers: Vec<[usize; 2]>,
}

impl Manifest {
    /// Takes the manifest out of a module that the compiler has produced.
    pub fn take(module: &mut Module) -> Self {
        let manifest = Self {
            routines: routines(module),
            constants: (list(module, CONSTANTS).iter().filter_map(|attr| match attr {
                Attr::Dense(dense) => Some(Dense::clone(dense)),
                _ => None,
            }))
            .collect(),
            arena_bytes: arena_bytes(module),
            handovers: (list(module, HANDOVERS).chunks(2))
                .filter_map(|pair| Some([pair[0].as_int()? as usize, pair[1].as_int()? as usize]))
                .collect(),
        };
        let root = module.root().id;
        [ROUTINES, CONSTANTS, ARENA_BYTES, HANDOVERS]
            .into_iter()
            .for_each(|name| module.set_attr(root, name, None));
        manifest
    }
}

pub(crate) fn routines(module: &Module) -> Vec<Routine> {
    list(module, ROUTINES).iter().map(decode).collect()
}

pub(crate) fn encode(routine: &Routine) -> Attr {
    from_json(serde_json::to_value(routine).expect("routines are plain data"))
}

pub(crate) fn decode(attr: &Attr) -> Routine {
    try_decode(attr).expect("the compiler wrote it, or has verified it")
}

pub(crate) fn try_decode(attr: &Attr) -> Result<Routine, String> {
    serde_json::from_value(to_json(attr)).map_err(|problem| problem.to_string())
}

pub(crate) fn arena_bytes(module: &Module) -> usize {
    module.root().attr(ARENA_BYTES).and_then(I64::read).unwrap_or(0) as usize
}

pub(crate) fn list<'m>(module: &'m Module, name: &str) -> &'m [Attr] {
    module.root().attr(name).and_then(Array::read).unwrap_or_default()
}

pub(crate) fn store_memory(module: &mut Module, constants: &[Attr], arena_bytes: i64) {
    let root = module.root().id;
    module.set_attr(root, CONSTANTS, Some(Array::write(constants)));
    module.set_attr(root, ARENA_BYTES, Some(I64::write(arena_bytes)));
}

pub(crate) fn store_handovers(module: &mut Module, pairs: &[[usize; 2]]) {
    let numbers = pairs.as_flattened().iter().map(|&it| Attr::int(it as i64, Type::I64));
    let attr = (!pairs.is_empty()).then(|| Attr::Array(numbers.collect()));
    module.set_attr(module.root().id, HANDOVERS, attr);
}

/// Numbers distinct routines.
#[derive(Default)]
pub(crate) struct Routines {
    attrs: Vec<Attr>,
    numbers: HashMap<Routine, i64>,
}

impl Routines {
    /// Continues the list that a module already has.
    pub fn of(module: &Module) -> Self {
        Self { attrs: list(module, ROUTINES).to_vec(), numbers: HashMap::default() }
    }

    pub fn add(&mut self, routine: Routine) -> i64 {
        *self.numbers.entry(routine).or_insert_with_key(|routine| {
            self.attrs.push(encode(routine));
            self.attrs.len() as i64 - 1
        })
    }

    /// Whether a routine can fail the run.
    pub fn may_fail(&self, number: i64) -> bool {
        matches!(&self.attrs[number as usize], Attr::Dict(it) if it[0].name == "Custom")
    }

    pub fn store(&self, module: &mut Module) {
        module.set_attr(module.root().id, ROUTINES, Some(Array::write(&self.attrs)));
    }
}

fn from_json(json: Json) -> Attr {
    match json {
        Json::Null => Attr::Unit,
        Json::Bool(value) => Attr::Bool(value),
        Json::Number(value) => {
            Attr::int(value.as_i64().expect("routines hold integers"), Type::I64)
        }
        Json::String(text) => Attr::string(&text),
        Json::Array(items) => Attr::Array(items.into_iter().map(from_json).collect()),
        Json::Object(fields) => {
            let entry = |(name, value): (String, _)| NamedAttr {
                name: intern(&name),
                value: from_json(value),
            };
            Attr::dict(fields.into_iter().map(entry).collect())
        }
    }
}

fn to_json(attr: &Attr) -> Json {
    match attr {
        Attr::Bool(value) => (*value).into(),
        Attr::Int(value, _) => (*value).into(),
        Attr::String(text) => (**text).into(),
        Attr::Array(items) => items.iter().map(to_json).collect(),
        Attr::Dict(fields) => {
            fields.iter().map(|field| (field.name, to_json(&field.value))).collect()
        }
        _ => Json::Null,
    }
}
