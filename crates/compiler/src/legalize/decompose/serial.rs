//! Ops whose regions may hold anything at all, as loops that run the region for one element or one
//! slice at a time.

use downhaul_builder::expr::{Expr, Operand, formula, formulas};
use downhaul_dialects::{chlo, downhaul, stablehlo as hlo};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Extent, Op, Type};

use super::Rules;
use crate::analysis::other_axes;
use crate::analysis::reductions::reduced_count;
use crate::build;

pub const RULES: Rules = &[(hlo::Map::DEF, map), (chlo::Scan::DEF, scan)];

fn map(op: Op<'_>) -> Option<Rewrite> {
    let (body, ty) = (op.region(0).entry(), op.result(0).ty());
    let (is_scalar, body, inputs) = (build::is_scalar_block(body), body.id, op.operands().to_ids());
    if is_scalar {
        return Rewrite::with_all(move |b| build::lift_results(b, body, &inputs));
    }
    formula(op, move |inputs| {
        let blank = inputs[0].full(&[ty.count()], ty.element(), 0.0);
        let mapped = Expr::repeat(ty.count(), &[blank], |at, state| {
            let arguments = Vec::from_iter(inputs.iter().map(|&input| element(input, at)));
            vec![state[0].put(0, at, at.inline(body, &arguments)[0])]
        });
        mapped[0].reshape(ty.extents())
    })
}

/// For a region that is no formula of scalars, even after every other rule.
pub fn rule(op: Op<'_>) -> Option<Rewrite> {
    let is_formula = op.regions().all(|region| build::is_scalar_block(region.entry()));
    (!is_formula).then(|| reduce(op).or_else(|| scatter(op)).or_else(|| sort(op)))?
}

fn reduce(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Reduce>()?;
    let (body, ty, input) = (op.body().entry().id, op.result(0).ty(), op.operand(0).ty());
    let (kept, terms) = (other_axes(input.rank(), &[op.dimensions()]), reduced_count(op));
    let order = [&kept[..], &other_axes(input.rank(), &[&kept])].concat();
    formulas(*op, move |operands| {
        let (inputs, inits) = operands.split_at(operands.len() / 2);
        let mut sums = Vec::from_iter(inits.iter().map(|init| init.spread(&[ty.count()])));
        if input.count() != 0 {
            sums = Expr::repeat(input.count(), &sums, |at, sums| {
                let target = at / terms;
                let held = sums.iter().map(|&sum| element(sum, target));
                let offered = inputs.iter().map(|input| element(input.transpose(&order), at));
                let next = at.inline(body, &Vec::from_iter(held.chain(offered)));
                sums.iter().zip(next).map(|(sum, next)| sum.put(0, target, next)).collect()
            });
        }
        sums.into_iter().map(|sum| sum.reshape(ty.extents())).collect()
    })
}

fn scatter(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Scatter>()?;
    let (numbers, count) = (op.scatter_dimension_numbers().clone(), op.inputs().len());
    let body = op.update_computation().entry().id;
    formulas(*op, move |x| {
        let (shape, updates) = (x[0].extents(), &x[count + 1..]);
        if updates[0].ty().count() == 0 {
            return x[..count].to_vec();
        }
        let targets = destinations(&numbers, shape, x[count], updates[0]);
        let inputs = Vec::from_iter(x[..count].iter().map(|input| input.flatten()));
        let results = Expr::repeat(targets.ty().count(), &inputs, |at, held| {
            let target = element(targets, at);
            Expr::when(target.ge(0), held, || {
                let old = held.iter().map(|&all| element(all, target));
                let new = updates.iter().map(|&update| element(update, at));
                let combined = at.inline(body, &Vec::from_iter(old.chain(new)));
                held.iter().zip(combined).map(|(all, one)| all.put(0, target, one)).collect()
            })
        });
        results.into_iter().map(|result| result.reshape(shape)).collect()
    })
}

