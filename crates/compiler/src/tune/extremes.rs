//! Faster forms of reductions to a maximum or a minimum.

use downhaul_dialects::stablehlo::{self as hlo, ComparisonDirection};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Block, Builder, Dense, Op, OpState, Type, Uses, Value, ValueId};

use crate::analysis::constants::{int_of, number_of};
use crate::analysis::other_axes;
use crate::analysis::reductions::reduced_count;
use crate::build;
use crate::cost::guess;
use crate::cost::reductions::repays_integer_keys;
use crate::formula::commutative_op;

/// IEEE 754's maximum takes five slow instructions on x86, for the sake of NaN and signed zero. On
/// integers that order as the floats do, with every NaN at the winning end, it takes one.
pub fn compare_as_integers(op: Op<'_>) -> Option<Rewrite> {
    /// How many bit patterns of each sign are NaN.
    const NANS: i64 = (1 << 23) - 1;
    let op = op.get::<hlo::Reduce>()?;
    let def = commutative_op(op.body().entry())?.def();
    let wants_greatest = def == hlo::Maximum::DEF;
    if !(wants_greatest || def == hlo::Minimum::DEF)
        || op.result(0).ty().element() != Type::F32
        || !repays_integer_keys(guess(reduced_count(op)))
    {
        return None;
    }
    let (input, init, axes, result) = (
        op.inputs().at(0).id,
        op.init_values().at(0).id,
        op.dimensions().to_vec(),
        op.result(0).ty(),
    );
    Rewrite::with(move |b| {
        // The NaNs at the losing end wrap round to the other.
        let rotation = if wants_greatest { -NANS } else { NANS } as f64;
        let integers = b.ty(input).with_element(Type::I32);
        let bits = hlo::BitcastConvert::build(b, input, integers);
        let (ordered, shift) = (invert_negatives(b, bits), build::splat(b, rotation, bits));
        let keys = hlo::Add::build(b, ordered, shift);
        let loser = build::scalar(b, integer_limit(Type::I32, !wants_greatest) as f64, Type::I32);
        let key = build::reduce(b, def, keys, loser, &axes);
        let shift = build::splat(b, rotation, key);
        let ordered = hlo::Subtract::build(b, key, shift);
        let bits = invert_negatives(b, ordered);
        let operands = [
            hlo::BitcastConvert::build(b, bits, result),
            build::broadcast(b, init, result.extents(), &[]),
        ];
        b.create_value(OpState { operands: operands[..].into(), ..OpState::new(def) })
    })
}

/// Turns the bits of an f32 into an integer in the same order, or back.
fn invert_negatives(b: &mut Builder<'_>, bits: ValueId) -> ValueId {
    let [last, one] = [31.0, 1.0].map(|amount| build::splat(b, amount, bits));
    let sign = hlo::ShiftRightArithmetic::build(b, bits, last);
    let magnitude = hlo::ShiftRightLogical::build(b, sign, one);
    hlo::Xor::build(b, bits, magnitude)
}

