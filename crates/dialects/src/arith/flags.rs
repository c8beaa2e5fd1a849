//! The flags that relax an op's semantics: `fastmath<...>`, `overflow<...>` and bare keywords.

use std::fmt;

use downhaul_ir::Attr;
use downhaul_ir::attr::{AttrKind, Unit};
use downhaul_ir::text::{Parsed, Parser, Printer};

macro_rules! flag_set {
    ($(#[$meta:meta])* $name:ident $mnemonic:literal $separator:literal
        { $($flag:ident = $bits:literal $keyword:literal),* }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(pub u8);

        impl $name {
            pub const NONE: Self = Self(0);
            $(pub const $flag: Self = Self($bits);)*
            const KEYWORDS: &[(u8, &str)] = &[$(($bits, $keyword)),*];

            pub fn contains(self, other: Self) -> bool {
                self.0 & other.0 == other.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "#arith.{}<{}>", $mnemonic, spell(self.0, Self::KEYWORDS).join($separator))
            }
        }

        impl AttrKind for $name {
            type Value<'a> = Self;
            const DESCRIPTION: &'static str = concat!("#arith.", $mnemonic, "<...>");

            fn read(attr: &Attr) -> Option<Self> {
                attr.get().copied()
            }

            fn write(flags: Self) -> Attr {
                Attr::dialect(flags)
            }

            fn parse(parser: &mut Parser<'_>) -> Parsed<Attr> {
                parse_bits(parser, Self::KEYWORDS).map(|bits| Self::write(Self(bits)))
            }

            fn print(attr: &Attr, printer: &mut Printer) {
                let bits = Self::read(attr).map_or(0, |flags| flags.0);
                write!(printer, "<{}>", spell(bits, Self::KEYWORDS).join($separator));
            }
        }
    };
}

flag_set! {
    /// What a float op may assume or approximate.
    FastMath "fastmath" "," {
        FAST = 127 "fast", REASSOC = 1 "reassoc", NNAN = 2 "nnan", NINF = 4 "ninf", NSZ = 8 "nsz",
        ARCP = 16 "arcp", CONTRACT = 32 "contract", AFN = 64 "afn"
    }
}

flag_set! {
    /// Which kinds of wrapping make an integer op's result poison.
    Overflow "overflow" ", " { NSW = 1 "nsw", NUW = 2 "nuw" }
}

/// A unit attribute for which a keyword in the op's syntax stands.
pub struct Present;

impl AttrKind for Present {
    type Value<'a> = bool;
    const DESCRIPTION: &'static str = Unit::DESCRIPTION;

    fn read(attr: &Attr) -> Option<bool> {
        Unit::read(attr).map(|()| true)
    }

    fn write(_: bool) -> Attr {
        Attr::Unit
    }

    fn parse(_: &mut Parser<'_>) -> Parsed<Attr> {
        Ok(Attr::Unit)
    }

    fn print(_: &Attr, _: &mut Printer) {}
}

pub(super) fn parse_attr(parser: &mut Parser<'_>, mnemonic: &str) -> Parsed<Option<Attr>> {
    match mnemonic {
        "fastmath" => FastMath::parse(parser).map(Some),
        "overflow" => Overflow::parse(parser).map(Some),
        _ => Ok(None),
    }
}

fn parse_bits(parser: &mut Parser<'_>, keywords: &[(u8, &str)]) -> Parsed<u8> {
    let mut bits = 0;
    parser.each("<", ">", |p| {
        let found = [(0, "none")].iter().chain(keywords).find(|(_, keyword)| p.eat(keyword));
        bits |= found.ok_or_else(|| p.expected("a flag"))?.0;
        Ok(())
    })?;
    Ok(bits)
}

fn spell(mut bits: u8, keywords: &[(u8, &'static str)]) -> Vec<&'static str> {
    let mut words = if bits == 0 { vec!["none"] } else { Vec::new() };
    for &(flag, keyword) in keywords {
        if bits & flag == flag {
            words.push(keyword);
            bits &= !flag;
        }
    }
    words
}
