//! The kinds of attribute that an op declaration can name.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{Attr, NamedAttr, Node};
use crate::text::{Parsed, Parser, Printer, Spelling, separated};
use crate::{Extent, Extents, Type};

/// Relates an [`Attr`] to the Rust value that accessors return and builders take, and to its
/// short spelling inside an op's custom syntax.
pub trait AttrKind {
    type Value<'a>;
    /// Completes "must be ...".
    const DESCRIPTION: &'static str;
    /// Whether that describes each item of an array.
    const IS_ARRAY: bool = false;

    fn read(attr: &Attr) -> Option<Self::Value<'_>>;

    fn write(value: Self::Value<'_>) -> Attr;

    fn parse(parser: &mut Parser<'_>) -> Parsed<Attr> {
        parser.attribute()
    }

    fn print(attr: &Attr, printer: &mut Printer) {
        write!(printer, "{attr}");
    }

    /// Today's form of an attribute that older releases wrote as a dense constant.
    fn upgrade(_attr: &Attr) -> Option<Attr> {
        None
    }
}

/// Declares a kind that has no short spelling.
macro_rules! plain_kind {
    ($name:ident: $value:ty, $description:literal, $pattern:pat $(if $guard:expr)? => $read:expr, $write:expr) => {
        #[doc = concat!("Holds ", $description, ".")]
        pub struct $name;

        impl AttrKind for $name {
            type Value<'a> = $value;
            const DESCRIPTION: &'static str = $description;

            fn read(attr: &Attr) -> Option<Self::Value<'_>> {
                #[allow(unreachable_patterns)]
                match attr {
                    $pattern $(if $guard)? => Some($read),
                    _ => None,
                }
            }

            fn write(value: Self::Value<'_>) -> Attr {
                $write(value)
            }
        }
    };
}

