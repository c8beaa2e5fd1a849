//! Ops that every process of a group runs together.
//!
//! Each member posts its operands to every member, and then computes its own result from all.

use downhaul_dialects::stablehlo::*;
use downhaul_ir::Region;
use downhaul_tensor::Tensor;

use super::slicing::{concatenate, slice_along};
use super::{Rules, Step};
use crate::accumulate::fold;
use crate::elements::{Elements, from_positions, from_scalars};
use crate::fault::Outcome;
use crate::grid::Queue;
use crate::index::position;
use crate::quantization::{expressed_type, promote, quantize};
use crate::scalar::Scalar;
use crate::value::held_as;

pub const RULES: Rules = rules! {
    Stored ReplicaId => |_: ReplicaId, step: &Step| number(step, step.interpreter.process.replica()),
    Stored PartitionId => |_: PartitionId, step: &Step| number(step, step.interpreter.process.partition()),
    Stored AllGather => all_gather,
    Stored AllReduce => all_reduce,
    Stored AllToAll => all_to_all,
    Stored ReduceScatter => reduce_scatter,
    Stored CollectiveBroadcast => collective_broadcast,
    Stored CollectiveReduce => collective_reduce,
    Stored CollectivePermute => collective_permute,
    Numeric CrossReplicaSum => cross_replica_sum,
};

fn number(step: &Step, id: usize) -> Outcome<Tensor> {
    from_positions(step.result(), |_| Scalar::Int(id as i128))
}

fn all_gather(op: AllGather, step: &Step) -> Outcome<Vec<Tensor>> {
    let group = Group::join(step)?;
    fitted(step, group.operands.iter().map(|all| concatenate(all, op.all_gather_dim() as usize)))
}

fn all_reduce(op: AllReduce, step: &mut Step) -> Outcome<Vec<Tensor>> {
    let group = Group::join(step)?;
    (0..step.results.len()).map(|number| group.reduce(number, op.computation(), step)).collect()
}

fn all_to_all(op: AllToAll, step: &Step) -> Outcome<Vec<Tensor>> {
    let group = Group::join(step)?;
    let results = group.operands.iter().map(|all| {
        let parts = all.iter().map(|operand| group.share(operand, op.split_dimension()));
        concatenate(&parts.collect::<Outcome<Vec<_>>>()?, op.concat_dimension() as usize)
    });
    fitted(step, results)
}

fn reduce_scatter(op: ReduceScatter, step: &mut Step) -> Outcome<Vec<Tensor>> {
    let group = Group::join(step)?;
    let reduced = group.reduce(0, op.computation(), step)?;
    fitted(step, [group.share(&reduced, op.scatter_dimension())])
}

fn collective_broadcast(_: CollectiveBroadcast, step: &Step) -> Outcome<Vec<Tensor>> {
    let numbers = 0..step.results.len();
    let Some(group) = Group::join_if_named(step)? else {
        return numbers.map(|number| zeros(step, number)).collect();
    };
    numbers.map(|number| Ok(group.operands[number][group.root(number, step)?].clone())).collect()
}

fn collective_reduce(op: CollectiveReduce, step: &mut Step) -> Outcome<Vec<Tensor>> {
    let group = Group::join_if_named(step)?;
    let result = |number| match &group {
        Some(group) if group.root(number, step)? == group.rank => {
            group.reduce(number, op.computation(), step)
        }
        _ => zeros(step, number),
    };
    (0..op.outputs().len()).map(result).collect()
}

fn collective_permute(op: CollectivePermute, step: &Step) -> Outcome<Vec<Tensor>> {
    let (process, channel) = (&step.interpreter.process, channel(*op));
    let pairs = process_groups(*op, process.grid.shape())?;
    for pair in pairs.iter().filter(|pair| pair[0] == process.id) {
        process.post(
            Queue::Collective { channel, from: pair[0], to: pair[1] },
            step.operands.to_vec(),
        );
    }
    match pairs.iter().find(|pair| pair[1] == process.id) {
        Some(pair) => receive(step, Queue::Collective { channel, from: pair[0], to: pair[1] }),
        None => Ok(vec![zeros(step, 0)?]),
    }
}

