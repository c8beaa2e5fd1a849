//! Elementwise ops, with NumPy's broadcasting.

use downhaul_dialects::stablehlo::{self as hlo, ComparisonDirection as Direction};
use downhaul_ir::{OpDef, OpState, Type, ValueId};

use super::{Term, broadcast_shapes};
use crate::error::Outcome;

/// The second operand of an op: a term, or a number that takes the first operand's type.
pub trait Operand<'e> {
    fn beside(self, first: Term<'e>) -> Outcome<Term<'e>>;
}

impl<'e> Operand<'e> for Term<'e> {
    fn beside(self, _: Term<'e>) -> Outcome<Term<'e>> {
        Ok(self)
    }
}

impl<'e> Operand<'e> for f64 {
    fn beside(self, first: Term<'e>) -> Outcome<Term<'e>> {
        first.number(self)
    }
}

macro_rules! methods {
    (unary $($unary:ident $unary_op:ident,)* ; binary $($binary:ident $binary_op:ident,)* ;
     comparing $($comparing:ident $direction:ident,)*) => {
        $(pub fn $unary(self) -> Outcome<Self> {
            self.unary(hlo::$unary_op::DEF)
        })*
        $(pub fn $binary(self, other: impl Operand<'e>) -> Outcome<Self> {
            self.binary(hlo::$binary_op::DEF, other)
        })*
        $(pub fn $comparing(self, other: impl Operand<'e>) -> Outcome<Self> {
            self.compare(Direction::$direction, other)
        })*
    };
}

impl<'e> Term<'e> {
    methods! {
        unary negated Negate, inverted Not, exp Exponential, expm1 ExponentialMinusOne, log Log,
            log1p LogPlusOne, sqrt Sqrt, rsqrt Rsqrt, tanh Tanh, sigmoid Logistic, sin Sine,
            cos Cosine, floor Floor, ceil Ceil, round RoundNearestEven, ;
        binary plus Add, minus Subtract, times Multiply, over Divide, modulo Remainder, pow Power,
            max Maximum, min Minimum, and And, or Or, ;
        comparing equals Eq, differs Ne, below Lt, above Gt, at_most Le, at_least Ge,
    }

    /// A scalar of this term's element type.
    pub fn number(self, value: f64) -> Outcome<Self> {
        self.e.scalar(value, self.element())
    }

    pub fn unary(self, def: &'static OpDef) -> Outcome<Self> {
        zip([self], |operands, _| OpState { operands: operands[..].into(), ..OpState::new(def) })
    }

    pub fn binary(self, def: &'static OpDef, other: impl Operand<'e>) -> Outcome<Self> {
        let operands = [self, other.beside(self)?];
        zip(operands, |operands, _| OpState { operands: operands[..].into(), ..OpState::new(def) })
    }

    pub fn compare(self, direction: Direction, other: impl Operand<'e>) -> Outcome<Self> {
        zip([self, other.beside(self)?], |[lhs, rhs], _| {
            hlo::Compare::state(lhs, rhs, direction, None)
        })
    }

    /// This term where `condition` holds, and `other` elsewhere.
    pub fn when(self, condition: Self, other: impl Operand<'e>) -> Outcome<Self> {
        let operands = [condition, self, other.beside(self)?];
        zip(operands, |[condition, yes, no], _| hlo::Select::state(condition, yes, no))
    }

    pub fn cast(self, element: Type) -> Outcome<Self> {
        if self.element() == element {
            return Ok(self);
        }
        zip([self], |[x], shape| hlo::Convert::state(x, Type::tensor(shape, element)))
    }

    /// In f32 if this is a narrower float, so that a formula rounds only once.
    pub fn widened(self) -> Outcome<Self> {
        let is_narrow = self.element().is_float() && self.element().bits() < Some(32);
        if is_narrow { self.cast(Type::F32) } else { Ok(self) }
    }

    /// Applies `formula` to the [`widened`](Self::widened) term, and converts back.
    pub fn precisely(self, formula: impl FnOnce(Self) -> Outcome<Self>) -> Outcome<Self> {
        formula(self.widened()?)?.cast(self.element())
    }

    pub fn abs(self) -> Outcome<Self> {
        if self.element().is_unsigned() { Ok(self) } else { self.unary(hlo::Abs::DEF) }
    }

    pub fn sign(self) -> Outcome<Self> {
        if self.element().is_unsigned() { self.min(1.0) } else { self.unary(hlo::Sign::DEF) }
    }

    pub fn squared(self) -> Outcome<Self> {
        self.times(self)
    }

    /// Like [`Self::pow`], by multiplication where exporters spell a square or a cube as a power.
    pub fn power(self, exponent: Self) -> Outcome<Self> {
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
    pub fn maybe(self, op: fn(Self, Self) -> Outcome<Self>, other: Option<Self>) -> Outcome<Self> {
        other.map_or(Ok(self), |other| op(self, other))
    }
}

/// Builds an op on operands that have been broadcast to one shape, which `state` is also given.
fn zip<'e, const N: usize>(
    mut operands: [Term<'e>; N],
    state: impl FnOnce([ValueId; N], &[i64]) -> OpState,
) -> Outcome<Term<'e>> {
    let shape = broadcast_shapes(&operands.map(Term::shape))?;
    for operand in &mut operands {
        *operand = operand.broadcast(&shape)?;
    }
    operands[0].e.one(state(operands.map(|operand| operand.id), &shape))
}
