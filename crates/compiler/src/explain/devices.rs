//! What a program's shardings come to: what each device holds, and what it sends.

use downhaul_dialects::stablehlo::{self as hlo, process_groups};
use downhaul_ir::{Op, Type};
use downhaul_tensor::TensorType;

use super::{Source, steps};
use crate::Compiled;
use crate::analysis::processes::Grid;
use crate::signature::Parameter;

pub struct Sharing {
    pub devices: usize,
    pub inputs: Vec<Part>,
    pub outputs: Vec<Part>,
    /// Of all that a device computes or is sent.
    pub largest: Option<Type>,
    /// In program order.
    pub collectives: Vec<Collective>,
}

pub struct Part {
    pub name: String,
    pub whole: TensorType,
    pub own: TensorType,
}

pub struct Collective {
    pub name: &'static str,
    /// The devices in its largest group.
    pub group: usize,
    /// What each brings.
    pub operands: Vec<Type>,
    /// The most bytes that one device sends to others.
    pub sent: i64,
    pub is_in_loop: bool,
    pub source: Source,
}

/// `program` is the output of `partition`.
pub fn sharing(Compiled { signature, module }: &Compiled) -> Option<Sharing> {
    let grid = Some(Grid::of(module)).filter(|&grid| grid != Grid::ONE)?;
    let part = |Parameter { name, ty, tiling, .. }: &Parameter| Part {
        name: name.clone(),
        whole: ty.clone(),
        own: tiling.as_ref().map_or_else(|| ty.clone(), |tiling| tiling.part_of(ty)),
    };
    let (mut types, mut collectives) = (Vec::new(), Vec::new());
    module.root().walk(&mut |op| {
        // A broadcast is never stored.
        types.extend(op.results().types().into_iter().filter(|_| !op.is::<hlo::BroadcastInDim>()));
        collectives.extend(collective(op, grid));
    });
    Some(Sharing {
        devices: grid.devices(),
        inputs: signature.inputs.iter().map(part).collect(),
        outputs: signature.outputs.iter().map(part).collect(),
        largest: types.into_iter().max_by_key(|&ty| bytes(ty)),
        collectives,
    })
}

fn bytes(ty: Type) -> i64 {
    downhaul_reference::host_type(ty).and_then(|ty| ty.byte_len()).unwrap_or(0) as i64
}

fn collective(op: Op<'_>, grid: Grid) -> Option<Collective> {
    op.def().attr("replica_groups").or(op.def().attr("source_target_pairs"))?;
    let groups = process_groups(op, [grid.replicas, grid.partitions]).ok()?;
    let group = groups.iter().map(Vec::len).max()?;
    let sent = |ty: Type| {
        let (whole, others) = (bytes(ty), group as i64 - 1);
        let shares = whole - whole / group.max(1) as i64;
        match op.def() {
            def if def == hlo::AllToAll::DEF || def == hlo::ReduceScatter::DEF => shares,
            def if def == hlo::AllReduce::DEF && crate::cost::is_reduced_in_shares(ty) => {
                2 * shares
            }
            _ => whole * others,
        }
    };
    Some(Collective {
        name: op.name().trim_start_matches("stablehlo."),
        group,
        operands: op.operands().types().to_vec(),
        sent: op.operands().types().into_iter().map(sent).sum(),
        is_in_loop: op.ancestors().any(Op::is::<hlo::While>),
        source: steps::source(op),
    })
}
