//! Index arithmetic: sums of scaled atoms, kept simple by what is known of their ranges.

use std::ops::{Add, Mul, Sub};

use downhaul_ir::Shape;
use smallvec::SmallVec;

use super::{Formula, Formulas, Node};

/// `constant + sum of coefficient * atom`. An atom is a variable, quotient, remainder or position.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Index {
    /// Sorted by atom, with no zero coefficient.
    terms: SmallVec<[(Node, i64); 3]>,
    pub constant: i64,
}

impl Index {
    pub fn atom(atom: Node) -> Self {
        Self { terms: smallvec::smallvec![(atom, 1)], constant: 0 }
    }

    pub fn terms(&self) -> impl Iterator<Item = (Node, i64)> + Clone {
        self.terms.iter().copied()
    }

    pub fn coefficient(&self, atom: Node) -> i64 {
        self.terms().find(|term| term.0 == atom).map_or(0, |term| term.1)
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn as_atom(&self) -> Option<Node> {
        if let (&[(atom, 1)], 0) = (&self.terms[..], self.constant) { Some(atom) } else { None }
    }

    /// The terms that satisfy `test`, and all the rest with the constant.
    pub fn partition(&self, test: impl Fn(Node, i64) -> bool) -> (Self, Self) {
        let (chosen, rest) = self.terms().partition(|&(atom, scale)| test(atom, scale));
        (Self { terms: chosen, constant: 0 }, Self { terms: rest, constant: self.constant })
    }

    /// For a sum whose coefficients are all multiples of `divisor`; the constant is rounded down.
    fn divided(mut self, divisor: i64) -> Self {
        self.terms.iter_mut().for_each(|term| term.1 /= divisor);
        Self { constant: self.constant.div_euclid(divisor), ..self }
    }
}

impl From<i64> for Index {
    fn from(constant: i64) -> Self {
        Self { terms: SmallVec::new(), constant }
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

impl Mul<i64> for Index {
    type Output = Self;

    fn mul(mut self, factor: i64) -> Self {
        if factor == 0 {
            return Self::default();
        }
        self.terms.iter_mut().for_each(|term| term.1 *= factor);
        self.constant *= factor;
        self
    }
}

/// The row-major strides of a shape.
pub fn strides(shape: &[i64]) -> Shape {
    let mut strides: Shape = smallvec::smallvec![1; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis];
    }
    strides
}

impl Formulas<'_> {
    pub fn variable(&mut self, number: u32, extent: i64) -> Index {
        if extent == 1 {
            return 0.into();
        }
        Index::atom(self.node(Formula::Variable { number, extent }))
    }

    /// An integer element as an index, clamped to `min..=max`.
    pub fn position(&mut self, element: Node, min: i64, max: i64) -> Index {
        let ty = self.ty(element);
        match self.constant(element).and_then(|known| known.as_int()) {
            _ if min == max => min.into(),
            Some(..0) if ty.is_unsigned() => max.into(),
            Some(known) => known.clamp(min, max).into(),
            None => Index::atom(self.node(Formula::Position { element, min, max })),
        }
    }

    /// The least and the greatest value that an index can have.
    pub fn range(&self, index: &Index) -> (i64, i64) {
        index.terms().fold((index.constant, index.constant), |(low, high), (atom, scale)| {
            let (min, max) = match self.formula(atom) {
                Formula::Variable { extent, .. } => (0, extent - 1),
                Formula::Remainder(_, divisor) => (0, divisor - 1),
                Formula::Position { min, max, .. } => (*min, *max),
                Formula::Quotient(dividend, divisor) => {
                    let (min, max) = self.range(dividend);
                    (min / divisor, max / divisor)
                }
                other => unreachable!("{other:?} is not an atom"),
            };
            let (a, b) = (min * scale, max * scale);
            (low + a.min(b), high + a.max(b))
        })
    }

    /// By how much an address grows on each trip of a loop, unless that varies.
    pub fn stride(&self, address: &Index, number: usize) -> Option<i64> {
        let mut varying =
            address.terms().filter(|term| self.dependencies(term.0) >> number & 1 != 0);
        varying.try_fold(0, |_, (atom, scale)| {
            matches!(self.formula(atom), Formula::Variable { .. }).then_some(scale)
        })
    }

    /// The quotient, rounded down, and the remainder.
    pub fn divide(&mut self, index: &Index, divisor: i64) -> (Index, Index) {
        let (multiples, rest) = index.partition(|_, scale| scale % divisor == 0);
        let (low, high) = self.range(&rest);
        let carried = low.div_euclid(divisor);
        let (whole, rest) = (multiples.divided(divisor) + carried, rest - carried * divisor);
        if high - carried * divisor < divisor {
            return (whole, rest);
        }
        // With rest = factor * coarse + fine and fine below the factor, only coarse is divided.
        for factor in rest.terms().map(|(_, scale)| gcd(scale.abs(), divisor)).filter(|&f| f > 1) {
            let (coarse, fine) = rest.partition(|_, scale| scale % factor == 0);
            let (low, high) = self.range(&fine);
            let carried = low.div_euclid(factor);
            if high - carried * factor < factor {
                let coarse = coarse.divided(factor) + carried;
                let (quotient, remainder) = self.divide(&coarse, divisor / factor);
                return (whole + quotient, remainder * factor + fine - carried * factor);
            }
        }
        let quotient = self.node(Formula::Quotient(rest.clone(), divisor));
        (whole + Index::atom(quotient), Index::atom(self.node(Formula::Remainder(rest, divisor))))
    }

    /// The row-major address of a point.
    pub fn linearize(&mut self, point: &[Index], shape: &[i64]) -> Index {
        let scaled = point.iter().zip(strides(shape)).map(|(index, stride)| index.clone() * stride);
        self.recombine(scaled.fold(Index::default(), Add::add))
    }

    /// The point at a row-major address.
    pub fn delinearize(&mut self, mut address: Index, shape: &[i64]) -> Vec<Index> {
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
                let is_paired = index.coefficient(quotient) == scale * divisor;
                is_paired.then(|| (dividend.clone() - parts) * scale)
            });
            match pair {
                Some(correction) => index = index + correction,
                None => return index,
            }
        }
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
