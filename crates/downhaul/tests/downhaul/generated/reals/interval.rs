//! Where an element must lie. Rounding keeps the order of numbers, so rounding both ends of an
//! interval encloses a correctly rounded op, and leaves it exact on exact operands.

use downhaul::FloatFormat;

#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    /// Of an element that may have overflowed, and may be anything, NaN included.
    pub const UNKNOWN: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    pub fn new(low: f64, high: f64) -> Self {
        if low.is_finite() && high.is_finite() { Self { low, high } } else { Self::UNKNOWN }
    }

    pub fn exactly(number: f64) -> Self {
        Self::new(number, number)
    }

    pub fn is_known(self) -> bool {
        self.low.is_finite()
    }

    pub fn allows(self, number: f64) -> bool {
        !self.is_known() || (self.low..=self.high).contains(&number)
    }

    pub fn magnitude(self) -> f64 {
        self.high.max(-self.low)
    }

    /// For a function that never falls.
    pub fn map(self, function: impl Fn(f64) -> f64) -> Self {
        if self.is_known() { Self::new(function(self.low), function(self.high)) } else { self }
    }

    /// For an op that has its extremes where both operands have theirs.
    pub fn combine(self, other: Self, op: fn(f64, f64) -> f64) -> Self {
        if !self.is_known() || !other.is_known() {
            return Self::UNKNOWN;
        }
        let [a, b] = [self.low, self.high].map(|x| [op(x, other.low), op(x, other.high)]);
        Self::new(a[0].min(a[1]).min(b[0].min(b[1])), a[0].max(a[1]).max(b[0].max(b[1])))
    }

    pub fn rounded(self, format: FloatFormat) -> Self {
        self.map(|end| format.decode(format.encode(end)))
    }

    /// After this many roundings of numbers up to `size`, in the type that `format` is computed in.
    pub fn blurred(self, roundings: f64, size: f64, format: FloatFormat) -> Self {
        let (epsilon, tiniest, greatest) = match format {
            // The ends are rounded as often as the element is.
            FloatFormat::F64 => (2.0 * f64::EPSILON, f64::from_bits(2), f64::MAX),
            _ => (f32::EPSILON.into(), f32::from_bits(2).into(), f32::MAX.into()),
        };
        let error = if size > 0.0 { roundings * (size * epsilon + tiniest) / 2.0 } else { 0.0 };
        if size + error < greatest {
            Self::new(self.low - error, self.high + error)
        } else {
            Self::UNKNOWN
        }
    }
}

/// A sum of intervals, in twice the precision of `f64`.
#[derive(Clone, Copy, Default)]
pub struct Sum {
    /// For each end, the rounded sum and what that has lost.
    ends: [(f64, f64); 2],
    magnitudes: f64,
    terms: i64,
}

impl Sum {
    pub fn of(terms: impl IntoIterator<Item = Interval>) -> Self {
        terms.into_iter().fold(Self::default(), Self::plus)
    }

    pub fn plus(mut self, term: Interval) -> Self {
        for ((sum, lost), end) in self.ends.iter_mut().zip([term.low, term.high]) {
            let (large, small) = if sum.abs() > end.abs() { (*sum, end) } else { (end, *sum) };
            *sum = large + small;
            *lost += small - (*sum - large);
        }
        Self { magnitudes: self.magnitudes + term.magnitude(), terms: self.terms + 1, ..self }
    }

    /// The result, if no term goes through more than `longest_run` roundings.
    pub fn within(self, longest_run: i64, format: FloatFormat) -> Interval {
        self.after(self.terms.min(longest_run), format)
    }

    /// The same for an op whose sums have up to `terms` terms. A few narrow floats are not widened.
    pub fn among(self, terms: i64, longest_run: i64, format: FloatFormat) -> Interval {
        if terms > 16 || format.bits() >= 32 {
            return self.within(longest_run, format);
        }
        let roundings = (self.terms + 1) << (f32::MANTISSA_DIGITS - 1 - format.mantissa_bits());
        let may_overflow = 2.0 * self.magnitudes > format.max_finite();
        if may_overflow { Interval::UNKNOWN } else { self.after(roundings, format) }
    }

    pub fn after(self, roundings: i64, format: FloatFormat) -> Interval {
        let [low, high] = self.ends.map(|(sum, lost)| sum + lost);
        // Each of the products that underflow may lose the least subnormal.
        let underflows = Interval::new(low, high).blurred(
            self.terms as f64,
            self.magnitudes.min(1e-300),
            format,
        );
        underflows.blurred(roundings as f64, self.magnitudes, format).rounded(format)
    }
}
