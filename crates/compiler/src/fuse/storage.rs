//! Decides which values are written to memory, and which are computed wherever they are used.
//!
//! Going backwards, each value learns the sites at which roots evaluate it. It is stored if
//! something needs it in memory, or if it would otherwise be computed more than once and is not
//! trivial. Views are never stored for their own sake.

use std::hash::BuildHasher;

use downhaul_dialects::downhaul::{Stretch, Transfer};
use downhaul_dialects::stablehlo::{
    BroadcastInDim, DynamicUpdateSlice, Reduce, Reshape, Scatter, While,
};
use downhaul_ir::{Block, Extent, IdMap, Op, OpId, Traits, Value, ValueId};
use foldhash::fast::FixedState;

use super::product::Products;
use super::{is_control_flow, is_filled, is_routine, updated};
use crate::analysis::constants::{dense_of, splat_of};
use crate::analysis::pointwise::is_quantizing;
use crate::analysis::{holder, is_sizing};
use crate::cost::fusion::{STORE_AND_LOAD, is_better_before_scatter, is_better_in_place};
use crate::cost::{self, element_bytes, elements};
use crate::formula::{can_inline, is_pointwise, is_view};

/// Limits on copies of one formula, and on their total cost, which bound the size of the code.
const MOST_SITES: usize = 16;
const MOST_COPIED_COST: i64 = 256;
/// Formulas are walked recursively, so a longer chain of ops is cut by a root.
const MOST_DEPTH: u32 = 200;

#[derive(Default)]
pub struct Storage {
    stored: IdMap<ValueId, bool>,
    in_place: IdMap<OpId, bool>,
}

/// One place where a root evaluates a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Site {
    /// Equal for sites that ask for the same elements at the same time.
    key: u64,
    /// How many ops lie between here and the root.
    depth: u32,
    evaluations: i64,
    /// How many loops enclose the root.
    loops: u32,
    /// Whether the root takes its elements in another order than they have.
    is_reordered: bool,
}

struct Analysis<'a, 'm> {
    storage: Storage,
    products: &'a Products<'m>,
    may_inline: bool,
    /// What computing one element costs, if nothing optional on the way is stored.
    costs: IdMap<ValueId, i64>,
    sites: IdMap<ValueId, Vec<Site>>,
    /// Values that a later root updates in place.
    overwritten: IdMap<ValueId, bool>,
}

impl Storage {
    pub fn decide<'m>(body: Block<'m>, products: &Products<'m>, may_inline: bool) -> Self {
        let (storage, costs, sites, overwritten) = Default::default();
        let mut analysis = Analysis { storage, products, may_inline, costs, sites, overwritten };
        body.ops().for_each(|op| op.walk(&mut |op| analysis.estimate(op)));
        analysis.block(body, 0);
        analysis.storage
    }

    pub fn is_stored(&self, value: Value<'_>) -> bool {
        value.op().is_none() || self.stored[value.id]
    }

    pub fn is_in_place(&self, op: Op<'_>) -> bool {
        self.in_place[op.id]
    }
}

