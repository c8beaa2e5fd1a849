//! Checks that each value is defined on every path to its uses, and not outside an isolated op.
//!
//! The walk follows the dominator tree and keeps exactly the dominating values marked as visible,
//! so each use costs one lookup.

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::{Block, BlockId, Diagnostic, IdMap, Op, Region, Traits, ValueId};

pub fn check(root: Op<'_>, found: &mut Vec<Diagnostic>) {
    Walk { visible: IdMap::default(), isolation: 1, found }.op(root);
}

struct Walk<'a> {
    /// For each visible value, how many isolated ops enclose its definition; otherwise 0.
    visible: IdMap<ValueId, u32>,
    isolation: u32,
    found: &'a mut Vec<Diagnostic>,
}

impl Walk<'_> {
    #[inline(always)]
    fn op(&mut self, op: Op<'_>) {
        let operands = op.operands().ids;
        let is_hidden =
            |&id: &ValueId| self.visible[id] != self.isolation && !op.module.value(id).is_pending();
        if let Some(index) = operands.iter().position(is_hidden) {
            let problem = match self.visible[operands[index]] {
                0 => "is not defined on every path to here",
                _ => "is defined outside an op whose regions are isolated",
            };
            let message = format!("operand {index} of {} {problem}", op.name());
            self.found.push(op.error("dominance", message));
        }
        if !op.has_nested() {
            return;
        }
        let isolates = u32::from(op.has(Traits::ISOLATED));
        self.isolation += isolates;
        op.regions().for_each(|region| self.region(region));
        self.isolation -= isolates;
    }

    fn region(&mut self, region: Region<'_>) {
        let tree = Tree::of(region);
        let mut path: SmallVec<[Block<'_>; 4]> = SmallVec::new();
        for &(block, depth) in &tree.preorder {
            path.drain(depth..).for_each(|left| self.mark(left, 0));
            // The results of a terminator exist only along its first edge.
            if let Some(branch) = path.last().and_then(|parent| parent.terminator()) {
                let exist =
                    branch.successors().next() == Some(block) && !tree.joins.contains(&block);
                self.mark_values(branch.results().ids, if exist { self.isolation } else { 0 });
            }
            path.push(block);
            self.block(block);
        }
        // No path leads to the other blocks, so every value of the region dominates them.
        if !tree.unreachable.is_empty() {
            path = region.blocks().collect();
            path.iter().for_each(|&block| self.mark(block, self.isolation));
            tree.unreachable.iter().for_each(|&block| self.block(block));
        }
        path.into_iter().for_each(|left| self.mark(left, 0));
    }

    fn block(&mut self, block: Block<'_>) {
        self.mark_values(block.arguments().ids, self.isolation);
        for op in block.ops() {
            self.op(op);
            self.mark_values(op.results().ids, self.isolation);
        }
    }

    fn mark(&mut self, block: Block<'_>, level: u32) {
        self.mark_values(block.arguments().ids, level);
        block.ops().for_each(|op| self.mark_values(op.results().ids, level));
    }

    fn mark_values(&mut self, values: &[ValueId], level: u32) {
        values.iter().for_each(|&value| self.visible[value] = level);
    }
}

impl Region<'_> {
    /// The blocks that the entry leads to, each after those that dominate it.
    pub fn reachable_blocks(self) -> SmallVec<[BlockId; 4]> {
        Tree::of(self).preorder.iter().map(|(block, _)| block.id).collect()
    }

    /// The blocks, each after those that dominate it, and last those that nothing leads to.
    pub fn dominance_order(self) -> SmallVec<[BlockId; 4]> {
        let Tree { preorder, unreachable, .. } = Tree::of(self);
        preorder.iter().map(|(block, _)| block).chain(&unreachable).map(|block| block.id).collect()
    }
}

/// A region's dominator tree.
struct Tree<'m> {
    /// The reachable blocks with their depths.
    preorder: SmallVec<[(Block<'m>, usize); 1]>,
    unreachable: Vec<Block<'m>>,
    /// The blocks that several edges enter from outside their own loops.
    joins: HashSet<Block<'m>>,
}

impl<'m> Tree<'m> {
    fn of(region: Region<'m>) -> Self {
        if region.blocks().len() <= 1 {
            let preorder = region.blocks().map(|entry| (entry, 0)).collect();
            return Self { preorder, unreachable: Vec::new(), joins: HashSet::default() };
        }
        let blocks = postorder(region);
        let numbers: HashMap<Block<'_>, usize> = blocks.iter().copied().zip(0..).collect();
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for (number, &block) in blocks.iter().enumerate() {
            successors(block).for_each(|to| predecessors[numbers[&to]].push(number));
        }
        let entry = blocks.len() - 1;
        let mut children = vec![Vec::new(); blocks.len()];
        for (number, &parent) in immediate_dominators(&predecessors)[..entry].iter().enumerate() {
            children[parent].push(number);
        }
        let (mut preorder, mut pending) = (SmallVec::new(), vec![(entry, 0)]);
        while let Some((number, depth)) = pending.pop() {
            preorder.push((blocks[number], depth));
            pending.extend(children[number].iter().map(|&child| (child, depth + 1)));
        }
        let unreachable = region.blocks().filter(|block| !numbers.contains_key(block)).collect();
        let is_join =
            |number: &usize| predecessors[*number].iter().filter(|&from| from > number).count() > 1;
        let joins = (0..entry).filter(is_join).map(|number| blocks[number]).collect();
        Self { preorder, unreachable, joins }
    }
}

/// The targets within the same region; the structural checks report any other.
fn successors(block: Block<'_>) -> impl Iterator<Item = Block<'_>> {
    let targets = block.terminator().into_iter().flat_map(Op::successors);
    targets.filter(move |to| to.region() == block.region())
}

fn postorder(region: Region<'_>) -> Vec<Block<'_>> {
    let mut seen: HashSet<_> = [region.entry()].into_iter().collect();
    let (mut order, mut path) = (Vec::new(), vec![(region.entry(), successors(region.entry()))]);
    while let Some((block, targets)) = path.last_mut() {
        if let Some(next) = targets.find(|&to| seen.insert(to)) {
            path.push((next, successors(next)));
        } else {
            order.push(*block);
            path.pop();
        }
    }
    order
}

/// Cooper, Harvey and Kennedy's iteration, on blocks numbered in postorder.
fn immediate_dominators(predecessors: &[Vec<usize>]) -> Vec<usize> {
    const UNKNOWN: usize = usize::MAX;
    let entry = predecessors.len() - 1;
    let mut parents = vec![UNKNOWN; predecessors.len()];
    parents[entry] = entry;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for number in (0..entry).rev() {
            let known = predecessors[number].iter().copied().filter(|&p| parents[p] != UNKNOWN);
            let meet = known.reduce(|mut a, mut b| {
                while a != b {
                    if a < b { a = parents[a] } else { b = parents[b] }
                }
                a
            });
            let parent = meet.unwrap_or(UNKNOWN);
            changed |= std::mem::replace(&mut parents[number], parent) != parent;
        }
    }
    parents
}
