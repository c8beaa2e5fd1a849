//! Divides a contraction into tasks, each a block of one batch, and runs them on the pool.
//!
//! Tasks that share a part of the right operand are numbered consecutively, so a thread packs it
//! once. Normally a task delivers its own block. When the result is too small to occupy several
//! threads, tasks divide the depth too, or divide rows that the epilogue wants whole; they then
//! leave their sums in shared memory, and a second round adds and delivers them.

use std::ops::Range;
use std::slice;

use super::output::{Output, Place, padded_stride};
use super::prepacked::panel_width;
use super::product::{Block, Destination, Extents, Product, Worker, pass_extents};
use super::shape::{Method, Shape};
use super::walk::Walk;
use crate::kernels::{Kernels, MAX_ROWS, widest_tile};
use crate::library::{Job, RoutinePlan};
use crate::memory::{Needs, Region};
use crate::parts::{Parts, useful_threads};
use crate::simd::Scalar;
use crate::{Epilogue, Sharing};

/// The callback's blocks begin at multiples of this many columns.
const COLUMN_UNIT: usize = 16;
/// Claiming a task costs an atomic operation, so many small ones are claimed in groups.
pub const CLAIMS_PER_THREAD: usize = 64;
/// Each pass rounds the sums that it adds to, so their error grows with the number of passes.
pub const MOST_PASSES: usize = 256;

pub struct Driver<T: 'static> {
    product: Product<T>,
    output: Output<T>,
    exchanged: bool,
    grid: Grid,
    claims: Parts,
    cycles: f64,
    threads: usize,
    partial: Option<PartialSums<T>>,
}

/// How each dimension is divided. Tasks are numbered with rows changing fastest.
#[derive(Clone, Copy)]
struct Grid {
    batches: usize,
    depth: Parts,
    columns: Parts,
    rows: Parts,
}

/// A whole result for each part of the depth, and how the second round divides it.
struct PartialSums<T> {
    region: Region<T>,
    stride: Walk,
    rows: Parts,
    cycles: f64,
    threads: usize,
}

impl<T: Scalar> Driver<T> {
    pub fn new(
        shape: &Shape,
        kernels: &'static Kernels<T>,
        threads: usize,
        needs: &mut Needs,
    ) -> Driver<T> {
        let threads = useful_threads(shape.cycles, threads);
        let grid = Grid::new(shape, kernels, threads);
        let block = Extents {
            rows: grid.rows.longest(),
            columns: grid.columns.longest(),
            depth: grid.depth.longest(),
        };
        let divides_rows = wants_whole_rows(shape) && grid.columns.count > 1;
        let partial = (grid.depth.count > 1 || divides_rows).then(|| {
            let stride = padded_stride::<T>(shape.columns);
            let elements = grid.depth.count * shape.batches * shape.rows * stride;
            let cycles = elements as f64 / 2.0;
            let threads = useful_threads(cycles, threads);
            let count = if wants_whole_columns(shape) { 1 } else { threads };
            let (region, rows) = (needs.shared.reserve(elements), Parts::new(shape.rows, count));
            PartialSums { region, stride: Walk::strided(stride), rows, cycles, threads }
        });
        let delivered = match &partial {
            Some(partial) => {
                Extents { rows: partial.rows.longest(), columns: shape.columns, ..block }
            }
            None => block,
        };
        Driver {
            product: Product::new(shape, block, kernels, &mut needs.private),
            output: Output::new(shape, 2, delivered, &mut needs.private),
            exchanged: shape.exchanged,
            grid,
            claims: Parts::new(grid.tasks(), threads * CLAIMS_PER_THREAD),
            cycles: shape.cycles,
            threads,
            partial,
        }
    }

    /// Computes the blocks numbered `tasks`.
    unsafe fn compute(&self, job: &Job, tasks: Range<usize>, worker: &mut Worker<T>) {
        let (grid, product) = (&self.grid, &self.product);
        let operand = |index| {
            // SAFETY: a contraction has two inputs.
            unsafe { job.call.operand::<T>(index ^ usize::from(self.exchanged)) }
        };
        let mut task = grid.task(tasks.start);
        for _ in tasks {
            let [batch, split, column_part, row_part] = task;
            task = grid.successor(task);
            let next_rhs = (task[3] == 0 && task[0] < grid.batches).then(|| {
                let (depth, columns) = (grid.depth.get(task[1]), grid.columns.get(task[2]));
                product.rhs_element(product.rhs(operand(1), task[0]), depth.start, columns.start)
            });
            let (rows, columns) = (grid.rows.get(row_part), grid.columns.get(column_part));
            let (place, scratch) = (Place { batch, rows, columns }, worker.scratch);
            let mut compute = |target: Destination<T>| {
                let block = Block {
                    lhs: product.lhs(operand(0), batch),
                    rhs: product.rhs(operand(1), batch),
                    rows: place.rows.clone(),
                    columns: place.columns.clone(),
                    depth: grid.depth.get(split),
                    target,
                    next_rhs,
                };
                // SAFETY: the grid's blocks are the ones planned for, and no two overlap.
                unsafe { product.compute(&block, worker) }
            };
            match &self.partial {
                Some(partial) => {
                    let origin = self.partial_row(partial, job, split, batch, 0);
                    let origin = origin.wrapping_add(place.columns.start);
                    compute(Destination { origin, rows: &partial.stride });
                }
                // SAFETY: as above.
                None => unsafe { self.output.produce(&job.call, scratch, &place, compute) },
            }
        }
    }

