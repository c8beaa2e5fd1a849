//! An op's custom syntax as data. [`op!`](crate::op) documents how it is written.

use crate::Op;
use crate::text::{Draft, Parsed, Parser, Printer};

/// Indices count the groups, attributes, regions or successors of the declaration.
pub enum Element {
    /// A keyword or a piece of punctuation.
    Token(&'static str),
    Space,
    Operands(usize),
    Attr(usize),
    Region(usize),
    Successor(usize),
    /// One type that all these groups share; or, for a single variadic group, a list.
    Type(&'static [Slot]),
    /// `(operand types) -> result types`
    Signature,
    /// The attributes that nothing else spells, after the keyword `attributes` if so marked.
    AttrDict {
        keyword: bool,
    },
    /// Printed when the first operand group, attribute or region in it is present.
    Optional(&'static [Element]),
    Directive(&'static Directive),
}

#[derive(Clone, Copy)]
pub enum Slot {
    Operand(usize),
    Result(usize),
}

/// A piece of syntax with its own parser and printer.
pub struct Directive {
    pub parse: for<'s> fn(&mut Parser<'s>, &mut Draft<'s>) -> Parsed<()>,
    pub print: fn(Op<'_>, &mut Printer),
    /// The attributes that it spells, which the attribute dictionary then leaves out.
    pub spells: &'static [&'static str],
    /// Whether it can express this op. If not, the op is printed in generic form.
    pub expresses: fn(Op<'_>) -> bool,
}

impl Directive {
    pub const fn new(
        parse: for<'s> fn(&mut Parser<'s>, &mut Draft<'s>) -> Parsed<()>,
        print: fn(Op<'_>, &mut Printer),
    ) -> Self {
        Self { parse, print, spells: &[], expresses: |_| true }
    }

    pub const fn spelling(self, spells: &'static [&'static str]) -> Self {
        Self { spells, ..self }
    }

    pub const fn only_if(self, expresses: fn(Op<'_>) -> bool) -> Self {
        Self { expresses, ..self }
    }
}
