//! The flags that relax an op's semantics. Their bits are those of the llvm dialect's.

use std::fmt;

use downhaul_ir::Attr;
use downhaul_ir::attr::AttrKind;
use downhaul_ir::text::{Parsed, Parser, Printer};

use crate::flags::{flags, joined};

flags! {
    /// What a float op may assume or approximate.
    FastMath {
        FAST = "fast" 127, REASSOC = "reassoc" 64, NNAN = "nnan" 1, NINF = "ninf" 2, NSZ = "nsz" 4,
        ARCP = "arcp" 8, CONTRACT = "contract" 16, AFN = "afn" 32
    }
}

flags! {
    /// Which kinds of wrapping make an integer op's result poison.
    Overflow { NSW = "nsw" 1, NUW = "nuw" 2 }
}

/// Makes a set of flags the attribute `#arith.mnemonic<...>`, or `<...>` for short.
macro_rules! attribute {
    ($name:ident, $mnemonic:literal, $separator:literal) => {
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "#arith.{}<{}>", $mnemonic, joined(self.keywords(), $separator))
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

            fn parse(p: &mut Parser<'_>) -> Parsed<Attr> {
                p.expect("<")?;
                let flags = Self::parse_list(p, ",")?;
                p.expect(">").map(|()| Self::write(flags))
            }

            fn print(attr: &Attr, p: &mut Printer) {
                write!(
                    p,
                    "<{}>",
                    joined(Self::read(attr).unwrap_or_default().keywords(), $separator)
                );
            }
        }
    };
}

attribute!(FastMath, "fastmath", ",");
attribute!(Overflow, "overflow", ", ");

pub(super) fn parse_attr(parser: &mut Parser<'_>, mnemonic: &str) -> Parsed<Option<Attr>> {
    match mnemonic {
        "fastmath" => FastMath::parse(parser).map(Some),
        "overflow" => Overflow::parse(parser).map(Some),
        _ => Ok(None),
    }
}
