//! Reduces in two steps: each of several pieces of an axis, and then their results.

use std::collections::VecDeque;

use downhaul_builder::expr::{Expr, formulas, ids};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Extent, Op, OpDef, Traits, Type, Value};
use downhaul_target::Target;
use foldhash::HashSet;

use crate::analysis::reductions::{combiners, is_repeatable, reduced_count};
use crate::analysis::{holder, other_axes};
use crate::build;
use crate::cost::reductions::Reduction;
use crate::cost::{element_bytes, elements, guess, latency};
use crate::formula::{is_pointwise, is_view};
use crate::rules::{Matcher, Survey};

/// How many elements a broadcast takes, and how many it gives.
type Spreads = HashSet<[i64; 2]>;

#[derive(Clone, Copy)]
enum Pieces {
    /// Stretches of this length, which threads can share.
    Stretches(i64),
    /// This many stretches of an open axis, each a multiple of the second number long.
    Counted([i64; 2]),
    /// This many pieces take the rows in turn, so that together they fill whole vectors.
    InTurn(i64),
}

pub fn join_short_rows(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Reduce>()?;
    let axis = reduced_axes(op).next_back()?;
    let rows = along(op, axis).rows_to_join()?;
    op.inputs().at(0).extents()[axis + 1..].iter().all(|size| !size.is_open()).then_some(())?;
    op.inputs().iter().all(is_read_in_order).then(|| split(op, axis, Pieces::InTurn(rows)))?
}

pub fn split_long(survey: &Survey<'_>) -> Option<Matcher> {
    // Other rules replace a softmax's reductions, so those are told by their sizes.
    let broadcasts = survey.ops.iter().filter(|op| op.is::<hlo::BroadcastInDim>());
    let sizes =
        broadcasts.map(|op| [op.operand(0), op.result(0)].map(|value| elements(value.ty())));
    let (spreads, target) = (Spreads::from_iter(sizes), survey.target);
    Some(Box::new(move |op| {
        let op = op.get::<hlo::Reduce>()?;
        if reduced_count(op).is_open()
            && op.result(0).ty().is_static()
            && op.result(0).ty().element() != Type::I1
        {
            return split_open(op);
        }
        let (axis, length) = long_axis(op, &spreads, &target)?;
        split(op, axis, Pieces::Stretches(length))
    }))
}

/// Neighbouring axes become one first, since any of them may be the long one.
fn split_open(op: hlo::Reduce<'_>) -> Option<Rewrite> {
    let (axes, shape) = (Vec::from_iter(reduced_axes(op)), op.inputs().at(0).extents());
    let axis = axes.iter().copied().find(|&axis| shape[axis].is_open())?;
    let pieces = along(op, axis).open_pieces()?;
    // What is left over by an earlier cut is short.
    if shape[axis].div_floor(pieces[0] * pieces[1]) == 0
        || !op.inputs().iter().all(is_read_in_order)
    {
        return None;
    }
    if !axes.contains(&(axis + 1)) {
        return split(op, axis, Pieces::Counted(pieces));
    }
    let def = combiners(op.body().entry())?[0].def();
    let joined = [&shape[..axis], &[shape[axis] * shape[axis + 1]], &shape[axis + 2..]].concat();
    let kept = op.dimensions().iter().filter(|&&at| at != axis as i64 + 1);
    let kept = Vec::from_iter(kept.map(|&at| at - i64::from(at > axis as i64)));
    formulas(*op, move |operands| {
        let (inputs, inits) = operands.split_at(operands.len() / 2);
        reduce(def, &viewed(inputs, |input| input.reshape(&joined)), inits, &kept)
    })
}

fn split(op: hlo::Reduce<'_>, axis: usize, pieces: Pieces) -> Option<Rewrite> {
    let combiners = combiners(op.body().entry())?;
    let def = combiners[0].def();
    let repeats = combiners.iter().zip(op.init_values()).all(|(&op, init)| is_repeatable(op, init));
    let (axes, outer) = (op.dimensions().to_vec(), results_outside(op, axis));
    formulas(*op, move |operands| {
        let (inputs, inits) = operands.split_at(operands.len() / 2);
        let neutral = |init: &Expr<'_>| {
            let number = if def == hlo::Multiply::DEF { 1.0 } else { -0.0 };
            if repeats { init.id } else { init.full(&[], init.element(), number).id }
        };
        let neutrals = inits[0].siblings(&Vec::from_iter(inits.iter().map(neutral)));
        let shape = inputs[0].extents();
        let length = shape[axis];
        let (count, inner) = match pieces {
            Pieces::Stretches(inner) | Pieces::InTurn(inner) => {
                (length.div_floor(inner), inner.into())
            }
            Pieces::Counted([count, unit]) => (count.into(), length.div_floor(count * unit) * unit),
        };

        let cut = [&shape[..axis], &[count, inner], &shape[axis + 1..]].concat();
        // Threads share the outermost axis, so stretches go first if they are more. Nor can fusion
        // then put both steps into a few rows again.
        let (from, to) = match pieces {
            Pieces::InTurn(_) => (axis + 1, axis + 1),
            _ => (axis, if guess(count) > outer { 0 } else { axis }),
        };
        let mut order = Vec::from_iter(0..cut.len() as i64);
        order[to..=from].rotate_right(1);
        let most = viewed(inputs, |input| {
            input.slice(axis, Extent::ZERO..count * inner).reshape(&cut).transpose(&order)
        });
        let within = Vec::from_iter(axes.iter().map(|&at| at + i64::from(at >= to as i64)));
        let partial = reduce(def, &most, &neutrals, &within);
        let across = [other_axes(to, &[&axes]).len() as i64];
        let join = |(&partial, &init)| reduce(def, &[partial], &[init], &across)[0];
        let totals = Vec::from_iter(partial.iter().zip(inits).map(join));
        if count * inner == length {
            return totals;
        }
        let rest = viewed(inputs, |input| input.slice(axis, count * inner..length));
        let rest = reduce(def, &rest, &neutrals, &axes);
        totals.into_iter().zip(rest).map(|(total, rest)| total.binary(def, rest)).collect()
    })
}

