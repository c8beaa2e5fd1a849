//! The normal form of an open extent: a sum of scaled products of factors.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use smallvec::SmallVec;

use super::{Extent, Operator};
use crate::intern::{Interner, interned_by};

/// What [`Extent::estimate`] takes each symbol for: a length that fills vectors, but no cache.
const TYPICAL_SYMBOL: i64 = 64;

/// Interned, so that equality is identity. It is never a constant.
#[derive(Clone, Copy)]
pub struct Polynomial(&'static Interned);

/// What sums and products cannot express.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Factor {
    Symbol(&'static str),
    Apply(Operator, Extent, Extent),
}

/// Sorted.
pub(super) type Monomial = SmallVec<[Factor; 2]>;

/// Distinct monomials, the highest first, with scales that are not zero. The order follows from
/// their spelling, so it is the same in every process.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Terms(Vec<(Monomial, i64)>);

struct Interned {
    terms: Terms,
    symbols: Vec<&'static str>,
    bounds: [i64; 2],
    estimate: i64,
    weight: u32,
}

impl Polynomial {
    /// Each product of factors, with its scale. A constant term has no factors, and comes last.
    pub fn terms(self) -> impl ExactSizeIterator<Item = (&'static [Factor], i64)> + Clone {
        self.0.terms.iter()
    }

    pub(super) fn symbols(self) -> &'static [&'static str] {
        &self.0.symbols
    }

    pub(super) fn bounds(self) -> [i64; 2] {
        self.0.bounds
    }

    pub(super) fn estimate(self) -> i64 {
        self.0.estimate
    }

    pub(super) fn weight(self) -> u32 {
        self.0.weight
    }
}

impl Terms {
    pub fn new(terms: impl IntoIterator<Item = (Monomial, i64)>) -> Self {
        let mut terms = Vec::from_iter(terms);
        terms.sort_by(|a, b| compare_monomials(&b.0, &a.0));
        terms.dedup_by(|later, first| {
            let are_alike = later.0 == first.0;
            first.1 = first.1.saturating_add(if are_alike { later.1 } else { 0 });
            are_alike
        });
        terms.retain(|term| term.1 != 0);
        Self(terms)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&[Factor], i64)> + Clone {
        self.0.iter().map(|(factors, scale)| (&factors[..], *scale))
    }

    pub fn plus(&self, other: &Self) -> Self {
        Self::new(self.0.iter().chain(&other.0).cloned())
    }

    pub fn times(&self, other: &Self) -> Self {
        Self::new(self.iter().flat_map(|(own, own_scale)| {
            other.iter().map(move |(factors, scale)| {
                let mut both: Monomial = own.iter().chain(factors).copied().collect();
                both.sort();
                (both, own_scale.saturating_mul(scale))
            })
        }))
    }

    /// The polynomial that `divisor` must be multiplied by to give this, if there is one.
    pub fn over(mut self, divisor: &Self) -> Option<Self> {
        let ((highest, highest_scale), mut quotient) = (divisor.iter().next()?, Self::default());
        // Each step removes the highest term. The bound ends a division whose scales saturate.
        for _ in 0..=Extent::MOST_WEIGHT {
            let Some((mut factors, scale)) = self.0.first().cloned() else { return Some(quotient) };
            for factor in highest {
                factors.remove(factors.iter().position(|own| own == factor)?);
            }
            scale.checked_rem(highest_scale).filter(|&rest| rest == 0)?;
            let step = |scale| Self(vec![(factors.clone(), scale)]);
            self = self.plus(&divisor.times(&step((scale / highest_scale).checked_neg()?)));
            quotient = quotient.plus(&step(scale / highest_scale));
        }
        None
    }
}

impl From<Extent> for Terms {
    fn from(extent: Extent) -> Self {
        match extent {
            Extent::Known(size) => Self::new([(Monomial::new(), size)]),
            Extent::Open(polynomial) => polynomial.0.terms.clone(),
        }
    }
}

impl From<Terms> for Extent {
    fn from(terms: Terms) -> Self {
        static ALL: LazyLock<Interner<Interned>> = LazyLock::new(|| Interner::new([]));
        match &terms.0[..] {
            [] => Self::ZERO,
            [(factors, constant)] if factors.is_empty() => Self::Known(*constant),
            _ => Self::Open(Polynomial(
                ALL.get(&terms).unwrap_or_else(|| ALL.insert(Interned::new(terms).into())),
            )),
        }
    }
}

impl From<Factor> for Extent {
    fn from(factor: Factor) -> Self {
        Terms(vec![(Monomial::from_slice(&[factor]), 1)]).into()
    }
}

impl Interned {
    fn new(terms: Terms) -> Self {
        let (mut symbols, mut weight, mut estimate) = (Vec::new(), 0u32, 0i64);
        for (factors, mut typical) in terms.iter() {
            weight = weight.saturating_add(1);
            for &factor in factors {
                typical = typical.saturating_mul(match factor {
                    Factor::Symbol(name) => {
                        symbols.push(name);
                        weight = weight.saturating_add(1);
                        TYPICAL_SYMBOL
                    }
                    Factor::Apply(operator, a, b) => {
                        symbols.extend([a.symbols(), b.symbols()].concat());
                        weight = weight.saturating_add(a.weight()).saturating_add(b.weight());
                        operator.evaluate(a.estimate(), b.estimate()).unwrap_or(i64::MAX)
                    }
                });
            }
            estimate = estimate.saturating_add(typical);
        }
        symbols.sort_unstable();
        symbols.dedup();
        Self { bounds: terms.bounds(), terms, symbols, estimate, weight }
    }
}

/// By degree first. Multiplying both by the same factors keeps the order, as division needs.
fn compare_monomials(a: &[Factor], b: &[Factor]) -> Ordering {
    a.len().cmp(&b.len()).then_with(|| b.cmp(a))
}

/// An order of spellings, not of values.
pub(super) fn compare(a: Extent, b: Extent) -> Ordering {
    match (a, b) {
        _ if a == b => Ordering::Equal,
        (Extent::Known(a), Extent::Known(b)) => a.cmp(&b),
        (Extent::Open(a), Extent::Open(b)) => a.terms().cmp(b.terms()),
        _ => b.is_open().cmp(&a.is_open()),
    }
}

impl Ord for Factor {
    fn cmp(&self, other: &Self) -> Ordering {
        match (*self, *other) {
            (Self::Symbol(a), Self::Symbol(b)) => a.cmp(b),
            (Self::Symbol(_), _) => Ordering::Less,
            (_, Self::Symbol(_)) => Ordering::Greater,
            (Self::Apply(own, a, b), Self::Apply(operator, c, d)) => {
                own.cmp(&operator).then_with(|| compare(a, c)).then_with(|| compare(b, d))
            }
        }
    }
}

impl PartialOrd for Factor {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Polynomial {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Polynomial {}

impl Hash for Polynomial {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        std::ptr::hash(self.0, hasher);
    }
}

interned_by!(Interned, terms: Terms);
