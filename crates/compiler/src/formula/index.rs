//! Index arithmetic: sums of scaled atoms, kept simple by what is known of their ranges.

use std::ops::{Add, Mul, Sub};

use downhaul_ir::extent::gcd;
use downhaul_ir::{Extent, Extents, Type};
use smallvec::SmallVec;

use super::{Formula, Formulas, Node};

/// `constant + sum of coefficient * atom`. An atom is a variable, quotient, remainder or position.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Index {
    /// Sorted by atom, with no zero coefficient.
    terms: SmallVec<[(Node, Extent); 3]>,
    pub constant: Extent,
}

impl Index {
    pub fn atom(atom: Node) -> Self {
        Self { terms: smallvec::smallvec![(atom, Extent::ONE)], constant: Extent::ZERO }
    }

    pub fn terms(&self) -> impl Iterator<Item = (Node, Extent)> + Clone {
        self.terms.iter().copied()
    }

    pub fn coefficient(&self, atom: Node) -> Extent {
        self.terms().find(|term| term.0 == atom).map_or(Extent::ZERO, |term| term.1)
    }

    pub fn as_constant(&self) -> Option<Extent> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn as_atom(&self) -> Option<Node> {
        if let (&[(atom, Extent::ONE)], Extent::ZERO) = (&self.terms[..], self.constant) {
            Some(atom)
        } else {
            None
        }
    }

    /// The terms that satisfy `test`, and all the rest with the constant.
    pub fn partition(&self, test: impl Fn(Node, Extent) -> bool) -> (Self, Self) {
        let (chosen, rest) = self.terms().partition(|&(atom, scale)| test(atom, scale));
        (
            Self { terms: chosen, constant: Extent::ZERO },
            Self { terms: rest, constant: self.constant },
        )
    }

    /// The terms whose coefficients are multiples of `divisor`, divided by it, and all the rest.
    fn multiples_of(&self, divisor: Extent) -> (Self, Self) {
        let (mut multiples, mut rest) = (Self::default(), Self::from(self.constant));
        for (atom, scale) in self.terms() {
            match scale.div_exact(divisor) {
                Some(times) => multiples.terms.push((atom, times)),
                None => rest.terms.push((atom, scale)),
            }
        }
        (multiples, rest)
    }
}

impl<T: Into<Extent>> From<T> for Index {
    fn from(constant: T) -> Self {
        Self { terms: SmallVec::new(), constant: constant.into() }
    }
}

impl<T: Into<Index>> Add<T> for Index {
    type Output = Self;

    fn add(mut self, other: T) -> Self {
        let other = other.into();
        for (atom, scale) in other.terms {
            match self.terms.binary_search_by_key(&atom, |term| term.0) {
                Ok(at) if self.terms[at].1 == -scale => drop(self.terms.remove(at)),
                Ok(at) => self.terms[at].1 += scale,
                Err(at) => self.terms.insert(at, (atom, scale)),
            }
        }
        self.constant += other.constant;
        self
    }
}

impl<T: Into<Index>> Sub<T> for Index {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        self + other.into() * -1
    }
}

impl<T: Into<Extent>> Mul<T> for Index {
    type Output = Self;

    fn mul(mut self, factor: T) -> Self {
        let factor = factor.into();
        if factor == 0 {
            return Self::default();
        }
        self.terms.iter_mut().for_each(|term| term.1 *= factor);
        self.constant *= factor;
        self
    }
}

/// The row-major strides of a shape.
pub fn strides(shape: &[Extent]) -> Extents {
    let mut strides = Extents::filled(1, shape.len());
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis];
    }
    strides
}

