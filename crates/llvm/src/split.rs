//! Divides a module's definitions into jobs, each of which becomes one object, and runs them.
//!
//! Every job pays for a context and a pipeline of passes, so there are few of them. The division
//! depends only on the module and the number of threads, never on timing.

use std::cmp::Reverse;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use downhaul_dialects::llvm::Func;
use downhaul_ir::{Op, Region};

use crate::generator::Effort;

pub struct Job<'m> {
    pub definitions: Vec<Op<'m>>,
    pub effort: Effort,
    /// In units of the time that one op takes at full effort.
    cost: usize,
}

/// What a function costs before its first op.
const FUNCTION_COST: usize = 25;
/// How many ops the least effort compiles in the time of one at full effort.
const SPEEDUP: usize = 4;
/// A job that is smaller than this does not repay its own setup.
const SMALLEST_JOB: usize = 40;
/// Costs are estimates, so long compilations are cut finer than one job for each thread.
const LARGEST_JOB: usize = 2000;

/// The jobs, costliest first.
pub fn plan(definitions: Vec<Op<'_>>, threads: usize) -> Vec<Job<'_>> {
    let (mut full, mut least) = (Vec::new(), Job::new(Effort::Least));
    for op in definitions {
        let blocks = op.regions().flat_map(Region::blocks);
        let size = FUNCTION_COST + blocks.map(|block| block.ops().len()).sum::<usize>();
        match op.get::<Func>() {
            Some(function) if !function.optimize_none() => full.push((op, size)),
            _ => least.add(op, size / SPEEDUP),
        }
    }
    full.sort_by_key(|&(_, cost)| Reverse(cost));
    let total: usize = full.iter().map(|(_, cost)| cost).sum();
    let rounds = if threads > 1 { total.div_ceil(threads.saturating_mul(LARGEST_JOB)) } else { 1 };
    let count = (threads * rounds).min(total / SMALLEST_JOB).max(1);
    let mut jobs: Vec<Job> = (0..count).map(|_| Job::new(Effort::Full)).collect();
    for (op, cost) in full {
        jobs.iter_mut().min_by_key(|job| job.cost).expect("there is a job").add(op, cost);
    }
    jobs.push(least);
    jobs.retain(|job| !job.definitions.is_empty());
    jobs.sort_by_key(|job| Reverse(job.cost));
    jobs
}

impl<'m> Job<'m> {
    fn new(effort: Effort) -> Self {
        Self { definitions: Vec::new(), effort, cost: 0 }
    }

    fn add(&mut self, definition: Op<'m>, cost: usize) {
        self.definitions.push(definition);
        self.cost += cost;
    }
}

/// Runs the jobs in order, on this thread and at most `threads - 1` others.
pub fn run<T: Send + Sync, E: Send + Sync>(
    jobs: &[Job<'_>],
    threads: usize,
    compile: impl Fn(&Job<'_>) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let outcomes: Vec<OnceLock<_>> = jobs.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(job) = jobs.get(index) else { return };
            outcomes[index].get_or_init(|| compile(job));
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads.min(jobs.len()) {
            // If the system refuses a thread, the others take its jobs.
            drop(thread::Builder::new().spawn_scoped(scope, work));
        }
        work();
    });
    outcomes.into_iter().map(|outcome| outcome.into_inner().expect("every job has run")).collect()
}
