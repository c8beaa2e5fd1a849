//! The one table from op names to converters. Whether an op is supported, which converter it
//! gets, and what the manual lists are all read from it, through one normalisation of names.

use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;

use crate::compound::Value;
use crate::emit::Array;
use crate::error::Outcome;
use crate::{Call, Fault, Graph, onnx, vocabulary};

/// The converter for each op. The default has every op that downhaul knows.
#[derive(Clone)]
pub struct Registry {
    /// By normalised name, with the name as it was spelled.
    converters: HashMap<String, (String, Converter)>,
}

/// An op already has a converter.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the op `{0}` already has a converter; `replace` overrides it")]
pub struct NameTaken(pub String);

/// A converter's view of its node.
pub(crate) type Site<'a> = &'a Call<'a>;

/// Ops and their converters. A `/` separates several names for one op.
pub(crate) type Table = &'static [(&'static str, Builtin)];

#[derive(Clone, Copy)]
pub(crate) enum Builtin {
    One(fn(Site<'_>) -> Outcome<Array<'_>>),
    Many(fn(Site<'_>) -> Outcome<Vec<Array<'_>>>),
    /// For an op that may take or give sequences and optionals.
    Any(fn(Site<'_>) -> Outcome<Vec<Value<'_>>>),
}

type Expansion = dyn Fn(&Call<'_>) -> Result<Graph, Fault> + Send + Sync;

#[derive(Clone)]
pub(crate) enum Converter {
    Builtin(Builtin),
    Expansion(Arc<Expansion>),
}

impl Registry {
    /// Adds an op. `expand` returns a graph of other ops, whose inputs stand for the node's operands
    /// in order, and whose results are the node's.
    pub fn register(
        &mut self,
        op: &str,
        expand: impl Fn(&Call<'_>) -> Result<Graph, Fault> + Send + Sync + 'static,
    ) -> Result<(), NameTaken> {
        self.claim(op.into(), Converter::Expansion(Arc::new(expand)))
    }

    /// Like [`register`](Self::register), but overrides the op's converter if it has one.
    pub fn replace(
        &mut self,
        op: &str,
        expand: impl Fn(&Call<'_>) -> Result<Graph, Fault> + Send + Sync + 'static,
    ) {
        self.converters.insert(normalized(op), (op.into(), Converter::Expansion(Arc::new(expand))));
    }

    /// The names of the ops, sorted. Those of ONNX start with `onnx.`, and those that ONNX Runtime
    /// adds with `com.microsoft.`.
    pub fn ops(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.converters.values().map(|(name, _)| &**name).collect();
        names.sort_unstable();
        names
    }

    pub(crate) fn get(&self, op: &str) -> Option<&Converter> {
        self.converters.get(&normalized(op)).map(|(_, converter)| converter)
    }

    /// A likely spelling of `op` among the ops of its own vocabulary.
    pub(crate) fn suggest(&self, op: &str) -> Option<String> {
        let op = normalized(op);
        let (prefix, name) = op.split_at(op.rfind('.').map_or(0, |dot| dot + 1));
        let siblings = self.converters.keys().filter_map(|key| key.strip_prefix(prefix));
        let near = downhaul_ir::closest(name, siblings)?;
        Some(self.converters[&format!("{prefix}{near}")].0.clone())
    }

    fn claim(&mut self, op: String, converter: Converter) -> Result<(), NameTaken> {
        if self.get(&op).is_some() {
            return Err(NameTaken(op));
        }
        self.converters.insert(normalized(&op), (op, converter));
        Ok(())
    }
}

impl Default for Registry {
    fn default() -> Self {
        let mut registry = Self { converters: HashMap::default() };
        for (prefix, tables) in
            [("", vocabulary::TABLES), ("onnx.", onnx::TABLES), ("com.microsoft.", onnx::MICROSOFT)]
        {
            for &(names, builtin) in tables.iter().copied().flatten() {
                for name in names.split('/') {
                    let claim =
                        registry.claim(format!("{prefix}{name}"), Converter::Builtin(builtin));
                    claim.expect("the built-in ops have distinct names");
                }
            }
        }
        registry
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.ops()).finish()
    }
}

fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|&letter| letter != '_').map(|letter| letter.to_ascii_lowercase())
}

fn normalized(name: &str) -> String {
    letters(name).collect()
}

/// Whether two names differ only in case and underscores.
pub(crate) fn same_name(one: &str, other: &str) -> bool {
    letters(one).eq(letters(other))
}
