//! Ops on linearly quantized tensors. Products sum integers; the others compute on the real numbers
//! that their operands stand for.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::Type;

use super::super::quantization::{
    along, centred, dequantize, less_zero, quantize, quantize_to_range, quantized_convolution,
    to_integers, to_reals,
};
use super::super::{recurrent, window};
use crate::Call;
use crate::emit::Array;
use crate::error::{Outcome, ensure};
use crate::nn::activation::{leaky_relu, softmax};
use crate::nn::product::{contract, matmul};
use crate::nn::window::pool;
use crate::registry::Builtin::{Many, One};
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("QuantizeLinear", One(quantize)),
    ("DequantizeLinear", One(dequantize)),
    ("QLinearAdd", One(|c| stored(c, real(c, 0)?.plus(real(c, 3)?)?, 6))),
    ("QLinearMul", One(|c| stored(c, real(c, 0)?.times(real(c, 3)?)?, 6))),
    ("QLinearSigmoid", One(|c| stored(c, real(c, 0)?.sigmoid()?, 3))),
    (
        "QLinearLeakyRelu",
        One(|c| stored(c, leaky_relu(real(c, 0)?, c.float_or("alpha", 0.01)?)?, 3)),
    ),
    ("QLinearWhere", One(|c| stored(c, real(c, 1)?.when(c.x()?, real(c, 4)?)?, 7))),
    ("QLinearSoftmax", One(normalise)),
    ("QLinearConcat", One(concatenate)),
    (
        "QLinearAveragePool",
        One(|c| stored(c, on_images(c, real(c, 0)?, |x| window::average_pool(c, x))?, 3)),
    ),
    (
        "QLinearGlobalAveragePool",
        One(|c| stored(c, on_images(c, real(c, 0)?, |x| x.mean(&x.axes_from(2)))?, 3)),
    ),
    ("QLinearConv", One(|c| on_images(c, c.x()?, |x| quantized_convolution(c, x)))),
    ("NhwcMaxPool", One(max_pool)),
    ("QGemm", One(gemm)),
    (
        "MatMulIntegerToFloat",
        One(|c| to_floats(c, [c.x()?, c.operand(2)?], c.optional(4), [3, 5, 6])),
    ),
    ("DynamicQuantizeMatMul", One(dynamic_product)),
    ("DynamicQuantizeLSTM", Many(lstm)),
];

/// The numbers that the operand at `port` stands for. Its scale and its zero point follow it.
fn real(c: Site<'_>, port: usize) -> Outcome<Array<'_>> {
    to_reals(
        c.operand(port)?,
        c.operand(port + 1)?.only()?,
        c.optional(port + 2).map(Array::only).transpose()?,
    )
}

/// `x` by the scale at `port` and the zero point after it, in the type of the quantized operands.
fn stored<'a>(c: Site<'a>, x: Array<'a>, port: usize) -> Outcome<Array<'a>> {
    let zero = c.optional(port + 1).map(Array::only).transpose()?;
    let like = zero.map_or_else(|| c.operand(usize::from(c.x()?.element() == Type::I1)), Ok)?;
    to_integers(x.over(c.operand(port)?.only()?)?, zero, like.element())
}

/// Gives `work` an image whose channels come first, wherever the node has them.
fn on_images<'a>(
    c: Site<'a>,
    x: Array<'a>,
    work: impl FnOnce(Array<'a>) -> Outcome<Array<'a>>,
) -> Outcome<Array<'a>> {
    if c.flag("channels_last", false)? {
        work(x.move_axis(-1, 1)?)?.move_axis(1, -1)
    } else {
        work(x)
    }
}

fn max_pool(c: Site<'_>) -> Outcome<Array<'_>> {
    let x = c.x()?.move_axis(-1, 1)?;
    pool(x, hlo::Maximum::DEF, &window::pooling(c, x)?)?.move_axis(1, -1)
}

fn normalise(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, is_recent) = (real(c, 0)?, c.required("opset", Call::int)? >= 13);
    let axis = x.axis(c.int_or("axis", -1)?)?;
    stored(c, softmax(x, &if is_recent { vec![axis as i64] } else { x.axes_from(axis) })?, 3)
}

fn concatenate(c: Site<'_>) -> Outcome<Array<'_>> {
    let ports = (2..2 + c.operands_from(2)?.len()).step_by(3);
    let parts = ports.map(|port| stored(c, real(c, port)?, 0)).collect::<Outcome<Vec<_>>>()?;
    Array::concat(&parts, c.required("axis", Call::int)?)
}

fn gemm(c: Site<'_>) -> Outcome<Array<'_>> {
    let summed = [i64::from(!c.flag("transA", false)?), i64::from(c.flag("transB", false)?)];
    let (lhs, rhs) = (centred(c, [0, 2], 1 - summed[0])?, centred(c, [3, 5], 1 - summed[1])?);
    ensure!(
        lhs.rank() == 2 && rhs.rank() == 2,
        "expected matrices, found {} and {}",
        c.x()?.ty,
        c.operand(3)?.ty
    );
    let sums = contract(lhs, rhs, [&[], &[]], [&summed[..1], &summed[1..]])?
        .maybe(Array::plus, c.optional(6))?;
    let scale = c.operand(1)?.only()?.times(c.float_or("alpha", 1.0)?)?.times(along(
        c.operand(4)?,
        sums,
        1,
    )?)?;
    let y = sums.cast(Type::F32)?.times(scale)?;
    if c.optional(7).is_some() { stored(c, y, 7) } else { Ok(y) }
}

/// Quantized rows times operand 1, whose scale and zero point, and the bias, are at `ports`.
pub fn to_floats<'a>(
    c: Site<'a>,
    [rows, scale]: [Array<'a>; 2],
    zero: Option<Array<'a>>,
    ports: [usize; 3],
) -> Outcome<Array<'a>> {
    let sums = matmul(less_zero(rows, zero, -2)?, centred(c, [1, ports[1]], -1)?)?;
    let [own, theirs] =
        [scale, c.operand(ports[0])?].map(|scale| along(scale, sums, -1)?.widened());
    let bias = c.optional(ports[2]).map(Array::widened).transpose()?;
    sums.cast(Type::F32)?
        .times(own?.times(theirs?)?)?
        .maybe(Array::plus, bias)?
        .cast(scale.element())
}

fn dynamic_product(c: Site<'_>) -> Outcome<Array<'_>> {
    let [rows, scale, zero] = quantize_to_range(c.x()?)?;
    to_floats(c, [rows, scale], Some(zero), [2, 3, 4])
}

/// The inputs of all steps are quantized together, and the state anew in each step.
fn lstm(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    let weights = |port, scale: usize| {
        let [scale, zero] = [scale, scale + 1].map(|port| {
            let given = c.operand(port)?;
            given.reshape(&[given.extent(0)?, (-1).into(), 1.into()])
        });
        to_reals(c.operand(port)?.move_axis(-1, -2)?, scale?, Some(zero?))
    };
    recurrent::recur(c, recurrent::LSTM, [weights(1, 8)?, weights(2, 10)?], |x| {
        let [bytes, scale, zero] = quantize_to_range(x)?;
        to_reals(bytes, scale, Some(zero))
    })
}
