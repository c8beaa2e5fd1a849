//! A value of a generated program, with what is known about its elements.
//!
//! Unless it is on [real floats](super::reals), its float arguments are small integers, on which most ops are exact in any order of evaluation.
//! Each value carries a bound on its size and on its rounding error. The error is the tolerance of
//! a result, and only exact values reach ops that a rounding could tip over, such as comparisons.

use downhaul::FloatFormat;
use downhaul_ir::{Extent, Type, ValueId};

#[derive(Clone, Copy)]
pub struct Value {
    pub id: ValueId,
    pub ty: Type,
    pub facts: Facts,
}

/// What is known of a float tensor's finite elements. With no error, they are integers.
#[derive(Clone, Copy, Default)]
pub struct Facts {
    pub bound: f64,
    pub error: f64,
}

const F16_EPSILON: f64 = 1.0 / 1024.0;
/// The error of a value that may have overflowed, of which nothing is known.
const UNBOUNDED: f64 = 1e30;

impl Value {
    pub fn shape(self) -> &'static [i64] {
        self.ty.shape()
    }

    pub fn extents(self) -> &'static [Extent] {
        self.ty.extents()
    }

    pub fn element(self) -> Type {
        self.ty.element()
    }

    pub fn scalar(self) -> Type {
        Type::tensor(&[], self.element())
    }

    /// The relative error that one op may add, with room for an approximated function.
    pub fn epsilon(self) -> f64 {
        match self.element() {
            ty if ty == Type::F64 => 4e-15,
            ty if ty == f16() => F16_EPSILON,
            ty if ty == bf16() => 2f64.powi(-7),
            _ => 1e-6,
        }
    }
}

impl Facts {
    /// Of a value whose elements come from either.
    pub fn or(self, other: Self) -> Self {
        Self { bound: self.bound.max(other.bound), error: self.error.max(other.error) }
    }

    pub fn plus(self, other: Self, epsilon: f64) -> Self {
        Self { bound: self.bound + other.bound, error: self.error + other.error }.rounded(epsilon)
    }

    pub fn times(self, other: Self, epsilon: f64) -> Self {
        let error = self.error * (other.bound + other.error) + other.error * self.bound;
        Self { bound: self.bound * other.bound, error }.rounded(epsilon)
    }

    /// Of a sum of this many such values, in any order.
    pub fn summed(self, terms: i64, epsilon: f64) -> Self {
        let terms = terms as f64;
        let sum = Self { bound: self.bound * terms, error: self.error * terms };
        let once = sum.rounded(epsilon);
        // The epsilon of a narrow float has no room to spare.
        let roundings = if epsilon < F16_EPSILON { terms / 16.0 } else { terms };
        Self { error: once.error + (once.error - sum.error) * roundings, ..once }
    }

    /// After a rounding that spares small integers.
    pub fn rounded(self, epsilon: f64) -> Self {
        let exact_below = if epsilon < F16_EPSILON { 16e6 } else { 2.0 / epsilon };
        if self.error == 0.0 && self.bound < exact_below { self } else { self.inexact(epsilon) }
    }

    pub fn inexact(self, epsilon: f64) -> Self {
        let may_overflow = epsilon == F16_EPSILON && self.bound + self.error > 6e4;
        let added = if may_overflow { UNBOUNDED } else { epsilon * self.bound.max(1.0) };
        Self { error: self.error + added, ..self }
    }

    /// How far two engines may be apart.
    pub fn tolerance(self) -> f64 {
        if self.error < UNBOUNDED.sqrt() { 2.0 * self.error } else { f64::INFINITY }
    }
}

pub fn count(ty: Type) -> i64 {
    ty.element_count().unwrap()
}

pub fn ids(values: &[Value]) -> Vec<ValueId> {
    values.iter().map(|value| value.id).collect()
}

pub fn f16() -> Type {
    Type::float(FloatFormat::F16)
}

pub fn bf16() -> Type {
    Type::float(FloatFormat::BF16)
}