impl Formulas<'_> {
    pub fn variable(&mut self, number: u32, extent: Extent) -> Index {
        if extent == 1 {
            return 0.into();
        }
        Index::atom(self.node(Formula::Variable { number, extent }))
    }

    /// An integer element as an index, clamped to `min..=max`.
    pub fn position(&mut self, element: Node, min: Extent, max: Extent) -> Index {
        let ty = self.ty(element);
        let known = match self.formula(element) {
            Formula::Iota(index, _) if ty == Type::I64 => index.as_constant(),
            _ => self.constant(element).and_then(|known| known.as_int()).map(Extent::from),
        };
        match known {
            _ if min == max => min.into(),
            Some(Extent::Known(..0)) if ty.is_unsigned() => max.into(),
            Some(known) => known.clamp(min, max).into(),
            None => Index::atom(self.node(Formula::Position { element, min, max })),
        }
    }

    /// The least and the greatest value that an index can have, in a run that evaluates it.
    pub fn range(&self, index: &Index) -> (Extent, Extent) {
        index.terms().fold((index.constant, index.constant), |(low, high), (atom, scale)| {
            let (min, max) = match *self.formula(atom) {
                Formula::Variable { extent, .. } => (Extent::ZERO, extent - 1),
                Formula::Remainder(_, divisor) => (Extent::ZERO, divisor - 1),
                Formula::Position { min, max, .. } => (min, max),
                Formula::Quotient(ref dividend, divisor) => {
                    let (min, max) = self.range(dividend);
                    let last = (max + 1).div_exact(divisor).map(|count| count - 1);
                    (min.div_floor(divisor), last.unwrap_or_else(|| max.div_floor(divisor)))
                }
                ref other => unreachable!("{other:?} is not an atom"),
            };
            let (a, b) = (min * scale, max * scale);
            match () {
                () if scale.is_at_least(0) => (low + a, high + b),
                () if scale.is_at_most(0) => (low + b, high + a),
                () => (low + a.min(b), high + a.max(b)),
            }
        })
    }

    /// By how much an address grows on each trip of a loop, unless that varies.
    pub fn exact_stride(&self, address: &Index, number: usize) -> Option<Extent> {
        let mut varying =
            address.terms().filter(|term| self.dependencies(term.0) >> number & 1 != 0);
        varying.try_fold(Extent::ZERO, |_, (atom, scale)| {
            matches!(self.formula(atom), Formula::Variable { .. }).then_some(scale)
        })
    }

    /// The same, where an open stride counts as one that is far, and crowds no set of a cache.
    pub fn stride(&self, address: &Index, number: usize) -> Option<i64> {
        const FAR: i64 = 272;
        Some(self.exact_stride(address, number)?.known().unwrap_or(FAR))
    }

    /// How many times `divisor` is in the least value of an index, and whether it is no more often in
    /// any other. A divisor is positive in every run that evaluates the index.
    fn carried(&self, index: &Index, divisor: Extent) -> (Extent, bool) {
        let (low, high) = self.range(index);
        let carried = match low.div_exact(divisor) {
            Some(exact) => exact,
            None if divisor.is_open() && low.is_at_least(0) => Extent::ZERO,
            None => low.div_floor(divisor),
        };
        let end = high - carried * divisor + 1;
        (
            carried,
            end.is_at_most(divisor) || (divisor.is_open() && divisor.div_exact(end).is_some()),
        )
    }

    /// The quotient, rounded down, and the remainder.
    pub fn divide(&mut self, index: &Index, divisor: impl Into<Extent>) -> (Index, Index) {
        let divisor = divisor.into();
        let (multiples, rest) = index.multiples_of(divisor);
        let (carried, is_exact) = self.carried(&rest, divisor);
        let (whole, rest) = (multiples + carried, rest - carried * divisor);
        if is_exact {
            return (whole, rest);
        }
        // With rest = factor * coarse + fine and fine below the factor, only coarse is divided.
        for (factor, others) in rest.terms().filter_map(|(_, scale)| common_factor(scale, divisor))
        {
            let (coarse, fine) = rest.multiples_of(factor);
            if let (carried, true) = self.carried(&fine, factor) {
                let (quotient, remainder) = self.divide(&(coarse + carried), others);
                return (whole + quotient, remainder * factor + fine - carried * factor);
            }
        }
        let quotient = self.node(Formula::Quotient(rest.clone(), divisor));
        (whole + Index::atom(quotient), Index::atom(self.node(Formula::Remainder(rest, divisor))))
    }

    /// The row-major address of a point.
    pub fn linearize(&mut self, point: &[Index], shape: &[Extent]) -> Index {
        let scaled = point.iter().zip(strides(shape)).map(|(index, stride)| index.clone() * stride);
        self.recombine(scaled.fold(Index::default(), Add::add))
    }

    /// The point at a row-major address.
    pub fn delinearize(&mut self, mut address: Index, shape: &[Extent]) -> Vec<Index> {
        let mut point = vec![Index::default(); shape.len()];
        let Some(outermost) = shape.iter().position(|&size| size != 1) else { return point };
        for axis in (outermost + 1..shape.len()).rev() {
            (address, point[axis]) = self.divide(&address, shape[axis]);
        }
        point[outermost] = address;
        point
    }

    /// Undoes divisions: `divisor * quotient + remainder` is the dividend.
    pub fn recombine(&mut self, mut index: Index) -> Index {
        loop {
            let pair = index.terms().find_map(|(atom, scale)| {
                let Formula::Remainder(dividend, divisor) = self.formula(atom) else { return None };
                let quotient =
                    *self.interned.get(&Formula::Quotient(dividend.clone(), *divisor))?;
                let parts = Index::atom(quotient) * *divisor + Index::atom(atom);
                let is_paired = index.coefficient(quotient) == scale * *divisor;
                is_paired.then(|| (dividend.clone() - parts) * scale)
            });
            match pair {
                Some(correction) => index = index + correction,
                None => return index,
            }
        }
    }
}

/// A positive factor of both other than 1, and what it leaves of `divisor`.
fn common_factor(scale: Extent, divisor: Extent) -> Option<(Extent, Extent)> {
    let factor = match (scale, divisor) {
        (Extent::Known(scale), Extent::Known(divisor)) => gcd(scale.abs(), divisor).into(),
        _ if scale.is_at_least(0) => scale,
        _ => Some(-scale).filter(|size| size.is_at_least(0))?,
    };
    Some((factor, divisor.div_exact(factor).filter(|_| factor != 1)?))
}
