//! Steps that work element by element.

use downhaul::FloatFormat;
use downhaul_dialects::stablehlo::*;
use downhaul_ir::{OpDef, OpState};

use super::data::DIVISORS;
use super::views::{barrier, spread};
use super::{Interval, any, constant, element, emit, format, known, like, other_axes};
use crate::generated::generator::{Generator, Steps};
use crate::generated::value::{Value, ids};

pub const STEPS: Steps = &[
    |g| with_any(g, affine),
    |g| with_any(g, arithmetic),
    |g| with_any(g, quotient),
    |g| with_any(g, function),
    |g| with_any(g, rounded_product),
];

fn with_any(g: &mut Generator, step: fn(&mut Generator, Value) -> Value) -> Vec<Value> {
    let x = any(g);
    vec![step(g, x)]
}

fn state(def: &'static OpDef, operands: &[Value]) -> OpState {
    OpState { operands: ids(operands).into(), ..OpState::new(def) }
}

pub fn binary(g: &mut Generator, def: &'static OpDef, x: Value, y: Value) -> Value {
    let (left, right, format) = (known(g, x), known(g, y), format(x));
    let one = |(&x, &y): (&Interval, &Interval)| match def {
        _ if def == Add::DEF => x.combine(y, |x, y| x + y).rounded(format),
        _ if def == Subtract::DEF => x.combine(y, |x, y| x - y).rounded(format),
        _ if def == Maximum::DEF => x.combine(y, f64::max),
        _ if def == Divide::DEF && y.allows(0.0) => Interval::UNKNOWN,
        _ if def == Divide::DEF => x.combine(y, |x, y| x / y).rounded(format),
        _ if format.bits() < 32 => x.combine(y, |x, y| x * y).rounded(format),
        // A sum may take the product before it is rounded.
        _ => approximately(x.combine(y, |x, y| x * y), 2.0, format),
    };
    emit(g, state(def, &[x, y]), left.iter().zip(right.iter()).map(one))
}

fn approximately(exact: Interval, roundings: f64, format: FloatFormat) -> Interval {
    exact.blurred(roundings, exact.magnitude().max(f64::MIN_POSITIVE), format).rounded(format)
}

/// A value of the type of `x`, which often repeats along some axes.
fn partner(g: &mut Generator, x: Value) -> Value {
    let repeated = if g.one_in(2) { g.axes(x.ty.rank()) } else { Vec::new() };
    let kept = other_axes(x, &repeated).into_iter().map(|axis| x.shape()[axis as usize]);
    let source = like(g, downhaul_ir::Type::tensor(&Vec::from_iter(kept), x.element()));
    spread(g, source, x, &repeated)
}

pub fn scaled(g: &mut Generator, x: Value) -> Value {
    let factor = g.choose(&[0.3, 1.7, -0.001]);
    let factor = if g.one_in(3) { partner(g, x) } else { constant(g, x.ty, factor) };
    binary(g, Multiply::DEF, x, factor)
}

/// What a compiler will want to make one instruction of.
pub fn affine(g: &mut Generator, x: Value) -> Value {
    let mut pair = [x, partner(g, x)];
    let (side, def) = (g.below(2), g.choose(&[Add::DEF, Subtract::DEF]));
    pair[side] = scaled(g, pair[side]);
    binary(g, def, pair[0], pair[1])
}

fn arithmetic(g: &mut Generator, x: Value) -> Value {
    let def = g.choose(&[Add::DEF, Multiply::DEF, Subtract::DEF, Maximum::DEF, Divide::DEF]);
    let y = if g.one_in(4) { x } else { partner(g, x) };
    binary(g, def, x, y)
}

fn quotient(g: &mut Generator, x: Value) -> Value {
    let divisor = g.choose(&DIVISORS);
    let mut divisor = constant(g, x.ty, divisor);
    if g.one_in(4) {
        divisor = barrier(g, divisor);
    }
    let quotient = binary(g, Divide::DEF, x, divisor);
    match g.below(3) {
        0 => quotient,
        1 => unary(g, Floor::DEF, quotient, |range| range.map(f64::floor)),
        _ => unary(g, RoundNearestEven::DEF, quotient, |range| range.map(f64::round_ties_even)),
    }
}

/// Behind a barrier a product is rounded, so its sum with an exact value is exact.
fn rounded_product(g: &mut Generator, x: Value) -> Value {
    let [y, z] = [(); 2].map(|()| partner(g, x));
    let (left, right) = (known(g, x), known(g, y));
    let exact = left.iter().zip(right.iter()).map(|(a, &b)| a.combine(b, |a, b| a * b));
    let product =
        emit(g, state(Multiply::DEF, &[x, y]), exact.map(|range| range.rounded(format(x))));
    let product = barrier(g, product);
    binary(g, Add::DEF, product, z)
}

fn unary(
    g: &mut Generator,
    def: &'static OpDef,
    x: Value,
    one: impl Fn(Interval) -> Interval,
) -> Value {
    let operand = known(g, x);
    emit(g, state(def, &[x]), operand.iter().copied().map(one))
}

/// Twice what `docs/maths.md` gives for the worst of them.
const FUNCTION_ROUNDINGS: f64 = 16.0;

pub fn exponential(g: &mut Generator, x: Value) -> Value {
    unary(g, Exponential::DEF, x, |range| {
        approximately(range.map(f64::exp), FUNCTION_ROUNDINGS, format(x))
    })
}

fn function(g: &mut Generator, x: Value) -> Value {
    let absolute =
        |range: Interval| Interval::new(range.low.max(-range.high).max(0.0), range.magnitude());
    match g.below(4) {
        0 => unary(g, Tanh::DEF, x, |range| {
            approximately(range.map(f64::tanh), FUNCTION_ROUNDINGS, format(x))
        }),
        1 => unary(g, Abs::DEF, x, absolute),
        2 => {
            let size = unary(g, Abs::DEF, x, absolute);
            unary(g, Sqrt::DEF, size, |range| range.map(f64::sqrt).rounded(format(x)))
        }
        _ => {
            let (ty, operand) = (x.ty.with_element(element(g)), known(g, x));
            let rounded = operand.iter().map(|range| range.rounded(format(Value { ty, ..x })));
            emit(g, Convert::state(x.id, ty), rounded)
        }
    }
}
