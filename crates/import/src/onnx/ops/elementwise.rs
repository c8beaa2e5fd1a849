//! Arithmetic, logic, activations and casts.

use downhaul_dialects::{chlo, stablehlo as hlo};
use downhaul_ir::{OpDef, Type};

use super::element;
use crate::Call;
use crate::emit::Array;
use crate::error::Outcome;
use crate::nn::activation::{self, elu, hard_sigmoid, leaky_relu, softplus};
use crate::registry::Builtin::One;
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("Abs", One(|c| c.x()?.abs())),
    ("Acos", One(|c| c.x()?.unary(chlo::Acos::DEF))),
    ("Acosh", One(|c| c.x()?.unary(chlo::Acosh::DEF))),
    ("Asin", One(|c| c.x()?.unary(chlo::Asin::DEF))),
    ("Asinh", One(|c| c.x()?.unary(chlo::Asinh::DEF))),
    ("Atan", One(|c| c.x()?.unary(chlo::Atan::DEF))),
    ("Atanh", One(|c| c.x()?.unary(chlo::Atanh::DEF))),
    ("Ceil", One(|c| c.x()?.ceil())),
    ("Cos", One(|c| c.x()?.cos())),
    ("Cosh", One(|c| c.x()?.unary(chlo::Cosh::DEF))),
    ("Erf", One(|c| c.x()?.unary(chlo::Erf::DEF))),
    ("Exp", One(|c| c.x()?.exp())),
    ("Expm1", One(|c| c.x()?.expm1())),
    ("Floor", One(|c| c.x()?.floor())),
    ("Log", One(|c| c.x()?.log())),
    ("Log1p", One(|c| c.x()?.log1p())),
    ("Neg", One(|c| c.x()?.negated())),
    ("Reciprocal", One(|c| c.x()?.number(1.0)?.over(c.x()?))),
    ("Round", One(|c| c.x()?.round())),
    ("Sign", One(|c| c.x()?.sign())),
    ("Sin", One(|c| c.x()?.sin())),
    ("Sinh", One(|c| c.x()?.unary(chlo::Sinh::DEF))),
    ("Sqrt", One(|c| c.x()?.sqrt())),
    ("Tan", One(|c| c.x()?.unary(hlo::Tan::DEF))),
    ("Add", One(|c| c.x()?.plus(c.operand(1)?))),
    ("Sub", One(|c| c.x()?.minus(c.operand(1)?))),
    ("Mul", One(|c| c.x()?.times(c.operand(1)?))),
    ("Div", One(|c| c.x()?.over(c.operand(1)?))),
    ("Pow", One(|c| c.x()?.power(c.operand(1)?))),
    ("Mod", One(modulo)),
    ("Max", One(|c| fold(c, hlo::Maximum::DEF))),
    ("Min", One(|c| fold(c, hlo::Minimum::DEF))),
    ("Sum", One(|c| fold(c, hlo::Add::DEF))),
    ("Mean", One(|c| fold(c, hlo::Add::DEF)?.over(c.operands_from(0)?.len() as f64))),
    ("Clip", One(clip)),
    ("Not/BitwiseNot", One(|c| c.x()?.inverted())),
    ("And/BitwiseAnd", One(|c| c.x()?.and(c.operand(1)?))),
    ("Or/BitwiseOr", One(|c| c.x()?.or(c.operand(1)?))),
    ("Xor/BitwiseXor", One(|c| c.x()?.binary(hlo::Xor::DEF, c.operand(1)?))),
    ("BitShift", One(shift)),
    ("Equal", One(|c| c.x()?.equals(c.operand(1)?))),
    ("Greater", One(|c| c.x()?.above(c.operand(1)?))),
    ("GreaterOrEqual", One(|c| c.x()?.at_least(c.operand(1)?))),
    ("Less", One(|c| c.x()?.below(c.operand(1)?))),
    ("LessOrEqual", One(|c| c.x()?.at_most(c.operand(1)?))),
    ("IsNaN", One(|c| c.x()?.differs(c.x()?))),
    ("IsInf", One(is_infinite)),
    ("Where", One(|c| c.operand(1)?.when(c.x()?, c.operand(2)?))),
    ("Cast", One(|c| cast(c, c.required("to", |c, names| element(c, names))?))),
    ("CastLike", One(|c| cast(c, c.operand(1)?.element()))),
    ("BitCast", One(bit_cast)),
    ("Relu", One(|c| c.x()?.max(0.0))),
    ("LeakyRelu", One(|c| leaky_relu(c.x()?, c.float_or("alpha", 0.01)?))),
    ("PRelu", One(parametric_relu)),
    ("ThresholdedRelu", One(|c| c.x()?.when(c.x()?.above(alpha(c)?)?, 0.0))),
    ("Elu", One(|c| elu(c.x()?, alpha(c)?))),
    ("Celu", One(|c| c.x()?.precisely(|x| elu(x.over(alpha(c)?)?, 1.0)?.times(alpha(c)?)))),
    ("Selu", One(selu)),
    ("Gelu", One(gelu)),
    ("GeGLU", One(|c| gelu(c)?.times(c.operand(1)?))),
    ("Swish", One(swish)),
    ("SwiGLU", One(|c| swish(c)?.times(c.operand(1)?))),
    ("Sigmoid", One(|c| c.x()?.sigmoid())),
    ("Tanh", One(|c| c.x()?.tanh())),
    (
        "HardSigmoid",
        One(|c| hard_sigmoid(c.x()?, c.float_or("alpha", 0.2)?, c.float_or("beta", 0.5)?)),
    ),
    ("HardSwish", One(|c| c.x()?.precisely(|x| x.times(hard_sigmoid(x, 1.0 / 6.0, 0.5)?)))),
    ("Softplus", One(|c| softplus(c.x()?))),
    ("Softsign", One(|c| c.x()?.precisely(|x| x.over(x.abs()?.plus(1.0)?)))),
    ("Mish", One(|c| c.x()?.precisely(|x| x.times(softplus(x)?.tanh()?)))),
    ("Shrink", One(shrink)),
];

