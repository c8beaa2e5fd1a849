//! Rules about the processes that an op names, in groups or in pairs.

use downhaul_ir::attr::AttrKind;
use downhaul_ir::{Attr, Check, Dense, Op, require};

use super::{at_least, repeated};
use crate::stablehlo::{ChannelHandle, Matrix, ReplicaGroupMeshAxes};

/// Fills the rows of groups that are smaller than the largest.
const NOBODY: i64 = -1;

fn table<'m>(op: Op<'m>, name: &str) -> Option<&'m Dense> {
    op.attr(name).and_then(Matrix::dense)
}

fn listed_ids(op: Op<'_>) -> impl Iterator<Item = i64> + Clone {
    table(op, "replica_groups").into_iter().flat_map(Dense::ints)
}

/// How many processes each group has, if the op lists any.
pub fn group_size(op: Op<'_>) -> Option<i64> {
    table(op, "replica_groups")
        .filter(|groups| !groups.is_empty())
        .map(|groups| groups.ty().shape()[1])
}

pub fn groups_are_disjoint(op: Op<'_>) -> Check {
    let twice = repeated(listed_ids(op).filter(|&id| id != NOBODY));
    twice.map_or(Ok(()), |id| Err(format!("`replica_groups` names {id} twice")))
}

/// The groups number the processes from 0 without a gap. Only `ragged` ones may differ in size.
pub fn groups_count_from_zero(op: Op<'_>, ragged: bool) -> Check {
    let mut ids = listed_ids(op).filter(|&id| !(ragged && id == NOBODY));
    let count = ids.clone().count() as i64;
    let outside = ids.find(|id| !(0..count).contains(id));
    outside.map_or(Ok(()), |id| Err(format!("`replica_groups` names {id} among {count} processes")))
}

pub fn groups_are_not_negative(op: Op<'_>) -> Check {
    at_least("replica_groups", listed_ids(op).min().as_slice(), 0)
}

pub fn global_ids_are_listed(op: Op<'_>) -> Check {
    let is_empty = table(op, "replica_groups").is_some_and(Dense::is_empty);
    require!(
        !(is_empty && uses_global_ids(op)),
        "`use_global_device_ids` is set, but there is no group"
    )
}

pub fn global_ids_have_channel(op: Op<'_>) -> Check {
    let channel =
        op.attr("channel_handle").and_then(ChannelHandle::read).map_or(0, |channel| channel.handle);
    require!(channel > 0 || !uses_global_ids(op), "the channel's handle is {channel}")
}

fn uses_global_ids(op: Op<'_>) -> bool {
    op.attr("use_global_device_ids").is_some()
}

pub fn mesh_exists(op: Op<'_>) -> Check {
    match op.attr("replica_groups").and_then(Attr::get) {
        Some(ReplicaGroupMeshAxes { mesh: Attr::Symbol(name), .. }) => {
            require!(op.symbol(name).is_some(), "there is no mesh @{name}")
        }
        _ => Ok(()),
    }
}

pub fn pairs_have_two_columns(op: Op<'_>) -> Check {
    let Some(pairs) = table(op, "source_target_pairs") else { return Ok(()) };
    require!(pairs.ty().shape()[1] == 2, "`source_target_pairs` is {}", pairs.ty())
}

fn paired_ids(op: Op<'_>) -> impl Iterator<Item = i64> {
    table(op, "source_target_pairs").into_iter().flat_map(Dense::ints)
}

pub fn sources_are_distinct(op: Op<'_>) -> Check {
    let twice = repeated(paired_ids(op).step_by(2));
    twice.map_or(Ok(()), |id| Err(format!("process {id} sends twice")))
}

pub fn targets_are_distinct(op: Op<'_>) -> Check {
    let twice = repeated(paired_ids(op).skip(1).step_by(2));
    twice.map_or(Ok(()), |id| Err(format!("process {id} receives twice")))
}

pub fn pairs_are_not_negative(op: Op<'_>) -> Check {
    at_least("source_target_pairs", paired_ids(op).min().as_slice(), 0)
}
