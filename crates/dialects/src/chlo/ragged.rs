//! A product of matrices in which one axis is cut into groups of different sizes.

use downhaul_ir::decl::{Inferred, one};
use downhaul_ir::{Check, OpDef, op, require};

use super::{Precision, RaggedDotDimensionNumbers};
use crate::stablehlo::rules::*;
use crate::stablehlo::types::{ANY_TENSOR, INTEGERS};
use crate::stablehlo::{DotDimensionNumbers, ListOf, contracted, precisions_at_most_two};

pub(super) const OPS: &[&OpDef] = &[RaggedDot::DEF];

op! {
    /// Like `dot_general`, for each group of `group_sizes` along the ragged axis of `lhs`.
    "chlo.ragged_dot" RaggedDot(lhs: ANY_TENSOR, rhs: ANY_TENSOR, group_sizes: INTEGERS) {
        ragged_dot_dimension_numbers: RaggedDotDimensionNumbers,
        precision_config: ListOf<Precision> = Vec::new(),
    } -> (result: ANY_TENSOR)
    traits(PURE)
    infer(product)
    requires {
        product "The batching and contracting axes obey the rules of `dot_general`." => is_a_product,
        ragged "Exactly one axis of `lhs` is ragged." => |op| {
            let axes = &op.ragged_dot_dimension_numbers().lhs_ragged_dimensions;
            has_length("lhs_ragged_dimensions", axes, 1)?;
            in_rank("lhs_ragged_dimensions", axes, op.lhs().rank())
        },
        sizes "`group_sizes` is one list, or one for each position along the axes before the ragged one."
            => sizes_fit,
        groups "If the ragged axis is neither batching nor contracting, one other axis of `rhs` has \
                an entry for each group. Otherwise none does." => groups_fit,
    }
    ensures {
        shape "The result has the shape of the product without the group axis of `rhs`, after an \
               axis of groups if the ragged axis is contracted." => |op| inferred_shapes(*op),
    }
}

impl RaggedDot<'_> {
    /// The batching and contracting axes.
    pub fn dot_dimension_numbers(self) -> DotDimensionNumbers {
        let numbers = self.ragged_dot_dimension_numbers().clone();
        DotDimensionNumbers {
            lhs_batching_dimensions: numbers.lhs_batching_dimensions,
            rhs_batching_dimensions: numbers.rhs_batching_dimensions,
            lhs_contracting_dimensions: numbers.lhs_contracting_dimensions,
            rhs_contracting_dimensions: numbers.rhs_contracting_dimensions,
        }
    }

    pub fn ragged_axis(self) -> i64 {
        self.ragged_dot_dimension_numbers().lhs_ragged_dimensions[0]
    }

    fn groups(self) -> Dim {
        dims(self.group_sizes().ty())[self.group_sizes().rank() - 1]
    }
}

fn is_a_product(op: RaggedDot<'_>) -> Check {
    let (numbers, types) = (op.dot_dimension_numbers(), [op.lhs().ty(), op.rhs().ty()]);
    let (batching, contracting) = (numbers.batching(), numbers.contracting());
    precisions_at_most_two(*op)?;
    (0..2).try_for_each(|side| disjoint(batching[side], contracting[side]))?;
    [batching, contracting].into_iter().try_for_each(|[left, right]| {
        same_length(left, right).and(exist(left, types[0])).and(exist(right, types[1]))?;
        paired_sizes((types[0], left.1), (types[1], right.1))
    })
}

fn sizes_fit(op: RaggedDot<'_>) -> Check {
    let (numbers, ragged, sizes) =
        (op.dot_dimension_numbers(), op.ragged_axis(), op.group_sizes().ty());
    let (batching, contracting) =
        (numbers.lhs_batching_dimensions, numbers.lhs_contracting_dimensions);
    let free = (0..op.lhs().rank() as i64)
        .filter(|axis| !batching.contains(axis) && !contracting.contains(axis));
    let inner: Vec<i64> =
        if contracting.contains(&ragged) { contracting.clone() } else { free.collect() };
    let before = batching.iter().chain(&inner).take_while(|&&axis| axis != ragged);
    let expected: Vec<i64> = before.map(|&axis| op.lhs().shape()[axis as usize]).collect();
    let fits =
        sizes.shape().split_last().is_some_and(|(_, outer)| outer.is_empty() || outer == expected);
    require!(
        fits,
        "`group_sizes` is {sizes}, but the axes before the ragged one have the sizes {expected:?}"
    )
}

fn groups_fit(op: RaggedDot<'_>) -> Check {
    let numbers = op.dot_dimension_numbers();
    let (batching, contracting) = (numbers.batching(), numbers.contracting());
    let grouped =
        ("rhs_group_dimensions", &op.ragged_dot_dimension_numbers().rhs_group_dimensions[..]);
    let is_free = ![batching[0].1, contracting[0].1].concat().contains(&op.ragged_axis());
    has_length(grouped.0, grouped.1, is_free.into())?;
    exist(grouped, op.rhs().ty())
        .and(disjoint(grouped, batching[1]))
        .and(disjoint(grouped, contracting[1]))?;
    let last = op.group_sizes().rank() as i64 - 1;
    paired_sizes((op.rhs().ty(), grouped.1), (op.group_sizes().ty(), &[last]))
}

fn product(op: RaggedDot<'_>) -> Inferred {
    let mut numbers = op.dot_dimension_numbers();
    let is_contracted = numbers.lhs_contracting_dimensions.contains(&op.ragged_axis());
    // Like a contracting axis, the group axis is not in the result.
    numbers
        .rhs_contracting_dimensions
        .extend(&op.ragged_dot_dimension_numbers().rhs_group_dimensions);
    let mut all = dims(contracted(op.lhs().ty(), op.rhs().ty(), &numbers)?[0]);
    if is_contracted {
        all.insert(0, op.groups());
    }
    one(tensor_of(&all, op.lhs().ty().element()))
}
