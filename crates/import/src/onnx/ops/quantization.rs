//! Linear quantization, spelled out in integer and floating-point arithmetic.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Extent, Type};

use super::{element, window};
use crate::emit::Array;
use crate::error::{Outcome, ensure};
use crate::nn::product::matmul;
use crate::nn::window::biased;
use crate::registry::Builtin::{Many, One};
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("QuantizeLinear", One(quantize)),
    ("DequantizeLinear", One(dequantize)),
    ("DynamicQuantizeLinear", Many(|c| Ok(quantize_to_range(c.x()?)?.into()))),
    ("MatMulInteger", One(|c| integer_product(c, [0, 2], [1, 3]))),
    ("ConvInteger", One(|c| window::convolve(c, centred(c, [0, 2], 1)?, centred(c, [1, 3], 0)?))),
    ("QLinearMatMul", One(|c| requantize(c, integer_product(c, [0, 2], [3, 5])?, [-2, -1]))),
    ("QLinearConv", One(|c| quantized_convolution(c, c.x()?))),
];

/// A scale or zero point for the whole of `x`, for each index along `axis`, or for each block.
fn spread(c: Site<'_>, port: usize) -> Outcome<Option<Array<'_>>> {
    let (x, axis, block) = (c.x()?, c.int_or("axis", 1)?, c.int_or("block_size", 0)?);
    let spread = c.optional(port).map(|given| match block {
        0 => along(given, x, axis),
        _ => given
            .stretch(given.axis(axis)?, block)?
            .narrow(axis, 0, x.extent(axis)?)?
            .broadcast(x.extents()),
    });
    spread.transpose()
}

/// Lines a vector up with `axis` of `x`. A scalar, and anything of higher rank, broadcasts.
pub fn along<'a>(given: Array<'a>, x: Array<'a>, axis: i64) -> Outcome<Array<'a>> {
    match given.extents() {
        [Extent::ONE] => given.only(),
        [_] => given.lined_up(x, axis),
        _ => Ok(given),
    }
}

/// Rounds to even, adds the zero point and saturates.
pub fn to_integers<'a>(x: Array<'a>, zero: Option<Array<'a>>, element: Type) -> Outcome<Array<'a>> {
    ensure!(element.is_integer(), "quantizing to {element} is not supported");
    let zero = zero.map(|zero| zero.cast(Type::F32)).transpose()?;
    // A conversion to integers saturates.
    x.round()?.cast(Type::F32)?.maybe(Array::plus, zero)?.cast(element)
}

pub fn quantize(c: Site<'_>) -> Outcome<Array<'_>> {
    // This concerns only types that are not supported.
    c.allow("saturate");
    let (scale, zero) = (c.given(1, |_, port| spread(c, port))?, spread(c, 2)?);
    let precision = element(c, "precision")?.unwrap_or(scale.element());
    let stored =
        element(c, "output_dtype")?.or(zero.map(Array::element)).unwrap_or(Type::unsigned(8));
    to_integers(c.x()?.cast(precision)?.over(scale.cast(precision)?)?, zero, stored)
}

pub fn dequantize(c: Site<'_>) -> Outcome<Array<'_>> {
    let scale = c.given(1, |_, port| spread(c, port))?;
    let reals = to_reals(c.x()?, scale, spread(c, 2)?)?
        .cast(element(c, "output_dtype")?.unwrap_or(scale.element()))?;
    // A bias is no larger as floats.
    if c.x()?.element() == Type::I32 { reals.precomputed() } else { Ok(reals) }
}

/// The bytes, their scale and their zero point.
pub fn quantize_to_range(x: Array<'_>) -> Outcome<[Array<'_>; 3]> {
    let byte = Type::unsigned(8);
    let extreme = |def| x.reduce(def, &x.axes_from(0))?.only()?.binary(def, 0.0);
    let (low, high) = (extreme(hlo::Minimum::DEF)?, extreme(hlo::Maximum::DEF)?);
    let scale = high.minus(low)?.over(255.0)?.when(high.differs(low)?, 1.0)?;
    let zero = to_integers(low.negated()?.over(scale)?, None, byte)?;
    Ok([to_integers(x.over(scale)?, Some(zero), byte)?, scale, zero])
}

/// `x` less its zero point, in i32.
pub fn less_zero<'a>(x: Array<'a>, zero: Option<Array<'a>>, axis: i64) -> Outcome<Array<'a>> {
    let zero = zero.map(|zero| along(zero, x, axis)?.cast(Type::I32)).transpose()?;
    x.cast(Type::I32)?.maybe(Array::minus, zero)
}

pub fn centred(c: Site<'_>, [port, zero]: [usize; 2], axis: i64) -> Outcome<Array<'_>> {
    less_zero(c.operand(port)?, c.optional(zero), axis)
}

/// The numbers that `x` stands for, in f32.
pub fn to_reals<'a>(x: Array<'a>, scale: Array<'a>, zero: Option<Array<'a>>) -> Outcome<Array<'a>> {
    let zero = zero.map(|zero| zero.cast(Type::F32)).transpose()?;
    x.cast(Type::F32)?.maybe(Array::minus, zero)?.times(scale.cast(Type::F32)?)
}

pub fn integer_product(c: Site<'_>, lhs: [usize; 2], rhs: [usize; 2]) -> Outcome<Array<'_>> {
    matmul(centred(c, lhs, -2)?, centred(c, rhs, -1)?)
}

pub fn quantized_convolution<'a>(c: Site<'a>, x: Array<'a>) -> Outcome<Array<'a>> {
    let sums = window::convolve(c, less_zero(x, c.optional(2), 1)?, centred(c, [3, 5], 0)?)?;
    requantize(c, biased(sums, c.optional(8))?, [1, 1])
}

/// `axes` are where the scales of the two factors run in `sums`.
fn requantize<'a>(c: Site<'a>, sums: Array<'a>, axes: [i64; 2]) -> Outcome<Array<'a>> {
    let scale = |port, axis| along(c.operand(port)?, sums, axis)?.cast(Type::F32);
    let factor = scale(1, axes[0])?.times(scale(4, axes[1])?)?.over(scale(6, axes[0])?)?;
    let zero = along(c.operand(7)?, sums, axes[0])?;
    to_integers(sums.cast(Type::F32)?.times(factor)?, Some(zero), zero.element())
}
