//! Rewrites reductions into forms that vectorise and share out well.

use downhaul_dialects::stablehlo::{self as hlo, ComparisonDirection};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Block, Dense, Op, OpState, Type, Uses, Value, Values};

use super::build;
use crate::constants::{int_of, number_of};
use crate::cost::elements;
use crate::formula::commutative_op;
use crate::other_axes;

/// Converts the operands of a reduce or a scatter whose body works in wider types.
pub fn promote(op: Op<'_>) -> Option<Rewrite> {
    let count = op.results().len();
    // The results that each operand stands for.
    let owners: Vec<Option<usize>> = match op {
        _ if op.is::<hlo::Reduce>() => (0..count).chain(0..count).map(Some).collect(),
        _ if op.is::<hlo::Scatter>() => {
            (0..count).map(Some).chain([None]).chain((0..count).map(Some)).collect()
        }
        _ => return None,
    };
    let wanted = op
        .operands()
        .iter()
        .zip(owners)
        .map(|(operand, owner)| owner.map_or(operand, |it| op.result(it)).ty().element());
    let wanted: Vec<Type> = wanted.collect();
    if op
        .operands()
        .iter()
        .zip(&wanted)
        .all(|(operand, &element)| operand.ty().element() == element)
    {
        return None;
    }
    let (mut state, body) = (OpState::like(op, op.operands().ids), op.region(0).id);
    Rewrite::with_all(move |b| {
        state
            .operands
            .iter_mut()
            .zip(wanted)
            .for_each(|(it, element)| *it = build::convert(b, *it, element));
        state.regions.push(build::copy_region(b, body));
        let promoted = b.create(state);
        b.results(promoted)
    })
}

/// A reduction of no element is its initial value, and that of one element is elementwise.
pub fn reduce_few(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Reduce>()?;
    let (shape, body, count) = (op.result(0).shape(), op.body().entry(), reduced_count(op));
    if count > 1 || !build::is_scalar_block(body) {
        return None;
    }
    let (inputs, inits, body) = (op.inputs().to_ids(), op.init_values().to_ids(), body.id);
    Rewrite::with_all(move |b| {
        let mut arguments: Values =
            inits.iter().map(|&init| build::broadcast(b, init, shape, &[])).collect();
        if count == 0 {
            return arguments;
        }
        arguments.extend(inputs.iter().map(|&input| build::reshape(b, input, shape)));
        build::lift_results(b, body, &arguments)
    })
}

/// Reduces a long axis to few results in two steps, of which the first can be shared among
/// threads. The pieces depend on the shape alone, so the result does not depend on the threads.
pub fn split_long(op: Op<'_>) -> Option<Rewrite> {
    const FEWEST_ELEMENTS: i64 = 1 << 16;
    const PIECES: std::ops::RangeInclusive<i64> = 4..=32;
    let op = op.get::<hlo::Reduce>()?;
    let (def, input, init) =
        (commutative_op(op.body().entry())?, op.inputs().at(0), op.init_values().at(0));
    let (shape, results) = (input.shape(), elements(op.result(0).ty()));
    // Down the columns, a vector of results is still only one task.
    let keeps_last = shape
        .iter()
        .rposition(|&size| size > 1)
        .is_some_and(|it| !op.dimensions().contains(&(it as i64)));
    let are_few = if keeps_last {
        results <= 512 && reduced_count(op) >= 1024
    } else {
        results < *PIECES.start()
    };
    if !are_few || elements(input.ty()) < FEWEST_ELEMENTS || !is_repeatable(def, init) {
        return None;
    }
    let divisor = |axis: i64| PIECES.rev().find(|pieces| shape[axis as usize] % pieces == 0);
    let (axis, pieces) =
        op.dimensions().iter().filter_map(|&axis| Some((axis, divisor(axis)?))).min()?;
    let mut split = shape.to_vec();
    split.splice(axis as usize..=axis as usize, [pieces, shape[axis as usize] / pieces]);
    let first: Vec<i64> = op.dimensions().iter().map(|&it| it + i64::from(it >= axis)).collect();
    let second = other_axes(axis as usize, &[op.dimensions()]).len() as i64;
    let (def, input, init) = (def.def(), input.id, init.id);
    Rewrite::with(move |b| {
        let input = build::reshape(b, input, &split);
        let partial = build::reduce(b, def, input, init, &first);
        build::reduce(b, def, partial, init, &[second])
    })
}

/// Whether it makes no difference how often `init` enters a reduction by `op`.
pub fn is_repeatable(op: Op<'_>, init: Value<'_>) -> bool {
    match op.def() {
        def if def == hlo::Multiply::DEF => number_of(init) == Some(1.0),
        def if def == hlo::Add::DEF || def == hlo::Xor::DEF => number_of(init) == Some(0.0),
        _ => true,
    }
}

fn reduced_count(op: hlo::Reduce<'_>) -> i64 {
    op.dimensions().iter().map(|&axis| op.inputs().at(0).shape()[axis as usize]).product()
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
        || input.shape()[axis as usize] > i32::MAX.into()
    {
        return None;
    }
    let (shape, [input, positions, init]) =
        (input.shape(), [input, positions, init].map(|it| it.id));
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
        smallvec::smallvec![
            extreme,
            build::reduce(b, hlo::Minimum::DEF, candidates, never, &[axis])
        ]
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
        value.producer::<hlo::Compare>().is_some_and(|it| {
            let is_total = it.compare_type() == Some(hlo::ComparisonType::TotalOrder);
            it.operands().ids == [lhs.id, rhs.id]
                && it.comparison_direction() == direction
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
        .map(|it| it == Gt)
}
