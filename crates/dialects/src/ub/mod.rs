//! The `ub` dialect: poison, the result of an op whose result is not defined.

use std::fmt;

use downhaul_ir::attr::AttrKind;
use downhaul_ir::{Attr, Dialect, TypeRule, op};

pub static DIALECT: Dialect = Dialect {
    parse_attr: Some(|_, mnemonic| Ok((mnemonic == "poison").then(|| Attr::dialect(PoisonAttr)))),
    ..Dialect::new("ub", &[&[Poison::DEF]])
};

op! {
    /// A value that makes whatever is computed from it poison too. Branching on it, or using it
    /// as an address, is undefined.
    "ub.poison" Poison() { value: PoisonAttr = PoisonAttr } -> (result: TypeRule::ANY)
    traits(PURE)
    syntax "$attrs $(<$value>)? : $type(result)"
}

/// `#ub.poison`
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PoisonAttr;

impl fmt::Display for PoisonAttr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::DESCRIPTION)
    }
}

impl AttrKind for PoisonAttr {
    type Value<'a> = Self;
    const DESCRIPTION: &'static str = "#ub.poison";

    fn read(attr: &Attr) -> Option<Self> {
        attr.get().copied()
    }

    fn write(value: Self) -> Attr {
        Attr::dialect(value)
    }
}
