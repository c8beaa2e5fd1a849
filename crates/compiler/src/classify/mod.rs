//! Assigns each value to the cube core, which does matrix work, or to the vector core.
//!
//! The core belongs to the value, not to its op: the results of one loop may differ. Results of
//! contractions are cube, and so is data movement that only feeds contractions, which later folds
//! into their packing. Control flow passes cores on. Everything else is vector.
//!
//! [`separate`] then writes the crossings out as transfers, and [`verify`] checks them. The stage,
//! [`split`], does both and lets a user overrule it.

mod flow;
mod pins;
mod separate;
mod verify;

pub use downhaul_dialects::downhaul::Core;
use downhaul_dialects::downhaul::{CORE, Transfer};
use downhaul_dialects::func;
use downhaul_dialects::linalg::{Generic, Nest};
use downhaul_ir::{
    Attr, Builder, Diagnostics, IdMap, Mapping, Module, Op, OpId, Traits, Uses, Value, ValueId,
};

use self::separate::{Order, into_blocks};
pub use self::verify::verify;
use crate::analysis::pointwise::is_quantizing;

/// The core of every value of a module.
#[derive(Default)]
pub struct Cores(IdMap<ValueId, Core>);

/// The stage: stamps each value with its core, and writes the blocks and transfers that `fuse`
/// builds from. What is stamped as vector work already stays so.
pub fn split(module: &mut Module) -> Result<(), Diagnostics> {
    let pinned = pins::honour(module)?;
    let cores = assign(module, true, &pinned);
    into_blocks(module, cores, Order::AsWritten).stamp(module);
    Ok(())
}

/// Classifies a module, and separates its cores into as few blocks as it can.
pub fn separate(module: &mut Module) -> Cores {
    let cores = classify(module);
    into_blocks(module, cores, Order::Grouped)
}

/// Classifies a module, after giving each core its own copy of the movement that both need.
pub fn classify(module: &mut Module) -> Cores {
    assign(module, true, &IdMap::default())
}

/// Unless it `may_copy`, this leaves the module as it is, and shared movement is vector. So is the
/// movement that is `pinned`.
fn assign(module: &mut Module, may_copy: bool, pinned: &IdMap<OpId, bool>) -> Cores {
    let mut cores = Cores::default();
    let (mut ops, uses) = (Vec::new(), Uses::of(module.root()));
    module.root().walk(&mut |op| ops.push(op.id));
    // For each value, the ops that take it as a cube operand, once for each time that they do.
    let mut cube_users: IdMap<ValueId, Vec<OpId>> = IdMap::default();
    // The copy of each op that has one. A copy is its own.
    let mut copies: IdMap<OpId, Option<OpId>> = IdMap::default();
    for &id in ops.iter().rev() {
        let op = module.op(id);
        let cube_op = if let Some(transfer) = op.get::<Transfer>() {
            cores.0[transfer.result().id] = transfer.destination();
            continue;
        } else if is_contraction(op) {
            id
        } else if is_movement(op)
            && !is_quantizing(op)
            && !pinned[id]
            && !cube_users[op.result(0).id].is_empty()
        {
            let users = std::mem::take(&mut cube_users[op.result(0).id]);
            let originals = users.iter().filter(|&&user| copies[user].is_none()).count();
            if originals == uses.count(op.result(0)) {
                id
            } else if !may_copy {
                continue;
            } else {
                let copy = copy_for(module, id, &users);
                (copies[id], copies[copy]) = (Some(copy), Some(copy));
                copy
            }
        } else {
            continue;
        };
        let op = module.op(cube_op);
        op.results().ids.iter().for_each(|&result| cores.0[result] = Core::Cube);
        op.operands().ids.iter().for_each(|&operand| cube_users[operand].push(cube_op));
    }
    insert_copies(module, &ops, &copies);
    flow::propagate(module, &mut cores);
    cores
}

fn is_contraction(op: Op<'_>) -> bool {
    op.has(Traits::CONTRACTION) || generic(op).is_some_and(|nest| nest.factors().is_some())
}