/// JAX's `argmax` and `argmin` carry an element and its position through one ordered reduction.
/// Two commutative ones give the same position and vectorise: the extreme, and then the least
/// position that holds it or a NaN.
pub fn split_argmax(op: Op<'_>, uses: &Uses) -> Option<Rewrite> {
    let op = op
        .get::<hlo::Reduce>()
        .filter(|op| op.inputs().len() == 2 && uses.count(op.result(0)) == 0)?;
    let (&[axis], wants_greatest) = (op.dimensions(), selects_extreme(op.body().entry())?) else {
        return None;
    };
    let (input, positions, init) = (op.inputs().at(0), op.inputs().at(1), op.init_values().at(0));
    let (element, index) = (input.ty().element(), positions.ty().element());
    let starts_neutral = match element.is_float() {
        true => number_of(init)? == if wants_greatest { f64::NEG_INFINITY } else { f64::INFINITY },
        false => int_of(init)? == integer_limit(element, !wants_greatest),
    };
    let counts = positions.producer::<hlo::Iota>()?.iota_dimension() == axis
        && index.is_integer()
        && index.bits() >= Some(32);
    if !starts_neutral
        || !counts
        || int_of(op.init_values().at(1))? != 0
        || input.extents()[axis as usize].bounds()[0] > i32::MAX.into()
    {
        return None;
    }
    let (shape, [input, positions, init]) =
        (input.extents(), [input, positions, init].map(|value| value.id));
    Rewrite::with_all(move |b| {
        let extreme = build::reduce(
            b,
            if wants_greatest { hlo::Maximum::DEF } else { hlo::Minimum::DEF },
            input,
            init,
            &[axis],
        );
        let spread = build::broadcast(b, extreme, shape, &other_axes(shape.len(), &[&[axis]]));
        let is_extreme = build::compare(b, input, ComparisonDirection::Eq, spread);
        let is_nan = build::compare(b, input, ComparisonDirection::Ne, input);
        let wins = hlo::Or::build(b, is_extreme, is_nan);
        let never = build::constant(
            b,
            Dense::from_ints(Type::tensor(&[], index), [integer_limit(index, true)]),
        );
        let others = build::broadcast(b, never, shape, &[]);
        let candidates = hlo::Select::build(b, wins, positions, others);
        let mut first = build::reduce(b, hlo::Minimum::DEF, candidates, never, &[axis]);
        if !shape[axis as usize].is_at_least(1) {
            // Of no elements, the position is the initial 0.
            let last = build::size(b, (shape[axis as usize] - 1).max(0));
            let (last, kept) = (build::convert(b, last, index), b.ty(first).extents());
            let last = build::broadcast(b, last, kept, &[]);
            first = hlo::Minimum::build(b, first, last);
        }
        smallvec::smallvec![extreme, first]
    })
}

/// The greatest or the least value of an integer type, as an attribute holds it.
fn integer_limit(ty: Type, greatest: bool) -> i64 {
    let unused = 64 - ty.bits().unwrap_or(64);
    match (ty.is_unsigned() || ty == Type::I1, greatest) {
        (true, true) => (u64::MAX >> unused) as i64,
        (true, false) => 0,
        (false, true) => i64::MAX >> unused,
        (false, false) => i64::MIN >> unused,
    }
}

/// If a body is that of `argmax` or `argmin`, whether it is the former.
fn selects_extreme(body: Block<'_>) -> Option<bool> {
    use ComparisonDirection::{Eq, Gt, Lt, Ne};
    let [a, i, b, j] = [0, 1, 2, 3].map(|position| body.arguments().at(position));
    let compares = |value: Value<'_>, lhs: Value<'_>, direction, rhs: Value<'_>| {
        value.producer::<hlo::Compare>().is_some_and(|test| {
            let is_total = test.compare_type() == Some(hlo::ComparisonType::TotalOrder);
            test.operands().ids == [lhs.id, rhs.id]
                && test.comparison_direction() == direction
                && !is_total
        })
    };
    let value = body.yielded().at(0).producer::<hlo::Select>()?;
    let position = body.yielded().at(1).producer::<hlo::Select>()?;
    let (wins, keeps) =
        (value.pred().producer::<hlo::Or>()?, position.pred().producer::<hlo::Or>()?);
    let tie = keeps.rhs().producer::<hlo::And>()?;
    let matches = [value.on_true(), value.on_false(), position.on_true(), position.on_false()]
        == [a, b, i, j]
        && keeps.lhs() == value.pred()
        && compares(wins.rhs(), a, Ne, a)
        && compares(tie.lhs(), a, Eq, b)
        && compares(tie.rhs(), i, Lt, j);
    [Gt, Lt]
        .into_iter()
        .find(|&direction| matches && compares(wins.lhs(), a, direction, b))
        .map(|direction| direction == Gt)
}
