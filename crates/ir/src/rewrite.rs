//! Rewrites a module in place, in one forward sweep.
//!
//! A rule sees an op whose operands and regions have already been rewritten. It can only read the
//! module, and returns what should be done, so it has matched fully before anything changes. The
//! ops that a rewrite builds are visited next, hence rules must not undo each other. Equal pure
//! ops are merged on the way.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::HashMap;
use foldhash::fast::FixedState;

use crate::{
    Block, BlockId, Builder, IdMap, Mapping, Module, Op, OpId, Region, Traits, ValueId, Values,
};

/// What replaces the results of an op.
pub enum Rewrite {
    Existing(Values),
    Built(Box<dyn FnOnce(&mut Builder<'_>) -> Values>),
}

impl Rewrite {
    /// Replaces the only result by a value that dominates the op.
    pub fn to(value: ValueId) -> Option<Self> {
        Some(Self::Existing(smallvec::smallvec![value]))
    }

    /// Replaces the only result by what `build` appends in the op's place.
    pub fn with(build: impl FnOnce(&mut Builder<'_>) -> ValueId + 'static) -> Option<Self> {
        Self::with_all(|builder| smallvec::smallvec![build(builder)])
    }

    pub fn with_all(build: impl FnOnce(&mut Builder<'_>) -> Values + 'static) -> Option<Self> {
        Some(Self::Built(Box::new(build)))
    }
}

/// Applies `rules` to every op inside `root` until none matches, then removes dead ops.
pub fn apply(module: &mut Module, root: OpId, rules: &mut dyn FnMut(Op<'_>) -> Option<Rewrite>) {
    let scratch = module.new_block(&[]);
    let (forwarded, available) = Default::default();
    Sweep { module, rules, scratch, forwarded, available, offered: Vec::new() }.regions(root);
    remove_dead_ops(module, root);
}

struct Sweep<'a> {
    module: &'a mut Module,
    rules: &'a mut dyn FnMut(Op<'_>) -> Option<Rewrite>,
    /// Collects the ops that one rewrite builds.
    scratch: BlockId,
    forwarded: IdMap<ValueId, Option<ValueId>>,
    /// The pure ops that dominate the current one, by fingerprint.
    available: HashMap<u64, OpId>,
    /// The keys of `available` in order of insertion, to withdraw them at the end of a block.
    offered: Vec<u64>,
}

impl Sweep<'_> {
    fn regions(&mut self, op: OpId) {
        let op = self.module.op(op);
        let blocks: Vec<BlockId> = op.regions().flat_map(Region::dominance_order).collect();
        let outer = op.has(Traits::ISOLATED).then(|| std::mem::take(&mut self.available));
        blocks.into_iter().for_each(|block| self.block(block));
        if let Some(outer) = outer {
            self.available = outer;
        }
    }

    fn block(&mut self, block: BlockId) {
        let offered_outside = self.offered.len();
        let mut pending = self.module.take_ops(block);
        pending.reverse();
        while let Some(op) = pending.pop() {
            self.module.ops[op].parent = Some(block);
            for operand in self.module.operands_mut(op) {
                while let Some(next) = self.forwarded[*operand] {
                    *operand = next;
                }
            }
            if self.module.op(op).regions().len() > 0 {
                self.regions(op);
            }
            let replacements = match (self.rules)(self.module.op(op)).or_else(|| self.merge(op)) {
                None => {
                    self.module.append(block, op);
                    continue;
                }
                Some(Rewrite::Existing(values)) => values,
                Some(Rewrite::Built(build)) => {
                    let location = self.module.op(op).location();
                    let mut builder = Builder::new(self.module, self.scratch);
                    builder.location = location;
                    let values = build(&mut builder);
                    pending.extend(self.module.take_ops(self.scratch).into_iter().rev());
                    values
                }
            };
            let op = self.module.op(op);
            assert_eq!(op.results().len(), replacements.len(), "a rewrite of {}", op.name());
            for (old, new) in op.results().iter().zip(replacements) {
                debug_assert_eq!(old.ty(), self.module.value(new).ty(), "in {}", op.name());
                self.forwarded[old.id] = Some(new);
            }
        }
        for key in self.offered.drain(offered_outside..) {
            self.available.remove(&key);
        }
    }

    /// Replaces a pure op by an equal one that dominates it, or else offers it to later ones.
    fn merge(&mut self, op: OpId) -> Option<Rewrite> {
        let op = self.module.op(op);
        if op.results().is_empty() || !op.is_pure() {
            return None;
        }
        let key = op.fingerprint();
        let Some(&earlier) = self.available.get(&key) else {
            self.available.insert(key, op.id);
            self.offered.push(key);
            return None;
        };
        let earlier = self.module.op(earlier);
        earlier.is_equivalent(op).then(|| Rewrite::Existing(earlier.results().to_ids()))
    }
}

/// Removes each op for which `substitute` gives values, and puts those in the place of its results.
/// The rest of the module stays as it is.
pub fn replace(
    module: &mut Module,
    mut substitute: impl FnMut(&mut Builder<'_>, OpId) -> Option<Values>,
) {
    let mut blocks: Vec<BlockId> = Vec::new();
    module.root().walk(&mut |op| {
        blocks.extend(op.regions().flat_map(|region| region.blocks()).map(|block| block.id));
    });
    let mut mapping = Mapping::default();
    for block in blocks {
        for id in module.take_ops(block) {
            let mut builder = Builder::new(module, block);
            builder.location = builder.op(id).location();
            match substitute(&mut builder, id) {
                Some(values) => mapping.insert_all(&builder.results(id), &values),
                None => module.append(block, id),
            }
        }
    }
    let mut users = Vec::new();
    module.root().walk(&mut |op| users.push(op.id));
    for user in users {
        for operand in
            module.operands_mut(user).iter_mut().filter(|operand| mapping.contains(**operand))
        {
            *operand = mapping.get(*operand);
        }
    }
}

/// Removes the pure ops inside `root` whose results nothing needs.
pub fn remove_dead_ops(module: &mut Module, root: OpId) {
    fn sweep(module: &mut Module, op: OpId, used: &mut IdMap<ValueId, bool>) {
        let blocks: Vec<_> = module.op(op).regions().flat_map(Region::dominance_order).collect();
        for block in blocks.into_iter().rev() {
            let mut ops = module.take_ops(block);
            ops.reverse();
            ops.retain(|&id| {
                let op = module.op(id);
                let is_needed = op.results().ids.iter().any(|&result| used[result])
                    || op.has(Traits::TERMINATOR)
                    || !op.is_pure();
                if is_needed {
                    op.operands().ids.iter().for_each(|&operand| used[operand] = true);
                    sweep(module, id, used);
                }
                is_needed
            });
            ops.into_iter().rev().for_each(|op| module.append(block, op));
        }
    }
    sweep(module, root, &mut IdMap::default());
}

impl<'m> Op<'m> {
    /// A hash that equivalent ops share.
    pub fn fingerprint(self) -> u64 {
        let mut hasher = FixedState::default().build_hasher();
        self.operands().ids.hash(&mut hasher);
        self.walk(&mut |op| {
            (op.def(), op.attrs()).hash(&mut hasher);
            op.results().iter().for_each(|result| result.ty().hash(&mut hasher));
        });
        hasher.finish()
    }

    /// Whether two ops of one module do the same to the same values, locations aside.
    pub fn is_equivalent(self, other: Op<'m>) -> bool {
        equivalent_ops(self, other, &mut HashMap::default())
    }
}

/// `twins` pairs the values that the two ops define inside themselves.
fn equivalent_ops(a: Op<'_>, b: Op<'_>, twins: &mut HashMap<ValueId, ValueId>) -> bool {
    let twin = |value: &ValueId| *twins.get(value).unwrap_or(value);
    a.def() == b.def()
        && a.operands().ids.iter().map(twin).eq(b.operands().ids.iter().copied())
        && a.attrs() == b.attrs()
        && a.results().types() == b.results().types()
        && a.successors().eq(b.successors())
        && a.regions().map(|r| r.blocks().len()).eq(b.regions().map(|r| r.blocks().len()))
        && (a.regions().flat_map(Region::blocks))
            .zip(b.regions().flat_map(Region::blocks))
            .all(|(a, b)| equivalent_blocks(a, b, twins))
}

fn equivalent_blocks(a: Block<'_>, b: Block<'_>, twins: &mut HashMap<ValueId, ValueId>) -> bool {
    twins.extend(a.arguments().to_ids().into_iter().zip(b.arguments().to_ids()));
    a.arguments().types() == b.arguments().types()
        && a.ops().len() == b.ops().len()
        && a.ops().zip(b.ops()).all(|(a, b)| {
            twins.extend(a.results().to_ids().into_iter().zip(b.results().to_ids()));
            equivalent_ops(a, b, twins)
        })
}
