//! Elementwise ops, each given as a function for every kind of number that it accepts.

use downhaul_tensor::{ElementType, Tensor, TensorType};
use num_complex::Complex64;

use super::Rule;
use crate::elements::{Elements, Output};
use crate::fault::Outcome;
use crate::scalar::Scalar;

/// Rows of the table of rules: `View => UNARY.float(..).complex(..)`.
macro_rules! kernels {
    ($($view:ty => $cases:expr,)*) => { &[$((<$view>::DEF, $cases.rule())),*] };
}
pub(super) use kernels;

/// A function of one or two elements. Its value is wrapped or rounded to the result's type.
#[derive(Clone, Copy)]
pub enum Kernel {
    Unary(Unary),
    Binary(Binary),
    /// Sees its operands' elements whatever their kind, with their type.
    Any(fn(Scalar, Scalar, ElementType) -> Scalar),
}

/// The functions on integers take Booleans as 0 and 1, and take the width in bits last.
#[derive(Clone, Copy)]
pub struct Cases<I, F, C> {
    int: Option<I>,
    float: Option<F>,
    complex: Option<C>,
}

type Unary = Cases<fn(i128, u32) -> i128, fn(f64) -> f64, fn(Complex64) -> Complex64>;
type Binary =
    Cases<fn(i128, i128, u32) -> i128, fn(f64, f64) -> f64, fn(Complex64, Complex64) -> Complex64>;

pub const UNARY: Unary = Cases { int: None, float: None, complex: None };
pub const BINARY: Binary = Cases { int: None, float: None, complex: None };

impl<I: Copy, F: Copy, C: Copy> Cases<I, F, C> {
    pub const fn int(self, case: I) -> Self {
        Self { int: Some(case), ..self }
    }

    pub const fn float(self, case: F) -> Self {
        Self { float: Some(case), ..self }
    }

    pub const fn complex(self, case: C) -> Self {
        Self { complex: Some(case), ..self }
    }
}

impl Unary {
    pub const fn rule(self) -> Rule {
        Rule::Elementwise(Kernel::Unary(self))
    }
}

impl Binary {
    pub const fn rule(self) -> Rule {
        Rule::Elementwise(Kernel::Binary(self))
    }
}

impl Kernel {
    pub const fn rule(self) -> Rule {
        Rule::Elementwise(self)
    }

    /// The operands have the shape of the result.
    pub fn apply(&self, operands: &[Tensor], ty: &TensorType) -> Outcome<Tensor> {
        let (first, last) = (&operands[0], &operands[operands.len() - 1]);
        let element = first.element_type();
        let mut result = Output::new(ty)?;
        for position in 0..result.count() {
            let value = self.evaluate(first.get(position), last.get(position), element);
            result.set(position, value.ok_or_else(|| format!("it is not defined on {element}"))?);
        }
        result.finish()
    }

    /// A unary kernel ignores `y`.
    #[inline]
    fn evaluate(&self, x: Scalar, y: Scalar, element: ElementType) -> Option<Scalar> {
        use Scalar::{Complex, Float, Int};
        Some(match (self, x) {
            (Self::Unary(cases), Int(x)) => Int(cases.int?(x, element.bits())),
            (Self::Unary(cases), Float(x)) => Float(cases.float?(x)),
            (Self::Unary(cases), Complex(x)) => Complex(cases.complex?(x)),
            (Self::Binary(cases), Int(x)) => Int(cases.int?(x, y.int(), element.bits())),
            (Self::Binary(cases), Float(x)) => Float(cases.float?(x, y.real())),
            (Self::Binary(cases), Complex(x)) => Complex(cases.complex?(x, y.complex())),
            (Self::Any(function), _) => function(x, y, element),
        })
    }
}
