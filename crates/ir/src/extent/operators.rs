//! The operations that leave polynomials. Each simplifies what it can, and else makes a factor.

use super::polynomial::{Monomial, Terms, compare};
use super::recent::Question;
use super::{Extent, Factor};

/// A product is multiplied out only up to this weight, or repeated squaring would never end.
const MOST_EXPANDED: u32 = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Operator {
    /// Rounded down; zero if the divisor is.
    Quotient,
    Least,
    Greatest,
    /// The size to which two broadcast: the second if the first is 1, and else the first.
    Broadcast,
    Product,
}

impl Operator {
    pub const ALL: [Self; 5] =
        [Self::Quotient, Self::Least, Self::Greatest, Self::Broadcast, Self::Product];

    pub fn name(self) -> &'static str {
        match self {
            Self::Quotient => "div",
            Self::Least => "min",
            Self::Greatest => "max",
            Self::Broadcast => "broadcast",
            Self::Product => "product",
        }
    }

    pub fn apply(self, a: Extent, b: Extent) -> Extent {
        match self {
            Self::Quotient => a.div_floor(b),
            Self::Least => a.min(b),
            Self::Greatest => a.max(b),
            Self::Broadcast => a.broadcast(b),
            Self::Product if a.is_open() && b.is_open() && is_large(a, b) => self.of_sorted(a, b),
            Self::Product => Terms::from(a).times(&b.into()).into(),
        }
    }

    /// `None` if it overflows.
    pub(super) fn evaluate(self, a: i64, b: i64) -> Option<i64> {
        Some(match self {
            Self::Quotient if b == 0 => 0,
            Self::Quotient if b > 0 => a.div_euclid(b),
            Self::Quotient => a.checked_neg()?.div_euclid(b.checked_neg()?),
            Self::Least => a.min(b),
            Self::Greatest => a.max(b),
            Self::Broadcast if a == 1 => b,
            Self::Broadcast => a,
            Self::Product => a.checked_mul(b)?,
        })
    }

    fn of_sorted(self, a: Extent, b: Extent) -> Extent {
        let (a, b) = if compare(a, b).is_le() { (a, b) } else { (b, a) };
        Factor::Apply(self, a, b).into()
    }

    /// The operands of the nest of this operator that `extent` is.
    fn members(self, extent: Extent) -> Vec<Extent> {
        match extent.as_factor() {
            Some(Factor::Apply(own, a, b)) if own == self => {
                [self.members(a), self.members(b)].concat()
            }
            _ => vec![extent],
        }
    }

    /// For an associative operator, where `absorbs(x, y)` says that `x` with `y` gives `x`.
    fn join(self, a: Extent, b: Extent, absorbs: impl Fn(Extent, Extent) -> bool) -> Extent {
        if a == b || absorbs(a, b) {
            return a;
        }
        if absorbs(b, a) {
            return b;
        }
        let mut kept = self.members(a);
        for new in self.members(b) {
            if !kept.iter().any(|&old| old == new || absorbs(old, new)) {
                kept.retain(|&old| !absorbs(new, old));
                kept.push(new);
            }
        }
        kept.sort_by(|&a, &b| compare(a, b));
        kept.into_iter().reduce(|a, b| Factor::Apply(self, a, b).into()).unwrap_or(a)
    }
}

fn is_large(a: Extent, b: Extent) -> bool {
    let terms = |extent| Terms::from(extent).iter().len() as u32;
    let expanded = a.weight().saturating_mul(terms(b));
    expanded.saturating_add(b.weight().saturating_mul(terms(a))) > MOST_EXPANDED
}

impl Extent {
    #[inline]
    pub fn min(self, other: impl Into<Self>) -> Self {
        match (self, other.into()) {
            (Self::Known(a), Self::Known(b)) => a.min(b).into(),
            (a, b) => Operator::Least.join(a, b, Self::is_at_most),
        }
    }

    #[inline]
    pub fn max(self, other: impl Into<Self>) -> Self {
        match (self, other.into()) {
            (Self::Known(a), Self::Known(b)) => a.max(b).into(),
            (a, b) => Operator::Greatest.join(a, b, Self::is_at_least),
        }
    }

