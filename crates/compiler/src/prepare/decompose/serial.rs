//! Ops whose regions may hold anything at all, as loops that run the region for one element or one
//! slice at a time.

use downhaul_dialects::{chlo, stablehlo as hlo};
use downhaul_ir::Op;
use downhaul_ir::rewrite::Rewrite;

use super::Rules;
use crate::cost::elements;
use crate::other_axes;
use crate::prepare::build;
use crate::prepare::term::{Term, formula, formulas};

pub const RULES: Rules = &[(hlo::Map::DEF, map), (chlo::Scan::DEF, scan)];

fn map(op: Op<'_>) -> Option<Rewrite> {
    let (body, ty) = (op.region(0).entry(), op.result(0).ty());
    let (is_scalar, body, inputs) = (build::is_scalar_block(body), body.id, op.operands().to_ids());
    if is_scalar {
        return Rewrite::with_all(move |b| build::lift_results(b, body, &inputs));
    }
    formula(op, move |inputs| {
        let blank = inputs[0].full(&[elements(ty)], ty.element(), 0.0);
        let mapped = Term::repeat(elements(ty), &[blank], |at, state| {
            let arguments = Vec::from_iter(inputs.iter().map(|&input| element(input, at)));
            vec![state[0].put(0, at, at.inline(body, &arguments)[0])]
        });
        mapped[0].reshape(ty.shape())
    })
}

/// For a body that is no formula of scalars.
pub fn reduce(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Reduce>().filter(|op| !build::is_scalar_block(op.body().entry()))?;
    let (body, ty, input) = (op.body().entry().id, op.result(0).ty(), op.operand(0).ty());
    let kept = other_axes(input.rank(), &[op.dimensions()]);
    let order = [&kept[..], &other_axes(input.rank(), &[&kept])].concat();
    formulas(*op, move |operands| {
        let (inputs, inits) = operands.split_at(operands.len() / 2);
        let mut sums = Vec::from_iter(inits.iter().map(|init| init.spread(&[elements(ty)])));
        if elements(input) > 0 {
            sums = Term::repeat(elements(input), &sums, |at, sums| {
                let target = at / (elements(input) / elements(ty));
                let held = sums.iter().map(|&sum| element(sum, target));
                let offered = inputs.iter().map(|input| element(input.transpose(&order), at));
                let next = at.inline(body, &Vec::from_iter(held.chain(offered)));
                sums.iter().zip(next).map(|(sum, next)| sum.put(0, target, next)).collect()
            });
        }
        sums.into_iter().map(|sum| sum.reshape(ty.shape())).collect()
    })
}

fn element<'t>(x: Term<'t>, position: Term<'t>) -> Term<'t> {
    x.flatten().pick(0, position).reshape(&[])
}

/// The body maps a slice of each input, and the carries, to a slice of each output and new carries.
fn scan(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<chlo::Scan>().filter(|op| !op.operands().is_empty())?;
    let (axis, body, is_reverse) = (op.dimension() as usize, op.body().entry().id, op.is_reverse());
    let length = op.inputs().first().map(|input| input.shape()[axis]).or(op.scan_dim_size())?;
    let (input_count, outputs) = (op.inputs().len(), op.outputs().types());
    formulas(*op, move |operands| {
        let (inputs, inits) = operands.split_at(input_count);
        let blanks = outputs.iter().map(|ty| operands[0].full(ty.shape(), ty.element(), 0.0));
        let state = Vec::from_iter(blanks.chain(inits.iter().copied()));
        if length == 0 || state.is_empty() {
            return state;
        }
        Term::repeat(length, &state, |trip, state| {
            let at = if is_reverse { -trip + (length - 1) } else { trip };
            let slices = inputs.iter().map(|input| {
                input
                    .pick(axis, at)
                    .reshape(&[&input.shape()[..axis], &input.shape()[axis + 1..]].concat())
            });
            let (filled, carries) = state.split_at(outputs.len());
            let mut next = at.inline(body, &Vec::from_iter(slices.chain(carries.iter().copied())));
            next.iter_mut().zip(filled).for_each(|(slice, all)| *slice = all.put(axis, at, *slice));
            next
        })
    })
}
