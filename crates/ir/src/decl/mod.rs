//! What [`op!`](crate::op) expands to: a description of an op as plain data, which the parser,
//! the printer, the verifier and the specification all read.

mod registry;
mod syntax;
mod traits;

use std::any::Any;
use std::hash::{Hash, Hasher};
use std::ops::Range;

pub use registry::{Dialect, ParseHook, Registry};
pub use syntax::{Directive, Element, Slot};
pub use traits::{DefaultDialect, Traits};

use crate::attr::{AttrKind, I32s};
use crate::text::{Parsed, Parser, Printer};
use crate::{Attr, Op, Type, Types, ValueList};

/// The verdict of a constraint. An error states what was found, with the actual values.
pub type Check = Result<(), String>;

/// The result types of an op, or why it can have none.
pub type Inferred = Result<Types, String>;

/// A [`Check`] that fails with a formatted message unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => $crate::Check::Ok(()),
            false => $crate::Check::Err(format!($($message)+)),
        }
    };
}

/// Infers a single result.
#[inline]
pub fn one(ty: Type) -> Inferred {
    Ok(smallvec::smallvec![ty])
}

/// The attribute that gives the size of each operand group, where the op declares it.
pub const SEGMENTS: &str = "operandSegmentSizes";

pub struct OpDef {
    pub name: &'static str,
    pub doc: &'static str,
    pub operands: &'static [Group],
    pub results: &'static [Group],
    pub attrs: &'static [AttrDef],
    pub regions: &'static [(&'static str, Arity)],
    pub successors: &'static [(&'static str, Arity)],
    pub traits: Traits,
    pub interfaces: &'static [&'static (dyn Any + Sync)],
    /// `None` if the op has only the generic form.
    pub syntax: Option<&'static [Element]>,
    /// May assume that `requires` holds, and must not look at the results.
    pub infer: Option<fn(Op<'_>) -> Inferred>,
    /// Checked in order, each assuming those before it. They do not look at the results.
    pub requires: &'static [Constraint],
    /// Checked after `requires`.
    pub ensures: &'static [Constraint],
}

/// A named run of operands or results.
pub struct Group {
    pub name: &'static str,
    pub arity: Arity,
    pub rule: TypeRule,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    One,
    Optional,
    Many,
}

/// The types that an operand or a result may have.
#[derive(Clone, Copy)]
pub struct TypeRule {
    /// Completes "must be ...".
    pub description: &'static str,
    pub accepts: fn(Type) -> bool,
}

impl TypeRule {
    pub const ANY: Self = Self::new("any type", |_| true);

    pub const fn new(description: &'static str, accepts: fn(Type) -> bool) -> Self {
        Self { description, accepts }
    }
}

/// A list of optional attributes, each `name: Kind`, that declarations can share as `..LIST`.
#[macro_export]
macro_rules! attrs {
    ($($name:ident: $kind:ty),* $(,)?) => {
        &[$($crate::decl::AttrDef::new::<$kind>(stringify!($name), false)),*]
    };
}

/// A declared attribute, with its [`AttrKind`] erased.
#[derive(Clone, Copy)]
pub struct AttrDef {
    pub name: &'static str,
    pub required: bool,
    description: &'static str,
    is_array: bool,
    pub accepts: fn(&Attr) -> bool,
    pub upgrade: fn(&Attr) -> Option<Attr>,
    pub parse: fn(&mut Parser<'_>) -> Parsed<Attr>,
    pub print: fn(&Attr, &mut Printer),
}

impl AttrDef {
    pub const fn new<K: AttrKind>(name: &'static str, required: bool) -> Self {
        Self {
            name,
            required,
            description: K::DESCRIPTION,
            is_array: K::IS_ARRAY,
            accepts: |attr| K::read(attr).is_some(),
            upgrade: K::upgrade,
            parse: K::parse,
            print: K::print,
        }
    }

