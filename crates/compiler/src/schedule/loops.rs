//! Decides in what order the loops of a nest run, and which one is vectorised how wide.

use downhaul_dialects::kernel::Role;
use downhaul_ir::Extent;

use super::{BLOCK_TRANSPOSES, INTERLEAVE, VECTORIZE};
use crate::Options;
use crate::build::axis_last;
use crate::cost::caches::{fills_sets, side_by_side};
use crate::cost::vectors::{self, MOST_SHUFFLED_STRIDE, Warmth};
use crate::cost::{CACHE_LINE, guess, least};
use crate::formula::{Formulas, Loop, LoopKind, Nest};
use crate::nests::{Scheduled, TILE_ALIGNMENT, TRANSPOSED_TOGETHER};

/// The lines of this many rows stay in L1, and their pages in the TLB.
const TRANSPOSE_BLOCK: i64 = 32;
/// A loop of this many trips shares out evenly among the threads of a large machine.
const MANY_TRIPS: i64 = 1024;
/// With fewer, even a small machine has idle threads.
const FEW_TRIPS: i64 = 8;

/// Beside this many elements, a division to find their place costs nothing.
const LONG_STRETCH: i64 = 512;

pub struct Arranger<'a, 'm> {
    pub formulas: &'a mut Formulas<'m>,
    pub warmth: Warmth,
    pub options: &'a Options,
}

impl Arranger<'_, '_> {
    /// A transpose may leave a second nest for its edge.
    pub fn arrange(&mut self, nest: Nest, role: Role) -> Vec<Scheduled> {
        if nest.loops.is_empty() || !self.options.allows(&VECTORIZE) {
            return vec![nest.into()];
        }
        if role == Role::TileEpilogue {
            let lanes = vectors::lanes(&nest, self.formulas, &self.options.target);
            let vector = Some((0, TILE_ALIGNMENT.min(lanes * self.interleaving(&nest, 0))));
            return vec![Scheduled { vector, ..nest.into() }];
        }
        let (mut nest, target) = (self.formulas.normalize(nest), &self.options.target);
        let native = vectors::lanes(&nest, self.formulas, target);
        let Some(mut chosen) = vectors::best_loop(&nest, native, self.formulas) else {
            return vec![nest.into()];
        };
        if let Some((number, extent)) =
            woven_loop(&nest, chosen, self.formulas).filter(|_| !self.warmth.is_cold)
        {
            let order = axis_last(nest.loops.len(), number as i64);
            nest = self
                .formulas
                .reorder(&nest, &Vec::from_iter(order.into_iter().map(|at| at as usize)));
            nest = self.formulas.unroll_innermost(&nest, extent, &[]).0;
            chosen -= usize::from(chosen > number);
        }
        let (mut width, mut nests) = (native * self.interleaving(&nest, chosen), Vec::new());
        let blocked = transposed_loop(&nest, chosen, self.formulas);
        let blocked = blocked.filter(|_| self.options.allows(&BLOCK_TRANSPOSES));
        if let Some(number) = blocked {
            let extent = nest.loops[number].extent;
            // The edge is slower, and stays a small part of the whole.
            let block = if guess(extent) < 4 * TRANSPOSE_BLOCK {
                TRANSPOSE_BLOCK / 2
            } else {
                TRANSPOSE_BLOCK
            };
            let mut block = side_by_side(&nest, number, block, self.formulas);
            // Whole cache lines are written at once, if the lines that are read allow it.
            let line = native * CACHE_LINE / target.vector_bytes();
            width = side_by_side(&nest, chosen, line, self.formulas);
            // A smaller block reads each line more often, which crowded lines would not last for.
            if width == line && fills_sets(&nest, number, block, self.formulas, target) {
                block /= 2;
            }
            let whole = extent.div_floor(block) * block;
            if whole != extent {
                let edge = self.formulas.restrict(&nest, number, whole..extent);
                nests = self.arrange(edge, role);
            }
            nest = self.formulas.restrict(&nest, number, Extent::ZERO..whole);
            nest = self.formulas.split(&nest, number, block.into());
            chosen += usize::from(chosen > number);
        }
        // The vector loop goes last among those of its kind, but for the block of a transpose.
        let mut order = Vec::from_iter(0..nest.loops.len());
        let is_folded = |number: usize| nest.loops[number].kind == LoopKind::Folded;
        order.sort_by_key(|&number| {
            (is_folded(number), Some(number) == blocked.map(|outer| outer + 1), number == chosen)
        });
        let position = order.iter().position(|&number| number == chosen).unwrap_or(chosen);
        let Loop { extent, kind } = nest.loops[chosen];
        let extent = extent.known().unwrap_or(width);
        // LLVM carries a vector of an odd length, if it is longer than a register, lane by lane.
        let is_carried = kind == LoopKind::Free && nest.folds().next().is_some() && extent > native;
        let lanes = width.min(1 << if is_carried { extent } else { 2 * extent - 1 }.ilog2());
        let nest = self.formulas.reorder(&nest, &order);
        nests.push(self.with_long_outer_loop(nest, position, lanes));
        nests
    }

