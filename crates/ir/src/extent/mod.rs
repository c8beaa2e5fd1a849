//! Sizes: constants, and expressions in symbols that get their values when a program runs.
//!
//! An open extent is an interned polynomial in a normal form, so most extents that are always equal
//! are `==`. Those that are not `==` may still be equal in some run, or in all. There is no `<`:
//! [`Extent::is_at_most`] says what can be proved, and [`Extent::estimate`] guesses.

mod list;
mod operators;
mod order;
mod polynomial;
mod recent;
#[cfg(test)]
mod tests;

use std::iter::{Product, Sum};
use std::ops::{Add, AddAssign, Mul, MulAssign, Neg, Sub};

pub use self::list::Extents;
pub use self::operators::{Operator, gcd};
use self::polynomial::Terms;
pub use self::polynomial::{Factor, Polynomial};
use self::recent::Question;
use crate::{DYNAMIC, intern};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Extent {
    /// Arithmetic on these saturates.
    Known(i64),
    Open(Polynomial),
}

impl Extent {
    pub const ZERO: Self = Self::Known(0);
    pub const ONE: Self = Self::Known(1);

    /// What a type has for a dimension that is written `?`. It takes no part in arithmetic.
    pub const UNKNOWN: Self = Self::Known(DYNAMIC);

    /// A symbol's value is from zero to this.
    pub const MOST_SYMBOL: i64 = 1 << 48;

    /// No type or op holds an extent of a greater [`weight`](Self::weight).
    pub const MOST_WEIGHT: u32 = 2000;

    pub fn symbol(name: &str) -> Self {
        Factor::Symbol(intern(name)).into()
    }

    #[inline]
    pub fn known(self) -> Option<i64> {
        if let Self::Known(size) = self { Some(size) } else { None }
    }

    #[inline]
    pub fn is_open(self) -> bool {
        matches!(self, Self::Open(_))
    }

    /// The factor that is all there is to it.
    pub fn as_factor(self) -> Option<Factor> {
        let Self::Open(polynomial) = self else { return None };
        let mut terms = polynomial.terms();
        if let (Some((&[only], 1)), None) = (terms.next(), terms.next()) {
            Some(only)
        } else {
            None
        }
    }

    pub fn as_symbol(self) -> Option<&'static str> {
        if let Factor::Symbol(name) = self.as_factor()? { Some(name) } else { None }
    }

    /// What it adds to the terms that have symbols.
    pub fn constant_term(self) -> i64 {
        match self {
            Self::Known(size) => size,
            Self::Open(polynomial) => {
                polynomial.terms().find(|term| term.0.is_empty()).map_or(0, |term| term.1)
            }
        }
    }

    /// The symbols that it depends on, sorted.
    pub fn symbols(self) -> &'static [&'static str] {
        if let Self::Open(polynomial) = self { polynomial.symbols() } else { &[] }
    }

    /// About how long it is to write, or to evaluate.
    pub fn weight(self) -> u32 {
        if let Self::Open(polynomial) = self { polynomial.weight() } else { 1 }
    }

    /// Its value in a typical run, for choosing between ways that are all right.
    #[inline]
    pub fn estimate(self) -> i64 {
        match self {
            Self::Known(size) => size,
            Self::Open(polynomial) => polynomial.estimate(),
        }
    }

    /// Sorts the strides of a tensor: multiplying by a size other than 0 or 1 makes this greater.
    pub fn magnitude(self) -> impl Ord + Copy {
        let scales = match self {
            Self::Known(size) => size.saturating_abs(),
            Self::Open(polynomial) => {
                polynomial.terms().next().map_or(0, |term| term.1.saturating_abs())
            }
        };
        (self.weight(), scales)
    }

    /// Replaces, from the inside out, each factor for which `substitute` has something.
    pub fn substitute(self, substitute: &mut dyn FnMut(Factor) -> Option<Self>) -> Self {
        let Self::Open(polynomial) = self else { return self };
        let mut factor = |&factor: &Factor| {
            let inner = match factor {
                Factor::Symbol(_) => factor.into(),
                Factor::Apply(operator, a, b) => {
                    operator.apply(a.substitute(substitute), b.substitute(substitute))
                }
            };
            inner.as_factor().and_then(&mut *substitute).unwrap_or(inner)
        };
        let term = |(factors, scale): (&[Factor], i64)| {
            factors.iter().map(&mut factor).product::<Self>() * scale
        };
        polynomial.terms().map(term).sum()
    }

    /// Its value for those of its symbols, unless one has none or the arithmetic overflows.
    pub fn evaluate(self, value_of: &dyn Fn(&'static str) -> Option<i64>) -> Option<i64> {
        let Self::Open(polynomial) = self else { return self.known() };
        polynomial.terms().try_fold(0i64, |sum, (factors, scale)| {
            let term = factors.iter().try_fold(scale, |product, &factor| {
                product.checked_mul(match factor {
                    Factor::Symbol(name) => value_of(name)?,
                    Factor::Apply(operator, a, b) => {
                        operator.evaluate(a.evaluate(value_of)?, b.evaluate(value_of)?)?
                    }
                })
            });
            sum.checked_add(term?)
        })
    }
}

