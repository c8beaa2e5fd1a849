//! Which processes of a grid the numbers in a collective stand for.

use downhaul_ir::attr::{Array, AttrKind};
use downhaul_ir::{Attr, Op};

use super::*;
use crate::sdy::{self, Spelled};

/// What the numbers in an op's groups stand for.
#[derive(Clone, Copy, PartialEq)]
pub enum Ids {
    /// Replicas, within each partition: the specification's `cross_replica`.
    Replicas,
    /// Partitions, within each replica: `cross_partition`.
    Partitions,
    /// Replicas, with all their partitions: `cross_replica_and_partition`.
    WholeReplicas,
    /// Processes: `flattened_ids`.
    Processes,
}

/// The handle of an op's channel, or 0.
pub fn channel(op: Op<'_>) -> i64 {
    op.attr("channel_handle").and_then(ChannelHandle::read).map_or(0, |channel| channel.handle)
}

/// The groups of a collective, or the pairs of a permutation, on a grid of replicas by partitions.
/// A process's number is `replica * partitions + partition`.
pub fn process_groups(op: Op<'_>, grid: [usize; 2]) -> Result<Vec<Vec<usize>>, String> {
    Ids::of(op).groups(&listed_groups(op, grid)?, grid)
}

/// The ids that each group of a collective stands for, however it is written.
pub fn listed_groups(op: Op<'_>, grid: [usize; 2]) -> Result<Vec<Vec<i64>>, String> {
    let count = Ids::of(op).count(grid);
    Ok(match op.attr("replica_groups").and_then(ReplicaGroups::read) {
        None => op.attr("source_target_pairs").and_then(Matrix::read).unwrap_or_default(),
        Some(ReplicaGroups::Mesh(axes)) => along_axes(op, axes, count)?,
        Some(ReplicaGroups::Listed(rows)) if rows.iter().all(Vec::is_empty) => {
            vec![(0..count as i64).collect()]
        }
        Some(ReplicaGroups::Listed(rows)) => rows,
    })
}

impl Ids {
    fn of(op: Op<'_>) -> Self {
        let spans_replicas =
            op.is::<AllGather>() || op.is::<AllReduce>() || op.is::<ReduceScatter>();
        match (channel(op) > 0, op.attr("use_global_device_ids")) {
            (false, _) => Self::Replicas,
            (true, None) if spans_replicas => Self::WholeReplicas,
            (true, None) => Self::Partitions,
            (true, Some(_)) => Self::Processes,
        }
    }

    fn count(self, [replicas, partitions]: [usize; 2]) -> usize {
        match self {
            Self::Replicas | Self::WholeReplicas => replicas,
            Self::Partitions => partitions,
            Self::Processes => replicas * partitions,
        }
    }

    /// Each row as processes, in every partition or replica where that matters.
    pub fn groups(self, rows: &[Vec<i64>], grid: [usize; 2]) -> Result<Vec<Vec<usize>>, String> {
        let [replicas, partitions] = grid;
        if let Some(id) = rows.iter().flatten().find(|&&id| id >= self.count(grid) as i64) {
            return Err(format!(
                "there is no id {id} in a grid of {replicas} by {partitions} processes"
            ));
        }
        let copies = match self {
            Self::Replicas => partitions,
            Self::Partitions => replicas,
            Self::WholeReplicas | Self::Processes => 1,
        };
        let group = |row: &Vec<i64>, copy: usize| {
            let ids = row.iter().filter_map(|&id| usize::try_from(id).ok());
            match self {
                Self::Replicas => ids.map(|id| id * partitions + copy).collect(),
                Self::Partitions => ids.map(|id| copy * partitions + id).collect(),
                Self::WholeReplicas => (0..partitions)
                    .flat_map(|partition| ids.clone().map(move |id| id * partitions + partition))
                    .collect(),
                Self::Processes => ids.collect(),
            }
        };
        Ok(rows.iter().flat_map(|row| (0..copies).map(move |copy| group(row, copy))).collect())
    }
}

/// The ids that differ only along the axes, of which there must be `count` in all.
fn along_axes(
    op: Op<'_>,
    groups: &ReplicaGroupMeshAxes,
    count: usize,
) -> Result<Vec<Vec<i64>>, String> {
    let mesh = match &groups.mesh {
        Attr::Symbol(name) => {
            op.symbol(name).and_then(|mesh| sdy::Grid::of(mesh.attr("mesh")?)).cloned()
        }
        inline => inline.get().map(|Mesh { axes, device_ids }| sdy::Grid {
            axes: axes.iter().map(|axis| (axis.name.as_str().into(), axis.size)).collect(),
            device_ids: match device_ids {
                Some(Attr::Dense(ids)) => ids.ints().take(count + 1).collect(),
                _ => Vec::new(),
            },
        }),
    };
    let mesh = mesh.ok_or("its groups name no mesh")?;
    let axes = Array::read(&groups.axes).unwrap_or_default().iter().filter_map(Attr::get);
    let axes = Vec::from_iter(axes.map(|AxisRef { name, sub_axis_info }| sdy::Axis {
        name: name.as_str().into(),
        part: sub_axis_info.as_ref().map(|part| [part.pre_size, part.size]),
    }));
    mesh.check().and_then(|()| mesh.check_axes(&axes))?;
    if mesh.devices() != count as i64 {
        return Err(format!("its mesh has {} devices, but there are {count}", mesh.devices()));
    }
    let spans = Vec::from_iter(axes.iter().filter_map(|axis| mesh.find(axis)).map(
        |(position, [before, size])| {
            (size, mesh.axes[position..].iter().map(|axis| axis.1).product::<i64>() / before / size)
        },
    ));
    let steps = spans.iter().fold(vec![0], |steps, &(size, stride)| {
        Vec::from_iter(
            steps.into_iter().flat_map(|step| (0..size).map(move |at| step + at * stride)),
        )
    });
    let firsts = (0..count as i64)
        .filter(|place| spans.iter().all(|(size, stride)| place / stride % size == 0));
    let id = |place: i64| mesh.device_ids.get(place as usize).copied().unwrap_or(place);
    Ok(firsts.map(|first| steps.iter().map(|step| id(first + step)).collect()).collect())
}
