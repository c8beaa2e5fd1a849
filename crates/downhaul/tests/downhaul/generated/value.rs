//! A value of a generated program, with what is known about its elements.
//!
//! Float arguments are small integers, on which most ops are exact in any order of evaluation.
//! Each value carries a bound on its size and on its rounding error. The error is the tolerance of
//! a result, and only exact values reach ops that a rounding could tip over, such as comparisons.

use downhaul_ir::{Type, ValueId};

#[derive(Clone, Copy)]
pub struct Value {
    pub id: ValueId,
    pub ty: Type,
    pub facts: Facts,
}

/// What is known of a float tensor's elements. With no error, they are integers.
#[derive(Clone, Copy, Default)]
pub struct Facts {
    pub bound: f64,
    pub error: f64,
}

impl Value {
    pub fn shape(self) -> &'static [i64] {
        self.ty.shape()
    }

    pub fn element(self) -> Type {
        self.ty.element()
    }

    pub fn scalar(self) -> Type {
        Type::tensor(&[], self.element())
    }

    /// The relative error that one op may add, with room for an approximated function.
    pub fn epsilon(self) -> f64 {
        if self.element() == Type::F64 { 4e-15 } else { 1e-6 }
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
        Self { bound: self.bound * terms, error: self.error * terms }
            .rounded(epsilon * (1.0 + terms / 16.0))
    }

    /// After a rounding that spares integers small enough for `f32`.
    pub fn rounded(self, epsilon: f64) -> Self {
        if self.error == 0.0 && self.bound < 16e6 { self } else { self.inexact(epsilon) }
    }

    pub fn inexact(self, epsilon: f64) -> Self {
        Self { error: self.error + epsilon * self.bound.max(1.0), ..self }
    }
}

pub fn count(ty: Type) -> i64 {
    ty.element_count().unwrap()
}

pub fn ids(values: &[Value]) -> Vec<ValueId> {
    values.iter().map(|value| value.id).collect()
}