/// For each element of `update`, its row-major position in a tensor of `shape`, or -1 outside it.
fn destinations<'t>(
    numbers: &hlo::ScatterDimensionNumbers,
    shape: &[Extent],
    indices: Expr<'t>,
    update: Expr<'t>,
) -> Expr<'t> {
    let batch = other_axes(update.rank(), &[&numbers.update_window_dims]);
    let batch_shape = Vec::from_iter(batch.iter().map(|&axis| update.extents()[axis as usize]));
    let vector_axis = numbers.index_vector_dim as usize;
    let zero = update.full(update.extents(), Type::I64, 0.0);
    let mut point = vec![zero; shape.len()];
    for (entry, &axis) in (0..).zip(&numbers.scatter_dims_to_operand_dims) {
        let is_implicit = vector_axis == indices.rank();
        let starts =
            if is_implicit { indices } else { indices.slice(vector_axis, entry..entry + 1) };
        // A huge unsigned start must not wrap around to a small negative one.
        let wide = starts.to(Type::I64);
        let wide =
            if starts.element().is_unsigned() { wide.except(wide.lt(0), i64::MIN) } else { wide };
        point[axis as usize] = wide.reshape(&batch_shape).broadcast(update.extents(), &batch);
    }
    let paired = numbers.input_batching_dims.iter().zip(&numbers.scatter_indices_batching_dims);
    for (&axis, &of_indices) in paired {
        let among_batch = of_indices as usize - usize::from(of_indices as usize > vector_axis);
        point[axis as usize] = zero.positions(batch[among_batch] as usize);
    }
    let window =
        other_axes(shape.len(), &[&numbers.inserted_window_dims, &numbers.input_batching_dims]);
    for (&axis, &of_update) in window.iter().zip(&numbers.update_window_dims) {
        point[axis as usize] = point[axis as usize] + zero.positions(of_update as usize);
    }
    point.into_iter().zip(shape).fold(zero, |position, (at, &size)| {
        (position * size + at).except(position.lt(0) | at.lt(0) | at.ge(size), -1)
    })
}

/// A stable merge sort of positions: each pass merges the runs of the last in pairs.
fn sort(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<downhaul::SortBy>()?;
    let (comparator, ty) = (op.comparator().entry().id, op.positions().ty());
    let (count, length) = (ty.count(), ty.extents()[ty.rank() - 1]);
    // One for each power of two that is below the length, which an `i32` can count.
    let passes: Extent = (0..31).map(|power| (length - (1i64 << power)).is_positive_flag()).sum();
    formula(*op, move |inputs| {
        let unsorted = inputs[0].iota(&[count], 0, Type::I64);
        let sorted = Expr::repeat(passes, &[unsorted], |pass, order| {
            let (order, run) = (order[0], 1.like(pass) << pass);
            let merged = Expr::repeat(count, &[order, run, run], |at, state| {
                let (start, row_end) = (at - at % length % (run + run), at - at % length + length);
                let (middle, end) = ((start + run).min(row_end), (start + run + run).min(row_end));
                let (left, right) =
                    (state[1].except(at.eq(start), start), state[2].except(at.eq(start), middle));
                let [first, second] = [left, right].map(|position| element(order, position));
                let takes_right =
                    Expr::when(left.lt(middle) & right.lt(end), &[left.ge(middle)], || {
                        let pairs = inputs
                            .iter()
                            .flat_map(|&input| [element(input, second), element(input, first)]);
                        at.inline(comparator, &Vec::from_iter(pairs))
                    })[0];
                let (taken, step) = (first.except(takes_right, second), takes_right.to(Type::I64));
                vec![state[0].put(0, at, taken), left + 1 - step, right + step]
            });
            vec![merged[0]]
        });
        (sorted[0] % length).reshape(ty.extents())
    })
}

fn element<'t>(x: Expr<'t>, position: Expr<'t>) -> Expr<'t> {
    x.flatten().pick(0, position).reshape(&[])
}

/// The body maps a slice of each input, and the carries, to a slice of each output and new carries.
fn scan(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<chlo::Scan>().filter(|op| !op.operands().is_empty())?;
    let (axis, body, is_reverse) = (op.dimension() as usize, op.body().entry().id, op.is_reverse());
    let length = op
        .inputs()
        .first()
        .map(|input| input.extents()[axis])
        .or(op.scan_dim_size().map(Extent::from))?;
    let (input_count, outputs) = (op.inputs().len(), op.outputs().types());
    formulas(*op, move |operands| {
        let (inputs, inits) = operands.split_at(input_count);
        let blanks = outputs.iter().map(|ty| operands[0].full(ty.extents(), ty.element(), 0.0));
        let state = Vec::from_iter(blanks.chain(inits.iter().copied()));
        if length == 0 || state.is_empty() {
            return state;
        }
        Expr::repeat(length, &state, |trip, state| {
            let at = if is_reverse { -trip + (length - 1) } else { trip };
            let slices = inputs.iter().map(|input| {
                input
                    .pick(axis, at)
                    .reshape(&[&input.extents()[..axis], &input.extents()[axis + 1..]].concat())
            });
            let (filled, carries) = state.split_at(outputs.len());
            let mut next = at.inline(body, &Vec::from_iter(slices.chain(carries.iter().copied())));
            next.iter_mut().zip(filled).for_each(|(slice, all)| *slice = all.put(axis, at, *slice));
            next
        })
    })
}
