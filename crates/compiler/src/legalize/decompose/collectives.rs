//! The ids of a process, collectives on a grid of one, and hints of where data should live.

use downhaul_builder::expr::{Operand, formula, formulas, with_exprs};
use downhaul_dialects::stablehlo::{self as hlo, process_groups};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Op, OpDef, Type};

use super::Rules;
use crate::analysis::processes::Grid;
use crate::build;
use crate::legalize::foreign;

pub const RULES: Rules = &[
    (hlo::ReplicaId::DEF, id),
    (hlo::PartitionId::DEF, id),
    (hlo::AllGather::DEF, alone),
    (hlo::AllReduce::DEF, alone),
    (hlo::AllToAll::DEF, alone),
    (hlo::ReduceScatter::DEF, alone),
    (hlo::CollectiveBroadcast::DEF, alone),
    (hlo::CollectiveReduce::DEF, alone),
    (hlo::CrossReplicaSum::DEF, alone),
    (hlo::CollectivePermute::DEF, |op| {
        match op.get::<hlo::CollectivePermute>()?.source_target_pairs().concat()[..] {
            [] => formula(op, |x| 0.0.like(x[0])),
            [0, 0] => Rewrite::to(op.operand(0).id),
            _ => None,
        }
    }),
    (hlo::CustomCall::DEF, placement_hint),
];

/// For an op that no rule has decomposed, whether this is the reason.
pub fn needs_other_processes(op: Op<'_>) -> bool {
    const TRANSFERS: [&OpDef; 4] =
        [hlo::CollectivePermute::DEF, hlo::Send::DEF, hlo::Recv::DEF, hlo::Infeed::DEF];
    TRANSFERS.contains(&op.def()) || op.attr("replica_groups").is_some()
}

fn id(op: Op<'_>) -> Option<Rewrite> {
    let (Grid { replicas, partitions }, is_replica) =
        (Grid::of(op.module), op.is::<hlo::ReplicaId>());
    if 1 == if is_replica { replicas } else { partitions } {
        return Rewrite::with(|b| build::scalar(b, 0.0, Type::unsigned(32)));
    }
    Rewrite::with_all(move |b| {
        let (number, partitions) = (foreign::device_number(b), partitions as i64);
        with_exprs(b, &[number], |x| {
            vec![if is_replica { x[0] / partitions } else { x[0] % partitions }]
        })
    })
}

/// A process that is alone in its group gets back what it brought.
fn alone(op: Op<'_>) -> Option<Rewrite> {
    let members = process_groups(op, [1, 1]).ok().filter(|_| Grid::of(op.module) == Grid::ONE)?;
    let keeps_shapes =
        op.operands().iter().zip(op.results()).all(|(a, b)| a.extents() == b.extents());
    let is_alone = members.concat() == [0] && keeps_shapes;
    is_alone.then(|| formulas(op, |operands| operands.to_vec()))?
}

/// These only tell a compiler for several devices where data should live.
fn placement_hint(op: Op<'_>) -> Option<Rewrite> {
    let call = op.get::<hlo::CustomCall>()?;
    let hints = ["Sharding", "LayoutConstraint", "annotate_device_placement"];
    (hints.contains(&call.call_target_name()) && op.operands().types() == op.results().types())
        .then(|| Rewrite::Existing(op.operands().to_ids()))
}
