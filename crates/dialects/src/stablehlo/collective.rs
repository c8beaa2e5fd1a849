//! Ops in which the processes of a group exchange tensors.

use downhaul_ir::attr::{I64, Unit};
use downhaul_ir::decl::{Inferred, one};
use downhaul_ir::{Check, DYNAMIC, Op, OpDef, Region, Type, ValueList, op, require};

use super::rules::*;
use super::types::*;
use super::{ChannelHandle, Matrix, ReplicaGroups};

pub(super) const OPS: &[&OpDef] = &[
    AllGather::DEF,
    AllReduce::DEF,
    AllToAll::DEF,
    ReduceScatter::DEF,
    CollectiveBroadcast::DEF,
    CollectiveReduce::DEF,
    CrossReplicaSum::DEF,
    ReplicaId::DEF,
    PartitionId::DEF,
];

op! {
    /// Joins the operands of all processes in a group along one axis.
    "stablehlo.all_gather" AllGather(operands: [TENSOR]) {
        all_gather_dim: I64,
        replica_groups: ReplicaGroups<'static>,
        channel_handle: ChannelHandle?,
        use_global_device_ids: Unit?,
    } -> (outputs: [TENSOR])
    requires {
        mesh "A mesh that is named exists." => |op| mesh_exists(*op),
        C1 "`all_gather_dim` is an axis of each operand."
            => |op| is_axis_of_each(*op, "all_gather_dim", op.all_gather_dim()),
        C2 "No process is in two groups." => |op| groups_are_disjoint(*op),
        C3 "Global device ids are listed." => |op| global_ids_are_listed(*op),
        C3 at_run_time "The groups hold every process.",
        C4 "The groups number the processes from 0." => |op| groups_count_from_zero(*op, false),
        C5 "Global device ids need a positive channel." => |op| global_ids_have_channel(*op),
    }
    ensures {
        C6 "Each result has its operand's type, with a multiple of its size on `all_gather_dim`."
            => |op| {
                one_result_each(*op)?;
                types_of(op.operands()).zip(types_of(op.outputs())).try_for_each(|(part, whole)| {
                    same_elements([part, whole])?;
                    is_split(whole, part, op.all_gather_dim(), None)
                })
            },
        C6 warning "The factor on `all_gather_dim` is a multiple of the listed group size." => |op| {
            let mut pairs = types_of(op.operands()).zip(types_of(op.outputs()));
            pairs.try_for_each(|(part, whole)| is_split(whole, part, op.all_gather_dim(), group_size(*op)))
        },
    }

    /// Combines the operands of all processes in a group, element by element.
    "stablehlo.all_reduce" AllReduce(operands: [TENSOR]) {
        replica_groups: ReplicaGroups<'static>,
        channel_handle: ChannelHandle?,
        use_global_device_ids: Unit?,
    } -> (outputs: [TENSOR])
    regions(computation)
    traits(SINGLE_BLOCK)
    infer(|op| combined(op.operands(), op.computation()))
    requires {
        mesh "A mesh that is named exists." => |op| mesh_exists(*op),
        C1 "No process is in two groups." => |op| groups_are_disjoint(*op),
        C2 "Global device ids are listed." => |op| global_ids_are_listed(*op),
        C2 at_run_time "The groups hold every process.",
        C3 "The groups number the processes from 0." => |op| groups_count_from_zero(*op, true),
        C4 "Global device ids need a positive channel." => |op| global_ids_have_channel(*op),
        C5 "`computation` combines two scalars of a type that each operand promotes to."
            => |op| combines_each(op.operands(), op.computation()),
    }
    ensures {
        C6 "Each result has its operand's shape." => |op| inferred_shapes(*op),
        C7 "The results have the element type that `computation` returns."
            => |op| inferred_elements(*op),
    }

    /// Splits each operand, sends one part to each process of the group, and joins what arrives.
    "stablehlo.all_to_all" AllToAll(operands: [TENSOR]) {
        split_dimension: I64,
        concat_dimension: I64,
        split_count: I64,
        replica_groups: ReplicaGroups<'static>,
        channel_handle: ChannelHandle?,
    } -> (outputs: [TENSOR])
    infer(|op| types_of(op.operands()).map(|ty| exchanged(op, ty)).collect())
    requires {
        mesh "A mesh that is named exists." => |op| mesh_exists(*op),
        C1 "`split_dimension` is an axis of each operand."
            => |op| is_axis_of_each(*op, "split_dimension", op.split_dimension()),
        C3 "`concat_dimension` is an axis of each operand."
            => |op| is_axis_of_each(*op, "concat_dimension", op.concat_dimension()),
        C4 "There is at least one part." => |op| positive("split_count", &[op.split_count()]),
        C2 "The split axis divides into `split_count` parts." => |op| {
            let mut operands = types_of(op.operands());
            operands.try_for_each(|ty| divisible(ty, op.split_dimension(), "split_count", op.split_count()))
        },
        C5 "No process is in two groups." => |op| groups_are_disjoint(*op),
        C6 at_run_time "The groups hold every process.",
        C7 "The groups number the processes from 0." => |op| groups_count_from_zero(*op, false),
        C8 "Each group has `split_count` processes." => |op| {
            let (size, count) = (group_size(*op).unwrap_or(0), op.split_count());
            let is_mesh = matches!(op.replica_groups(), ReplicaGroups::Mesh(_));
            require!(is_mesh || size == count, "a group has {size}, but `split_count` is {count}")
        },
    }
    ensures {
        C9 "Each result has its operand's type, with the split axis divided and the joined axis \
            multiplied by `split_count`."
            => |op| inferred_elements(*op).and_then(|()| inferred_shapes(*op)),
    }

    /// Combines the operands of a group, and gives each process one part of the outcome.
    "stablehlo.reduce_scatter" ReduceScatter(operand: TENSOR) {
        scatter_dimension: I64,
        replica_groups: ReplicaGroups<'static>,
        channel_handle: ChannelHandle?,
        use_global_device_ids: Unit?,
    } -> (result: TENSOR)
    regions(computation)
    traits(SINGLE_BLOCK)
    requires {
        mesh "A mesh that is named exists." => |op| mesh_exists(*op),
        C2 "`scatter_dimension` is an axis of the operand."
            => |op| is_axis_of_each(*op, "scatter_dimension", op.scatter_dimension()),
        C3 "No process is in two groups." => |op| groups_are_disjoint(*op),
        C4 "Global device ids are listed." => |op| global_ids_are_listed(*op),
        C4 at_run_time "The groups hold every process.",
        C5 "The groups number the processes from 0." => |op| groups_count_from_zero(*op, false),
        C6 "Global device ids need a positive channel." => |op| global_ids_have_channel(*op),
        C1 "The scattered axis divides among the processes of a group." => |op| {
            let size = group_size(*op).unwrap_or(1);
            divisible(op.operand().ty(), op.scatter_dimension(), "the group size", size)
        },
        C7 "`computation` combines two scalars of a type that the operand promotes to."
            => |op| combines_each(op.operands(), op.computation()),
    }
    ensures {
        C8 "The result has the operand's shape, with `scatter_dimension` divided by the group size."
            => |op| is_split(op.operand().ty(), op.result().ty(), op.scatter_dimension(), group_size(*op)),
        C9 "The result has the element type that `computation` returns."
            => |op| same_elements([op.result().ty(), returned(op.computation())[0]]),
    }

    /// Gives every process of a group the operands of its first process, or of a computed one.
    "stablehlo.collective_broadcast" CollectiveBroadcast(operands: [TENSOR]) {
        replica_groups: ReplicaGroups<'static>,
        channel_handle: ChannelHandle?,
        has_dynamic_root: Unit?,
    } -> (outputs: [TENSOR])
    infer(|op| Ok(payload(*op).types()))
    requires {
        mesh "A mesh that is named exists." => |op| mesh_exists(*op),
        C2 "No process has a negative id." => |op| groups_are_not_negative(*op),
        C2 at_run_time "Every process that is named exists.",
        C1 "No process is in two groups." => |op| groups_are_disjoint(*op),
        C6 at_run_time "Each root is a position in its group.",
    }
    ensures {
        C5 "There is a result for each operand but the roots." => |op| one_result_each(*op),
        C3 "Without dynamic roots, there is an operand, and each result has its operand's type."
            => |op| op.has_dynamic_root().map_or_else(|| has_payload(*op).and(inferred_types(*op)), Ok),
        C4 "With dynamic roots, a last operand holds an i32 for each of the others, and each result \
            has its operand's type." => |op| has_payload(*op).and(inferred_types(*op)),
    }

    /// Combines the operands of a group for its first process, or for a computed one.
    "stablehlo.collective_reduce" CollectiveReduce(operands: [TENSOR]) {
        replica_groups: ReplicaGroups<'static>,
        channel_handle: ChannelHandle?,
        use_global_device_ids: Unit?,
        has_dynamic_root: Unit?,
    } -> (outputs: [TENSOR])
    regions(computation)
    traits(SINGLE_BLOCK)
    infer(|op| combined(payload(*op), op.computation()))
    requires {
        mesh "A mesh that is named exists." => |op| mesh_exists(*op),
        C1 "No process is in two groups." => |op| groups_are_disjoint(*op),
        C2 "The groups number the processes from 0." => |op| groups_count_from_zero(*op, true),
        channel "Global device ids are listed, and need a positive channel."
            => |op| global_ids_are_listed(*op).and(global_ids_have_channel(*op)),
        C4 "`computation` combines two scalars of a type that each operand promotes to."
            => |op| combines_each(payload(*op), op.computation()),
    }
    ensures {
        C3 "Each result has its operand's shape. With dynamic roots, a last operand holds an i32 \
            for each of the others." => |op| has_payload(*op).and(inferred_shapes(*op)),
        elements "The results have the element type that `computation` returns."
            => |op| inferred_elements(*op),
    }

    /// Adds up the operands of all replicas in a group.
    "stablehlo.cross-replica-sum" CrossReplicaSum(operand: TENSOR) { replica_groups: Matrix }
        -> (result: TENSOR)
    infer(|op| like_operands(*op))
    ensures { types "The result has the operand's type." => |op| one_type(*op), }

    /// The number of this process's replica.
    "stablehlo.replica_id" ReplicaId() -> (result: SCALAR_U32)
    traits(PURE)
    syntax "$attrs : $type(result)"
    infer(|_| one(scalar(Type::unsigned(32))))

    /// The number of this process's partition.
    "stablehlo.partition_id" PartitionId() -> (result: SCALAR_U32)
    traits(PURE)
    syntax "$attrs : $type(result)"
    infer(|_| one(scalar(Type::unsigned(32))))
}

