//! Steps that work element by element.

use downhaul_dialects::chlo;
use downhaul_dialects::stablehlo::*;
use downhaul_ir::{OpDef, OpState, Type};

use super::generator::{Generator, Need, Steps};
use super::value::{Facts, Value, ids};

pub const STEPS: Steps = &[
    |g| with_any(g, arithmetic),
    |g| with_any(g, arithmetic),
    |g| with_any(g, unary),
    |g| with_any(g, function),
    |g| vec![compare(g)],
    |g| with_any(g, select),
    |g| with_any(g, clamp),
    |g| {
        let (x, element) = (g.any(Need::Exact, 0), g.element());
        vec![convert(g, x, element)]
    },
];

fn with_any(g: &mut Generator, step: fn(&mut Generator, Value) -> Value) -> Vec<Value> {
    let x = g.any(Need::Nothing, 0);
    vec![step(g, x)]
}

/// An op that has no attributes, and the type of its last operand.
pub fn apply(g: &mut Generator, def: &'static OpDef, operands: &[Value], facts: Facts) -> Value {
    let state = OpState { operands: ids(operands).into(), ..OpState::new(def) };
    g.emit(state.with_results(&[operands[operands.len() - 1].ty]), facts)
}

pub fn arithmetic(g: &mut Generator, x: Value) -> Value {
    let y = g.like(Need::Nothing, x.ty);
    let (x, y) = if g.one_in(2) { (y, x) } else { (x, y) };
    let def = match x.element() {
        ty if ty == Type::I1 => g.choose(&[And::DEF, Or::DEF, Xor::DEF, Maximum::DEF]),
        ty if ty.is_float() || !g.one_in(2) => {
            g.choose(&[Add::DEF, Multiply::DEF, Subtract::DEF, Maximum::DEF, Minimum::DEF])
        }
        _ => g.choose(&[
            And::DEF,
            Or::DEF,
            Xor::DEF,
            Divide::DEF,
            Remainder::DEF,
            ShiftLeft::DEF,
            ShiftRightLogical::DEF,
            ShiftRightArithmetic::DEF,
        ]),
    };
    binary(g, def, x, y)
}

pub fn binary(g: &mut Generator, def: &'static OpDef, mut x: Value, mut y: Value) -> Value {
    let facts = if def == Multiply::DEF {
        [x, y] = factors(g, [x, y]);
        x.facts.times(y.facts, x.epsilon())
    } else if def == Add::DEF || def == Subtract::DEF {
        x.facts.plus(y.facts, x.epsilon())
    } else {
        x.facts.or(y.facts)
    };
    apply(g, def, &[x, y], facts)
}

/// `x` with zeros for NaN and infinities, for an op to which those would leave a choice.
pub fn finite(g: &mut Generator, x: Value) -> Value {
    if !g.has_specials || !x.element().is_float() {
        return x;
    }
    let (is_finite, zero) = (g.emit(IsFinite::state(x.id), x.facts), g.splat(x.ty, 0.0));
    apply(g, Select::DEF, &[is_finite, x, zero], x.facts)
}

/// A rounding error near zero would decide what a product with an infinity is.
pub fn factors(g: &mut Generator, pair: [Value; 2]) -> [Value; 2] {
    [0, 1].map(|at| if pair[1 - at].facts.error > 0.0 { finite(g, pair[at]) } else { pair[at] })
}

fn unary(g: &mut Generator, x: Value) -> Value {
    let rounding = [Sign::DEF, Floor::DEF, Ceil::DEF, RoundNearestEven::DEF, RoundNearestAfz::DEF];
    match x.element() {
        ty if ty == Type::I1 => apply(g, Not::DEF, &[x], x.facts),
        ty if ty.is_float() && x.facts.error == 0.0 && g.one_in(2) => {
            // Quarters are exact too, and include ties.
            let (def, quarter) = (g.choose(&rounding), g.splat(x.ty, 0.25));
            let scaled = apply(g, Multiply::DEF, &[x, quarter], x.facts);
            apply(g, def, &[scaled], x.facts)
        }
        ty => {
            let all = [Abs::DEF, Negate::DEF, Not::DEF, Popcnt::DEF, CountLeadingZeros::DEF];
            let def =
                g.choose(&all[usize::from(ty.is_unsigned())..if ty.is_float() { 2 } else { 5 }]);
            apply(g, def, &[x], x.facts)
        }
    }
}

