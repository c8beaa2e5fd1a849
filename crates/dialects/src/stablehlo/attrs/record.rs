//! Attributes that are records of named fields, such as `#stablehlo.gather<offset_dims = [1]>`.

use std::any::Any;
use std::fmt::{self, Display};
use std::hash::Hash;
use std::marker::PhantomData;

use downhaul_ir::attr::AttrKind;
use downhaul_ir::text::{Parsed, Parser, Printer, separated};
use downhaul_ir::{Attr, Extent, Type};

/// The type of a field.
pub trait Field: Sized + PartialEq {
    fn parse(p: &mut Parser<'_>) -> Parsed<Self>;

    fn show(&self) -> impl Display;

    /// What the field is when left out. A `complete` record leaves out only optional fields.
    fn absent(_complete: bool) -> Option<Self> {
        None
    }
}

impl Field for i64 {
    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        p.integer()
    }

    fn show(&self) -> impl Display {
        self
    }

    fn absent(complete: bool) -> Option<Self> {
        (!complete).then_some(0)
    }
}

impl Field for Extent {
    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        p.extent()
    }

    fn show(&self) -> impl Display {
        self
    }

    fn absent(complete: bool) -> Option<Self> {
        (!complete).then_some(Self::ZERO)
    }
}

impl Field for Vec<i64> {
    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        Ok(p.integers()?.into_vec())
    }

    fn show(&self) -> impl Display {
        fmt::from_fn(move |f| write!(f, "[{}]", separated(self)))
    }

    fn absent(complete: bool) -> Option<Self> {
        (!complete).then_some(Vec::new())
    }
}

impl Field for bool {
    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        Ok(p.scalar_bits(Type::I1)? != 0)
    }

    fn show(&self) -> impl Display {
        self
    }

    fn absent(complete: bool) -> Option<Self> {
        (!complete).then_some(false)
    }
}

impl Field for Type {
    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        p.ty()
    }

    fn show(&self) -> impl Display {
        self
    }
}

impl Field for Attr {
    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        p.attribute()
    }

    fn show(&self) -> impl Display {
        self
    }
}

impl Field for String {
    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        Ok(p.string()?.into_owned())
    }

    fn show(&self) -> impl Display {
        Attr::string(self)
    }
}

impl<T: Field> Field for Option<T> {
    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        T::parse(p).map(Some)
    }

    fn show(&self) -> impl Display {
        separated(self.iter().map(T::show))
    }

    fn absent(_complete: bool) -> Option<Self> {
        Some(None)
    }
}

/// An `f64` that is compared by its bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Float64(u64);

impl Float64 {
    pub const ZERO: Self = Self(0);

    pub fn new(value: f64) -> Self {
        Self(value.to_bits())
    }

    pub fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

impl Display for Float64 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // MLIR reads a number as a float only if it has a decimal point.
        match format!("{:e}", self.get()).split_once('e') {
            Some((digits, exponent)) if digits.contains('.') => write!(f, "{digits}e{exponent}"),
            Some((digit, exponent)) => write!(f, "{digit}.0e{exponent}"),
            None => write!(f, "0x{:016X}", self.0),
        }
    }
}

impl Field for Float64 {
    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        p.float().map(Self::new)
    }

    fn show(&self) -> impl Display {
        self
    }

    fn absent(complete: bool) -> Option<Self> {
        (!complete).then_some(Self::ZERO)
    }
}