/// The operands, without a last one that holds dynamic roots.
fn payload(op: Op<'_>) -> ValueList<'_> {
    let has_roots = op.def().attr("has_dynamic_root").and(op.attr("has_dynamic_root")).is_some();
    op.operands().slice(0..op.operands().len().saturating_sub(has_roots.into()))
}

fn has_payload(op: Op<'_>) -> Check {
    let count = payload(op).len();
    require!(count > 0, "there is no tensor to exchange")?;
    let Some(roots) = types_of(op.operands()).nth(count) else { return Ok(()) };
    let expected = Type::tensor(&[count as i64], Type::I32);
    require!(roots == expected, "the roots are {roots}, but should be {expected}")
}

fn one_result_each(op: Op<'_>) -> Check {
    let (tensors, results) = (payload(op).len(), op.results().len());
    require!(tensors == results, "{tensors} tensors are exchanged, but there are {results} results")
}

fn is_axis_of_each(op: Op<'_>, name: &str, axis: i64) -> Check {
    at_least(name, &[axis], 0)?;
    op.operands().iter().try_for_each(|operand| in_rank(name, &[axis], operand.rank()))
}

fn combines_each(operands: ValueList<'_>, computation: Region<'_>) -> Check {
    types_of(operands).try_for_each(|ty| reduces("computation", computation, &[ty]))
}

fn combined(operands: ValueList<'_>, computation: Region<'_>) -> Inferred {
    let element = accumulators(computation).next().ok_or("`computation` returns nothing")?;
    Ok(types_of(operands).map(|ty| ty.with_element(element)).collect())
}

/// Along `axis`, `whole` consists of parts like `part`. Their number is a multiple of the listed
/// group size, since a group may also span partitions.
fn is_split(whole: Type, part: Type, axis: i64, listed: Option<i64>) -> Check {
    same_rank(whole, part)?;
    let others = meet_dims(&dims_without(whole, &[&[axis]]), &dims_without(part, &[&[axis]]));
    require!(others.is_some(), "{whole} and {part} differ on another axis than {axis}")?;
    let (total, each) = (whole.shape()[axis as usize], part.shape()[axis as usize]);
    let divides =
        each > 0 && total > 0 && total % each == 0 && total / each % listed.unwrap_or(1) == 0;
    require!(
        divides || total == DYNAMIC || each == DYNAMIC,
        "on axis {axis}, {whole} does not hold one {part} for each process of a group"
    )
}

fn exchanged(op: AllToAll<'_>, ty: Type) -> Result<Type, String> {
    let (mut all, count) = (dims(ty), i128::from(op.split_count()));
    let (split, joined) = (op.split_dimension() as usize, op.concat_dimension() as usize);
    all[split] = all[split].map(|size| size / count, |size| size.div_floor(op.split_count()))?;
    all[joined] = all[joined].map(|size| size * count, |size| size * op.split_count())?;
    Ok(tensor_of(&all, ty.element()))
}
