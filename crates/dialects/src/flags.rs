//! Attributes that are flags, or sets of them, which several dialects have.

use downhaul_ir::Attr;
use downhaul_ir::attr::{AttrKind, Unit};
use downhaul_ir::text::{Parsed, Parser, Printer};

/// Declares a set of flags. A flag that implies others comes before them.
macro_rules! flags {
    ($(#[$doc:meta])* $name:ident { $($flag:ident = $keyword:literal $bits:literal),* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(u8);

        impl $name {
            pub const NONE: Self = Self(0);
            $(pub const $flag: Self = Self($bits);)*
            const KEYWORDS: &[(&str, u8)] = &[$(($keyword, $bits)),*];

            /// The set with these bits, numbered as in MLIR's llvm dialect.
            pub fn from_bits(bits: i64) -> Option<Self> {
                u8::try_from(bits).ok().filter(|bits| bits & !(0 $(| $bits)*) == 0).map(Self)
            }

            pub fn bits(self) -> i64 {
                self.0.into()
            }

            pub fn keywords(self) -> impl Iterator<Item = &'static str> {
                $crate::flags::keywords(Self::KEYWORDS, self.0)
            }

            fn parse_list(p: &mut Parser<'_>, separator: &str) -> Parsed<Self> {
                $crate::flags::parse_flags(p, Self::KEYWORDS, separator).map(Self)
            }
        }

        impl std::ops::BitOr for $name {
            type Output = Self;

            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }
    };
}
pub(crate) use flags;

pub fn keywords(table: &'static [(&str, u8)], mut left: u8) -> impl Iterator<Item = &'static str> {
    table.iter().filter_map(move |&(keyword, bits)| {
        let is_set = left & bits == bits;
        left &= if is_set { !bits } else { !0 };
        is_set.then_some(keyword)
    })
}

pub fn parse_flags(p: &mut Parser<'_>, table: &[(&str, u8)], separator: &str) -> Parsed<u8> {
    let mut all = 0;
    loop {
        let found = table.iter().chain(&[("none", 0)]).find(|(keyword, _)| p.eat(keyword));
        all |= found.ok_or_else(|| p.expected(format!("a flag such as `{}`", table[0].0)))?.1;
        if !p.eat(separator) {
            return Ok(all);
        }
    }
}

pub fn joined(keywords: impl Iterator<Item = &'static str>, separator: &str) -> String {
    let text = keywords.collect::<Vec<_>>().join(separator);
    if text.is_empty() { "none".into() } else { text }
}

/// A unit attribute that reads as a `bool`. Custom syntax spells it by a keyword alone.
pub struct Flag;

impl AttrKind for Flag {
    type Value<'a> = bool;
    const DESCRIPTION: &'static str = Unit::DESCRIPTION;

    fn read(attr: &Attr) -> Option<bool> {
        Unit::read(attr).map(|()| true)
    }

    fn write(is_set: bool) -> Attr {
        assert!(is_set, "a flag is cleared by leaving it out");
        Attr::Unit
    }

    fn parse(_: &mut Parser<'_>) -> Parsed<Attr> {
        Ok(Attr::Unit)
    }

    fn print(_: &Attr, _: &mut Printer) {}
}
