//! Kinds of field that the nodes of several dialects have.

use std::marker::PhantomData;

use downhaul_ir::Attr;
use downhaul_ir::attr::{ArrayOf, AttrKind, Schema};
use downhaul_ir::text::{Parsed, Parser, Printer};

/// Reads a node of one of these lists, given its mnemonic.
pub fn parse_node(
    p: &mut Parser<'_>,
    mnemonic: &str,
    lists: &[&[&'static Schema]],
) -> Parsed<Option<Attr>> {
    let schema = lists.iter().copied().flatten().find(|schema| schema.mnemonic() == mnemonic);
    schema.map(|schema| schema.parse(p)).transpose()
}

/// Declares kinds that are any of some others: `Name "description" = A | B;`.
macro_rules! one_of {
    ($($name:ident $description:literal = $($kind:ty)|+;)*) => {$(
        #[doc = concat!("Holds ", $description, ".")]
        pub struct $name;

        impl downhaul_ir::attr::AttrKind for $name {
            type Value<'a> = &'a downhaul_ir::Attr;
            const DESCRIPTION: &'static str = $description;

            fn read(attr: &downhaul_ir::Attr) -> Option<&downhaul_ir::Attr> {
                ($(<$kind as downhaul_ir::attr::AttrKind>::read(attr).is_some())||+).then_some(attr)
            }

            fn write(attr: &downhaul_ir::Attr) -> downhaul_ir::Attr {
                attr.clone()
            }
        }
    )*};
}
pub(crate) use one_of;

/// Declares kinds that are held as a string or an array, and that have a spelling of their own:
/// `Name: Held, "description", parse, print;`.
macro_rules! spelled {
    ($($(#[$doc:meta])* $name:ident: $held:ty, $description:expr, $parse:expr, $print:expr;)*) => {$(
        $(#[$doc])*
        pub struct $name;

        impl downhaul_ir::attr::AttrKind for $name {
            type Value<'a> = <$held as downhaul_ir::attr::AttrKind>::Value<'a>;
            const DESCRIPTION: &'static str = $description;

            fn read(attr: &downhaul_ir::Attr) -> Option<Self::Value<'_>> {
                <$held as downhaul_ir::attr::AttrKind>::read(attr)
            }

            fn write(value: Self::Value<'_>) -> downhaul_ir::Attr {
                <$held as downhaul_ir::attr::AttrKind>::write(value)
            }

            fn parse(p: &mut downhaul_ir::text::Parser<'_>) -> downhaul_ir::text::Parsed<downhaul_ir::Attr> {
                let parse: fn(&mut downhaul_ir::text::Parser<'_>) -> downhaul_ir::text::Parsed<_> = $parse;
                parse(p)
            }

            fn print(attr: &downhaul_ir::Attr, p: &mut downhaul_ir::text::Printer) {
                let print: fn(Self::Value<'_>, &mut downhaul_ir::text::Printer) = $print;
                Self::read(attr).into_iter().for_each(|value| print(value, p));
            }
        }
    )*};
}
pub(crate) use spelled;

/// One or more nodes with commas between them, and no brackets.
pub struct Listed<K>(PhantomData<K>);

impl<K: AttrKind> AttrKind for Listed<K> {
    type Value<'a> = &'a [Attr];
    const DESCRIPTION: &'static str = K::DESCRIPTION;
    const IS_ARRAY: bool = true;

    fn read(attr: &Attr) -> Option<&[Attr]> {
        ArrayOf::<K>::read(attr)
    }

    fn write(items: &[Attr]) -> Attr {
        ArrayOf::<K>::write(items)
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Attr> {
        let mut items = vec![K::parse(p)?];
        loop {
            // A comma that a name follows leads to the next field.
            let end = p.offset();
            if !(p.eat(",") && p.peek_word().is_empty()) {
                p.rewind(end);
                return Ok(Self::write(&items));
            }
            items.push(K::parse(p)?);
        }
    }

    fn print(attr: &Attr, p: &mut Printer) {
        p.each(Self::read(attr).unwrap_or_default(), |p, item| K::print(item, p));
    }
}

/// `<...>` around what `parse` reads.
pub fn in_angles<'s, T>(
    p: &mut Parser<'s>,
    parse: impl FnOnce(&mut Parser<'s>) -> Parsed<T>,
) -> Parsed<T> {
    p.expect("<")?;
    let inside = p.nested(parse)?;
    p.expect(">").map(|()| inside)
}
