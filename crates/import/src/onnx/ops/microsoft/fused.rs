//! Activations, and the products and convolutions that an optimiser has joined with one.

use super::super::{einsum, window};
use crate::emit::Array;
use crate::error::{Outcome, ensure, refuse};
use crate::nn::activation::{elu, gelu, gelu_tanh, hard_sigmoid, leaky_relu, softplus, swish};
use crate::nn::product::{as_weights, matmul};
use crate::nn::window::biased;
use crate::registry::Builtin::One;
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("Gelu", One(|c| gelu(c.x()?))),
    ("BiasGelu", One(|c| gelu(c.x()?.plus(c.operand(1)?)?))),
    ("FastGelu", One(|c| gelu_tanh(c.x()?.maybe(Array::plus, c.optional(1))?))),
    ("QuickGelu", One(|c| swish(c.x()?, c.float_or("alpha", 1.702)?))),
    ("FusedMatMul/TransposeMatMul", One(product)),
    ("FusedGemm", One(gemm)),
    ("FusedConv", One(convolution)),
];

fn product(c: Site<'_>) -> Outcome<Array<'_>> {
    let factor = |port, [batch, transposed]: [&'static str; 2]| {
        let mut x = c.operand(port)?;
        if c.flag(batch, false)? {
            ensure!(x.rank() > 2, "`{batch}` needs a batch axis, but the operand is {}", x.ty);
            x = x.move_axis(0, -2)?;
        }
        if c.flag(transposed, false)? && x.rank() > 1 { x.move_axis(-1, -2) } else { Ok(x) }
    };
    let (lhs, rhs) = (factor(0, ["transBatchA", "transA"])?, factor(1, ["transBatchB", "transB"])?);
    matmul(lhs, as_weights(rhs)?)?.times(c.float_or("alpha", 1.0)?)
}

fn gemm(c: Site<'_>) -> Outcome<Array<'_>> {
    let numbers = [c.float("activation_alpha")?, c.float("activation_beta")?];
    activated(c, einsum::gemm(c)?, &Vec::from_iter(numbers.into_iter().map_while(|number| number)))
}

fn convolution(c: Site<'_>) -> Outcome<Array<'_>> {
    let sums = biased(window::convolve(c, c.x()?, c.operand(1)?)?, c.optional(2))?;
    let numbers = c.floats("activation_params")?.unwrap_or_default();
    activated(c, sums.maybe(Array::plus, c.optional(3))?, &numbers)
}

fn activated<'a>(c: Site<'a>, x: Array<'a>, numbers: &[f64]) -> Outcome<Array<'a>> {
    match (c.text("activation")?.unwrap_or_default(), numbers) {
        ("", []) => Ok(x),
        ("Relu", []) => x.max(0.0),
        ("Tanh", []) => x.tanh(),
        ("Sigmoid", []) => x.sigmoid(),
        ("Softplus", []) => softplus(x),
        ("Elu", &[alpha]) => elu(x, alpha),
        ("LeakyRelu", &[slope]) => leaky_relu(x, slope),
        ("Clip", &[least, most]) => x.max(least)?.min(most),
        ("HardSigmoid", &[alpha, beta]) => hard_sigmoid(x, alpha, beta),
        (name, _) => {
            refuse!("the activation `{name}` with the parameters {numbers:?} is not supported")
        }
    }
}
