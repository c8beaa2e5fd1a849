//! CHLO's ops that walk along one axis: `scan` and `ragged_dot`.

use downhaul_dialects::chlo::{RaggedDot, Scan};
use downhaul_tensor::Tensor;

use super::dot::dot_general;
use super::slicing::{concatenate, slice_along};
use super::{Rules, Step};
use crate::elements::{Elements, dims, from_bits};
use crate::fault::Outcome;
use crate::index::{other_axes, pick, position, with};

pub const RULES: Rules = rules! {
    Stored Scan => scan,
    Numeric RaggedDot => ragged_dot,
};

/// The body maps a slice of each input, and the carries, to a slice of each output and new carries.
fn scan(op: Scan, step: &mut Step) -> Outcome<Vec<Tensor>> {
    let (axis, (inputs, inits)) =
        (op.dimension() as usize, step.operands.split_at(op.inputs().len()));
    let length = inputs.first().map(|input| input.dims()[axis]).or(op.scan_dim_size());
    let length = length.ok_or("nothing gives the length of the scan")?;
    let (mut carries, mut slices) = (inits.to_vec(), vec![Vec::new(); op.outputs().len()]);
    for at in (0..length).map(|at| if op.is_reverse() { length - 1 - at } else { at }) {
        let arguments =
            inputs.iter().map(|input| without_axis(&slice_along(input, axis, at, 1)?, axis));
        let arguments =
            arguments.chain(carries.into_iter().map(Ok)).collect::<Outcome<Vec<_>>>()?;
        let mut yielded = step.interpreter.apply(op.body(), &arguments)?;
        carries = yielded.split_off(slices.len());
        for ((all, slice), ty) in slices.iter_mut().zip(yielded).zip(step.results) {
            all.push(slice.reshape(&with(&dims(ty), axis, 1))?);
        }
    }
    let outputs = slices.into_iter().zip(step.results).map(|(mut all, ty)| {
        if op.is_reverse() {
            all.reverse();
        }
        if all.is_empty() { Ok(Tensor::zeroed(ty.clone())?) } else { concatenate(&all, axis) }
    });
    outputs.chain(carries.into_iter().map(Ok)).collect()
}

fn without_axis(tensor: &Tensor, axis: usize) -> Outcome<Tensor> {
    let mut sizes = tensor.dims();
    sizes.remove(axis);
    tensor.reshape(&sizes)
}

/// Positions along the ragged axis that lie beyond the last group count as zero.
fn ragged_dot(op: RaggedDot, step: &Step) -> Outcome<Tensor> {
    let (lhs, rhs, sizes, ty) = (step.operand(0), step.operand(1), step.operand(2), step.result());
    let (numbers, ragged) = (op.dot_dimension_numbers(), op.ragged_axis());
    let (batch, summed) = (numbers.batches()[0], numbers.depths()[0]);
    if batch.contains(&ragged) {
        return dot_general(lhs, rhs, &numbers, ty.element);
    }
    let groups = sizes.dims()[sizes.shape().len() - 1];
    // The group of an index along the batch axes and then along `inner`, which hold the ragged one.
    let group_of = |index: &[i64], inner: &[i64]| {
        let outer = batch.len() + inner.iter().take_while(|&&axis| axis != ragged).count();
        let list =
            position(&sizes.shape()[..sizes.shape().len() - 1], &index[..outer]) * groups as usize;
        let mut end = 0i64;
        (0..groups).find(|&group| {
            end = end.saturating_add(sizes.coordinate(list + group as usize));
            index[outer] < end
        })
    };

    let Some(&group_axis) = op.ragged_dot_dimension_numbers().rhs_group_dimensions.first() else {
        let product = |group| {
            let masked = from_bits(lhs.ty(), |index| {
                let is_kept =
                    group_of(&pick(index, &[batch, summed].concat()), summed) == Some(group);
                if is_kept { lhs.bits_at(index) } else { 0 }
            })?;
            dot_general(&masked, rhs, &numbers, ty.element)?.reshape(&with(&dims(ty), 0, 1))
        };
        return concatenate(&(0..groups).map(product).collect::<Outcome<Vec<_>>>()?, 0);
    };
    // Each group's `rhs` keeps its group axis, with size 1, which the reshape drops.
    let product = |group| {
        let rhs = slice_along(rhs, group_axis as usize, group, 1)?;
        dot_general(lhs, &rhs, &numbers, ty.element)?.reshape(&dims(ty))
    };
    let products = (0..groups).map(product).collect::<Outcome<Vec<_>>>()?;
    let free = other_axes(lhs.shape().len(), &[batch, summed]);
    from_bits(ty, |index| {
        group_of(index, &free).map_or(0, |group| products[group as usize].bits_at(index))
    })
}
