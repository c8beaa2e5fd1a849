//! Arithmetic, activations and reductions.

use downhaul_dialects::stablehlo::ComparisonDirection;

use super::tensors::element_type;
use crate::Call;
use crate::emit::Array;
use crate::error::{Outcome, ensure, refuse};
use crate::nn::{activation, product};
use crate::registry::Builtin::One;
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("add", One(|c| c.x()?.plus(c.operand(1)?))),
    ("subtract/sub", One(|c| c.x()?.minus(c.operand(1)?))),
    ("multiply/mul", One(|c| c.x()?.times(c.operand(1)?))),
    ("divide/div", One(|c| c.x()?.over(c.operand(1)?))),
    ("pow", One(|c| c.x()?.power(c.operand(1)?))),
    ("mod/remainder", One(|c| c.x()?.modulo(c.operand(1)?))),
    ("addScalar", One(|c| c.x()?.plus(scalar(c)?))),
    ("subScalar", One(|c| c.x()?.minus(scalar(c)?))),
    ("mulScalar", One(|c| c.x()?.times(scalar(c)?))),
    ("divScalar", One(|c| c.x()?.over(scalar(c)?))),
    ("rsubScalar", One(|c| scalar(c)?.minus(c.x()?))),
    ("rdivScalar", One(|c| scalar(c)?.over(c.x()?))),
    ("sqrt", One(|c| c.x()?.sqrt())),
    ("rsqrt", One(|c| c.x()?.rsqrt())),
    ("exp", One(|c| c.x()?.exp())),
    ("expm1", One(|c| c.x()?.expm1())),
    ("log", One(|c| c.x()?.log())),
    ("log1p", One(|c| c.x()?.log1p())),
    ("abs", One(|c| c.x()?.abs())),
    ("sign", One(|c| c.x()?.sign())),
    ("negate/neg", One(|c| c.x()?.negated())),
    ("ceil", One(|c| c.x()?.ceil())),
    ("floor", One(|c| c.x()?.floor())),
    ("round", One(|c| c.x()?.round())),
    ("cos", One(|c| c.x()?.cos())),
    ("sin", One(|c| c.x()?.sin())),
    ("convert", One(convert)),
    ("relu", One(|c| c.x()?.max(0.0))),
    (
        "leakyRelu",
        One(|c| activation::leaky_relu(real(c)?, c.float_or("negativeSlope/alpha", 0.01)?)),
    ),
    ("elu", One(|c| activation::elu(c.x()?, c.float_or("alpha", 1.0)?))),
    ("sigmoid", One(|c| c.x()?.sigmoid())),
    ("tanh", One(|c| c.x()?.tanh())),
    ("gelu", One(|c| activation::gelu_tanh(c.x()?))),
    ("silu/swish", One(|c| activation::silu(c.x()?))),
    ("clamp", One(|c| c.x()?.max(number(c, "minVal")?)?.min(number(c, "maxVal")?))),
    ("softmax", One(|c| activation::softmax(c.x()?, &[c.int_or("axis/dim", -1)?]))),
    ("logSoftmax", One(|c| activation::log_softmax(c.x()?, &[c.int_or("axis/dim", -1)?]))),
    ("matmul/dot/mm/bmm/batch_matmul", One(matmul)),
    ("sum", One(|c| reduce(c, c.x()?, Array::sum))),
    ("mean", One(|c| reduce(c, real(c)?, Array::mean))),
    ("variance", One(|c| reduce(c, real(c)?, Array::variance))),
    ("argMax", One(|c| c.x()?.position_of(ComparisonDirection::Gt, c.int_or("dim/axis", -1)?))),
];

/// The operand of an op that would lose its meaning on integers.
fn real(c: Site<'_>) -> Outcome<Array<'_>> {
    let x = c.x()?;
    ensure!(x.element().is_float(), "expected floating-point numbers, found {}", x.ty);
    Ok(x)
}

fn scalar(c: Site<'_>) -> Outcome<Array<'_>> {
    number(c, "b/scalar")
}

/// A parameter as a scalar of the operand's type.
fn number<'a>(c: Site<'a>, names: &'static str) -> Outcome<Array<'a>> {
    c.required(names, Call::float)?;
    super::tensors::literal(c, names, c.x()?.element())?.only()
}

fn matmul(c: Site<'_>) -> Outcome<Array<'_>> {
    c.choice("op", &["matmul"])?;
    product::matmul(c.x()?, c.operand(1)?)
}

fn convert(c: Site<'_>) -> Outcome<Array<'_>> {
    let Some(element) = element_type(c)? else { refuse!("it needs a `dtype` or a `tensor_shape`") };
    c.x()?.cast(element)
}

fn reduce<'a>(
    c: Site<'a>,
    x: Array<'a>,
    reduce: fn(Array<'a>, &[i64]) -> Outcome<Array<'a>>,
) -> Outcome<Array<'a>> {
    let axes = c.ints("dim/axis")?.unwrap_or_else(|| x.axes_from(0));
    reduce(x, &axes)?.squeeze(Some(&axes))
}