plain_kind!(AnyAttr: &'a Attr, "any attribute", attr => attr, Attr::clone);
plain_kind!(Unit: (), "a unit attribute", Attr::Unit => (), |()| Attr::Unit);
plain_kind!(Bool: bool, "true or false", Attr::Bool(value) => *value, Attr::Bool);
plain_kind!(Str: &'a str, "a string", Attr::String(text) => text, Attr::string);
plain_kind!(Blob: &'a [u8], "a string that is not UTF-8", Attr::Blob(bytes) => bytes, Attr::bytes);
plain_kind!(NestedSymbolRef: &'a [Arc<str>], "a symbol such as @outer::@inner",
    Attr::NestedSymbol(path) => path, |path: &[Arc<str>]| Attr::NestedSymbol(path.into()));
plain_kind!(TypeAttr: Type, "a type", Attr::Type(ty) => *ty, Attr::Type);
plain_kind!(SymbolRef: &'a str, "a symbol such as @name", Attr::Symbol(name) => name,
    |name: &str| Attr::Symbol(name.into()));
plain_kind!(Array: &'a [Attr], "an array", Attr::Array(items) => items,
    |items: &[Attr]| Attr::Array(items.into()));
plain_kind!(Dict: &'a [NamedAttr], "a dictionary", Attr::Dict(entries) => entries,
    |entries: &[NamedAttr]| Attr::dict(entries.to_vec()));
plain_kind!(Elements: &'a Attr, "a dense constant", attr @ (Attr::Dense(_) | Attr::Resource(_)) => attr,
    Attr::clone);

plain_kind!(Distinct: Node, "a `distinct[N]<>`", Attr::Node(node) if node.is_distinct() => *node,
    Attr::Node);
plain_kind!(Loc: Node, "a location", Attr::Node(node) if node.is_location() => *node, Attr::Node);
plain_kind!(AnyInt: i64, "an integer", Attr::Int(value, _) => *value,
    |value| Attr::Int(value, Type::I64));

/// An array in which every item is a `K`.
pub struct ArrayOf<K>(PhantomData<K>);

impl<K: AttrKind> AttrKind for ArrayOf<K> {
    type Value<'a> = &'a [Attr];
    const DESCRIPTION: &'static str = K::DESCRIPTION;
    const IS_ARRAY: bool = true;

    fn read(attr: &Attr) -> Option<&[Attr]> {
        Array::read(attr).filter(|items| items.iter().all(|item| K::read(item).is_some()))
    }

    fn write(items: &[Attr]) -> Attr {
        Array::write(items)
    }
}

/// A string that custom syntax writes as `@name`.
pub struct SymbolName;

impl AttrKind for SymbolName {
    type Value<'a> = &'a str;
    const DESCRIPTION: &'static str = Str::DESCRIPTION;

    fn read(attr: &Attr) -> Option<&str> {
        Str::read(attr)
    }

    fn write(name: &str) -> Attr {
        Attr::string(name)
    }

    fn parse(parser: &mut Parser<'_>) -> Parsed<Attr> {
        parser.symbol().map(Attr::String)
    }

    fn print(attr: &Attr, printer: &mut Printer) {
        write!(printer, "@{}", Spelling::Name(Str::read(attr).unwrap_or_default()));
    }
}

/// The element type of [`Int`] and [`IntArray`].
pub trait Width {
    const TYPE: Type;
    const ONE: &'static str;
    const MANY: &'static str;
}

macro_rules! widths {
    ($($rust:ty = $ty:ident $name:literal),*) => {$(
        impl Width for $rust {
            const TYPE: Type = Type::$ty;
            const ONE: &'static str = concat!("an integer of type ", $name);
            const MANY: &'static str = concat!("an `array<", $name, ": ...>`");
        }
    )*};
}

widths!(bool = I1 "i1", i8 = I8 "i8", i32 = I32 "i32", i64 = I64 "i64");
widths!(u32 = UI32 "ui32", u64 = UI64 "ui64");

/// An integer, which custom syntax writes without its type.
pub struct Int<W>(PhantomData<W>);
pub type I32 = Int<i32>;
pub type I64 = Int<i64>;
pub type U32 = Int<u32>;
pub type U64 = Int<u64>;

impl<W: Width> AttrKind for Int<W> {
    type Value<'a> = i64;
    const DESCRIPTION: &'static str = W::ONE;

    fn read(attr: &Attr) -> Option<i64> {
        attr.as_int().filter(|_| attr.ty() == Some(W::TYPE))
    }

    fn write(value: i64) -> Attr {
        Attr::int(value, W::TYPE)
    }

    fn parse(parser: &mut Parser<'_>) -> Parsed<Attr> {
        parser.scalar_bits(W::TYPE).map(|bits| Self::write(bits as i64))
    }

    fn print(attr: &Attr, printer: &mut Printer) {
        write!(printer, "{}", Spelling::Scalar(attr));
    }
}

/// An `array<...>` of integers, which custom syntax writes as `[1, 2]`.
pub struct IntArray<W>(PhantomData<W>);
pub type Bools = IntArray<bool>;
pub type I32s = IntArray<i32>;
pub type I64s = IntArray<i64>;

impl<W: Width> AttrKind for IntArray<W> {
    type Value<'a> = &'a [i64];
    const DESCRIPTION: &'static str = W::MANY;

    fn read(attr: &Attr) -> Option<&[i64]> {
        match attr {
            Attr::Ints(ty, values) if *ty == W::TYPE => Some(values),
            _ => None,
        }
    }

    fn write(values: &[i64]) -> Attr {
        Attr::Ints(W::TYPE, values.into())
    }

    fn parse(parser: &mut Parser<'_>) -> Parsed<Attr> {
        let values = parser.list::<_, 8>("[", "]", |p| match W::TYPE == Type::I64 {
            true => p.integer(),
            false => p.scalar_bits(W::TYPE).map(|bits| bits as i64),
        })?;
        Ok(Self::write(&values))
    }

    fn print(attr: &Attr, printer: &mut Printer) {
        let values = Self::read(attr).unwrap_or_default();
        if W::TYPE == Type::I1 {
            write!(printer, "[{}]", separated(values.iter().map(|&value| value != 0)));
        } else {
            write!(printer, "[{}]", separated(values));
        }
    }

    fn upgrade(attr: &Attr) -> Option<Attr> {
        // A splat can claim any length, and no list of axes is this long.
        const LONGEST: usize = 1 << 16;
        let Attr::Dense(dense) = attr else { return None };
        let fits = dense.ty().element() == W::TYPE && dense.ty().rank() <= 1;
        (fits && dense.len() <= LONGEST).then(|| Attr::Ints(W::TYPE, dense.ints().collect()))
    }
}

/// An `i64`, or an open extent.
pub struct Size;

impl AttrKind for Size {
    type Value<'a> = Extent;
    const DESCRIPTION: &'static str = I64::DESCRIPTION;

    fn read(attr: &Attr) -> Option<Extent> {
        if let Attr::Extent(extent) = attr {
            Some(*extent)
        } else {
            I64::read(attr).map(Into::into)
        }
    }

    fn write(extent: Extent) -> Attr {
        extent.known().map_or(Attr::Extent(extent), I64::write)
    }

    fn parse(parser: &mut Parser<'_>) -> Parsed<Attr> {
        parser.extent().map(Self::write)
    }

    fn print(attr: &Attr, printer: &mut Printer) {
        write!(printer, "{}", Self::read(attr).unwrap_or_default());
    }
}

/// An `array<i64: ...>`, or a list with open extents.
pub struct Sizes;

impl AttrKind for Sizes {
    type Value<'a> = Extents;
    const DESCRIPTION: &'static str = I64s::DESCRIPTION;

    fn read(attr: &Attr) -> Option<Extents> {
        match attr {
            Attr::Extents(extents) => Some(Extents::of(extents)),
            _ => I64s::read(attr).map(Extents::of),
        }
    }

    fn write(extents: Extents) -> Attr {
        match Extents::known(&extents) {
            Some(known) => I64s::write(&known),
            None => Attr::Extents(extents[..].into()),
        }
    }

    fn parse(parser: &mut Parser<'_>) -> Parsed<Attr> {
        parser.extents().map(Self::write)
    }

    fn print(attr: &Attr, printer: &mut Printer) {
        write!(printer, "[{}]", separated(Self::read(attr).unwrap_or_default().iter()));
    }

    fn upgrade(attr: &Attr) -> Option<Attr> {
        I64s::upgrade(attr)
    }
}
