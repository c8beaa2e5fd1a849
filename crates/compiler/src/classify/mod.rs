//! Assigns each value to the cube core, which does matrix work, or to the vector core.
//!
//! The core belongs to the value, not to its op: the results of one loop may differ. Results of
//! contractions are cube, and so is data movement that only feeds contractions, which later folds
//! into their packing. Control flow passes cores on. Everything else is vector.

mod flow;

use downhaul_ir::{Attr, Builder, IdMap, Mapping, Module, Op, OpId, Traits, Uses, Value, ValueId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Core {
    Cube,
    #[default]
    Vector,
}

/// The core of every value of a module.
#[derive(Default)]
pub struct Cores(IdMap<ValueId, Core>);

/// Classifies a module, after giving each core its own copy of the movement that both need.
pub fn classify(module: &mut Module) -> Cores {
    let mut cores = Cores::default();
    let (mut ops, uses) = (Vec::new(), Uses::of(module.root()));
    module.root().walk(&mut |op| ops.push(op.id));
    // For each value, the ops that take it as a cube operand, once for each time that they do.
    let mut cube_users: IdMap<ValueId, Vec<OpId>> = IdMap::default();
    // The copy of each op that has one. A copy is its own.
    let mut copies: IdMap<OpId, Option<OpId>> = IdMap::default();
    for &id in ops.iter().rev() {
        let op = module.op(id);
        let cube_op = if op.has(Traits::CONTRACTION) {
            id
        } else if op.has(Traits::MOVEMENT) && !cube_users[op.result(0).id].is_empty() {
            let users = std::mem::take(&mut cube_users[op.result(0).id]);
            let originals = users.iter().filter(|&&user| copies[user].is_none()).count();
            if originals == uses.count(op.result(0)) {
                id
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

impl Cores {
    pub fn of(&self, value: Value<'_>) -> Core {
        self.0[value.id]
    }

    /// Writes `downhaul.core`, with an entry for each result, on every op that has results.
    pub fn stamp(&self, module: &mut Module) {
        let mut stamps = Vec::new();
        module.root().walk(&mut |op: Op<'_>| {
            let names = op.results().iter().map(|result| match self.of(result) {
                Core::Cube => Attr::string("cube"),
                Core::Vector => Attr::string("vector"),
            });
            stamps.extend((names.len() > 0).then(|| (op.id, Attr::Array(names.collect()))));
        });
        for (op, cores) in stamps {
            module.set_attr(op, "downhaul.core", Some(cores));
        }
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
