//! Proves inequalities between extents. What it says holds in every run; it misses some that do.

use super::polynomial::{Monomial, Terms};
use super::recent::Question;
use super::{Extent, Factor, Operator};

/// How many cases one proof may look at.
const MOST_CASES: u32 = 60;

impl Extent {
    /// The least and the greatest value that it can have, or less and more.
    pub fn bounds(self) -> [i64; 2] {
        match self {
            Self::Known(size) => [size; 2],
            Self::Open(polynomial) => polynomial.bounds(),
        }
    }

    /// Whether it is at most `other` in every run.
    #[inline]
    pub fn is_at_most(self, other: impl Into<Self>) -> bool {
        let other = other.into();
        let proof = || {
            is_nonnegative(&Terms::from(other).minus(&self.into()), &mut { MOST_CASES })
                .then_some(other)
        };
        self.bounds()[1] <= other.bounds()[0]
            || self == other
            || (self.bounds()[0] <= other.bounds()[1]
                && self.estimate() <= other.estimate()
                && Question::IsAtMost.ask(self, other, proof).is_some())
    }

    /// Whether it is at least `other` in every run.
    #[inline]
    pub fn is_at_least(self, other: impl Into<Self>) -> bool {
        other.into().is_at_most(self)
    }

    /// Whether it is below `other` in every run.
    pub fn is_below(self, other: impl Into<Self>) -> bool {
        match (self, other.into()) {
            (Self::Known(a), Self::Known(b)) => a < b,
            (a, b) => (a + 1).is_at_most(b),
        }
    }

    /// Whether it is not `other` in any run.
    pub fn always_differs(self, other: impl Into<Self>) -> bool {
        let other = other.into();
        self.is_below(other) || other.is_below(self)
    }
}

/// Takes the factors apart, the heaviest first, until the bounds of what is left decide.
fn is_nonnegative(sum: &Terms, cases: &mut u32) -> bool {
    let [least, most] = sum.bounds();
    if least >= 0 || most < 0 || *cases == 0 {
        return least >= 0;
    }
    *cases -= 1;
    let applied = sum.iter().flat_map(|term| term.0).filter_map(|&factor| match factor {
        Factor::Apply(operator, a, b) => Some((factor, operator, a, b)),
        Factor::Symbol(_) => None,
    });
    let heaviest = applied.max_by_key(|&(_, _, a, b)| a.weight().saturating_add(b.weight()));
    let Some((factor, operator, a, b)) = heaviest else { return false };
    let (scale, rest) = sum.split(factor);
    let [rises, falls] = [scale.bounds()[0] >= 0, scale.bounds()[1] <= 0];
    let mut holds_for = |value: Extent, times: i64, slack: i64| {
        let rest = rest.times(&Extent::from(times).into()).plus(&Extent::from(slack).into());
        is_nonnegative(&scale.times(&value.into()).plus(&rest), cases)
    };
    match (operator, b) {
        (Operator::Greatest, _) if rises => holds_for(a, 1, 0) || holds_for(b, 1, 0),
        (Operator::Least, _) if falls => holds_for(a, 1, 0) || holds_for(b, 1, 0),
        (Operator::Greatest | Operator::Least | Operator::Broadcast, _) => {
            holds_for(a, 1, 0) && holds_for(b, 1, 0)
        }
        // The divisor times the quotient is the dividend, less something below the divisor. A
        // multiple of the divisor that is above its negative is not negative.
        (Operator::Quotient, Extent::Known(by)) if rises => holds_for(a - (by - 1), by, by - 1),
        (Operator::Quotient, Extent::Known(by)) if falls => holds_for(a, by, by - 1),
        _ => false,
    }
}

impl Terms {
    pub(super) fn bounds(&self) -> [i64; 2] {
        let ends = self.iter().fold([0i128; 2], |sum, (factors, scale)| {
            let term =
                factors.iter().fold([scale; 2], |range, &factor| times(range, bounds(factor)));
            // What has saturated is beyond anything that other terms could make up for.
            let wide = |end: i64| i128::from(end) << if is_saturated(end) { 32 } else { 0 };
            [sum[0] + wide(term[0]).min(term[0].into()), sum[1] + wide(term[1]).max(term[1].into())]
        });
        ends.map(|end| end.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }

    fn minus(&self, other: &Self) -> Self {
        self.plus(&other.times(&Extent::from(-1).into()))
    }

    /// As `scale * factor + rest`.
    fn split(&self, factor: Factor) -> (Self, Self) {
        let (mut scale, mut rest) = (Vec::new(), Vec::new());
        for (factors, number) in self.iter() {
            let mut factors = Monomial::from(factors);
            let found = factors.iter().position(|&own| own == factor).map(|at| factors.remove(at));
            if found.is_some() { &mut scale } else { &mut rest }.push((factors, number));
        }
        (Self::new(scale), Self::new(rest))
    }
}

fn is_saturated(end: i64) -> bool {
    end == i64::MAX || end <= -i64::MAX
}

fn times(a: [i64; 2], b: [i64; 2]) -> [i64; 2] {
    let corners = a.into_iter().flat_map(|a| b.map(|b| a.saturating_mul(b)));
    corners.fold([i64::MAX, i64::MIN], |[least, most], end| [least.min(end), most.max(end)])
}

fn bounds(factor: Factor) -> [i64; 2] {
    let Factor::Apply(operator, a, b) = factor else { return [0, Extent::MOST_SYMBOL] };
    let (a, b) = (a.bounds(), b.bounds());
    match operator {
        Operator::Quotient if b[0] == b[1] && b[0] > 0 => {
            a.map(|end| if is_saturated(end) { end } else { end.div_euclid(b[0]) })
        }
        Operator::Quotient if b[0] >= 0 => [a[0].min(0), a[1].max(0)],
        Operator::Quotient => times(a, [-1, 1]),
        Operator::Least => [a[0].min(b[0]), a[1].min(b[1])],
        Operator::Greatest => [a[0].max(b[0]), a[1].max(b[1])],
        Operator::Broadcast => [a[0].min(b[0]), a[1].max(b[1])],
        Operator::Product => times(a, b),
    }
}