    /// The lists end to end. They hold `N` attributes in all.
    pub const fn joined<const N: usize>(lists: &[&[Self]]) -> [Self; N] {
        let (mut all, mut list, mut done) = ([Self::new::<I32s>("", false); N], 0, 0);
        while list < lists.len() {
            let length = lists[list].len();
            all.split_at_mut(done).1.split_at_mut(length).0.copy_from_slice(lists[list]);
            (list, done) = (list + 1, done + length);
        }
        all
    }

    /// Completes "must be ...".
    pub fn description(&self) -> String {
        let array = if self.is_array { "a list, with each item " } else { "" };
        format!("{array}{}", self.description)
    }

    #[inline]
    pub fn check(&self, attr: &Attr) -> Check {
        require!(
            (self.accepts)(attr),
            "`{}` must be {}, but is {}",
            self.name,
            self.description(),
            attr.abridged()
        )
    }
}

pub struct Constraint {
    /// Follows the op's name in a diagnostic's code, such as `C13`.
    pub label: &'static str,
    /// The rule, as a sentence.
    pub text: &'static str,
    pub enforcement: Enforcement,
}

#[derive(Clone, Copy)]
pub enum Enforcement {
    Error(fn(Op<'_>) -> Check),
    /// Real programs break the rule, so breaking it is only reported.
    Warning(fn(Op<'_>) -> Check),
    /// The rule is about values that only a run can see.
    AtRunTime,
}

/// A typed view of one kind of op.
pub trait OpView<'m>: Copy {
    const DEF: &'static OpDef;

    /// The caller has checked the op's kind; [`Op::get`] does.
    fn wrap(op: Op<'m>) -> Self;
}

impl OpDef {
    pub fn dialect(&self) -> &'static str {
        self.name.split_once('.').map_or(self.name, |(dialect, _)| dialect)
    }

    /// Whether each type is one that the op's operand in that place may have. The op has no
    /// optional or variadic operand.
    pub fn takes(&self, types: &[Type]) -> bool {
        self.operands.iter().zip(types).all(|(group, &ty)| (group.rule.accepts)(ty))
    }

    pub fn interface<T: Any>(&self) -> Option<&'static T> {
        self.interfaces.iter().find_map(|&interface| (interface as &dyn Any).downcast_ref())
    }

    #[inline]
    pub fn attr(&self, name: &str) -> Option<&'static AttrDef> {
        self.attrs.iter().find(|attr| attr.name == name)
    }

    pub fn constraints(&self) -> impl Iterator<Item = &'static Constraint> {
        self.requires.iter().chain(self.ensures)
    }
}

impl PartialEq for OpDef {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for OpDef {}

impl Hash for OpDef {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        std::ptr::hash(self, hasher);
    }
}

impl std::fmt::Debug for OpDef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

impl<'m> Op<'m> {
    /// The operands of a declared group. The op's structure must have been verified.
    pub fn operand_group(self, index: usize) -> ValueList<'m> {
        let (groups, all) = (self.def().operands, self.operands());
        if groups.iter().all(|group| group.arity == Arity::One) {
            return all.slice(index..index + 1);
        }
        all.slice(match self.attr(SEGMENTS).and_then(I32s::read) {
            Some(sizes) if self.def().attr(SEGMENTS).is_some() => {
                let start = sizes[..index].iter().sum::<i64>() as usize;
                start..start + sizes[index] as usize
            }
            _ => share(groups, all.len(), index),
        })
    }

    /// The results of a declared group. The op's structure must have been verified.
    pub fn result_group(self, index: usize) -> ValueList<'m> {
        self.results().slice(share(self.def().results, self.results().len(), index))
    }
}

/// Where a group lies when the groups of variable size all have the same.
fn share(groups: &[Group], count: usize, index: usize) -> Range<usize> {
    if let [_] = groups {
        return 0..count;
    }
    let variable = groups.iter().filter(|group| group.arity != Arity::One).count();
    let each = (count - (groups.len() - variable)) / variable.max(1);
    let size = |group: &Group| if group.arity == Arity::One { 1 } else { each };
    let start = groups[..index].iter().map(size).sum();
    start..start + size(&groups[index])
}