impl Default for Extent {
    fn default() -> Self {
        Self::ZERO
    }
}

impl From<i64> for Extent {
    #[inline]
    fn from(size: i64) -> Self {
        Self::Known(size)
    }
}

/// Whether it is known to be this number.
impl PartialEq<i64> for Extent {
    #[inline]
    fn eq(&self, size: &i64) -> bool {
        matches!(self, Self::Known(own) if own == size)
    }
}

impl<T: Into<Self>> Add<T> for Extent {
    type Output = Self;

    #[inline]
    fn add(self, other: T) -> Self {
        match (self, other.into()) {
            (Self::Known(a), Self::Known(b)) => Self::Known(a.saturating_add(b)),
            (open, Self::ZERO) | (Self::ZERO, open) => open,
            (a, b) => Question::Sum.answer(a, b, || Terms::from(a).plus(&b.into()).into()),
        }
    }
}

impl<T: Into<Self>> Mul<T> for Extent {
    type Output = Self;

    #[inline]
    fn mul(self, other: T) -> Self {
        match (self, other.into()) {
            (Self::Known(a), Self::Known(b)) => Self::Known(a.saturating_mul(b)),
            (open, Self::ONE) | (Self::ONE, open) => open,
            (a, b) => Question::Product.answer(a, b, || Operator::Product.apply(a, b)),
        }
    }
}

impl<T: Into<Self>> Sub<T> for Extent {
    type Output = Self;

    #[inline]
    fn sub(self, other: T) -> Self {
        self + -other.into()
    }
}

impl Neg for Extent {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        self * -1
    }
}

impl<T: Into<Self>> AddAssign<T> for Extent {
    fn add_assign(&mut self, other: T) {
        *self = *self + other;
    }
}

impl<T: Into<Self>> MulAssign<T> for Extent {
    fn mul_assign(&mut self, other: T) {
        *self = *self * other;
    }
}

impl Sum for Extent {
    fn sum<I: Iterator<Item = Self>>(extents: I) -> Self {
        extents.fold(Self::ZERO, Add::add)
    }
}

impl Product for Extent {
    fn product<I: Iterator<Item = Self>>(extents: I) -> Self {
        extents.fold(Self::ONE, Mul::mul)
    }
}

impl<'a> Sum<&'a Self> for Extent {
    fn sum<I: Iterator<Item = &'a Self>>(extents: I) -> Self {
        extents.copied().sum()
    }
}

impl<'a> Product<&'a Self> for Extent {
    fn product<I: Iterator<Item = &'a Self>>(extents: I) -> Self {
        extents.copied().product()
    }
}