fn is_movement(op: Op<'_>) -> bool {
    let only_copies = |nest: Nest<'_>| {
        let inputs = &nest.body().arguments().ids[..nest.inputs().len()];
        nest.body().body().next().is_none() && inputs.contains(&nest.body().yielded().ids[0])
    };
    op.results().len() == 1 && (op.has(Traits::MOVEMENT) || generic(op).is_some_and(only_copies))
}

/// A nest whose body, and not its name, says what kind of work it is.
fn generic(op: Op<'_>) -> Option<Nest<'_>> {
    Nest::of(*op.get::<Generic>()?)
}

impl Cores {
    pub fn of(&self, value: Value<'_>) -> Core {
        self.0[value.id]
    }

    /// Writes `downhaul.core`, with an entry for each result, on every op that has results.
    pub fn stamp(&self, module: &mut Module) {
        // Nearly every op has one result, and those share their attribute.
        let (mut stamps, mut singles) = (Vec::new(), [None, None]);
        module.root().walk(&mut |op: Op<'_>| match op.results().len() {
            0 => {}
            // The body of a nest is a part of it, and mostly not even printed.
            _ if op.parent().is_some_and(|parent| parent.def().dialect() == "linalg") => {}
            1 => {
                let single = &mut singles[self.of(op.result(0)) as usize];
                stamps.push((op.id, single.get_or_insert_with(|| self.stamp_of(op)).clone()));
            }
            _ => stamps.push((op.id, self.stamp_of(op))),
        });
        for (op, cores) in stamps {
            module.set_attr(op, CORE, Some(cores));
        }
    }

    fn stamp_of(&self, op: Op<'_>) -> Attr {
        Attr::Array(
            op.results().iter().map(|result| Attr::string(self.of(result).keyword())).collect(),
        )
    }

    /// The core that runs an op, unless the op only passes values on.
    fn running(&self, op: Op<'_>) -> Option<Core> {
        let passes_on = op.has(Traits::TERMINATOR)
            || op.is::<Transfer>()
            || op.is::<func::Call>()
            || flow::is_control_flow(op);
        (!passes_on).then(|| op.results().first().map_or(Core::Vector, |result| self.of(result)))
    }

    /// The position of each operand that is on the wrong core for `op`, and the right one.
    fn crossings(&self, op: Op<'_>) -> impl Iterator<Item = (usize, Core)> {
        // A call's results take the cores that the function returns.
        let takes_either = op.is::<Transfer>() || op.is::<func::Return>();
        let checked = if takes_either { 0 } else { op.operands().len() };
        (0..checked).filter_map(move |position| {
            let passed = flow::destination(op, position).map(|value| self.0[value]);
            let needed = passed.or(self.running(op)).unwrap_or(Core::Vector);
            (self.of(op.operand(position)) != needed).then_some((position, needed))
        })
    }
}

/// A copy of an op, in no real block yet, that `users` use instead.
fn copy_for(module: &mut Module, op: OpId, users: &[OpId]) -> OpId {
    let (scratch, mut mapping) = (module.new_block(&[]), Mapping::default());
    let copy = Builder::new(module, scratch).duplicate(op, &mut mapping);
    for &user in users {
        module.operands_mut(user).iter_mut().for_each(|operand| *operand = mapping.get(*operand));
    }
    copy
}

/// Puts each copy after its original.
fn insert_copies(module: &mut Module, ops: &[OpId], copies: &IdMap<OpId, Option<OpId>>) {
    let copied = ops.iter().filter(|&&op| copies[op].is_some());
    let mut blocks: Vec<_> = copied.filter_map(|&op| Some(module.op(op).block()?.id)).collect();
    blocks.sort();
    blocks.dedup();
    for block in blocks {
        for op in module.take_ops(block) {
            std::iter::once(op).chain(copies[op]).for_each(|op| module.append(block, op));
        }
    }
}