    /// If `low` is above `high`, this is `high`.
    pub fn clamp(self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        self.max(low).min(high)
    }

    /// The size to which two broadcast. It means nothing unless each is 1 or equal to it.
    pub fn broadcast(self, other: Self) -> Self {
        // `y` is 1 whenever `x` is.
        let absorbs = |x: Self, y: Self| {
            y == 1 || x == 0 || x.is_at_least(2) || (y.is_at_most(x) && y.is_at_least(x.min(1)))
        };
        Operator::Broadcast.join(self, other, absorbs)
    }

    /// What `divisor` must be multiplied by to give this, if that is the same in every run.
    #[inline]
    pub fn div_exact(self, divisor: impl Into<Self>) -> Option<Self> {
        match (self, divisor.into()) {
            (Self::Known(a), Self::Known(b)) => (a.checked_rem(b)? == 0).then(|| (a / b).into()),
            (a, b) if a == b => Some(Self::ONE),
            (a, b) => {
                Question::ExactQuotient.ask(a, b, || Terms::from(a).over(&b.into()).map(Self::from))
            }
        }
    }

    /// Rounded down. Where the divisor is zero, that is zero or the [exact](Self::div_exact) one.
    pub fn div_floor(self, divisor: impl Into<Self>) -> Self {
        match (self, divisor.into()) {
            (Self::Known(a), Self::Known(b)) => {
                Operator::Quotient.evaluate(a, b).unwrap_or(i64::MAX).into()
            }
            (_, Self::ZERO) => Self::ZERO,
            (a, Self::Known(b @ ..0)) => (-a).over_positive(b.saturating_neg()),
            (a, Self::Known(b)) => Question::Quotient.answer(a, b.into(), || a.over_positive(b)),
            (a, b) => {
                a.div_exact(b).unwrap_or_else(|| Factor::Apply(Operator::Quotient, a, b).into())
            }
        }
    }

    pub fn div_ceil(self, divisor: impl Into<Self>) -> Self {
        match divisor.into() {
            Self::Known(by @ 1..) if self.is_open() => (self + (by - 1)).div_floor(by),
            by => -(-self).div_floor(by),
        }
    }

    /// What [`div_floor`](Self::div_floor) leaves.
    pub fn modulo(self, divisor: impl Into<Self>) -> Self {
        let divisor = divisor.into();
        self - self.div_floor(divisor) * divisor
    }

    /// 1 if it is above zero, and else 0.
    pub fn is_positive_flag(self) -> Self {
        self.clamp(0, 1)
    }

    /// Takes the whole multiples out, so that what stays inside has scales below the divisor.
    fn over_positive(self, divisor: i64) -> Self {
        let terms = Terms::from(self);
        let part = |scaled: &dyn Fn(i64) -> i64, of: &Terms| {
            Terms::new(of.iter().map(|(factors, scale)| (Monomial::from(factors), scaled(scale))))
        };
        let whole = Self::from(part(&|scale| scale.div_euclid(divisor), &terms));
        let rest = part(&|scale| scale.rem_euclid(divisor), &terms);
        let varying = rest.iter().filter(|term| !term.0.is_empty());
        let common = varying.fold(divisor, |common, term| gcd(common, term.1));
        let (rest, divisor) = (part(&|scale| scale / common, &rest), divisor / common);
        let constant = rest.iter().find(|term| term.0.is_empty()).map_or(0, |term| term.1);
        let rest = Self::from(rest);
        let [least, most] = rest.bounds();
        whole
            + match (rest - constant).as_factor() {
                _ if least >= 0 && most < divisor => Self::ZERO,
                Some(Factor::Apply(Operator::Quotient, inner, Self::Known(first)))
                    if let Some(both) = first.checked_mul(divisor) =>
                {
                    (inner + constant * first).over_positive(both)
                }
                _ => Factor::Apply(Operator::Quotient, rest, divisor.into()).into(),
            }
    }
}

/// The greatest common divisor, which may have either sign if one of the two is negative.
pub fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a.wrapping_rem(b)) }
}