    fn partial_row(
        &self,
        partial: &PartialSums<T>,
        job: &Job,
        split: usize,
        batch: usize,
        row: usize,
    ) -> *mut T {
        let row = (split * self.grid.batches + batch) * self.grid.rows.total + row;
        partial.region.at(job.scratch.shared).wrapping_offset(partial.stride.at(row))
    }

    /// Adds the partial sums of some rows, as a tree, and delivers them.
    unsafe fn finish(&self, partial: &PartialSums<T>, job: &Job, task: usize, scratch: *mut u8) {
        let (batch, rows) =
            (task / partial.rows.count, partial.rows.get(task % partial.rows.count));
        let columns = self.grid.columns.total;
        // SAFETY: the first round filled these rows, and no other task of this one has them.
        unsafe {
            for row in rows.clone() {
                let of_split = |split| self.partial_row(partial, job, split, batch, row);
                // Going down, each part has received the later ones of its group before it is added.
                for split in (1..self.grid.depth.count).rev() {
                    let sums = slice::from_raw_parts_mut(of_split(split & (split - 1)), columns);
                    let more = slice::from_raw_parts(of_split(split), columns);
                    sums.iter_mut().zip(more).for_each(|(sum, &more)| *sum = *sum + more);
                }
            }
            let tile = self.partial_row(partial, job, 0, batch, rows.start);
            let place = Place { batch, rows, columns: 0..columns };
            self.output.deliver(
                &job.call,
                scratch,
                &place,
                tile,
                partial.stride.run.stride as usize,
            );
        }
    }
}

impl<T: Scalar> RoutinePlan for Driver<T> {
    unsafe fn run(&self, job: &Job) {
        job.pool.run(self.claims.count, self.threads, |claims| {
            let mut worker = Worker::new(job.scratch.private(claims.thread));
            // SAFETY: guaranteed by the caller; each task is claimed once.
            claims.for_each(|claim| unsafe {
                self.compute(job, self.claims.get(claim), &mut worker)
            });
        });
        if let Some(partial) = &self.partial {
            job.pool.run(self.grid.batches * partial.rows.count, partial.threads, |tasks| {
                let scratch = job.scratch.private(tasks.thread);
                // SAFETY: as above.
                tasks.for_each(|task| unsafe { self.finish(partial, job, task, scratch) });
            });
        }
    }

    fn sharing(&self) -> Sharing {
        let Grid { batches, depth, columns, rows } = self.grid;
        let batches = Parts::singles(batches);
        let blocks = match self.claims.count < self.claims.total {
            true => Sharing::of_parts(&[self.claims], self.cycles, self.threads),
            false => Sharing::of_parts(&[batches, depth, columns, rows], self.cycles, self.threads),
        };
        self.partial.iter().fold(blocks, |blocks, partial| {
            blocks.then(Sharing::of_parts(
                &[batches, partial.rows],
                partial.cycles,
                partial.threads,
            ))
        })
    }
}

fn wants_whole_rows(shape: &Shape) -> bool {
    shape.axes.epilogue == Epilogue::Rows && !shape.exchanged
}

fn wants_whole_columns(shape: &Shape) -> bool {
    shape.axes.epilogue != Epilogue::None && shape.exchanged
}

/// The most rows in a block that has `columns`, all of which are computed in `passes`.
pub fn block_rows<T>(shape: &Shape, columns: usize, passes: usize) -> usize {
    /// Enough strips to hide fetching the next pass, and few enough to keep their sums in cache.
    const ROWS: usize = 192;
    /// A block that takes one pass has nothing to fetch, and can fit the first-level cache.
    const SMALL_BYTES: usize = 24 << 10;
    const LARGE_BYTES: usize = 512 << 10;
    let fitting = |bytes: usize| bytes / size_of::<T>() / columns;
    match shape.method {
        Method::Direct | Method::Dots => shape.rows,
        Method::Packed if passes == 1 && shape.rows > ROWS => {
            fitting(SMALL_BYTES).clamp(48, 4 * ROWS)
        }
        Method::Packed | Method::Prepacked => fitting(LARGE_BYTES).clamp(48, ROWS),
    }
}