/// Several products may share a factor. Viewing the factors keeps it one value, computed once.
fn viewed<'t>(inputs: &[Expr<'t>], view: impl Fn(Expr<'t>) -> Expr<'t>) -> Vec<Expr<'t>> {
    let one = |&input: &Expr<'t>| {
        let factors = input.with_builder(|b| {
            Some(b.value(input.id).producer::<hlo::Multiply>()?.operands().to_ids())
        });
        match factors.filter(|_| inputs.len() > 1) {
            Some(factors) => view(input.sibling(factors[0])) * view(input.sibling(factors[1])),
            None => view(input),
        }
    };
    inputs.iter().map(one).collect()
}

fn reduce<'t>(
    def: &'static OpDef,
    inputs: &[Expr<'t>],
    inits: &[Expr<'t>],
    axes: &[i64],
) -> Vec<Expr<'t>> {
    let results =
        inputs[0].with_builder(|b| build::reduce_each(b, def, &ids(inputs), &ids(inits), axes));
    inputs[0].siblings(&results)
}

/// An axis that is worth cutting, and the length of a piece.
fn long_axis(op: hlo::Reduce<'_>, spreads: &Spreads, target: &Target) -> Option<(usize, i64)> {
    /// The outermost axis keeps each piece contiguous, but a shorter one would give few pieces.
    const LONG_ENOUGH: i64 = 8;
    let (input, results) = (op.inputs().at(0).ty(), elements(op.result(0).ty()));
    let axis =
        reduced_axes(op).rev().max_by_key(|&axis| guess(input.extents()[axis]).min(LONG_ENOUGH))?;
    let is_spread = spreads.contains(&[results, elements(input)]);
    Some((axis, along(op, axis).piece(is_spread, target)?))
}

/// In order, and without those of size 1.
fn reduced_axes(op: hlo::Reduce<'_>) -> impl DoubleEndedIterator<Item = usize> {
    let shape = op.inputs().at(0).extents();
    (0..shape.len())
        .filter(move |&axis| guess(shape[axis]) > 1 && op.dimensions().contains(&(axis as i64)))
}

fn along(op: hlo::Reduce<'_>, axis: usize) -> Reduction {
    let (input, last) = (op.inputs().at(0).ty(), reduced_axes(op).next_back().unwrap_or(axis));
    Reduction {
        inputs: op.inputs().len(),
        results: elements(op.result(0).ty()),
        terms: guess(reduced_count(op)),
        element_bytes: element_bytes(input),
        term_cost: term_cost(op),
        length: guess(input.extents()[axis]),
        outer: results_outside(op, axis),
        columns: guess(input.extents()[last + 1..].iter().product()),
    }
}

/// That of the nearest ops that compute each term from elements of their own.
fn term_cost(op: hlo::Reduce<'_>) -> i64 {
    const MOST_OPS: usize = 64;
    let (mut pending, mut seen, mut cost) =
        (VecDeque::from_iter(op.inputs()), HashSet::default(), 0);
    while let Some(value) = pending.pop_front().filter(|_| seen.len() < MOST_OPS) {
        let producer = holder(value).op().filter(|&producer| producer.block() == op.block());
        if let Some(producer) = producer.filter(|&op| is_pointwise(op) && seen.insert(op.id)) {
            cost += latency(producer);
            pending.extend(producer.operands());
        }
    }
    cost
}

/// Whether a value's formula is short, and reads each tensor from its start to its end.
fn is_read_in_order(value: Value<'_>) -> bool {
    const MOST_VISITS: usize = 32;
    let mut pending = vec![value];
    for _ in 0..MOST_VISITS {
        let Some(value) = pending.pop() else { return true };
        let Some(op) = holder(value).op().filter(|_| elements(value.ty()) > 1) else { continue };
        if is_pointwise(op) || (is_view(op) && elements(op.operand(0).ty()) == 1) {
            pending.extend(op.operands());
        } else if op.is::<hlo::Iota>() || (op.has(Traits::MOVEMENT) && !op.is::<hlo::Constant>()) {
            return false;
        }
    }
    false
}

/// How many results lie along the axes before `axis`.
fn results_outside(op: hlo::Reduce<'_>, axis: usize) -> i64 {
    guess(op.result(0).extents()[..other_axes(axis, &[op.dimensions()]).len()].iter().product())
}