/// Reads the `<...>` of a record.
pub fn parse<T>(p: &mut Parser<'_>) -> Parsed<Attr>
where
    T: Field + Any + Eq + Hash + Display + Send + Sync,
{
    T::parse(p).map(Attr::dialect)
}

/// A record that custom syntax writes without its prefix.
pub struct Bare<T>(PhantomData<T>);

impl<T: AttrKind + Field + Any + Eq + Hash + Display + Send + Sync> AttrKind for Bare<T> {
    type Value<'a> = T::Value<'a>;
    const DESCRIPTION: &'static str = T::DESCRIPTION;

    fn read(attr: &Attr) -> Option<Self::Value<'_>> {
        T::read(attr)
    }

    fn write(value: Self::Value<'_>) -> Attr {
        T::write(value)
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Attr> {
        parse::<T>(p)
    }

    fn print(attr: &Attr, printer: &mut Printer) {
        attr.get::<T>().into_iter().for_each(|record| write!(printer, "{}", record.show()));
    }
}

/// Reads `name = value, ...` up to a `>`, where `field` reads the value for a name.
pub fn parse_fields<'s>(
    p: &mut Parser<'s>,
    names: &[&str],
    mut field: impl FnMut(&mut Parser<'s>, &str) -> Parsed<()>,
) -> Parsed<()> {
    let mut seen = 0u32;
    while !p.peek(">") {
        p.offer(names);
        let (start, name) = (p.offset(), p.word()?);
        let Some(index) = names.iter().position(|known| known.trim_start_matches("r#") == name)
        else {
            let error = p.error_at(start, format!("this attribute has no field `{name}`"));
            return Err(error.suggest(name, names.iter().copied()).into());
        };
        if seen & 1 << index != 0 {
            return Err(p.error_at(start, format!("`{name}` is given twice")));
        }
        seen |= 1 << index;
        p.expect("=")?;
        field(p, names[index])?;
        if !p.peek(">") {
            p.expect(",")?;
        }
    }
    Ok(())
}

/// Makes a type whose `Display` is its spelling an attribute kind, read by reference.
macro_rules! by_reference {
    ($name:ident, $prefix:literal) => {
        impl downhaul_ir::attr::AttrKind for $name {
            type Value<'a> = &'a Self;
            const DESCRIPTION: &'static str = concat!("a `", $prefix, "<...>`");

            fn read(attr: &downhaul_ir::Attr) -> Option<&Self> {
                attr.get()
            }

            fn write(value: &Self) -> downhaul_ir::Attr {
                downhaul_ir::Attr::dialect(value.clone())
            }
        }
    };
}

/// Declares records. Unless one is `complete`, zeros and empty lists may be left out.
macro_rules! records {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident($prefix:literal, complete = $complete:literal) {
            $($(#[$field_meta:meta])* $field:ident: $ty:ty,)+
        }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub struct $name { $($(#[$field_meta])* pub $field: $ty),+ }

        $crate::stablehlo::attrs::record::by_reference!($name, $prefix);

        impl $crate::stablehlo::attrs::record::Field for $name {
            fn parse(p: &mut downhaul_ir::text::Parser<'_>) -> downhaul_ir::text::Parsed<Self> {
                use $crate::stablehlo::attrs::record::{Field, parse_fields};
                let start = p.offset();
                $(let mut $field: Option<$ty> = Field::absent($complete);)+
                // Inside another record, the prefix is optional.
                p.eat($prefix);
                p.expect("<")?;
                parse_fields(p, &[$(stringify!($field)),+], |p, name| {
                    $(if name == stringify!($field) {
                        $field = Some(Field::parse(p)?);
                    })+
                    Ok(())
                })?;
                p.expect(">")?;
                let missing = |name: &str| {
                    p.error_at(start, format!("`{}` is missing", name.trim_start_matches("r#")))
                };
                Ok(Self { $($field: $field.ok_or_else(|| missing(stringify!($field)))?),+ })
            }

            fn show(&self) -> impl std::fmt::Display {
                use $crate::stablehlo::attrs::record::Field;
                let mut fields = Vec::new();
                $(if <$ty>::absent($complete).as_ref() != Some(&self.$field) {
                    let name = stringify!($field).trim_start_matches("r#");
                    fields.push(format!("{name} = {}", Field::show(&self.$field)));
                })+
                format!("<{}>", fields.join(", "))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}{}", $prefix, $crate::stablehlo::attrs::record::Field::show(self))
            }
        }
    )*};
}

/// Lets enums of keywords be fields.
macro_rules! keyword_fields {
    ($($name:ident),+) => {$(
        impl $crate::stablehlo::attrs::record::Field for $name {
            fn parse(p: &mut downhaul_ir::text::Parser<'_>) -> downhaul_ir::text::Parsed<Self> {
                let found = Self::ALL.iter().copied().find(|value| p.eat(value.keyword()));
                found.ok_or_else(|| p.expected(<Self as downhaul_ir::attr::AttrKind>::DESCRIPTION))
            }

            fn show(&self) -> impl std::fmt::Display {
                self.keyword()
            }
        }
    )+};
}

/// Lets lists of these records be fields.
macro_rules! list_fields {
    ($($name:ident),+) => {$(
        impl $crate::stablehlo::attrs::record::Field for Vec<$name> {
            fn parse(p: &mut downhaul_ir::text::Parser<'_>) -> downhaul_ir::text::Parsed<Self> {
                use $crate::stablehlo::attrs::record::Field;
                Ok(p.list::<_, 2>("[", "]", <$name as Field>::parse)?.into_vec())
            }

            fn show(&self) -> impl std::fmt::Display {
                use $crate::stablehlo::attrs::record::Field;
                format!("[{}]", downhaul_ir::text::separated(self.iter().map(Field::show)))
            }

            fn absent(complete: bool) -> Option<Self> {
                (!complete).then_some(Vec::new())
            }
        }
    )+};
}

pub(crate) use {by_reference, keyword_fields, list_fields, records};