    fn interleaving(&self, nest: &Nest, along: usize) -> i64 {
        match self.options.allows(&INTERLEAVE) {
            true => {
                vectors::interleaving(nest, along, self.warmth, self.formulas, &self.options.target)
            }
            false => 1,
        }
    }

    /// Threads share one loop. Short outer ones join, so that each thread gets long stretches.
    fn with_long_outer_loop(&mut self, mut nest: Nest, mut vector: usize, lanes: i64) -> Scheduled {
        while vector >= 2 && nest.free_prefix() >= 2 && pays_to_join(&nest) {
            (nest, vector) = (self.formulas.join_outermost(&nest), vector - 1);
        }
        Scheduled { vector: Some((vector, lanes)), ..nest.into() }
    }
}

/// An open loop may make one trip or very many, so it joins the next for a shorter stretch too.
fn pays_to_join(nest: &Nest) -> bool {
    let (outer, stretch) = (nest.loops[0].extent, guess(nest.extents()[2..].iter().product()));
    let is_uncertain = (outer * nest.loops[1].extent).is_open() && least(outer) < FEW_TRIPS;
    (guess(outer) < MANY_TRIPS && stretch >= LONG_STRETCH)
        || (is_uncertain && stretch >= LONG_STRETCH / 8)
}

/// Lets the block of a transpose load several neighbours at once, unless its work is mostly
/// arithmetic, of which that would only make more code.
pub fn unroll_block(scheduled: &mut Scheduled, formulas: &mut Formulas<'_>) {
    const LIGHT_WORK: i64 = 8;
    /// Of 32 bits, these take half of AVX2's registers.
    const TILE_ELEMENTS: i64 = 64;
    let (Some((along, lanes)), nest) = (scheduled.vector, &scheduled.nest) else { return };
    let is_block = nest.free_prefix() == nest.loops.len() && along + 2 == nest.loops.len();
    if is_block
        && let Extent::Known(block) = nest.loops[along + 1].extent
        && formulas.work_of_a_trip(nest) <= LIGHT_WORK
    {
        let factor = (TILE_ELEMENTS / lanes).min(block / 2);
        let factor = factor.clamp(TRANSPOSED_TOGETHER, 2 * TRANSPOSED_TOGETHER);
        (scheduled.nest, scheduled.prefetches) =
            formulas.unroll_innermost(nest, factor, &scheduled.prefetches);
    }
}

/// A loop of a few trips, with their number, that fills the gaps between the lanes of a store.
/// Written out, it lets whole vectors be stored.
fn woven_loop(nest: &Nest, vector: usize, formulas: &Formulas<'_>) -> Option<(usize, i64)> {
    const MOST_COPIED_NODES: usize = 400;
    if nest.free_prefix() < nest.loops.len() || !nest.guards.is_empty() {
        return None;
    }
    nest.stores().find_map(|store| {
        let stride = formulas
            .stride(&store.address, vector)
            .filter(|stride| (2..=MOST_SHUFFLED_STRIDE).contains(stride))?;
        let fills = |&number: &usize| {
            nest.loops[number].extent == stride
                && formulas.stride(&store.address, number) == Some(1)
        };
        let number = (0..nest.loops.len()).find(fills)?;
        (formulas.nodes(nest).len() <= MOST_COPIED_NODES).then_some((number, stride))
    })
}

/// A loop along which some access is contiguous that jumps far along the vector loop. Running a
/// block of it innermost uses each cache line fully.
fn transposed_loop(nest: &Nest, vector: usize, formulas: &Formulas<'_>) -> Option<usize> {
    const FAR: i64 = 16;
    if nest.free_prefix() < nest.loops.len() {
        return None;
    }
    let mut accesses = formulas.loads(nest).into_iter().chain(nest.writes());
    accesses.find_map(|access| {
        formulas.stride(&access.address, vector).filter(|stride| stride.abs() >= FAR)?;
        let number = (0..nest.loops.len())
            .find(|&number| formulas.stride(&access.address, number) == Some(1))?;
        (guess(nest.loops[number].extent) >= 2 * TRANSPOSE_BLOCK).then_some(number)
    })
}
