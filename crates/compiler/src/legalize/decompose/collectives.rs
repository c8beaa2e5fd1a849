//! Collectives on a grid of one process, and other ops that matter only with several devices.

use downhaul_builder::expr::{Operand, formula, formulas};
use downhaul_dialects::stablehlo::{self as hlo, Matrix};
use downhaul_ir::attr::AttrKind;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Op, OpDef};

use super::Rules;
use crate::build;

pub const RULES: Rules = &[
    (hlo::ReplicaId::DEF, first_process),
    (hlo::PartitionId::DEF, first_process),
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

fn first_process(op: Op<'_>) -> Option<Rewrite> {
    let element = op.result(0).ty().element();
    Rewrite::with(move |b| build::scalar(b, 0.0, element))
}

/// A process that is alone in its group gets back what it brought.
fn alone(op: Op<'_>) -> Option<Rewrite> {
    let members = Matrix::read(op.attr("replica_groups")?)?.concat();
    let keeps_shapes =
        op.operands().iter().zip(op.results()).all(|(a, b)| a.extents() == b.extents());
    let is_alone = matches!(members[..], [] | [0]) && keeps_shapes;
    is_alone.then(|| formulas(op, |operands| operands.to_vec()))?
}

/// These only tell a compiler for several devices where data should live.
fn placement_hint(op: Op<'_>) -> Option<Rewrite> {
    let call = op.get::<hlo::CustomCall>()?;
    let hints = ["Sharding", "LayoutConstraint", "annotate_device_placement"];
    (hints.contains(&call.call_target_name()) && op.operands().types() == op.results().types())
        .then(|| Rewrite::Existing(op.operands().to_ids()))
}
