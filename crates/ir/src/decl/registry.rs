//! Dialects, and the set of them that a parser knows.

use foldhash::HashMap;

use super::OpDef;
use crate::bytecode::Encoding;
use crate::closest;
use crate::text::{Parsed, Parser};
use crate::{Attr, Check, Type, builtin};

/// Parses what follows the mnemonic in `#dialect.mnemonic...` or `#dialect<mnemonic...>`, and the
/// same with `!` for types. `None` means that the dialect has no such mnemonic.
pub type ParseHook<T> = fn(&mut Parser<'_>, &str) -> Parsed<Option<T>>;

pub struct Dialect {
    pub name: &'static str,
    /// The ops, in one list for each family.
    pub families: &'static [&'static [&'static OpDef]],
    /// Without a hook, the dialect's attributes are kept as text.
    pub parse_attr: Option<ParseHook<Attr>>,
    /// Without a hook, the dialect's types are kept as text.
    pub parse_type: Option<ParseHook<Type>>,
    /// Judges the encoding of a tensor type with this shape, if the encoding is the dialect's.
    pub check_encoding: Option<fn(&[i64], &Attr) -> Check>,
    /// Judges an attribute, of any op or argument, whose name begins with the dialect's and a dot.
    pub check_named: Option<fn(&str, &Attr) -> Check>,
    /// Says what a program with an op of this unknown name is, if the dialect can tell.
    pub explain_unknown: Option<fn(&str) -> Option<&'static str>>,
    /// Ops, each with what other frameworks call it: in lower case, without underscores. Dialects
    /// that have such a list are relatives, whose ops a writer may look for in either.
    pub synonyms: &'static [(&'static str, &'static str)],
    pub bytecode: Encoding,
}

impl Dialect {
    pub const fn new(name: &'static str, families: &'static [&'static [&'static OpDef]]) -> Self {
        Self {
            name,
            families,
            parse_attr: None,
            parse_type: None,
            check_encoding: None,
            check_named: None,
            explain_unknown: None,
            synonyms: &[],
            bytecode: Encoding::PLAIN,
        }
    }

    pub fn ops(&self) -> impl Iterator<Item = &'static OpDef> + use<> {
        self.families.iter().copied().flatten().copied()
    }
}

#[derive(Clone)]
pub struct Registry {
    dialects: Vec<&'static Dialect>,
    ops: HashMap<&'static str, &'static OpDef>,
}

impl Registry {
    /// The builtin dialect and `dialects`.
    pub fn new(dialects: &[&'static Dialect]) -> Self {
        let empty = Self { dialects: Vec::new(), ops: HashMap::default() };
        dialects.iter().fold(empty.with(&builtin::DIALECT), |all, dialect| all.with(dialect))
    }

    pub fn with(mut self, dialect: &'static Dialect) -> Self {
        self.dialects.push(dialect);
        for def in dialect.ops() {
            assert!(self.ops.insert(def.name, def).is_none(), "{} is declared twice", def.name);
        }
        self
    }

    pub fn op(&self, name: &str) -> Option<&'static OpDef> {
        self.ops.get(name).copied()
    }

    /// The op that the writer of an unknown name most likely meant. The name may lack its dialect.
    pub fn op_meant(&self, name: &str) -> Option<&'static str> {
        let short = |name: &'static str| name.split_once('.').map_or(name, |(_, short)| short);
        let plain = |word: &str| word.replace('_', "").to_ascii_lowercase();
        let own = name.split_once('.').and_then(|(dialect, _)| self.dialect(dialect));
        let word = match own {
            Some(own) => &name[own.name.len() + 1..],
            None => name.rsplit('.').next()?,
        };
        let (wanted, all) = (plain(word), || self.dialects.iter().copied());
        let is_relative = own.is_none_or(|own| !own.synonyms.is_empty());
        let relatives = || all().filter(|dialect| is_relative && !dialect.synonyms.is_empty());
        let strangers =
            all().filter(|dialect| dialect.synonyms.is_empty() && (own.is_none() || !is_relative));
        let synonym = || {
            let mut lists = relatives().flat_map(|dialect| dialect.synonyms);
            lists.find(|(_, others)| others.split(' ').any(|it| it == wanted)).map(|found| found.0)
        };
        let namesake = |dialect: &Dialect| {
            dialect.ops().map(|def| def.name).find(|&op| plain(short(op)) == wanted)
        };
        let misspelt = |dialect: &Dialect| {
            let near = closest(word, dialect.ops().map(|def| short(def.name)))?;
            dialect.ops().map(|def| def.name).find(|&op| short(op) == near)
        };
        let in_misspelt_dialect = || {
            let dialect = closest(name.split_once('.')?.0, all().map(|dialect| dialect.name))?;
            self.op(&format!("{dialect}.{}", name.split_once('.')?.1)).map(|def| def.name)
        };
        in_misspelt_dialect()
            .or_else(|| own.into_iter().chain(relatives()).find_map(namesake))
            .or_else(synonym)
            .or_else(|| strangers.rev().find_map(namesake))
            .or_else(|| own.into_iter().chain(relatives()).find_map(misspelt))
    }

    /// Every op, in the order of declaration.
    pub fn ops(&self) -> impl Iterator<Item = &'static OpDef> {
        self.dialects.iter().flat_map(|dialect| dialect.ops())
    }

    pub fn dialect(&self, name: &str) -> Option<&'static Dialect> {
        self.dialects.iter().copied().find(|dialect| dialect.name == name)
    }

    /// Lets each dialect judge the encoding of a tensor type with this shape.
    pub(crate) fn check_encoding(&self, shape: &[i64], encoding: &Attr) -> Check {
        let mut checks = self.dialects.iter().filter_map(|dialect| dialect.check_encoding);
        checks.try_for_each(|check| check(shape, encoding))
    }

    pub(crate) fn check_named(&self, name: &str, value: &Attr) -> Check {
        let dialect = name.split_once('.').and_then(|(dialect, _)| self.dialect(dialect));
        dialect.and_then(|dialect| dialect.check_named).map_or(Ok(()), |check| check(name, value))
    }

    pub fn dialects(&self) -> &[&'static Dialect] {
        &self.dialects
    }
}
