//! Gathering slices at computed positions.

use downhaul_ir::attr::{Bool, I64, Sizes};
use downhaul_ir::decl::{Inferred, one};
use downhaul_ir::{Check, DYNAMIC, Extent, Extents, Op, OpDef, Type, op, require};

use super::GatherDimensionNumbers;
use super::rules::*;
use super::types::*;

pub(super) const OPS: &[&OpDef] = &[Gather::DEF, DynamicGather::DEF, TorchIndexSelect::DEF];

op! {
    /// Takes a slice of the operand at each position in `start_indices`, moved as needed to fit.
    "stablehlo.gather" Gather(operand: TENSOR, start_indices: INTEGERS) {
        dimension_numbers: GatherDimensionNumbers,
        slice_sizes: Sizes,
        indices_are_sorted: Bool = false,
    } -> (result: TENSOR)
    traits(PURE)
    infer(|op| Gathering::of(*op).result(&op.slice_sizes()))
    requires {
        C1 "Each axis of the operand is an offset, collapsed or batching axis."
            => |op| Gathering::of(*op).accounts_for_operand(),
        C2 "`index_vector_dim` is an axis of the indices, or one past their last."
            => |op| Gathering::of(*op).has_index_vector(),
        C3 "`start_index_map` has an entry for each component of an index."
            => |op| Gathering::of(*op).maps_each_component(),
        C4 "`offset_dims` is strictly increasing."
            => |op| increasing("offset_dims", &op.dimension_numbers().offset_dims),
        C5 "`offset_dims` names axes of the result." => |op| Gathering::of(*op).offsets_exist(),
        C6 "No axis is collapsed or batching twice."
            => |op| disjoint(Gathering::of(*op).collapsed(), Gathering::of(*op).batching()),
        C7 "`collapsed_slice_dims` is sorted."
            => |op| sorted("collapsed_slice_dims", &op.dimension_numbers().collapsed_slice_dims),
        C8 "`collapsed_slice_dims` names axes of the operand."
            => |op| exist(Gathering::of(*op).collapsed(), op.operand().ty()),
        C10 "`operand_batching_dims` is sorted."
            => |op| sorted("operand_batching_dims", &op.dimension_numbers().operand_batching_dims),
        C11 "`operand_batching_dims` names axes of the operand."
            => |op| exist(Gathering::of(*op).batching(), op.operand().ty()),
        C13 "`start_indices_batching_dims` names no axis twice." => |op| {
            distinct("start_indices_batching_dims", &op.dimension_numbers().start_indices_batching_dims)
        },
        C14 "`start_indices_batching_dims` names axes of the indices."
            => |op| exist(Gathering::of(*op).index_batching(), op.start_indices().ty()),
        C15 "`index_vector_dim` is not a batching axis." => |op| {
            leaves_out_vector(Gathering::of(*op).index_batching(), op.dimension_numbers().index_vector_dim)
        },
        C16 "Operand and indices have the same number of batching axes."
            => |op| same_length(Gathering::of(*op).batching(), Gathering::of(*op).index_batching()),
        C17 "Paired batching axes have the same size." => |op| Gathering::of(*op).batches_pair_up(),
        C18 "No axis is indexed or batching twice."
            => |op| disjoint(Gathering::of(*op).indexed(), Gathering::of(*op).batching()),
        C19 "`start_index_map` names axes of the operand."
            => |op| exist(Gathering::of(*op).indexed(), op.operand().ty()),
        C20 "There is a slice size for each axis of the operand."
            => |op| has_length("slice_sizes", &op.slice_sizes(), op.operand().rank()),
        C9 "The slice has at most one element along a collapsed axis."
            => |op| at_most_one(&op.slice_sizes(), Gathering::of(*op).collapsed()),
        C12 "The slice has at most one element along a batching axis."
            => |op| at_most_one(&op.slice_sizes(), Gathering::of(*op).batching()),
        C21 "Each slice size lies between 0 and the operand's size."
            => |op| fits_inside("slice_sizes", &op.slice_sizes(), op.operand().ty()),
    }
    ensures {
        C22 "The result has the slice's remaining sizes at `offset_dims`, and elsewhere those of \
             the indices without `index_vector_dim`." => |op| inferred_shapes(*op),
        C23 "The result has the operand's element type." => |op| inferred_elements(*op),
    }

    /// Like `gather`, with slice sizes that are an operand.
    "stablehlo.dynamic_gather" DynamicGather(operand: TENSOR, start_indices: INTEGERS, slice_sizes: SIZES) {
        dimension_numbers: GatherDimensionNumbers,
        indices_are_sorted: Bool = false,
    } -> (result: TENSOR)
    traits(PURE)
    infer(|op| {
        let unknown = || Extents::filled(DYNAMIC, op.operand().rank());
        Gathering::of(*op).result(&constant_sizes(op).unwrap_or_else(unknown))
    })
    requires {
        C1 "Each axis of the operand is an offset, collapsed or batching axis."
            => |op| Gathering::of(*op).accounts_for_operand(),
        C2 "`index_vector_dim` is an axis of the indices, or one past their last."
            => |op| Gathering::of(*op).has_index_vector(),
        C3 "`start_index_map` has an entry for each component of an index."
            => |op| Gathering::of(*op).maps_each_component(),
        C4 "`offset_dims` is strictly increasing."
            => |op| increasing("offset_dims", &op.dimension_numbers().offset_dims),
        C5 "`offset_dims` names axes of the result." => |op| Gathering::of(*op).offsets_exist(),
        C6 "`collapsed_slice_dims` is strictly increasing."
            => |op| increasing("collapsed_slice_dims", &op.dimension_numbers().collapsed_slice_dims),
        C7 "`collapsed_slice_dims` names axes of the operand."
            => |op| exist(Gathering::of(*op).collapsed(), op.operand().ty()),
        C9 "`start_index_map` names no axis twice."
            => |op| distinct("start_index_map", &op.dimension_numbers().start_index_map),
        C10 "`start_index_map` names axes of the operand."
            => |op| exist(Gathering::of(*op).indexed(), op.operand().ty()),
        C11 "There is a slice size for each axis of the operand."
            => |op| one_for_each_axis_of(op.slice_sizes(), op.operand().ty()),
        batching "The batching axes obey the rules of `gather`."
            => |op| Gathering::of(*op).batching_is_sound(constant_sizes(op).as_ref()),
        C8 "The slice has at most one element along a collapsed axis." => |op| {
            constant_sizes(op).map_or(Ok(()), |sizes| at_most_one(&sizes, Gathering::of(*op).collapsed()))
        },
        C12 "Each slice size lies between 0 and the operand's size." => |op| {
            let sizes = constant_sizes(op).unwrap_or_default();
            fits_inside("slice_sizes", &sizes, op.operand().ty())
        },
    }
    ensures {
        C13 "The result has the slice's remaining sizes at `offset_dims`, and elsewhere those of \
             the indices without `index_vector_dim`." => |op| inferred_shapes(*op),
        C14 "The result has the operand's element type." => |op| inferred_elements(*op),
    }

    /// Takes the slices that `index` names along axis `dim`, under `batch_dims` shared axes.
    "stablehlo.torch_index_select" TorchIndexSelect(operand: TENSOR, index: TENSOR) {
        dim: I64,
        batch_dims: I64,
    } -> (result: TENSOR)
    traits(PURE)
}

