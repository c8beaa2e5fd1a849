//! Reading and writing at indices that are data.

use downhaul_dialects::stablehlo::*;
use downhaul_tensor::Tensor;

use super::reduction::promote_all;
use super::{Rules, Step};
use crate::accumulate::{Updated, most_repeats};
use crate::elements::{Elements, dims, extract_each, from_bits};
use crate::fault::Outcome;
use crate::index::{Index, assign, in_bounds, index_space, offset, other_axes, pick, position};

pub const RULES: Rules = rules! {
    Stored Gather => |op: Gather, step: &Step| {
        gather(op.dimension_numbers(), &step.sizes(&op.slice_sizes())?, step)
    },
    Stored Scatter => scatter,
    Stored TorchIndexSelect => torch_index_select,
};

/// Where the elements of a gather's result, or of a scatter's updates, lie in the operand.
struct Addressing<'a> {
    indices: &'a Tensor,
    index_vector_dim: usize,
    /// The operand's axis for each entry of an index vector.
    index_map: &'a [i64],
    operand_batching_dims: &'a [i64],
    indices_batching_dims: &'a [i64],
    /// The axes of the result or updates that run within a slice, and those that pick a slice.
    window_dims: &'a [i64],
    batch_dims: Index,
    /// The operand's axis for each of `window_dims`.
    operand_window_dims: Index,
    operand_rank: usize,
}

impl Addressing<'_> {
    /// The operand's index for `index`, after `adjust(axis, start)` has moved each start.
    fn locate(&self, index: &[i64], adjust: impl Fn(usize, i64) -> i64) -> Index {
        let mut at = pick(index, &self.batch_dims);
        at.insert(self.index_vector_dim, 0);
        let mut start = Index::from_elem(0, self.operand_rank);
        assign(&mut start, self.operand_batching_dims, &pick(&at, self.indices_batching_dims));
        for (entry, &axis) in self.index_map.iter().enumerate() {
            // If the index vector's axis is implicit, it is the last, and `position` ignores it.
            at[self.index_vector_dim] = entry as i64;
            let given = self.indices.coordinate(position(self.indices.shape(), &at));
            start[axis as usize] = adjust(axis as usize, given);
        }
        let mut within = Index::from_elem(0, self.operand_rank);
        assign(&mut within, &self.operand_window_dims, &pick(index, self.window_dims));
        offset(&start, &within)
    }
}

pub fn gather(
    numbers: &GatherDimensionNumbers,
    slice_sizes: &[i64],
    step: &Step,
) -> Outcome<Tensor> {
    let (operand, limits) = (step.operand(0), step.operand(0).dims());
    let dropped = [&numbers.collapsed_slice_dims[..], &numbers.operand_batching_dims];
    let addressing = Addressing {
        indices: step.operand(1),
        index_vector_dim: numbers.index_vector_dim as usize,
        index_map: &numbers.start_index_map,
        operand_batching_dims: &numbers.operand_batching_dims,
        indices_batching_dims: &numbers.start_indices_batching_dims,
        window_dims: &numbers.offset_dims,
        batch_dims: other_axes(step.result().shape.len(), &[&numbers.offset_dims]),
        operand_window_dims: other_axes(limits.len(), &dropped),
        operand_rank: limits.len(),
    };
    from_bits(step.result(), |index| {
        let source =
            addressing.locate(index, |d, start| start.clamp(0, limits[d] - slice_sizes[d]));
        // Only a collapsed axis whose slice size is 0 can lead outside.
        if in_bounds(operand.shape(), &source) { operand.bits_at(&source) } else { 0 }
    })
}

/// Updates are applied in row-major order, and one that falls outside is dropped.
fn scatter(op: Scatter, step: &mut Step) -> Outcome<Vec<Tensor>> {
    let (numbers, count) = (op.scatter_dimension_numbers(), op.inputs().len());
    let body = op.update_computation();
    let inputs = promote_all(&step.operands[..count], op.inputs(), body)?;
    let updates = promote_all(&step.operands[count + 1..], op.updates(), body)?;
    let shape = inputs[0].shape();
    let dropped = [&numbers.inserted_window_dims[..], &numbers.input_batching_dims];
    let addressing = Addressing {
        indices: step.operand(count),
        index_vector_dim: numbers.index_vector_dim as usize,
        index_map: &numbers.scatter_dims_to_operand_dims,
        operand_batching_dims: &numbers.input_batching_dims,
        indices_batching_dims: &numbers.scatter_indices_batching_dims,
        window_dims: &numbers.update_window_dims,
        batch_dims: other_axes(updates[0].shape().len(), &[&numbers.update_window_dims]),
        operand_window_dims: other_axes(shape.len(), &dropped),
        operand_rank: shape.len(),
    };
    let mut results = Updated::new(&inputs, body, most_repeats(op, &addressing.indices.dims()))?;
    let sizes = pick(&updates[0].dims(), addressing.window_dims);
    let last: Index = sizes.iter().map(|size| size - 1).collect();
    for (source, index) in index_space(&updates[0].dims()).enumerate() {
        let target = addressing.locate(&index, |_, start| start);
        let corner = |ends: &[i64]| {
            let mut corner = index.clone();
            assign(&mut corner, addressing.window_dims, ends);
            in_bounds(shape, &addressing.locate(&corner, |_, start| start))
        };
        let is_whole = || corner(&vec![0; last.len()]) && corner(&last);
        if !in_bounds(shape, &target) || (step.interpreter.settings.whole_windows && !is_whole()) {
            continue;
        }
        results.update(
            step.interpreter,
            position(shape, &target),
            extract_each(&updates, source)?,
        )?;
    }
    results.finish()
}

/// `result[batch, outer, chosen, inner] = operand[batch, outer, index[batch, chosen], inner]`
fn torch_index_select(op: TorchIndexSelect, step: &Step) -> Outcome<Tensor> {
    let (operand, indices) = (step.operand(0), step.operand(1));
    let (sizes, index_sizes) = (operand.dims(), indices.dims());
    let from_end =
        |axis: i64, rank: usize| if axis < 0 { axis + rank as i64 } else { axis } as usize;
    let (axis, batch) =
        (from_end(op.dim(), sizes.len()), from_end(op.batch_dims(), index_sizes.len()));
    let fits = axis < sizes.len()
        && batch <= axis
        && index_sizes.starts_with(&sizes[..batch])
        && sizes[axis] > 0
        && [&sizes[..axis], &index_sizes[batch..], &sizes[axis + 1..]].concat()
            == dims(step.result())[..]
        && operand.element_type() == step.result().element;
    if !fits {
        return Err("`dim` and `batch_dims` do not fit the types".into());
    }
    let inner = axis + index_sizes.len() - batch;
    from_bits(step.result(), |index| {
        let at = position(indices.shape(), &[&index[..batch], &index[axis..inner]].concat());
        let chosen = indices.coordinate(at).clamp(0, sizes[axis] - 1);
        operand.bits_at(&[&index[..axis], &[chosen], &index[inner..]].concat())
    })
}
