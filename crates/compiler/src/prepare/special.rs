//! Decomposes elementwise ops that code generation has no formula for.

use downhaul_dialects::chlo;
use downhaul_dialects::stablehlo::{self as hlo, ComparisonDirection};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Builder, Op, Type, ValueId};

use super::build;

pub fn decompose(op: Op<'_>) -> Option<Rewrite> {
    let (x, ty) = (op.operands().first()?.id, op.results().first()?.ty());
    if op.is::<chlo::Square>() {
        Rewrite::with(move |b| hlo::Multiply::build(b, x, x))
    } else if op.is::<chlo::ErfInv>() && ty.element() != Type::F64 {
        Rewrite::with(move |b| {
            let single = build::convert(b, x, Type::F32);
            let inverse = erf_inv(b, single);
            build::convert(b, inverse, ty.element())
        })
    } else if op.is::<hlo::Broadcast>() {
        let kept = Vec::from_iter((ty.rank() - op.operand(0).rank()) as i64..ty.rank() as i64);
        Rewrite::with(move |b| build::broadcast(b, x, ty.shape(), &kept))
    } else {
        let body = op.get::<hlo::Map>()?.computation().entry();
        let (body, inputs) =
            (build::is_scalar_block(body).then_some(body.id)?, op.operands().to_ids());
        Rewrite::with_all(move |b| build::lift_results(b, body, &inputs))
    }
}

/// Giles' single-precision approximation ("Approximating the erfinv function", 2011). JAX draws
/// normal samples with it, so the same coefficients give the same samples.
fn erf_inv(b: &mut Builder<'_>, x: ValueId) -> ValueId {
    const CENTRE: [f64; 9] = [
        2.81022636e-08,
        3.43273939e-07,
        -3.5233877e-06,
        -4.39150654e-06,
        0.00021858087,
        -0.00125372503,
        -0.00417768164,
        0.246640727,
        1.50140941,
    ];
    const TAIL: [f64; 9] = [
        -0.000200214257,
        0.000100950558,
        0.00134934322,
        -0.00367342844,
        0.00573950773,
        -0.0076224613,
        0.00943887047,
        1.00167406,
        2.83297682,
    ];
    let negated = hlo::Negate::build(b, x);
    let square = hlo::Multiply::build(b, negated, x);
    let logarithm = hlo::LogPlusOne::build(b, square);
    let w = hlo::Negate::build(b, logarithm);
    let root = hlo::Sqrt::build(b, w);
    let (centre, tail) = (polynomial(b, &CENTRE, w, 2.5), polynomial(b, &TAIL, root, 3.0));
    let [five, infinity] = [5.0, f64::INFINITY].map(|number| build::splat(b, number, x));
    let is_central = build::compare(b, w, ComparisonDirection::Lt, five);
    let is_pole = build::compare(b, w, ComparisonDirection::Eq, infinity);
    let factor = hlo::Select::build(b, is_central, centre, tail);
    let factor = hlo::Select::build(b, is_pole, infinity, factor);
    hlo::Multiply::build(b, factor, x)
}

/// In powers of `x - origin`, the highest first.
fn polynomial(b: &mut Builder<'_>, coefficients: &[f64], x: ValueId, origin: f64) -> ValueId {
    let (origin, leading) = (build::splat(b, origin, x), build::splat(b, coefficients[0], x));
    let x = hlo::Subtract::build(b, x, origin);
    coefficients[1..].iter().fold(leading, |sum, &coefficient| {
        let (product, coefficient) =
            (hlo::Multiply::build(b, sum, x), build::splat(b, coefficient, x));
        hlo::Add::build(b, product, coefficient)
    })
}
