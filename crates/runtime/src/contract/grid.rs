//! Divides a product into blocks: small enough for the caches, and enough of them for the threads.
//!
//! Only rows and columns are divided for the threads' sake, so the sums stay as they are.

use super::blocking::SHORT_BLOCK;
use super::shape::{Method, Shape};
use crate::Sharing;
use crate::kernels::MAX_ROWS;
use crate::parts::Parts;

/// The callback's blocks begin at multiples of this many columns.
pub const COLUMN_UNIT: usize = 16;
/// Claiming a task costs an atomic operation, so many small ones are claimed in groups.
const CLAIMS_PER_THREAD: usize = 64;

/// How each dimension is divided. Tasks are numbered with rows changing fastest.
#[derive(Clone, Copy)]
pub struct Grid {
    pub batches: usize,
    pub depth: Parts,
    pub columns: Parts,
    pub rows: Parts,
}

impl Grid {
    pub fn new(shape: &Shape, threads: usize) -> Grid {
        /// Fewer rows than this do not repay each thread's packing all columns.
        const FEWEST_WHOLE_ROWS: usize = 4 * MAX_ROWS;
        let depth = shape.depth_parts();
        let pass = shape.pass(depth.longest());
        let unit = COLUMN_UNIT.max(shape.core.tile_width());
        let row_tasks = shape.batches * (shape.rows / FEWEST_WHOLE_ROWS).max(1);
        let whole_rows = shape.wants_whole_rows() && depth.count == 1 && row_tasks >= threads;
        let columns = match whole_rows {
            true => Parts::whole(shape.columns),
            false => Parts::at_most(shape.columns, pass.columns, unit),
        };
        let passes =
            columns.longest().div_ceil(pass.columns) * depth.longest().div_ceil(pass.depth);
        let rows = match shape.wants_whole_columns() {
            true => Parts::whole(shape.rows),
            false => {
                Parts::at_most(shape.rows, shape.block_rows(columns.longest(), passes), MAX_ROWS)
            }
        };
        let cycles = |rows, columns| shape.block_cycles(rows, columns, depth.longest());
        let grid = Grid { batches: shape.batches, depth, columns, rows };
        grid.balanced(threads, cycles).refined(shape, threads)
    }

    /// This grid or a finer one, whichever the threads finish first, given the `cycles` of a block
    /// of so many rows and columns.
    pub fn balanced(self, threads: usize, cycles: impl Fn(usize, usize) -> f64) -> Grid {
        /// With so many tasks for each thread, one more or less hardly shows.
        const MANY_TURNS: usize = 8;
        let turns = |grid: &Grid| grid.tasks().div_ceil(threads);
        if self.tasks().is_multiple_of(threads) || turns(&self) > MANY_TURNS {
            return self;
        }
        let finer = (turns(&self)..=2 * turns(&self)).flat_map(|turns| {
            let blocks = turns * threads / (self.batches * self.depth.count);
            let counts = self.rows.count..=(blocks / self.columns.count).min(self.rows.units());
            counts.map(move |rows| Grid {
                rows: self.rows.in_parts(rows),
                columns: self.columns.in_parts(blocks / rows),
                ..self
            })
        });
        let time =
            |grid: &Grid| turns(grid) as f64 * cycles(grid.rows.longest(), grid.columns.longest());
        finer.min_by(|one, other| time(one).total_cmp(&time(other))).unwrap_or(self)
    }

    /// Cores differ in speed, by design or because they are shared. Smaller tasks let the faster
    /// ones take more, and cost about 2% at these sizes.
    fn refined(mut self, shape: &Shape, threads: usize) -> Grid {
        const TASKS_PER_THREAD: usize = 4;
        const FEWEST_COLUMNS: usize = 96;
        const FEWEST_CYCLES: f64 = 100_000.0;
        let can_halve =
            |parts: Parts, fewest| parts.units() > parts.count && parts.longest() >= 2 * fewest;
        while threads > 1
            && shape.method == Method::Packed
            && shape.rows >= SHORT_BLOCK
            && self.tasks() < TASKS_PER_THREAD * threads
            && shape.cycles > 2.0 * FEWEST_CYCLES * self.tasks() as f64
        {
            // More parts of the rows share the panels that a thread has packed.
            let shares_panels = self.rows.count > 1 || self.columns.units() == 1;
            if shares_panels && can_halve(self.rows, SHORT_BLOCK) {
                self.rows = self.rows.in_parts(2 * self.rows.count);
            } else if can_halve(self.columns, FEWEST_COLUMNS) {
                self.columns = self.columns.in_parts(2 * self.columns.count);
            } else {
                break;
            }
        }
        self
    }

    /// Whether a thread may get several blocks with the same part of the right operand.
    pub fn repeats_rhs(&self, shape: &Shape, threads: usize) -> bool {
        let is_shared = self.rows.count > 1 || shape.axes.batch.iter().any(|axis| axis.rhs == 0);
        is_shared && self.tasks() > threads
    }

    fn counts(&self) -> [usize; 4] {
        [self.batches, self.depth.count, self.columns.count, self.rows.count]
    }

    fn tasks(&self) -> usize {
        self.counts().iter().product()
    }

    /// The groups of tasks that `threads` claim.
    pub fn claims(&self, threads: usize) -> Parts {
        Parts::new(self.tasks(), threads * CLAIMS_PER_THREAD)
    }

    pub fn sharing(&self, cycles: f64, threads: usize) -> Sharing {
        let blocks = [Parts::singles(self.batches), self.depth, self.columns, self.rows];
        let groups = [self.claims(threads)];
        let claimed = if groups[0].count < self.tasks() { &groups[..] } else { &blocks };
        Sharing::of_parts(claimed, cycles, threads)
    }

    /// The batch, and the part of each other dimension, of task `number`.
    pub fn task(&self, mut number: usize) -> [usize; 4] {
        let mut task = [0; 4];
        for (index, count) in
            task.iter_mut().zip(self.counts()).rev().filter(|(_, count)| *count > 1)
        {
            (*index, number) = (number % count, number / count);
        }
        task
    }

    pub fn successor(&self, mut task: [usize; 4]) -> [usize; 4] {
        for (dimension, count) in self.counts().into_iter().enumerate().rev() {
            task[dimension] += 1;
            if task[dimension] < count || dimension == 0 {
                break;
            }
            task[dimension] = 0;
        }
        task
    }
}
