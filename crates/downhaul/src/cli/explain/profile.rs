//! Runs the copy of a program that times each of its steps.

use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use downhaul_compiler::Compiled;
use downhaul_runtime::Team;
use downhaul_target::Target;

use crate::compile::codegen::Lowered;
use crate::run::{Native, Share};
use crate::{Options, Result, Signature, Tensor};

const MEASURE: Duration = Duration::from_secs(1);
const LEAST_RUNS: usize = 3;
const MOST_RUNS: usize = 101;

/// How often a program may be run to time it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Runs {
    /// It has effects.
    One,
    Many,
}

pub struct Profile {
    /// For each step, the median over the runs of the time of all its calls in a run.
    pub nanoseconds: Vec<u64>,
    pub calls: Vec<u64>,
    /// What the library's routines hold besides the arena, for all threads.
    pub scratch_bytes: usize,
}

/// What a program is timed on.
#[derive(Clone, Copy)]
pub enum Inputs<'a> {
    Whole(&'a [Tensor]),
    /// One for each device.
    Shares(&'a [Share]),
}

pub struct Timer {
    native: Native,
    /// Of one device.
    signature: Signature,
    /// For each device. They are shared, so no run overwrites them.
    inputs: Vec<Vec<Tensor>>,
    /// The last output of each holds its counters.
    shares: Vec<Share>,
}

impl Timer {
    pub fn new(
        timed: Compiled,
        target: Target,
        options: &Options,
        given: Inputs<'_>,
    ) -> Result<Self> {
        let whole = Signature::from(timed.signature);
        let inputs = match given {
            Inputs::Whole(inputs) => {
                whole.check_inputs(inputs)?;
                Vec::from_iter(whole.deal(inputs)?.into_iter().map(|share| share.inputs))
            }
            Inputs::Shares(shares) => shares.iter().map(|share| share.inputs.clone()).collect(),
        };
        let signature = whole.of_parts();
        let share = |inputs: &Vec<Tensor>| {
            signature.check_inputs(inputs)?;
            let results =
                signature.outputs().iter().map(|result| Tensor::zeroed(result.ty().clone()));
            Ok(Share { inputs: inputs.clone(), outputs: results.collect::<Result<_, _>>()? })
        };
        let shares = inputs.iter().map(share).collect::<Result<_>>()?;
        let native = Lowered::new(timed.module, target)?.load(options)?;
        native.check_against(&signature)?;
        Ok(Self { native, signature, inputs, shares })
    }

    pub fn measure(&mut self, threads: usize, allowed: Runs) -> Result<Profile> {
        self.native.use_threads(threads);
        let mut runs = vec![self.run()?];
        let calls = Vec::from_iter(runs[0].iter().map(|&[_, calls]| calls));
        if allowed == Runs::Many {
            // The first run also plans the routines and touches fresh memory.
            runs.clear();
            let deadline = Instant::now() + MEASURE;
            while runs.len() < LEAST_RUNS || (runs.len() < MOST_RUNS && Instant::now() < deadline) {
                runs.push(self.run()?);
            }
        }
        let median = |step: usize| {
            let mut times: Vec<u64> = runs.iter().map(|run| run[step][0]).collect();
            *times.select_nth_unstable(runs.len() / 2).1
        };
        let nanoseconds = (0..calls.len()).map(median).collect();
        Ok(Profile { nanoseconds, calls, scratch_bytes: self.native.scratch_bytes() })
    }

    /// The nanoseconds and the calls of each step, on the first device.
    fn run(&mut self) -> Result<Vec<[u64; 2]>> {
        let (Self { native, signature, inputs, shares }, stop) = (self, &AtomicBool::new(false));
        let counters = signature.outputs().len() - 1;
        shares.iter_mut().for_each(|share| share.outputs[counters].bytes_mut().fill(0));
        match &mut shares[..] {
            [Share { inputs, outputs }] => native.run_reusing(signature, inputs, outputs, stop),
            all => native.run_shares(
                signature,
                Team::local(&Vec::from_iter(0..inputs.len())),
                all,
                stop,
            ),
        }?;
        Ok(shares[0].outputs[counters].as_slice().expect("it holds u64").as_chunks().0[1..]
            .to_vec())
    }
}

impl Profile {
    /// In nanoseconds.
    pub fn total(&self) -> f64 {
        self.nanoseconds.iter().sum::<u64>() as f64
    }
}
