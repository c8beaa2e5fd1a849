//! Declares the enumerations that dialects use as attributes.

/// Declares an enum of keywords as an [`AttrKind`](crate::attr::AttrKind). Custom syntax writes
/// the bare keyword. The attribute itself is either a dialect's, spelled `prefix KEYWORD suffix`,
/// or an `i64` or `i32` that counts the variants from zero.
///
/// ```
/// downhaul_ir::enum_attr! {
///     pub enum Rounding("#toy<rounding ", ">") { Up = "UP", Down = "DOWN" }
/// }
/// downhaul_ir::enum_attr! {
///     pub enum Predicate(i64) { Eq = "eq", Ne = "ne" }
/// }
/// assert_eq!(Rounding::Up.to_string(), "#toy<rounding UP>");
/// assert_eq!(Predicate::Ne.keyword(), "ne");
/// ```
#[macro_export]
macro_rules! enum_attr {
    ($(#[$meta:meta])* pub enum $name:ident($prefix:literal, $suffix:literal) $variants:tt) => {
        $crate::enum_attr!(@enum $(#[$meta])* $name $variants
            |attr: &$crate::Attr| attr.get().copied(), $crate::Attr::dialect);

        impl ::std::fmt::Display for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                write!(f, "{}{}{}", $prefix, self.keyword(), $suffix)
            }
        }
    };
    ($(#[$meta:meta])* pub enum $name:ident($width:ty) $variants:tt) => {
        $crate::enum_attr!(@enum $(#[$meta])* $name $variants
            |attr| {
                let number = <$crate::attr::Int<$width> as $crate::attr::AttrKind>::read(attr)?;
                Self::ALL.get(usize::try_from(number).ok()?).copied()
            },
            |value| $crate::Attr::int(value as i64, <$width as $crate::attr::Width>::TYPE));
    };
    (@enum $(#[$meta:meta])* $name:ident
        { $($(#[$variant_meta:meta])* $variant:ident = $keyword:literal),+ $(,)? }
        $read:expr, $write:expr
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$variant_meta])* $variant),+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn keyword(self) -> &'static str {
                match self { $(Self::$variant => $keyword),+ }
            }
        }

        impl $crate::attr::AttrKind for $name {
            type Value<'a> = Self;
            const DESCRIPTION: &'static str = concat!("one of" $(, " ", $keyword)+);

            fn read(attr: &$crate::Attr) -> Option<Self> {
                $read(attr)
            }

            fn write(value: Self) -> $crate::Attr {
                $write(value)
            }

            fn parse(parser: &mut $crate::text::Parser<'_>) -> $crate::text::Parsed<$crate::Attr> {
                let found = Self::ALL.iter().find(|value| parser.eat_keyword(value.keyword()));
                found.map(|&value| Self::write(value)).ok_or_else(|| parser.expected(Self::DESCRIPTION))
            }

            fn print(attr: &$crate::Attr, printer: &mut $crate::text::Printer) {
                printer.text(Self::read(attr).map_or("", Self::keyword));
            }
        }
    };
}