/// What both kinds of gather have.
#[derive(Clone, Copy)]
struct Gathering<'m> {
    operand: Type,
    indices: Type,
    numbers: &'m GatherDimensionNumbers,
}

impl<'m> Gathering<'m> {
    fn of(op: Op<'m>) -> Self {
        let numbers = op.attr("dimension_numbers").and_then(|attr| attr.get());
        let numbers = numbers.expect("the op's structure is verified");
        Self { operand: op.operand(0).ty(), indices: op.operand(1).ty(), numbers }
    }

    fn collapsed(self) -> Named<'m> {
        ("collapsed_slice_dims", &self.numbers.collapsed_slice_dims)
    }

    fn batching(self) -> Named<'m> {
        ("operand_batching_dims", &self.numbers.operand_batching_dims)
    }

    fn index_batching(self) -> Named<'m> {
        ("start_indices_batching_dims", &self.numbers.start_indices_batching_dims)
    }

    fn indexed(self) -> Named<'m> {
        ("start_index_map", &self.numbers.start_index_map)
    }

    fn accounts_for_operand(self) -> Check {
        let offsets = ("offset_dims", &self.numbers.offset_dims[..]);
        account_for([offsets, self.collapsed(), self.batching()], self.operand)
    }

    fn has_index_vector(self) -> Check {
        has_index_vector(self.indices, self.numbers.index_vector_dim)
    }

    fn maps_each_component(self) -> Check {
        maps_each_component(self.indexed(), self.indices, self.numbers.index_vector_dim)
    }

    fn batch_dims(self) -> Dims {
        dims_without(self.indices, &[&[self.numbers.index_vector_dim]])
    }

    fn offsets_exist(self) -> Check {
        let offsets = &self.numbers.offset_dims;
        in_rank("offset_dims", offsets, offsets.len() + self.batch_dims().len())
    }

    fn batches_pair_up(self) -> Check {
        paired_sizes((self.operand, self.batching().1), (self.indices, self.index_batching().1))
    }

    fn batching_is_sound(self, sizes: Option<&Extents>) -> Check {
        let (batching, index_batching) = (self.batching(), self.index_batching());
        disjoint(self.collapsed(), batching)?;
        disjoint(self.indexed(), batching)?;
        sorted(batching.0, batching.1)?;
        exist(batching, self.operand)?;
        distinct(index_batching.0, index_batching.1)?;
        exist(index_batching, self.indices)?;
        leaves_out_vector(index_batching, self.numbers.index_vector_dim)?;
        same_length(batching, index_batching)?;
        self.batches_pair_up()?;
        sizes.map_or(Ok(()), |sizes| at_most_one(sizes, batching))
    }

    fn result(self, slice_sizes: &[Extent]) -> Inferred {
        let is_kept =
            |axis: &i64| !self.collapsed().1.contains(axis) && !self.batching().1.contains(axis);
        let kept = (0..slice_sizes.len() as i64).filter(is_kept);
        let mut all = self.batch_dims();
        for (&position, axis) in self.numbers.offset_dims.iter().zip(kept) {
            all.insert(position as usize, slice_sizes[axis as usize].into());
        }
        one(tensor_of(&all, self.operand.element()))
    }
}

