//! Runs the copy of a program that times each of its steps.

use std::time::{Duration, Instant};

use downhaul_compiler::Compiled;
use downhaul_target::Target;

use crate::compile::codegen::Lowered;
use crate::run::signature;
use crate::{Options, Result, Signature, Tensor};

const MEASURE: Duration = Duration::from_secs(1);
const LEAST_RUNS: usize = 3;
const MOST_RUNS: usize = 101;

pub struct Profile {
    /// For each step, the median over the runs of the time of all its calls in a run.
    pub nanoseconds: Vec<u64>,
    pub calls: Vec<u64>,
    /// What the library's routines hold besides the arena, for all threads.
    pub scratch_bytes: usize,
}

impl Profile {
    pub fn measure(
        timed: Compiled,
        target: Target,
        options: &Options,
        inputs: &[Tensor],
        steps: usize,
    ) -> Result<Self> {
        let signature = Signature::from(timed.signature);
        signature::check("input", signature.inputs(), inputs)?;
        inputs.iter().try_for_each(Tensor::validate)?;
        let results = signature.outputs().iter().map(|it| Tensor::zeroed(it.ty().clone()));
        let mut outputs = results.collect::<Result<Vec<_>, _>>()?;

        let native = Lowered::new(timed.module, target)?.load(options)?;
        let mut run = || -> Result<Vec<[u64; 2]>> {
            outputs.push(Tensor::from_slice([steps + 1, 2], &vec![0u64; 2 * (steps + 1)])?);
            native.run_tensors(inputs, &mut outputs, &[])?;
            let counters = outputs.pop().expect("it was pushed above");
            Ok(counters.as_slice().expect("it holds u64").as_chunks().0[1..].to_vec())
        };
        // The first run also plans the routines and touches fresh memory.
        let calls = run()?.iter().map(|&[_, calls]| calls).collect();
        let (mut runs, deadline) = (Vec::new(), Instant::now() + MEASURE);
        while runs.len() < LEAST_RUNS || (runs.len() < MOST_RUNS && Instant::now() < deadline) {
            runs.push(run()?);
        }
        let median = |step: usize| {
            let mut times: Vec<u64> = runs.iter().map(|run| run[step][0]).collect();
            *times.select_nth_unstable(runs.len() / 2).1
        };
        let nanoseconds = (0..steps).map(median).collect();
        Ok(Self { nanoseconds, calls, scratch_bytes: native.scratch_bytes() })
    }

    /// In nanoseconds.
    pub fn total(&self) -> f64 {
        self.nanoseconds.iter().sum::<u64>() as f64
    }
}
