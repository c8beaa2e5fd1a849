//! Divides a product with panels into blocks, for the caches and for the threads.
//!
//! A block's rows stay in the second-level cache while panels stream past them. Columns change
//! fastest from task to task, and a thread is dealt the same tasks on every call, so weights that
//! fit stay in its own cache. The depth is never divided among threads.

use std::ops::Range;

use super::super::output::{Output, Place, padded_stride};
use super::super::product::{Destination, Extents};
use super::super::walk::Walk;
use super::sweeps::{MOST_ROWS, Sweeps};
use crate::library::{Job, RoutinePlan};
use crate::memory::{Needs, Region};
use crate::parts::{Parts, useful_threads};
use crate::processor::{CacheBudget, Processor};
use crate::routine::extent;
use crate::simd::Scalar;
use crate::{Element, Epilogue, Operand, Prepacked, Sharing};

/// `T` is a type of the size of the sums, which are only moved here.
pub struct PanelProduct<T> {
    sweeps: Sweeps,
    output: Output<T>,
    /// The positions of the rows and of the panels among the operands.
    operands: [usize; 2],
    batches: usize,
    rows: Parts,
    columns: Parts,
    /// Room for the whole result, if tasks divide what the epilogue wants whole, and its row stride.
    whole: Option<(Region<T>, Walk)>,
    /// The rows and the columns of what is then delivered.
    delivered: [Parts; 2],
    claims: Parts,
    cycles: f64,
    threads: usize,
}

impl<T: Scalar> PanelProduct<T> {
    pub fn new(
        product: &Prepacked,
        processor: Processor,
        threads: usize,
        needs: &mut Needs,
    ) -> Self {
        const CLAIMS_PER_THREAD: usize = 64;
        let (axes, layout) = (product.contraction.with_right(product.operand), product.layout());
        let (batches, exchanged) = (extent(&axes.batch), product.operand == Operand::Lhs);
        let sweeps = Sweeps::new(&axes, layout, processor, &mut needs.private);
        let cycles = batches as f64 * sweeps.cycles();
        let threads = useful_threads(cycles, threads);
        let wants_rows = axes.epilogue == Epilogue::Rows && !exchanged;
        let wants_columns = axes.epilogue != Epilogue::None && exchanged;

        let [mut rows, mut columns] = for_caches(&sweeps, processor.caches);
        if wants_rows && batches * rows.total >= threads * FEWEST_WHOLE_ROWS {
            let tallest = processor.caches.l2 / 2 / (columns.total * size_of::<T>());
            let count = rows.count.max(rows.total.div_ceil(tallest.max(FEWEST_WHOLE_ROWS)));
            (rows, columns) = (rows.in_parts(count), Parts::whole(columns.total));
        }
        if wants_columns && rows.total <= MOST_ROWS {
            rows = Parts::whole(rows.total);
        }
        let [rows, columns] = for_threads(&sweeps, [rows, columns], batches, (cycles, threads));

        let is_divided = (wants_rows && columns.count > 1) || (wants_columns && rows.count > 1);
        let delivered = match is_divided {
            true if wants_rows => [Parts::new(rows.total, threads), Parts::whole(columns.total)],
            true => [Parts::whole(rows.total), columns],
            false => [rows, columns],
        };
        let stride = padded_stride::<T>(columns.total);
        let block =
            Extents { rows: delivered[0].longest(), columns: delivered[1].longest(), depth: 0 };
        // Kernels store whole panels.
        let must_stage = !layout.columns.is_multiple_of(layout.width());
        let out = if axes.element == Element::ScaledI8 { 4 } else { 2 };
        PanelProduct {
            output: Output::new(&axes, (exchanged, must_stage), out, block, &mut needs.private),
            operands: if exchanged { [1, 0] } else { [0, 1] },
            whole: is_divided.then(|| {
                (needs.shared.reserve(batches * rows.total * stride), Walk::strided(stride))
            }),
            claims: Parts::new(batches * rows.count * columns.count, threads * CLAIMS_PER_THREAD),
            sweeps,
            batches,
            rows,
            columns,
            delivered,
            cycles,
            threads,
        }
    }

    unsafe fn compute(&self, job: &Job, scratch: *mut u8, tasks: Range<usize>) {
        for task in tasks {
            let place = place(task, [self.rows, self.columns]);
            // SAFETY: guaranteed by the caller. The blocks are those planned for, and none overlap.
            unsafe {
                let compute = |target: Destination<T>| {
                    let out = |row| target.row(row).cast();
                    self.sweeps.compute(&job.call, self.operands, &place, out, scratch);
                };
                match &self.whole {
                    Some(whole) => compute(self.within(whole, job, &place)),
                    None => self.output.produce(&job.call, scratch, &place, compute),
                }
            }
        }
    }