/// An inexact function, on a domain where its slope is at most 2.
fn function(g: &mut Generator, x: Value) -> Value {
    let x = as_float(g, x);
    let facts = |bound| Facts { bound, error: 2.0 * x.facts.error }.inexact(x.epsilon());
    let positive = |g: &mut Generator, x: Value| {
        let (size, one) = (apply(g, Abs::DEF, &[x], x.facts), g.splat(x.ty, 1.0));
        binary(g, Add::DEF, size, one)
    };
    match g.below(5) {
        0 => {
            let factor = g.splat(x.ty, 0.37);
            apply(g, Multiply::DEF, &[x, factor], facts(x.facts.bound))
        }
        1 => {
            let all = [Tanh::DEF, Logistic::DEF, Sine::DEF, Cosine::DEF, chlo::Erf::DEF];
            let def = g.choose(&all);
            apply(g, def, &[x], facts(1.0))
        }
        2 => {
            let (def, zero) =
                (g.choose(&[Exponential::DEF, ExponentialMinusOne::DEF]), g.splat(x.ty, 0.0));
            let negative = binary(g, Minimum::DEF, x, zero);
            apply(g, def, &[negative], facts(1.0))
        }
        3 => {
            let (def, x) =
                (g.choose(&[Sqrt::DEF, Rsqrt::DEF, Log::DEF, LogPlusOne::DEF]), positive(g, x));
            apply(g, def, &[x], facts(x.facts.bound.sqrt()))
        }
        _ => {
            let divisor = g.like(Need::Exact, x.ty);
            let divisor = positive(g, divisor);
            apply(g, Divide::DEF, &[x, divisor], facts(x.facts.bound))
        }
    }
}

pub fn as_float(g: &mut Generator, x: Value) -> Value {
    if x.element().is_float() { x } else { convert(g, x, Type::F32) }
}

fn compare(g: &mut Generator) -> Value {
    let x = g.any(Need::Exact, 0);
    compare_with(g, x)
}

pub fn compare_with(g: &mut Generator, x: Value) -> Value {
    use ComparisonDirection::{Eq, Ge, Gt, Le, Lt, Ne};
    let (y, direction) = (g.like(Need::Exact, x.ty), g.choose(&[Lt, Eq, Ge, Gt, Le, Ne]));
    g.emit(Compare::state(x.id, y.id, direction, None), x.facts)
}

fn select(g: &mut Generator, x: Value) -> Value {
    let shape = if g.one_in(6) { &[] } else { x.extents() };
    let (condition, y) =
        (g.like(Need::Exact, Type::sized(shape, Type::I1)), g.like(Need::Nothing, x.ty));
    apply(g, Select::DEF, &[condition, x, y], x.facts.or(y.facts))
}

fn clamp(g: &mut Generator, x: Value) -> Value {
    let ty = if g.one_in(2) { x.ty } else { x.scalar() };
    let (min, max) = (g.like(Need::Nothing, ty), g.like(Need::Nothing, ty));
    g.emit(Clamp::state(min.id, x.id, max.id), x.facts.or(min.facts).or(max.facts))
}

/// `x` must be exact. An integer keeps only its low bits on the way to a float.
pub fn convert(g: &mut Generator, mut x: Value, element: Type) -> Value {
    if x.element() == element {
        return x;
    }
    let mut facts = x.facts.or(Facts { bound: 1.0, error: 0.0 });
    if element.is_float() && !x.element().is_float() && x.element() != Type::I1 {
        let mask = g.splat(x.ty, 7.0);
        (x, facts.bound) = (binary(g, And::DEF, x, mask), 7.0);
    }
    let ty = x.ty.with_element(element);
    g.emit(Convert::state(x.id, ty), facts.rounded(Value { ty, ..x }.epsilon()))
}