fn alpha(c: Site<'_>) -> Outcome<f64> {
    c.float_or("alpha", 1.0)
}

fn fold<'a>(c: Site<'a>, def: &'static OpDef) -> Outcome<Array<'a>> {
    c.operands_from(1)?.into_iter().try_fold(c.x()?, |so_far, next| so_far.binary(def, next))
}

/// Without `fmod`, the result has the sign of the divisor, even if it is zero.
fn modulo(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, divisor) = (c.x()?, c.operand(1)?);
    let rest = x.modulo(divisor)?;
    if c.flag("fmod", false)? || x.element().is_unsigned() {
        return Ok(rest);
    }
    let is_negative = divisor.below(0.0)?;
    let floored = rest.plus(divisor)?.when(rest.below(0.0)?.differs(is_negative)?, rest)?;
    floored.when(rest.differs(0.0)?, x.number(-0.0)?.when(is_negative, 0.0)?)
}

fn clip(c: Site<'_>) -> Outcome<Array<'_>> {
    let x = c.x()?;
    let bound = |names, port| match c.version() {
        ..11 => c.float(names)?.map(|bound| x.number(bound)).transpose(),
        _ => c.optional(port).map(|bound| bound.only()).transpose(),
    };
    x.maybe(Array::max, bound("min", 1)?)?.maybe(Array::min, bound("max", 2)?)
}

fn shift(c: Site<'_>) -> Outcome<Array<'_>> {
    c.required("direction", Call::text)?;
    let def = match (c.choice("direction", &["LEFT", "RIGHT"])?, c.x()?.element().is_unsigned()) {
        ("LEFT", _) => hlo::ShiftLeft::DEF,
        (_, true) => hlo::ShiftRightLogical::DEF,
        (_, false) => hlo::ShiftRightArithmetic::DEF,
    };
    c.x()?.binary(def, c.operand(1)?)
}

fn is_infinite(c: Site<'_>) -> Outcome<Array<'_>> {
    let x = c.x()?.widened()?;
    // Nothing equals a NaN.
    let sought = |names, value| Outcome::Ok(if c.flag(names, true)? { value } else { f64::NAN });
    let positive = x.equals(sought("detect_positive", f64::INFINITY)?)?;
    positive.or(x.equals(sought("detect_negative", f64::NEG_INFINITY)?)?)
}

fn cast(c: Site<'_>, element: Type) -> Outcome<Array<'_>> {
    // This concerns only a type that is not supported.
    c.allow("round_mode");
    let (x, saturates) = (c.x()?, c.flag("saturate", true)?);
    match element.float_format() {
        Some(format) if format.bits() <= 8 && saturates => {
            x.cast(Type::F32)?.min(format.max_finite())?.max(-format.max_finite())?.cast(element)
        }
        _ => x.cast(element),
    }
}

fn bit_cast(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, to) = (c.x()?, c.required("to", |c, names| element(c, names))?);
    // A Boolean takes a byte.
    let x = if x.element() == Type::I1 && to != Type::I1 { x.cast(Type::unsigned(8))? } else { x };
    x.e.one(hlo::BitcastConvert::state(x.id, x.ty.with_element(to)))
}

/// Before opset 7, a vector of slopes ran along the channels.
fn parametric_relu(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, slope) = (c.x()?, c.operand(1)?);
    let is_by_channel = c.version() < 7 && slope.rank() == 1 && x.rank() > 1;
    leaky_relu(x, if is_by_channel { slope.lined_up(x, 1)? } else { slope })
}

fn selu(c: Site<'_>) -> Outcome<Array<'_>> {
    let (alpha, gamma) = (c.float_or("alpha", 1.673_263_192)?, c.float_or("gamma", 1.050_701_022)?);
    c.x()?.precisely(|x| elu(x, alpha)?.times(gamma))
}

fn gelu(c: Site<'_>) -> Outcome<Array<'_>> {
    match c.choice("approximate", &["none", "tanh"])? {
        "none" => activation::gelu(c.x()?),
        _ => activation::gelu_tanh(c.x()?),
    }
}

fn swish(c: Site<'_>) -> Outcome<Array<'_>> {
    activation::swish(c.x()?, alpha(c)?)
}

fn shrink(c: Site<'_>) -> Outcome<Array<'_>> {
    let (bias, limit) = (c.float_or("bias", 0.0)?, c.float_or("lambd", 0.5)?);
    let x = if c.x()?.element().is_float() { c.x()? } else { c.x()?.cast(Type::F64)? };
    let high = x.minus(bias)?.when(x.above(limit)?, 0.0)?;
    x.plus(bias)?.when(x.below(-limit)?, high)?.cast(c.x()?.element())
}
