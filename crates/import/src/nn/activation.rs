//! Activation functions.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use downhaul_builder::Operand;
use downhaul_dialects::chlo;

use crate::Fault;
use crate::emit::Array;
use crate::error::Outcome;

pub fn leaky_relu<'e>(x: Array<'e>, slope: impl Operand<'e, Fault>) -> Outcome<Array<'e>> {
    x.times(slope)?.when(x.below(0.0)?, x)
}

pub fn elu(x: Array<'_>, alpha: f64) -> Outcome<Array<'_>> {
    x.precisely(|x| x.when(x.above(0.0)?, x.expm1()?.times(alpha)?))
}

pub fn silu(x: Array<'_>) -> Outcome<Array<'_>> {
    x.precisely(|x| x.times(x.sigmoid()?))
}

pub fn swish(x: Array<'_>, alpha: f64) -> Outcome<Array<'_>> {
    x.precisely(|x| x.times(x.times(alpha)?.sigmoid()?))
}

pub fn gelu(x: Array<'_>) -> Outcome<Array<'_>> {
    x.precisely(|x| x.times(0.5)?.times(x.times(-FRAC_1_SQRT_2)?.unary(chlo::Erfc::DEF)?))
}

pub fn gelu_tanh(x: Array<'_>) -> Outcome<Array<'_>> {
    x.precisely(|x| {
        let inner = x.plus(x.squared()?.times(x)?.times(0.044715)?)?.times(FRAC_2_PI.sqrt())?;
        x.times(inner.tanh()?.plus(1.0)?.times(0.5)?)
    })
}

/// `log(1 + exp(x))`, without overflow.
pub fn softplus(x: Array<'_>) -> Outcome<Array<'_>> {
    x.precisely(|x| x.max(0.0)?.plus(x.abs()?.negated()?.exp()?.log1p()?))
}

pub fn hard_sigmoid(x: Array<'_>, alpha: f64, beta: f64) -> Outcome<Array<'_>> {
    x.precisely(|x| x.times(alpha)?.plus(beta)?.min(1.0)?.max(0.0))
}

pub fn softmax<'e>(x: Array<'e>, axes: &[i64]) -> Outcome<Array<'e>> {
    x.precisely(|x| {
        let powers = x.minus(x.largest(axes)?)?.exp()?;
        powers.over(powers.sum(axes)?)
    })
}

pub fn log_softmax<'e>(x: Array<'e>, axes: &[i64]) -> Outcome<Array<'e>> {
    x.precisely(|x| {
        let shifted = x.minus(x.largest(axes)?)?;
        // The 1 of one maximum stays out of the sum, or a probability near 1 would lose its digits.
        let is_top = shifted.equals(0.0)?;
        let others = shifted.number(0.0)?.when(is_top, shifted.exp()?)?.sum(axes)?;
        let ties = is_top.cast(x.element())?.sum(axes)?.minus(1.0)?;
        shifted.minus(others.plus(ties)?.log1p()?)
    })
}
