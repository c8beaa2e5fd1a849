//! Ops that apply a region to single elements: `reduce` and `map`.

use downhaul_dialects::stablehlo::*;
use downhaul_ir::{Region, ValueList};
use downhaul_tensor::Tensor;

use super::{Rules, Step};
use crate::elements::{Elements, extract_each, from_indices, from_scalars};
use crate::fault::Outcome;
use crate::index::{assign, index_space, other_axes, pick, position};
use crate::machine::Machine;
use crate::quantization::promote;

pub const RULES: Rules = rules! {
    Stored Reduce => reduce,
    Stored Map => map,
};

/// One running sum of floats stops growing once its terms fall below its last bit, so a longer
/// reduction is made of runs of this many elements.
const RUN: usize = 4096;

fn reduce(op: Reduce, step: &mut Step) -> Outcome<Vec<Tensor>> {
    let (inputs, initial) = inputs_and_initial_values(step, op.body())?;
    let (shape, mut source) = (inputs[0].shape(), inputs[0].dims());
    let kept = other_axes(shape.len(), &[op.dimensions()]);
    let reduced = other_axes(shape.len(), &[&kept]);
    let reduced_dims = pick(&source, &reduced);
    if is_long_narrow_sum(op) {
        return Ok(vec![from_indices(step.result(), |index| {
            assign(&mut source, &kept, index);
            let terms = index_space(&reduced_dims).map(|within| {
                assign(&mut source, &reduced, &within);
                inputs[0].at(&source).real()
            });
            terms.fold(initial[0].get(0).real(), |sum, term| sum + term).into()
        })?]);
    }
    from_scalars(step.results, |index| {
        assign(&mut source, &kept, index);
        let elements = index_space(&reduced_dims).map(|within| {
            assign(&mut source, &reduced, &within);
            extract_each(&inputs, position(shape, &source))
        });
        fold(step.machine, op.body(), initial.clone(), elements)
    })
}

/// Whether `op` adds so many floats narrower than `f32` that it must do so in a wider type: in
/// `bf16`, a running sum of ones stops at 256.
pub fn is_long_narrow_sum(op: Reduce<'_>) -> bool {
    const MOST_NARROW_TERMS: i64 = 16;
    let (body, shape) = (op.body().entry(), op.inputs().at(0).shape());
    let sum = body.yielded().at(0).producer::<Add>().filter(|_| body.body().len() == 1);
    let adds = |sum: Add<'_>| {
        let (first, second) = (sum.lhs().id, sum.rhs().id);
        [[first, second], [second, first]].iter().any(|pair| pair == body.arguments().ids)
    };
    let terms =
        op.dimensions().iter().map(|&axis| shape[axis as usize]).fold(1, i64::saturating_mul);
    let is_narrow = op.result(0).ty().element().float_format().is_some_and(|it| it.bits() < 32);
    is_narrow && terms > MOST_NARROW_TERMS && sum.is_some_and(adds)
}

/// Combines `initial` and then `elements` by `body`, in order.
pub fn fold(
    machine: &mut Machine,
    body: Region,
    initial: Vec<Tensor>,
    elements: impl Iterator<Item = Outcome<Vec<Tensor>>>,
) -> Outcome<Vec<Tensor>> {
    let mut combine = |mut left: Vec<Tensor>, right: Vec<Tensor>| {
        left.extend(right);
        machine.apply(body, &left)
    };
    let (mut runs, mut current) = (Vec::new(), initial);
    for (count, element) in (1..).zip(elements) {
        if count % RUN == 0 {
            runs.push(std::mem::replace(&mut current, element?));
        } else {
            current = combine(current, element?)?;
        }
    }
    runs.into_iter().try_rfold(current, |later, earlier| combine(earlier, later))
}

/// The two halves of a reduction's operands, with the element types of its `body`.
pub fn inputs_and_initial_values(step: &Step, body: Region) -> Outcome<(Vec<Tensor>, Vec<Tensor>)> {
    let count = step.results.len();
    let half = |range: std::ops::Range<usize>| {
        promote_all(&step.operands[range.clone()], step.op.operands().slice(range), body)
    };
    Ok((half(0..count)?, half(count..2 * count)?))
}

/// `tensors`, which `values` hold, with the element types of the first arguments of `body`.
pub fn promote_all(tensors: &[Tensor], values: ValueList, body: Region) -> Outcome<Vec<Tensor>> {
    let types = values.iter().zip(body.entry().arguments());
    tensors
        .iter()
        .zip(types)
        .map(|(tensor, (from, to))| promote(tensor, from.ty(), to.ty()))
        .collect()
}

fn map(op: Map, step: &mut Step) -> Outcome<Vec<Tensor>> {
    let shape = &step.result().shape;
    from_scalars(step.results, |index| {
        step.machine.apply(op.computation(), &extract_each(step.operands, position(shape, index))?)
    })
}