    fn within<'a>(
        &self,
        (region, stride): &'a (Region<T>, Walk),
        job: &Job,
        place: &Place,
    ) -> Destination<'a, T> {
        let first =
            region.at(job.scratch.shared).wrapping_offset(stride.at(place.batch * self.rows.total));
        Destination { origin: first.wrapping_add(place.columns.start), rows: stride }
    }
}

/// With fewer rows in a block, reading all of the weights for them shows.
const FEWEST_WHOLE_ROWS: usize = 24;

fn place(task: usize, [rows, columns]: [Parts; 2]) -> Place {
    let (outer, columns) = (task / columns.count, columns.get(task % columns.count));
    Place { batch: outer / rows.count, rows: rows.get(outer % rows.count), columns }
}

/// The rows and the columns of blocks whose sums are still in cache when they are delivered.
fn for_caches(sweeps: &Sweeps, caches: CacheBudget) -> [Parts; 2] {
    /// Shorter stretches of a result are written more slowly.
    const FEWEST_COLUMNS: usize = 256;
    let (layout, [height, width]) = (sweeps.layout, sweeps.tile());
    let sum_bytes = layout.element.bytes();
    let cached = (caches.l2 / 2 / sweeps.row_bytes()).clamp(FEWEST_WHOLE_ROWS, MOST_ROWS);
    // Only weights that come from further away need many rows to repay the wait.
    let tallest = match layout.bytes() <= caches.l2 / 4 && !sweeps.widens() {
        true => (caches.l1 / 2 / sum_bytes / layout.columns.min(FEWEST_COLUMNS))
            .clamp(FEWEST_WHOLE_ROWS, cached),
        false => cached,
    };
    let rows = Parts::at_most(sweeps.rows, tallest / height * height, height);
    let widest = (caches.l1 / 2 / sum_bytes / rows.longest()).max(FEWEST_COLUMNS);
    [rows, Parts::at_most(layout.columns, widest, width)]
}

/// These blocks or smaller ones, whichever the threads finish first.
fn for_threads(
    sweeps: &Sweeps,
    [rows, columns]: [Parts; 2],
    batches: usize,
    (cycles, threads): (f64, usize),
) -> [Parts; 2] {
    /// Smaller tasks let faster cores take more, as long as claiming one is a small part of it.
    const TASK_CYCLES: f64 = 20_000.0;
    const MOST_TURNS: usize = 8;
    let turns = ((cycles / TASK_CYCLES) as usize / threads).clamp(1, MOST_TURNS);
    let fewest = batches * rows.count * columns.count;
    if threads == 1 || fewest > MOST_TURNS * threads {
        return [rows, columns];
    }
    let blocks = (fewest.div_ceil(threads).max(turns) * threads).div_ceil(batches);
    let grids = (rows.count..=blocks.max(rows.count).min(rows.units())).map(|count| {
        [rows.in_parts(count), columns.in_parts(blocks.div_ceil(count).max(columns.count))]
    });
    let time = |[rows, columns]: &[Parts; 2]| {
        let share = (batches * rows.count * columns.count).div_ceil(threads);
        share as f64 * sweeps.block_cycles(rows.longest(), columns.longest())
    };
    grids.min_by(|one, other| time(one).total_cmp(&time(other))).unwrap_or([rows, columns])
}

impl<T: Scalar> RoutinePlan for PanelProduct<T> {
    unsafe fn run(&self, job: &Job) {
        job.pool.run(self.claims.count, self.threads, |claims| {
            let scratch = job.scratch.private(claims.thread);
            // SAFETY: guaranteed by the caller; each task is claimed once.
            claims.for_each(|claim| unsafe { self.compute(job, scratch, self.claims.get(claim)) });
        });
        let Some(whole) = &self.whole else { return };
        let count = self.batches * self.delivered[0].count * self.delivered[1].count;
        job.pool.run(count, self.threads, |tasks| {
            let scratch = job.scratch.private(tasks.thread);
            for place in tasks.map(|task| place(task, self.delivered)) {
                let tile = self.within(whole, job, &place).row(place.rows.start);
                // SAFETY: the first round filled this block, and no other task of this one has it.
                unsafe {
                    self.output.deliver(
                        &job.call,
                        scratch,
                        &place,
                        tile,
                        whole.1.run.stride as usize,
                    )
                };
            }
        });
    }

    fn sharing(&self) -> Sharing {
        let blocks = [Parts::singles(self.batches), self.rows, self.columns];
        let claimed =
            if self.claims.count < self.claims.total { &[self.claims][..] } else { &blocks };
        Sharing::of_parts(claimed, self.cycles, self.threads)
    }
}