fn constant_sizes(op: DynamicGather<'_>) -> Option<Extents> {
    constant_ints(op.slice_sizes()).map(Extents::from_iter)
}

fn at_most_one(sizes: &[Extent], (name, axes): Named<'_>) -> Check {
    axes.iter().try_for_each(|&axis| {
        let size = sizes[axis as usize];
        require!(size.is_at_most(1), "`{name}` names axis {axis}, where the slice has size {size}")
    })
}

/// The lists have as many entries as `ty` has axes.
pub(super) fn account_for([a, b, c]: [Named<'_>; 3], ty: Type) -> Check {
    let count = a.1.len() + b.1.len() + c.1.len();
    require!(count == ty.rank(), "`{}`, `{}` and `{}` name {count} axes for {ty}", a.0, b.0, c.0)
}

pub(super) fn has_index_vector(indices: Type, axis: i64) -> Check {
    let fits = (0..=indices.rank() as i64).contains(&axis);
    require!(fits, "`index_vector_dim` is {axis}, but the indices are {indices}")
}

pub(super) fn maps_each_component((name, map): Named<'_>, indices: Type, axis: i64) -> Check {
    match indices.shape().get(axis as usize).copied().unwrap_or(1) {
        DYNAMIC => Ok(()),
        components => has_length(name, map, components as usize),
    }
}

pub(super) fn leaves_out_vector((name, axes): Named<'_>, vector: i64) -> Check {
    require!(!axes.contains(&vector), "`{name}` is {axes:?}, and `index_vector_dim` is {vector}")
}
