//! Estimates where a program spends its time, so that compile time is spent there too.

use downhaul_dialects::downhaul::Launch;
use downhaul_dialects::stablehlo::While;
use downhaul_ir::Module;
use foldhash::HashMap;

use crate::routines;

/// How many trips a loop is assumed to make.
const TRIPS: f64 = 64.0;
/// Unoptimised code is about three times slower, so this share of the work costs about 1% of time.
const COLD_SHARE: f64 = 0.005;
/// With so little work, there is nothing for LLVM to improve.
const TRIVIAL_WORK: i64 = 8;

pub struct Heat<'m> {
    calls: HashMap<&'m str, f64>,
    library_work: f64,
}

impl<'m> Heat<'m> {
    pub fn of(module: &'m Module) -> Self {
        let mut heat = Self { calls: HashMap::default(), library_work: 0.0 };
        crate::analysis::entry_of(module).walk(&mut |op| {
            let Some(launch) = op.get::<Launch>() else { return };
            let calls =
                TRIPS.powi(op.ancestors().filter(|outer| outer.is::<While>()).count() as i32);
            if let Some(kernel) = launch.kernel() {
                *heat.calls.entry(kernel).or_default() += calls;
            }
            heat.library_work +=
                calls * routines::called_by(op).map_or(0.0, |routine| routine.work());
        });
        heat
    }

    pub fn calls(&self, kernel: &str) -> f64 {
        self.calls.get(kernel).copied().unwrap_or(0.0)
    }

    /// Given the work of one call of each kernel, those that are not worth optimising.
    pub fn cold(&self, mut kernels: Vec<(&'m str, i64)>) -> Vec<&'m str> {
        let total = |&(name, work): &(&str, i64)| self.calls(name) * work as f64;
        kernels.sort_by(|a, b| total(a).total_cmp(&total(b)));
        let mut budget = COLD_SHARE * (self.library_work + kernels.iter().map(total).sum::<f64>());
        kernels.retain(|kernel| {
            budget -= total(kernel);
            budget >= 0.0 || kernel.1 <= TRIVIAL_WORK
        });
        kernels.into_iter().map(|(name, _)| name).collect()
    }
}