impl Grid {
    fn new<T>(shape: &Shape, kernels: &Kernels<T>, threads: usize) -> Grid {
        /// Fewer rows than this do not repay a second copy of the panels.
        const MIN_ROWS: usize = 4 * MAX_ROWS;
        let depth = split_depth(shape, kernels);
        let pass = pass_extents(shape, depth.longest(), kernels);
        let unit = COLUMN_UNIT.max(match shape.method {
            Method::Prepacked => panel_width(shape, kernels),
            _ => widest_tile(kernels.registers, MAX_ROWS) * kernels.lanes,
        });
        let row_tasks = shape.batches * (shape.rows / MIN_ROWS).max(1);
        let whole_rows = wants_whole_rows(shape) && depth.count == 1 && row_tasks >= threads;
        let widest = if whole_rows { shape.columns } else { pass.columns };
        let columns = Parts::at_most(shape.columns, widest, unit);
        let passes =
            columns.longest().div_ceil(pass.columns) * depth.longest().div_ceil(pass.depth);
        let tallest = match wants_whole_columns(shape) {
            true => shape.rows,
            false => block_rows::<T>(shape, columns.longest(), passes),
        };
        let rows = Parts::at_most(shape.rows, tallest, MAX_ROWS);
        let mut grid = Grid { batches: shape.batches, depth, columns, rows };

        // Divide further until the threads get equal shares.
        while !grid.tasks().is_multiple_of(threads) && grid.tasks() < 8 * threads {
            let columns = Parts::aligned(shape.columns, grid.columns.count + 1, unit);
            let rows = Parts::aligned(shape.rows, grid.rows.count + 1, MAX_ROWS);
            let by_columns = !whole_rows && columns.count > grid.columns.count;
            let by_rows = !wants_whole_columns(shape)
                && rows.count > grid.rows.count
                && (rows.longest() >= MIN_ROWS || !by_columns);
            if by_rows && (!by_columns || grid.rows.longest() > grid.columns.longest()) {
                grid.rows = rows;
            } else if by_columns {
                grid.columns = columns;
            } else {
                break;
            }
        }
        grid.refine(shape, unit, whole_rows, threads)
    }

    /// Cores differ in speed, by design or because they are shared. Smaller tasks let the faster
    /// ones take more, and cost about 2% at these sizes.
    fn refine(mut self, shape: &Shape, unit: usize, whole_rows: bool, threads: usize) -> Grid {
        const TASKS_PER_THREAD: usize = 4;
        const FEWEST_COLUMNS: usize = 96;
        const FEWEST_ROWS: usize = 48;
        const FEWEST_CYCLES: f64 = 100_000.0;
        while threads > 1
            && shape.method == Method::Packed
            && shape.rows >= FEWEST_ROWS
            && self.tasks() < TASKS_PER_THREAD * threads
            && shape.cycles > 2.0 * FEWEST_CYCLES * self.tasks() as f64
        {
            // More parts of the rows share the panels that a thread has packed.
            let shares_panels = self.rows.count > 1 || whole_rows;
            if shares_panels && self.rows.longest() >= 2 * FEWEST_ROWS {
                self.rows = Parts::aligned(shape.rows, 2 * self.rows.count, MAX_ROWS);
            } else if !whole_rows && self.columns.longest() >= 2 * FEWEST_COLUMNS {
                self.columns = Parts::aligned(shape.columns, 2 * self.columns.count, unit);
            } else {
                break;
            }
        }
        self
    }

    fn counts(&self) -> [usize; 4] {
        [self.batches, self.depth.count, self.columns.count, self.rows.count]
    }

    fn tasks(&self) -> usize {
        self.counts().iter().product()
    }

    /// The batch, and the part of each other dimension, of task `number`.
    fn task(&self, mut number: usize) -> [usize; 4] {
        let mut task = [0; 4];
        for (index, count) in task.iter_mut().zip(self.counts()).rev().filter(|it| it.1 > 1) {
            (*index, number) = (number % count, number / count);
        }
        task
    }

    fn successor(&self, mut task: [usize; 4]) -> [usize; 4] {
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

/// Divides the depth of a product whose result offers little parallelism, or whose sums would take
/// too many passes. This changes their order, so it must not depend on how many threads there are.
fn split_depth<T>(shape: &Shape, kernels: &Kernels<T>) -> Parts {
    const WANTED_TASKS: usize = 16;
    const ENOUGH_TASKS: usize = 4;
    /// Each part has enough steps and enough work to make adding it up negligible.
    const MIN_DEPTH: usize = 256;
    const MIN_CYCLES: f64 = 30_000.0;
    let columns_per_task = match shape.method {
        Method::Packed | Method::Prepacked => 128,
        Method::Direct => usize::MAX,
        Method::Dots => 16,
    };
    let tasks =
        shape.batches * (shape.rows / 96).max(1) * (shape.columns / columns_per_task).max(1);
    let affordable = (shape.depth / MIN_DEPTH).min((shape.cycles / MIN_CYCLES) as usize);
    let count = if tasks < ENOUGH_TASKS { affordable.clamp(1, WANTED_TASKS / tasks) } else { 1 };
    let passes = shape.depth.div_ceil(pass_extents(shape, shape.depth, kernels).depth);
    Parts::aligned(shape.depth, passes.div_ceil(MOST_PASSES).max(1 << count.ilog2()), 16)
}
