//! Estimates where a program spends its time, so that compile time is spent there too.

use downhaul_dialects::downhaul::Launch;
use downhaul_dialects::kernel::Kernel;
use downhaul_dialects::stablehlo::While;
use downhaul_ir::{Extent, Module};
use foldhash::{HashMap, HashSet};

use crate::analysis::entry_of;
use crate::cost::guess;
use crate::cost::vectors::Warmth;
use crate::routines;

/// How many trips a loop is assumed to make.
const TRIPS: f64 = 64.0;
/// Unoptimised code is about three times slower, so this share of the work costs about 1% of time.
const COLD_SHARE: f64 = 0.005;
/// With so little work, there is nothing for LLVM to improve.
const TRIVIAL_WORK: i64 = 8;

pub struct Heat<'m> {
    calls: HashMap<&'m str, f64>,
    program_work: f64,
    cold: HashSet<&'m str>,
}

impl<'m> Heat<'m> {
    /// `kernels` has the name of each, and the work of one call.
    pub fn of(module: &'m Module, kernels: impl Iterator<Item = (&'m str, Extent)>) -> Self {
        let (mut calls, mut program_work) = (HashMap::<&str, f64>::default(), 0.0);
        // No guess makes a kernel cold: it is compared only with the work of every run.
        let mut open_work = 0.0;
        entry_of(module).walk(&mut |op| {
            let Some(launch) = op.get::<Launch>() else { return };
            let times =
                TRIPS.powi(op.ancestors().filter(|outer| outer.is::<While>()).count() as i32);
            if let Some(kernel) = launch.kernel() {
                *calls.entry(kernel).or_default() += times;
            }
            let Some(routine) = launch.routine().and_then(|name| op.symbol(name)) else { return };
            let sum = if routines::is_open(routine) { &mut open_work } else { &mut program_work };
            *sum += times * routines::read(routine).work();
        });
        let total =
            |&(name, work): &(&str, Extent)| calls.get(name).unwrap_or(&0.0) * guess(work) as f64;
        let (open, mut kernels): (Vec<_>, Vec<_>) = kernels.partition(|kernel| kernel.1.is_open());
        open_work += open.iter().map(total).sum::<f64>();
        kernels.sort_by(|a, b| total(a).total_cmp(&total(b)));
        program_work += kernels.iter().map(total).sum::<f64>();
        let mut budget = COLD_SHARE * program_work;
        kernels.retain(|kernel| {
            budget -= total(kernel);
            budget >= 0.0 || kernel.1.is_at_most(TRIVIAL_WORK)
        });
        program_work += open_work;
        Self { cold: kernels.into_iter().map(|(name, _)| name).collect(), calls, program_work }
    }

    /// Of each nest of a kernel.
    pub fn warmth(&self, kernel: Kernel<'_>) -> Warmth {
        let calls = self.calls.get(kernel.sym_name()).unwrap_or(&0.0);
        Warmth {
            runs: calls * kernel.rows().map_or(1, guess) as f64,
            program_work: self.program_work,
            is_cold: self.is_cold(kernel.sym_name()),
        }
    }

    /// Whether a kernel is not worth optimising.
    pub fn is_cold(&self, kernel: &str) -> bool {
        self.cold.contains(kernel)
    }
}
