//! Elementwise ops, with NumPy's broadcasting.

use downhaul_dialects::stablehlo::{self as hlo, ComparisonDirection as Direction};
use downhaul_ir::{Extent, OpDef, OpState, Type, ValueId};

use super::Array;
use crate::Invalid;
use crate::shorthands::conversion;

/// The second operand of an op: an array, or a number that takes the first operand's type.
pub trait Operand<'e, E> {
    fn beside(self, first: Array<'e, E>) -> Result<Array<'e, E>, E>;
}

impl<'e, E: From<Invalid>> Operand<'e, E> for Array<'e, E> {
    fn beside(self, _: Array<'e, E>) -> Result<Array<'e, E>, E> {
        Ok(self)
    }
}

impl<'e, E: From<Invalid>> Operand<'e, E> for f64 {
    fn beside(self, first: Array<'e, E>) -> Result<Array<'e, E>, E> {
        first.number(self)
    }
}

impl<'e, E: From<Invalid>> Operand<'e, E> for Extent {
    fn beside(self, first: Array<'e, E>) -> Result<Array<'e, E>, E> {
        first.e.size(self, first.element())
    }
}

macro_rules! methods {
    (unary $($unary:ident $unary_op:ident,)* ; binary $($binary:ident $binary_op:ident,)* ;
     comparing $($comparing:ident $direction:ident,)*) => {
        $(pub fn $unary(self) -> Result<Self, E> {
            self.unary(hlo::$unary_op::DEF)
        })*
        $(pub fn $binary(self, other: impl Operand<'e, E>) -> Result<Self, E> {
            self.binary(hlo::$binary_op::DEF, other)
        })*
        $(pub fn $comparing(self, other: impl Operand<'e, E>) -> Result<Self, E> {
            self.compare(Direction::$direction, other)
        })*
    };
}

impl<'e, E: From<Invalid>> Array<'e, E> {
    methods! {
        unary negated Negate, inverted Not, exp Exponential, expm1 ExponentialMinusOne, log Log,
            log1p LogPlusOne, sqrt Sqrt, rsqrt Rsqrt, tanh Tanh, sigmoid Logistic, sin Sine,
            cos Cosine, floor Floor, ceil Ceil, round RoundNearestEven, ;
        binary plus Add, minus Subtract, times Multiply, over Divide, modulo Remainder, pow Power,
            max Maximum, min Minimum, and And, or Or, ;
        comparing equals Eq, differs Ne, below Lt, above Gt, at_most Le, at_least Ge,
    }

    /// A scalar of this array's element type.
    pub fn number(self, value: f64) -> Result<Self, E> {
        self.e.scalar(value, self.element())
    }

    pub fn unary(self, def: &'static OpDef) -> Result<Self, E> {
        zip([self], |operands| OpState { operands: operands[..].into(), ..OpState::new(def) })
    }

    pub fn binary(self, def: &'static OpDef, other: impl Operand<'e, E>) -> Result<Self, E> {
        let operands = [self, other.beside(self)?];
        zip(operands, |operands| OpState { operands: operands[..].into(), ..OpState::new(def) })
    }

    pub fn compare(self, direction: Direction, other: impl Operand<'e, E>) -> Result<Self, E> {
        zip([self, other.beside(self)?], |[lhs, rhs]| {
            hlo::Compare::state(lhs, rhs, direction, None)
        })
    }

    /// This array where `condition` holds, and `other` elsewhere.
    pub fn when(self, condition: Self, other: impl Operand<'e, E>) -> Result<Self, E> {
        let operands = [condition, self, other.beside(self)?];
        zip(operands, |[condition, yes, no]| hlo::Select::state(condition, yes, no))
    }

    pub fn cast(self, element: Type) -> Result<Self, E> {
        if self.element() == element {
            return Ok(self);
        }
        self.e.one(conversion(self.id, self.ty.with_element(element)))
    }

    /// In f32 if this is a narrower float, so that a formula rounds only once.
    pub fn widened(self) -> Result<Self, E> {
        let is_narrow = self.element().is_float() && self.element().bits() < Some(32);
        if is_narrow { self.cast(Type::F32) } else { Ok(self) }
    }

    /// Applies `formula` to the [`widened`](Self::widened) array, and converts back.
    pub fn precisely(self, formula: impl FnOnce(Self) -> Result<Self, E>) -> Result<Self, E> {
        formula(self.widened()?)?.cast(self.element())
    }

    pub fn abs(self) -> Result<Self, E> {
        if self.element().is_unsigned() { Ok(self) } else { self.unary(hlo::Abs::DEF) }
    }

    pub fn sign(self) -> Result<Self, E> {
        if self.element().is_unsigned() { self.min(1.0) } else { self.unary(hlo::Sign::DEF) }
    }

    pub fn squared(self) -> Result<Self, E> {
        self.times(self)
    }

    /// Like [`Self::pow`], by multiplication where exporters spell a square or a cube as a power.
    pub fn power(self, exponent: Self) -> Result<Self, E> {
        let is_scalar = exponent.count() == 1 && exponent.rank() <= self.rank();
        let known = if is_scalar { exponent.cast(Type::F64)?.known()? } else { None };
        match known.map(|exponent| f64::from_bits(exponent.bits(0))) {
            Some(2.0) => self.squared(),
            Some(3.0) => self.precisely(|x| x.squared()?.times(x)),
            _ if self.element().is_float() || !exponent.element().is_float() => {
                self.pow(exponent.cast(self.element())?)
            }
            _ => self.cast(Type::F64)?.pow(exponent.cast(Type::F64)?)?.cast(self.element()),
        }
    }

    /// Applies `op` with `other`, if there is one.
    pub fn maybe(
        self,
        op: fn(Self, Self) -> Result<Self, E>,
        other: Option<Self>,
    ) -> Result<Self, E> {
        other.map_or(Ok(self), |other| op(self, other))
    }
}

/// Builds an op on operands that have been broadcast to one shape, which `state` is also given.
fn zip<'e, E: From<Invalid>, const N: usize>(
    mut operands: [Array<'e, E>; N],
    state: impl FnOnce([ValueId; N]) -> OpState,
) -> Result<Array<'e, E>, E> {
    let shape = operands[0].e.broadcast_shapes(&operands.map(Array::extents))?;
    for operand in &mut operands {
        *operand = operand.expand(&shape)?;
    }
    operands[0].e.one(state(operands.map(|operand| operand.id)))
}
