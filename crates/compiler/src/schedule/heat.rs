//! Estimates where a program spends its time, so that compile time is spent there too.

use downhaul_dialects::downhaul::Launch;
use downhaul_dialects::kernel::Kernel;
use downhaul_dialects::stablehlo::While;
use downhaul_ir::Module;
use foldhash::{HashMap, HashSet};

use crate::analysis::entry_of;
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
    pub fn of(module: &'m Module, kernels: impl Iterator<Item = (&'m str, i64)>) -> Self {
        let (mut calls, mut program_work) = (HashMap::<&str, f64>::default(), 0.0);
        entry_of(module).walk(&mut |op| {
            let Some(launch) = op.get::<Launch>() else { return };
            let times =
                TRIPS.powi(op.ancestors().filter(|outer| outer.is::<While>()).count() as i32);
            if let Some(kernel) = launch.kernel() {
                *calls.entry(kernel).or_default() += times;
            }
            program_work += times * routines::called_by(op).map_or(0.0, |routine| routine.work());
        });
        let total = |&(name, work): &(&str, i64)| calls.get(name).unwrap_or(&0.0) * work as f64;
        let mut kernels = Vec::from_iter(kernels);
        kernels.sort_by(|a, b| total(a).total_cmp(&total(b)));
        program_work += kernels.iter().map(total).sum::<f64>();
        let mut budget = COLD_SHARE * program_work;
        kernels.retain(|kernel| {
            budget -= total(kernel);
            budget >= 0.0 || kernel.1 <= TRIVIAL_WORK
        });
        Self { cold: kernels.into_iter().map(|(name, _)| name).collect(), calls, program_work }
    }

    /// Of each nest of a kernel.
    pub fn warmth(&self, kernel: Kernel<'_>) -> Warmth {
        let calls = self.calls.get(kernel.sym_name()).unwrap_or(&0.0);
        Warmth {
            runs: calls * kernel.rows().unwrap_or(1) as f64,
            program_work: self.program_work,
            is_cold: self.is_cold(kernel.sym_name()),
        }
    }

    /// Whether a kernel is not worth optimising.
    pub fn is_cold(&self, kernel: &str) -> bool {
        self.cold.contains(kernel)
    }
}
