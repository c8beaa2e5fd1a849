//! What a program costs: as the compiler counts it, and step by step as it runs.

use std::sync::atomic::AtomicBool;
use std::time::Instant;

use downhaul_compiler::Compiled;
use downhaul_compiler::explain::{Explanation, Row, explain};
use downhaul_runtime::recording_laps;

use crate::compile::codegen::Lowered;
use crate::{Executable, Module, Options, Result, Tensor, cpu};

/// Sums over the steps. One in a loop or a branch counts once.
pub struct Cost {
    pub operations: f64,
    pub bytes: f64,
}

pub fn cost(module: &Module, options: &Options) -> Result<Cost> {
    let (Explanation { rows, .. }, _) = explained(module, options)?;
    let total = |each: fn(&Row) -> f64| {
        rows.iter().fold(0.0, |sum, row| sum + each(row) * row.steps.len() as f64)
    };
    Ok(Cost { operations: total(|row| row.operations), bytes: total(|row| row.bytes as f64) })
}

fn explained(module: &Module, options: &Options) -> Result<(Explanation, Compiled)> {
    let choices = options.for_compiler(module, cpu::default_target()?)?;
    Ok(explain(&module.ir, options.known(), &choices, None)?)
}

/// A program that notes when each of its steps ends.
pub struct Traced {
    /// Its last output holds the counters.
    executable: Executable,
    /// The name of each step, with those of the ops that it computes.
    pub steps: Vec<String>,
}

pub struct Span {
    pub step: usize,
    pub start: Instant,
    pub end: Instant,
}

impl Traced {
    pub fn new(module: &Module, options: &Options) -> Result<Self> {
        let (explanation, timed) = explained(module, options)?;
        let mut steps = vec![String::new(); explanation.steps];
        for row in &explanation.rows {
            let name = name_of(row);
            row.steps.iter().for_each(|&step| steps[step].clone_from(&name));
        }
        let native = Lowered::new(timed.module, cpu::default_target()?)?.load(options)?;
        Ok(Self { executable: Executable::native(timed.signature.into(), native)?, steps })
    }

    /// [`Executable::run_reusing_until`], and the first `most` steps that it takes.
    pub fn run(
        &self,
        inputs: &mut [Tensor],
        outputs: &mut Vec<Tensor>,
        stop: &AtomicBool,
        most: usize,
    ) -> (Result<()>, Vec<Span>) {
        let counters = self.executable.signature().outputs().last().expect("it has counters");
        let (outcome, laps) = recording_laps(most + 1, || {
            outputs.push(Tensor::zeroed(counters.ty().clone())?);
            let outcome = self.executable.run_reusing_until(inputs, outputs, stop);
            outputs.pop();
            outcome
        });
        // Counter 0 starts the clock.
        let span = |laps: &[(usize, Instant)]| Span {
            step: laps[1].0 - 1,
            start: laps[0].1,
            end: laps[1].1,
        };
        (outcome, laps.windows(2).map(span).collect())
    }
}

fn name_of(row: &Row) -> String {
    const MOST_OPS: usize = 6;
    let mut ops = Vec::new();
    for source in row.sources.iter().filter(|source| !source.is_movement) {
        let op = source.op.rsplit('.').next().unwrap_or_default();
        if op != "constant" && ops.len() < MOST_OPS && !ops.contains(&op) {
            ops.push(op);
        }
    }
    if ops.is_empty() { row.name.clone() } else { format!("{} ({})", row.name, ops.join(", ")) }
}
