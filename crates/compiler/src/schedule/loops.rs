//! Decides in what order the loops of a nest run, and which one is vectorised how wide.

use downhaul_dialects::kernel::Role;

use super::{BLOCK_TRANSPOSES, INTERLEAVE, VECTORIZE};
use crate::Options;
use crate::cost::{CACHE_LINE, vectors};
use crate::formula::{Formulas, LoopKind, Nest};
use crate::nests::{Scheduled, TILE_ALIGNMENT};

/// The lines of this many rows stay in L1, and their pages in the TLB.
const TRANSPOSE_BLOCK: i64 = 32;
/// A loop of this many trips shares out evenly among the threads of a large machine.
const MANY_TRIPS: i64 = 1024;
/// Beside this many elements, a division to find their place costs nothing.
const LONG_STRETCH: i64 = 512;

pub struct Arranger<'a, 'm> {
    pub formulas: &'a mut Formulas<'m>,
    /// How often each nest is expected to run.
    pub runs: f64,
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
            let vector = Some((0, TILE_ALIGNMENT.min(lanes * self.interleaving(&nest))));
            return vec![Scheduled { vector, ..nest.into() }];
        }
        let (mut nest, target) = (self.formulas.normalize(nest), &self.options.target);
        let native = vectors::lanes(&nest, self.formulas, target);
        let Some(mut chosen) = vectors::best_loop(&nest, native, self.formulas) else {
            return vec![nest.into()];
        };
        let (mut width, mut nests) = (native * self.interleaving(&nest), Vec::new());
        let blocked = transposed_loop(&nest, chosen, self.formulas);
        let blocked = blocked.filter(|_| self.options.allows(&BLOCK_TRANSPOSES));
        if let Some(number) = blocked {
            let extent = nest.loops[number].extent;
            let whole = extent - extent % TRANSPOSE_BLOCK;
            if whole < extent {
                let edge = self.formulas.restrict(&nest, number, whole..extent);
                nests = self.arrange(edge, role);
            }
            nest = self.formulas.restrict(&nest, number, 0..whole);
            nest = self.formulas.split(&nest, number, TRANSPOSE_BLOCK);
            // Whole cache lines are written at once.
            (chosen, width) = (
                chosen + usize::from(chosen > number),
                native * CACHE_LINE / target.vector_bytes(),
            );
        }
        // The vector loop goes last among those of its kind, but for the block of a transpose.
        let mut order = Vec::from_iter(0..nest.loops.len());
        let is_folded = |number: usize| nest.loops[number].kind == LoopKind::Folded;
        order.sort_by_key(|&number| {
            (is_folded(number), Some(number) == blocked.map(|outer| outer + 1), number == chosen)
        });
        let position = order.iter().position(|&number| number == chosen).unwrap_or(chosen);
        let lanes = width.min((nest.loops[chosen].extent as u64).next_power_of_two() as i64);
        let nest = self.formulas.reorder(&nest, &order);
        nests.push(self.with_long_outer_loop(nest, position, lanes));
        nests
    }

    fn interleaving(&self, nest: &Nest) -> i64 {
        match self.options.allows(&INTERLEAVE) {
            true => vectors::interleaving(nest, self.runs, self.formulas, &self.options.target),
            false => 1,
        }
    }

    /// Threads share one loop. Short outer ones join, so that each thread gets long stretches.
    fn with_long_outer_loop(&mut self, mut nest: Nest, mut vector: usize, lanes: i64) -> Scheduled {
        while vector >= 2
            && nest.free_prefix() >= 2
            && nest.loops[0].extent < MANY_TRIPS
            && nest.trips() / nest.loops[0].extent / nest.loops[1].extent >= LONG_STRETCH
        {
            (nest, vector) = (self.formulas.join_outermost(&nest), vector - 1);
        }
        Scheduled { vector: Some((vector, lanes)), ..nest.into() }
    }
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
        (nest.loops[number].extent >= 2 * TRANSPOSE_BLOCK).then_some(number)
    })
}