impl<'m> Analysis<'_, 'm> {
    fn estimate(&mut self, op: Op<'m>) {
        let Some(result) = op.results().first() else { return };
        let inherited = op
            .operands()
            .iter()
            .fold(0i64, |sum, operand| sum.saturating_add(self.costs[operand.id]));
        self.costs[result.id] = if self.products.of(op).is_some() {
            // Storing what follows a contraction lets it become the epilogue.
            STORE_AND_LOAD
        } else if !can_inline(op) {
            0
        } else if op.is::<BroadcastInDim>() && elements(result.ty()) > elements(op.operand(0).ty())
        {
            // A costlier operand is going to be stored.
            if inherited > STORE_AND_LOAD { 0 } else { inherited }
        } else if is_view(op) {
            inherited
        } else {
            inherited.saturating_add(cost::of_element(op))
        };
    }

    fn block(&mut self, block: Block<'m>, loops: u32) {
        for op in block.ops().rev() {
            if let Some(product) = self.products.of(op) {
                product.inputs().chain([product.result]).for_each(|value| self.require(value));
            } else if op.has(Traits::TERMINATOR)
                || is_control_flow(op)
                || is_routine(op)
                || is_sizing(op)
            {
                let require =
                    if op.is::<While>() { Self::require_to_overwrite } else { Self::require };
                op.operands().iter().for_each(|value| require(self, value));
                op.results().iter().for_each(|value| self.require(value));
                if is_control_flow(op) {
                    let loops = loops + u32::from(op.is::<While>());
                    op.regions().for_each(|region| self.block(region.entry(), loops));
                } else {
                    op.captures().into_iter().for_each(|value| self.require_unless_splat(value));
                }
            } else if op.has(Traits::CONSTANT) {
                self.require_unless_splat(op.result(0));
            } else {
                self.computation(op, loops);
            }
        }
    }

    fn require(&mut self, value: Value<'_>) {
        self.storage.stored[holder(value).id] = true;
    }

    /// Whatever overwrites a large splat has it filled in anew, which is quicker than a copy.
    fn require_to_overwrite(&mut self, value: Value<'_>) {
        if !is_filled(value) {
            self.require(value);
        }
    }

    fn require_unless_splat(&mut self, value: Value<'_>) {
        if splat_of(value).is_none() {
            self.require(value);
        }
    }

    fn computation(&mut self, op: Op<'m>, loops: u32) {
        let result = op.result(0);
        let mut sites = std::mem::take(&mut self.sites[result.id]);
        sites.sort_unstable_by(|a, b| b.cmp(a));
        sites.dedup_by_key(|site| site.key);
        let is_inlinable = can_inline(op);
        if self.storage.stored[result.id]
            || !is_inlinable
            || self.is_better_stored(op, &sites, loops)
        {
            op.results().ids.iter().for_each(|&result| self.storage.stored[result] = true);
            let key = FixedState::default().hash_one(op.id);
            sites = vec![Site {
                key,
                depth: 0,
                evaluations: elements(result.ty()),
                loops,
                is_reordered: false,
            }];
        }
        let in_place = op.is::<Scatter>() || op.get().is_some_and(pays_in_place);
        if in_place {
            self.storage.in_place[op.id] = true;
            for value in updated(op) {
                self.require_to_overwrite(value);
                self.overwritten[value.id] = true;
            }
        }
        if op.get().is_some_and(has_single_elements) {
            for value in op.operands().iter().skip(op.results().len()) {
                if is_better_before_scatter(elements(value.ty()), self.costs[value.id]) {
                    self.require(value);
                }
            }
        }
        op.captures().into_iter().for_each(|value| self.require_unless_splat(value));
        let read =
            op.operands().iter().enumerate().skip(if in_place { op.results().len() } else { 0 });
        for (position, operand) in read.filter(|(_, operand)| dense_of(*operand).is_none()) {
            let follows_sites = is_pointwise(op) || (is_inlinable && position == 0);
            self.sites[operand.id].extend(sites.iter().map(|site| Site {
                // A reduction takes the same element of each of its inputs at a time.
                key: match is_pointwise(op) || op.is::<Reduce>() {
                    true => site.key,
                    false => FixedState::default().hash_one((site.key, op.id, position)),
                },
                depth: site.depth + 1,
                evaluations: if follows_sites { site.evaluations } else { elements(operand.ty()) },
                loops: site.loops,
                is_reordered: site.is_reordered
                    || !(is_pointwise(op) || op.is::<Reshape>() || op.is::<Transfer>()),
            }));
        }
    }

    fn is_better_stored(&self, op: Op<'_>, sites: &[Site], loops: u32) -> bool {
        // Without sites, the op is movement that a contraction has absorbed.
        if sites.is_empty() || holder(op.result(0)) != op.result(0) {
            return false;
        }
        // Along a stretched axis no load is known to be contiguous.
        if op.is::<Stretch>() && innermost(op.operand(0)) != innermost(op.result(0)) {
            return true;
        }
        // Bytes are cheap to store, and what makes them can then be the epilogue of a product.
        if is_quantizing(op)
            && element_bytes(op.result(0).ty()) == 1
            && sites.iter().any(|site| site.is_reordered)
        {
            return true;
        }
        let (size, cost) = (elements(op.result(0).ty()), self.costs[op.result(0).id]);
        // Reading a little of a tensor late would force a copy of all of it before its update.
        let reads_before_update = op.operands().first().is_some_and(|source| {
            self.overwritten[holder(source).id] && size <= elements(source.ty()) / 2
        });
        if reads_before_update || sites.iter().any(|site| site.depth > MOST_DEPTH) {
            return true;
        }
        let evaluations = sites.iter().fold(0i64, |sum, site| sum.saturating_add(site.evaluations));
        let is_repeated = evaluations > size || sites.iter().any(|site| site.loops > loops);
        let copied_cost = cost.saturating_mul(sites.len() as i64 - 1);
        let is_wasteful = is_repeated || sites.len() > MOST_SITES || copied_cost > MOST_COPIED_COST;
        !is_view(op) && (!self.may_inline || (cost > STORE_AND_LOAD && is_wasteful))
    }
}

fn innermost(value: Value<'_>) -> Option<&Extent> {
    value.extents().iter().rfind(|&&size| size != 1)
}

fn has_single_elements(op: Scatter<'_>) -> bool {
    let (window, sizes) =
        (&op.scatter_dimension_numbers().update_window_dims, op.updates().at(0).extents());
    window.iter().all(|&axis| sizes[axis as usize] == 1)
}

fn pays_in_place(op: DynamicUpdateSlice<'_>) -> bool {
    let (size, changed) = (elements(op.operand().ty()), elements(op.update().ty()));
    let is_static = op.start_indices().iter().all(|start| dense_of(start).is_some());
    is_better_in_place(size, changed, is_static)
}
