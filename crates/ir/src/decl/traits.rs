//! What generic code may ask of an op. A yes-or-no property is one of the [`Traits`]; anything
//! with data is an interface, a value of any type that the op lists under `implements`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Traits(u32);

macro_rules! traits {
    ($($(#[$meta:meta])* $name:ident = $bit:literal;)*) => {
        impl Traits {
            $($(#[$meta])* pub const $name: Self = Self(1 << $bit);)*

            /// The names of the traits in this set.
            pub fn names(self) -> impl Iterator<Item = &'static str> {
                let all = [$((Self::$name, stringify!($name))),*];
                all.into_iter().filter(move |&(one, _)| self.contains(one)).map(|(_, name)| name)
            }
        }
    };
}

traits! {
    /// Has no effect beyond its results and the effects of the ops in its regions.
    PURE = 0;
    /// Ends a block.
    TERMINATOR = 1;
    /// Its regions use no value from outside.
    ISOLATED = 2;
    /// Defines the symbol in its `sym_name` attribute.
    SYMBOL = 3;
    /// Its region holds symbols, each name once.
    SYMBOL_TABLE = 4;
    /// Each of its regions has exactly one block.
    SINGLE_BLOCK = 5;
    /// Its blocks need no terminator.
    NO_TERMINATOR = 6;
    /// Its result is its `value` attribute.
    CONSTANT = 7;
    /// The order of its two operands does not matter.
    COMMUTATIVE = 8;
    /// Each element of the result depends only on the operands' elements at the same position,
    /// or on an operand's only element.
    ELEMENTWISE = 9;
    /// Only rearranges or converts elements, which a cube core can do while it loads them.
    MOVEMENT = 10;
    /// Sums products of its operands' elements: the work of a cube core.
    CONTRACTION = 11;
}

impl Traits {
    pub const NONE: Self = Self(0);

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

/// Interface: ops of this dialect are written without their prefix directly inside this op.
pub struct DefaultDialect(pub &'static str);