fn cross_replica_sum(_: CrossReplicaSum, step: &Step) -> Outcome<Tensor> {
    let group = Group::join(step)?;
    from_positions(step.result(), |position| {
        group.operands[0]
            .iter()
            .map(|operand| operand.get(position))
            .fold(Scalar::Int(0), Scalar::plus)
    })
}

/// What the members of this process's group have brought.
struct Group {
    /// This process's position in the group.
    rank: usize,
    /// By operand, and then by member.
    operands: Vec<Vec<Tensor>>,
}

impl Group {
    fn join(step: &Step) -> Outcome<Self> {
        let id = step.interpreter.process.id;
        Ok(Self::join_if_named(step)?.ok_or_else(|| format!("process {id} is in no group"))?)
    }

    fn join_if_named(step: &Step) -> Outcome<Option<Self>> {
        let (process, channel) = (&step.interpreter.process, channel(step.op));
        let is_mine =
            |members: Vec<usize>| Some((members.iter().position(|&id| id == process.id)?, members));
        let Some((rank, members)) =
            process_groups(step.op, process.grid.shape())?.into_iter().find_map(is_mine)
        else {
            return Ok(None);
        };
        for &to in &members {
            process
                .post(Queue::Collective { channel, from: process.id, to }, step.operands.to_vec());
        }
        let mut operands = vec![Vec::new(); step.operands.len()];
        for from in members {
            let brought = receive(step, Queue::Collective { channel, from, to: process.id })?;
            operands.iter_mut().zip(brought).for_each(|(all, one)| all.push(one));
        }
        Ok(Some(Self { rank, operands }))
    }

    /// Every member's operand `number`, combined element by element.
    fn reduce(&self, number: usize, body: Region, step: &mut Step) -> Outcome<Tensor> {
        let (from, to) = (step.op.operand(number).ty(), body.entry().arguments().at(0).ty());
        let all = self.operands[number].iter().map(|operand| promote(operand, from, to));
        let all = all.collect::<Outcome<Vec<_>>>()?;
        let mut reduced = from_scalars(&[all[0].ty().clone()], |index| {
            let element = |x: &Tensor| Ok(vec![x.extract(position(x.shape(), index))?]);
            fold(
                step.interpreter,
                body,
                all.len() as i64,
                element(&all[0])?,
                all[1..].iter().map(element),
            )
        })?;
        Ok(reduced.remove(0))
    }

    /// This process's part of `whole`, when that is split evenly along `axis`.
    fn share(&self, whole: &Tensor, axis: i64) -> Outcome<Tensor> {
        let (size, members) = (whole.dims()[axis as usize], self.operands[0].len() as i64);
        if size % members != 0 {
            return Err(format!("{members} processes cannot share an axis of size {size}").into());
        }
        slice_along(whole, axis as usize, self.rank as i64 * (size / members), size / members)
    }

    /// The member that is the source or the target of result `number`.
    fn root(&self, number: usize, step: &Step) -> Outcome<usize> {
        let root =
            step.operands.get(step.results.len()).map_or(0, |roots| roots.coordinate(number));
        let members = self.operands[0].len();
        let position = usize::try_from(root).ok().filter(|&root| root < members);
        Ok(position.ok_or_else(|| format!("the root {root} is outside a group of {members}"))?)
    }
}

/// Takes another process's operands, which must be like this one's.
fn receive(step: &Step, queue: Queue) -> Outcome<Vec<Tensor>> {
    let brought = step.interpreter.process.take(queue)?;
    match brought.iter().map(Tensor::ty).eq(step.operands.iter().map(Tensor::ty)) {
        true => Ok(brought),
        false => Err("another process has brought operands of other types".into()),
    }
}

/// The verifier does not know the size of the grid, which the shapes of these results depend on.
fn fitted(step: &Step, results: impl IntoIterator<Item = Outcome<Tensor>>) -> Outcome<Vec<Tensor>> {
    let check = |(result, declared): (Outcome<Tensor>, _)| match result? {
        result if result.ty() == declared => Ok(result),
        result => Err(format!("on this grid it gives {}, not {declared}", result.ty()).into()),
    };
    results.into_iter().zip(step.results).map(check).collect()
}

fn zeros(step: &Step, number: usize) -> Outcome<Tensor> {
    let ty = step.op.result(number).ty();
    quantize(from_positions(&held_as(expressed_type(ty))?, |_| Scalar::Int(0))?, ty)
}
