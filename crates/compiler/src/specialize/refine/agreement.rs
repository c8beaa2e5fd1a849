//! Which sizes of an op's operands must be equal. Where they are open, a run checks that, and they
//! get one spelling.

use downhaul_dialects::stablehlo::*;
use downhaul_ir::{Extent, Op, Traits};

use super::output::{Array, Output, Refined};
use crate::analysis::other_axes;

/// An operand's number, and one of its axes.
type Place = (usize, i64);

/// `op` is the original, whose operands have become `operands`.
pub fn agree<'e>(out: &Output, op: Op<'_>, operands: &mut [Array<'e>]) -> Refined<()> {
    let (count, rank) = (operands.len(), operands[0].rank() as i64);
    let mut sizes = Agreement { out, operands };
    let is_test = op.def().dialect() == "check";
    match () {
        () if op.has(Traits::ELEMENTWISE) || op.is::<Sort>() || op.is::<Map>() || is_test => {
            sizes.shapes(0..count)
        }
        () if op.is::<Reduce>() || op.is::<ReduceWindow>() => sizes.shapes(0..count / 2),
        () if let Some(join) = op.get::<Concatenate>() => {
            let mut others = (0..rank).filter(|&axis| axis != join.dimension());
            others.try_for_each(|axis| {
                sizes.equal(&Vec::from_iter((0..count).map(|number| (number, axis))))
            })
        }
        () if op.is::<Dot>() => sizes.equal(&[(0, rank - 1), (1, 0)]),
        () if let Some(product) = op.get::<DotGeneral>().filter(|_| count == 2) => {
            let numbers = product.dot_dimension_numbers();
            [numbers.batches(), numbers.depths()]
                .into_iter()
                .try_for_each(|[left, right]| sizes.pairs((0, left), (1, right)))
        }
        () if op.is::<Gather>() || op.is::<DynamicGather>() => {
            let numbers = op.attr("dimension_numbers").and_then(|numbers| numbers.get());
            numbers.map_or(Ok(()), |numbers: &GatherDimensionNumbers| {
                sizes.fix((1, numbers.index_vector_dim), numbers.start_index_map.len() as i64)?;
                sizes.pairs(
                    (0, &numbers.operand_batching_dims),
                    (1, &numbers.start_indices_batching_dims),
                )
            })
        }
        () if let Some(scatter) = op.get::<Scatter>() => sizes.scatter(scatter),
        () if op.is::<Convolution>() || op.is::<DynamicConv>() => {
            let numbers = op.attr("dimension_numbers").and_then(|numbers| numbers.get());
            let groups = op.attr("feature_group_count").and_then(|count| count.as_int());
            numbers.zip(groups).map_or(Ok(()), |(numbers, groups): (&ConvDimensionNumbers, _)| {
                let taken = sizes.of((1, numbers.kernel_input_feature_dimension));
                sizes.fix((0, numbers.input_feature_dimension), taken * groups)
            })
        }
        () if let Some(pool) = op.get::<SelectAndScatter>() => {
            (0..).zip(pool.window()).try_for_each(|(axis, window)| {
                let positions = window
                    .positions(sizes.of((0, axis)).into())
                    .map_err(super::output::Fault::Unfit)?;
                sizes.fix((1, axis), positions.extent())
            })
        }
        () if op.is::<Cholesky>() => sizes.equal(&[(0, rank - 2), (0, rank - 1)]),
        () if let Some(solve) = op.get::<TriangularSolve>() => {
            let batch = Vec::from_iter(0..rank - 2);
            sizes.pairs((0, &batch), (1, &batch))?;
            sizes.equal(&[
                (0, rank - 2),
                (0, rank - 1),
                (1, rank - 1 - i64::from(solve.left_side())),
            ])
        }
        () if let Some(fft) = op.get::<Fft>() => {
            let mut lengths = fft.fft_length().to_vec();
            if let Some(last @ 1..) =
                lengths.last_mut().filter(|_| fft.fft_type() == FftType::Irfft)
            {
                *last = *last / 2 + 1;
            }
            (rank - lengths.len() as i64..)
                .zip(lengths)
                .try_for_each(|(axis, length)| sizes.fix((0, axis), length))
        }
        () if let Some(feature) = op.attr("feature_index").and_then(|axis| axis.as_int())
            && op.def().attr("feature_index").is_some() =>
        {
            let tensors = if op.is::<BatchNormGrad>() { vec![0, count - 1] } else { vec![0] };
            let axis = |number| (number, if tensors.contains(&number) { feature } else { 0 });
            sizes.equal(&Vec::from_iter((0..count).map(axis)))?;
            sizes.shapes(tensors)
        }
        () => Ok(()),
    }
}

