//! Ops that apply a region to single elements: `reduce`, its running form, and `map`.

use downhaul_dialects::downhaul::Scan;
use downhaul_dialects::stablehlo::*;
use downhaul_ir::{Region, ValueList};
use downhaul_tensor::Tensor;

use super::sorting::lines;
use super::{Rules, Step};
use crate::accumulate::{Updated, count, fold};
use crate::elements::{Elements, Output, extract_each, from_scalars};
use crate::fault::Outcome;
use crate::index::{assign, index_space, other_axes, pick, position};
use crate::quantization::promote;

pub const RULES: Rules = rules! {
    Stored Reduce => reduce,
    Stored Scan => scan,
    Stored Map => map,
};

fn reduce(op: Reduce, step: &mut Step) -> Outcome<Vec<Tensor>> {
    let (inputs, initial) = inputs_and_initial_values(step, op.body())?;
    let (shape, mut source) = (inputs[0].shape(), inputs[0].dims());
    let kept = other_axes(shape.len(), &[op.dimensions()]);
    let reduced = other_axes(shape.len(), &[&kept]);
    let reduced_dims = pick(&source, &reduced);
    let terms = count(reduced_dims.iter().copied());
    from_scalars(step.results, |index| {
        assign(&mut source, &kept, index);
        let elements = index_space(&reduced_dims).map(|within| {
            assign(&mut source, &reduced, &within);
            extract_each(&inputs, position(shape, &source))
        });
        fold(step.interpreter, op.body(), terms, initial.clone(), elements)
    })
}

fn scan(op: Scan, step: &mut Step) -> Outcome<Tensor> {
    let (input, mut result) = (step.operand(0), Output::new(step.result())?);
    for line in lines(input, op.dimension() as usize) {
        let mut line = line?;
        if op.reverse() {
            line.reverse();
        }
        let mut total = Updated::new(&step.operands[1..], op.body(), line.len() as i64)?;
        for at in line {
            total.update(step.interpreter, 0, vec![input.extract(at)?])?;
            result.set_bits(at, total.extract(0)?[0].bits(0));
        }
    }
    result.finish()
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
        step.interpreter
            .apply(op.computation(), &extract_each(step.operands, position(shape, index))?)
    })
}
