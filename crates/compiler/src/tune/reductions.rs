//! Cuts a long reduction into pieces that threads can share.

use downhaul_builder::expr::{Expr, formulas, ids};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Op, OpDef};
use downhaul_target::Target;
use foldhash::HashSet;

use crate::analysis::other_axes;
use crate::analysis::reductions::{combiners, is_repeatable, reduced_count};
use crate::build;
use crate::cost::reductions::Reduction;
use crate::cost::{element_bytes, elements};
use crate::rules::{Matcher, Survey};

/// How many elements a broadcast takes, and how many it gives.
type Spreads = HashSet<[i64; 2]>;

/// Reduces a long axis in two steps: each of its pieces, and then those results.
pub fn split_long(survey: &Survey<'_>) -> Option<Matcher> {
    // Other rules replace a softmax's reductions, so those are told by their sizes.
    let broadcasts = survey.ops.iter().filter(|op| op.is::<hlo::BroadcastInDim>());
    let sizes =
        broadcasts.map(|op| [op.operand(0), op.result(0)].map(|value| elements(value.ty())));
    let (spreads, target) = (Spreads::from_iter(sizes), survey.target);
    Some(Box::new(move |op| split(op, &spreads, &target)))
}

fn split(op: Op<'_>, spreads: &Spreads, target: &Target) -> Option<Rewrite> {
    let op = op.get::<hlo::Reduce>()?;
    let (axis, piece) = long_axis(op, spreads, target)?;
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
        let shape = inputs[0].shape();
        let (pieces, length) = (shape[axis] / piece, shape[axis]);

        let cut = [&shape[..axis], &[pieces, piece], &shape[axis + 1..]].concat();
        // Threads share the outermost axis, so the pieces go first if they are more. Nor can fusion
        // then put both steps into a few rows again.
        let first = if pieces > outer { 0 } else { axis };
        let mut order = Vec::from_iter(0..cut.len() as i64);
        order[first..=axis].rotate_right(1);
        let most = viewed(inputs, |input| {
            input.slice(axis, 0..pieces * piece).reshape(&cut).transpose(&order)
        });
        let within = Vec::from_iter(axes.iter().map(|&at| at + i64::from(at >= first as i64)));
        let partial = reduce(def, &most, &neutrals, &within);
        let across = [other_axes(first, &[&axes]).len() as i64];
        let join = |(&partial, &init)| reduce(def, &[partial], &[init], &across)[0];
        let totals = Vec::from_iter(partial.iter().zip(inits).map(join));
        if pieces * piece == length {
            return totals;
        }
        let rest = viewed(inputs, |input| input.slice(axis, pieces * piece..length));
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
    let (shape, is_reduced) =
        (input.shape(), |axis: &usize| op.dimensions().contains(&(*axis as i64)));
    let reduced = (0..shape.len()).filter(is_reduced).filter(|&axis| shape[axis] > 1);
    let axis = reduced.clone().rev().max_by_key(|&axis| shape[axis].min(LONG_ENOUGH))?;
    let columns = shape[reduced.max()? + 1..].iter().product();
    let reduction = Reduction {
        inputs: op.inputs().len(),
        results,
        terms: reduced_count(op),
        element_bytes: element_bytes(input),
        length: shape[axis],
        outer: results_outside(op, axis),
        columns,
        fuses_by_rows: columns == 1 && spreads.contains(&[results, elements(input)]),
    };
    Some((axis, reduction.piece(target)?))
}

/// How many results lie along the axes before `axis`.
fn results_outside(op: hlo::Reduce<'_>, axis: usize) -> i64 {
    op.result(0).shape()[..other_axes(axis, &[op.dimensions()]).len()].iter().product()
}
