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
    ("DynamicQuantizeLinear", Many(quantize_to_range)),
    ("MatMulInteger", One(|c| integer_product(c, [0, 2], [1, 3]))),
    ("ConvInteger", One(|c| integer_convolution(c, [0, 2], [1, 3]))),
    ("QLinearMatMul", One(|c| requantize(c, integer_product(c, [0, 2], [3, 5])?, [-2, -1]))),
    (
        "QLinearConv",
        One(|c| {
            requantize(c, biased(integer_convolution(c, [0, 2], [3, 5])?, c.optional(8))?, [1, 1])
        }),
    ),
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
fn along<'a>(given: Array<'a>, x: Array<'a>, axis: i64) -> Outcome<Array<'a>> {
    match given.extents() {
        [Extent::ONE] => given.only(),
        [_] => given.lined_up(x, axis),
        _ => Ok(given),
    }
}

/// Rounds to even, adds the zero point and saturates.
fn to_integers<'a>(x: Array<'a>, zero: Option<Array<'a>>, element: Type) -> Outcome<Array<'a>> {
    ensure!(element.is_integer(), "quantizing to {element} is not supported");
    let zero = zero.map(|zero| zero.cast(Type::F32)).transpose()?;
    // A conversion to integers saturates.
    x.round()?.cast(Type::F32)?.maybe(Array::plus, zero)?.cast(element)
}

fn quantize(c: Site<'_>) -> Outcome<Array<'_>> {
    // This concerns only types that are not supported.
    c.allow("saturate");
    let (scale, zero) = (c.given(1, |_, port| spread(c, port))?, spread(c, 2)?);
    let precision = element(c, "precision")?.unwrap_or(scale.element());
    let stored =
        element(c, "output_dtype")?.or(zero.map(Array::element)).unwrap_or(Type::unsigned(8));
    to_integers(c.x()?.cast(precision)?.over(scale.cast(precision)?)?, zero, stored)
}

fn dequantize(c: Site<'_>) -> Outcome<Array<'_>> {
    let scale = c.given(1, |_, port| spread(c, port))?;
    let zero = spread(c, 2)?.map(|zero| zero.cast(Type::F32)).transpose()?;
    let real = c.x()?.cast(Type::F32)?.maybe(Array::minus, zero)?.times(scale.cast(Type::F32)?)?;
    real.cast(element(c, "output_dtype")?.unwrap_or(scale.element()))
}

fn quantize_to_range(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    let (x, byte) = (c.x()?, Type::unsigned(8));
    let extreme = |def| x.reduce(def, &x.axes_from(0))?.only()?.binary(def, 0.0);
    let (low, high) = (extreme(hlo::Minimum::DEF)?, extreme(hlo::Maximum::DEF)?);
    let scale = high.minus(low)?.over(255.0)?.when(high.differs(low)?, 1.0)?;
    let zero = to_integers(low.negated()?.over(scale)?, None, byte)?;
    Ok(vec![to_integers(x.over(scale)?, Some(zero), byte)?, scale, zero])
}

/// An operand less its zero point, in i32.
fn centred(c: Site<'_>, [port, zero]: [usize; 2], axis: i64) -> Outcome<Array<'_>> {
    let x = c.operand(port)?.cast(Type::I32)?;
    let zero = c.optional(zero).map(|zero| along(zero, x, axis)?.cast(Type::I32)).transpose()?;
    x.maybe(Array::minus, zero)
}

fn integer_product(c: Site<'_>, lhs: [usize; 2], rhs: [usize; 2]) -> Outcome<Array<'_>> {
    matmul(centred(c, lhs, -2)?, centred(c, rhs, -1)?.precomputed()?)
}

fn integer_convolution(c: Site<'_>, x: [usize; 2], kernel: [usize; 2]) -> Outcome<Array<'_>> {
    window::convolve(c, centred(c, x, 1)?, centred(c, kernel, 0)?)
}

/// `axes` are where the scales of the two factors run in `sums`.
fn requantize<'a>(c: Site<'a>, sums: Array<'a>, axes: [i64; 2]) -> Outcome<Array<'a>> {
    let scale = |port, axis| along(c.operand(port)?, sums, axis)?.cast(Type::F32);
    let factor = scale(1, axes[0])?.times(scale(4, axes[1])?)?.over(scale(6, axes[0])?)?;
    let zero = along(c.operand(7)?, sums, axes[0])?;
    to_integers(sums.cast(Type::F32)?.times(factor)?, Some(zero), zero.element())
}
