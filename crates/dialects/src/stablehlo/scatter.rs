//! Updating slices at computed positions.

use downhaul_ir::attr::Bool;
use downhaul_ir::{Check, DYNAMIC, OpDef, Type, op, require};

use super::ScatterDimensionNumbers;
use super::gather::{account_for, has_index_vector, leaves_out_vector, maps_each_component};
use super::reduction::{accumulated, one_result_for_each, pairs_share_elements};
use super::rules::*;
use super::types::*;

pub(super) const OPS: &[&OpDef] = &[Scatter::DEF];

op! {
    /// Combines each window of `updates` into the inputs, at its position in `scatter_indices`.
    "stablehlo.scatter" Scatter(inputs: [TENSOR], scatter_indices: INDICES, updates: [TENSOR]) {
        scatter_dimension_numbers: ScatterDimensionNumbers,
        indices_are_sorted: Bool = false,
        unique_indices: Bool = false,
    } -> (outputs: [TENSOR])
    regions(update_computation)
    traits(PURE, SINGLE_BLOCK)
    infer(|op| accumulated(op.inputs(), op.update_computation()))
    requires {
        C5 "There are as many updates and results as inputs, and at least one."
            => |op| one_result_for_each(*op, op.inputs()),
        C1 "The inputs have one shape." => |op| same_shapes(types_of(op.inputs())),
        C3 "The updates have one shape." => |op| same_shapes(types_of(op.updates())),
        C2 "Each axis of the inputs is a window, inserted or batching axis."
            => |op| account_for([op.windows(), op.inserted(), op.batching()], op.input()),
        C22 "`index_vector_dim` is an axis of the indices, or one past their last."
            => |op| has_index_vector(op.indices(), op.vector()),
        C7 "`update_window_dims` is strictly increasing." => |op| increasing(op.windows().0, op.windows().1),
        C8 "`update_window_dims` names axes of the updates."
            => |op| exist(op.windows(), op.updates().at(0).ty()),
        C9 "No axis is inserted or batching twice." => |op| disjoint(op.inserted(), op.batching()),
        C10 "`inserted_window_dims` is sorted." => |op| sorted(op.inserted().0, op.inserted().1),
        C11 "`inserted_window_dims` names axes of the inputs." => |op| exist(op.inserted(), op.input()),
        C12 "`input_batching_dims` is sorted." => |op| sorted(op.batching().0, op.batching().1),
        C13 "`input_batching_dims` names axes of the inputs." => |op| exist(op.batching(), op.input()),
        C14 "`scatter_indices_batching_dims` names no axis twice."
            => |op| distinct(op.index_batching().0, op.index_batching().1),
        C15 "`scatter_indices_batching_dims` names axes of the indices."
            => |op| exist(op.index_batching(), op.indices()),
        C16 "`index_vector_dim` is not a batching axis."
            => |op| leaves_out_vector(op.index_batching(), op.vector()),
        C17 "Inputs and indices have the same number of batching axes."
            => |op| same_length(op.batching(), op.index_batching()),
        C18 "Paired batching axes have the same size."
            => |op| paired_sizes((op.input(), op.batching().1), (op.indices(), op.index_batching().1)),
        C19 "`scatter_dims_to_operand_dims` has an entry for each component of an index."
            => |op| maps_each_component(op.indexed(), op.indices(), op.vector()),
        C20 "No axis is indexed or batching twice." => |op| disjoint(op.indexed(), op.batching()),
        C21 "`scatter_dims_to_operand_dims` names axes of the inputs." => |op| exist(op.indexed(), op.input()),
        C4 "The updates hold a window that fits in the inputs at `update_window_dims`, and elsewhere \
            have the sizes of the indices without `index_vector_dim`." => updates_fit,
        C6 "Each update has its input's element type."
            => |op| pairs_share_elements(op.inputs(), op.updates()),
        C23 "`update_computation` combines two scalars for each input, of a type that the input \
             promotes to."
            => |op| reduces("update_computation", op.update_computation(), &op.inputs().types()),
    }
    ensures {
        C24 "The results have the inputs' shape." => |op| inferred_shapes(*op),
        C25 "The results have the element types that `update_computation` returns."
            => |op| inferred_elements(*op),
    }
}

impl<'m> Scatter<'m> {
    fn input(self) -> Type {
        self.inputs().at(0).ty()
    }

    fn indices(self) -> Type {
        self.scatter_indices().ty()
    }

    fn vector(self) -> i64 {
        self.scatter_dimension_numbers().index_vector_dim
    }

    fn windows(self) -> Named<'m> {
        ("update_window_dims", &self.scatter_dimension_numbers().update_window_dims)
    }

    fn inserted(self) -> Named<'m> {
        ("inserted_window_dims", &self.scatter_dimension_numbers().inserted_window_dims)
    }

    fn batching(self) -> Named<'m> {
        ("input_batching_dims", &self.scatter_dimension_numbers().input_batching_dims)
    }

    fn index_batching(self) -> Named<'m> {
        let numbers = self.scatter_dimension_numbers();
        ("scatter_indices_batching_dims", &numbers.scatter_indices_batching_dims)
    }

    fn indexed(self) -> Named<'m> {
        let numbers = self.scatter_dimension_numbers();
        ("scatter_dims_to_operand_dims", &numbers.scatter_dims_to_operand_dims)
    }
}

fn updates_fit(op: Scatter<'_>) -> Check {
    let (input, indices) = (common_shape(types_of(op.inputs()))?, op.indices());
    let (update, windows) = (common_shape(types_of(op.updates()))?, op.windows().1);
    let positions =
        meet_dims(&dims_without(update, &[windows]), &dims_without(indices, &[&[op.vector()]]));
    require!(positions.is_some(), "{update} does not hold one window for each index in {indices}")?;
    let room = dims_without(input, &[op.inserted().1, op.batching().1]);
    windows.iter().zip(room).try_for_each(|(&axis, room)| {
        let (size, room) = (update.shape()[axis as usize], room.size());
        let fits = room == DYNAMIC || size <= room;
        require!(fits, "axis {axis} of {update} has size {size}, but {input} has room for {room}")
    })
}