struct Agreement<'a, 'e> {
    out: &'a Output,
    operands: &'a mut [Array<'e>],
}

impl Agreement<'_, '_> {
    fn of(&self, (number, axis): Place) -> Extent {
        self.operands[number].extents()[axis as usize]
    }

    /// These operands have one shape, but for those that are scalars.
    fn shapes(&mut self, numbers: impl IntoIterator<Item = usize>) -> Refined<()> {
        let numbers =
            Vec::from_iter(numbers.into_iter().filter(|&number| self.operands[number].rank() > 0));
        let rank = numbers.iter().map(|&number| self.operands[number].rank()).min().unwrap_or(0);
        (0..rank as i64).try_for_each(|axis| {
            self.equal(&Vec::from_iter(numbers.iter().map(|&number| (number, axis))))
        })
    }

    fn pairs(&mut self, (a, left): (usize, &[i64]), (b, right): (usize, &[i64])) -> Refined<()> {
        left.iter().zip(right).try_for_each(|(&left, &right)| self.equal(&[(a, left), (b, right)]))
    }

    fn equal(&mut self, places: &[Place]) -> Refined<()> {
        let sizes = Vec::from_iter(places.iter().map(|&place| self.of(place)));
        if sizes.iter().all(|&size| size == sizes[0]) {
            return Ok(());
        }
        let simplest =
            sizes.iter().map(|&size| self.out.spell(size)).min_by_key(|size| size.weight());
        places.iter().try_for_each(|&place| self.fix(place, simplest.unwrap_or_default()))
    }

    /// An axis that the operand lacks is an index vector that is left out.
    fn fix(&mut self, (number, axis): Place, size: impl Into<Extent>) -> Refined<()> {
        let operand = &mut self.operands[number];
        if axis < operand.rank() as i64 {
            let problem =
                || format!("axis {axis} of operand {number} has the size {{0}}, but needs {{1}}");
            *operand = operand.of_size(axis, size.into(), problem)?;
        }
        Ok(())
    }

    fn scatter(&mut self, op: Scatter<'_>) -> Refined<()> {
        let (numbers, indices) = (op.scatter_dimension_numbers(), op.inputs().len());
        let updates = indices + 1..self.operands.len();
        self.fix(
            (indices, numbers.index_vector_dim),
            numbers.scatter_dims_to_operand_dims.len() as i64,
        )?;
        let positions = other_axes(op.scatter_indices().rank(), &[&[numbers.index_vector_dim]]);
        let placed = other_axes(op.updates().at(0).rank(), &[&numbers.update_window_dims]);
        for (position, placed) in positions.into_iter().zip(placed) {
            let mut places = Vec::from_iter(updates.clone().map(|number| (number, placed)));
            places.push((indices, position));
            if let Some(pair) =
                numbers.scatter_indices_batching_dims.iter().position(|&axis| axis == position)
            {
                places
                    .extend((0..indices).map(|number| (number, numbers.input_batching_dims[pair])));
            }
            self.equal(&places)?;
        }
        self.shapes(0..indices)?;
        self.shapes(updates)
    }
}
