//! `downhaul bench`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::json;

use super::job::{self, Execution, Program};
use super::{Format, progress, terminal};
use crate::Result;

/// Time the compilation and the runs of a program
///
/// Compile time runs from the program's text to code. After a warm-up, the program is
/// timed for at least three runs, each of which starts from the inputs and overwrites the same
/// outputs.
#[derive(clap::Args)]
pub struct Bench {
    #[command(flatten)]
    program: Program,

    /// Save the results of the last timed run to this .safetensors or .npz file
    #[arg(long, value_name = "FILE")]
    outputs: Option<PathBuf>,

    #[command(flatten)]
    execution: Execution,

    /// How long to time the runs; the warm-up takes a fifth as long
    #[arg(long, default_value = "1", value_parser = period)]
    seconds: Duration,

    /// How to write the times
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

const LEAST_RUNS: usize = 3;

impl Bench {
    pub fn run(self) -> Result<()> {
        let mut data = self.program.read_data()?;
        let start = Instant::now();
        let opened = self.program.open(&mut data)?;
        let (executable, inputs) = self.program.start(opened, &data, self.execution.options())?;
        let compile = start.elapsed();
        job::guard(&data, self.outputs.as_deref(), &executable)?;
        let mut outputs = executable.run(&inputs)?;
        let first_result = start.elapsed();

        progress::show("timing");
        let mut run = || executable.run_into(&inputs, &mut outputs);
        sample(&mut run, self.seconds / 5, 1)?;
        let mut times = sample(&mut run, self.seconds, LEAST_RUNS)?;
        if let Some(path) = &self.outputs {
            job::save(path, &executable, outputs)?;
        }

        let (runs, least) = (times.len(), *times.select_nth_unstable(0).1);
        let median = (*times.select_nth_unstable(runs / 2).1
            + *times.select_nth_unstable((runs - 1) / 2).1)
            / 2;
        terminal::print(&match self.format {
            Format::Text => format!(
                "compile       {compile:.3?}\nfirst result  {first_result:.3?}\n\
                 run           {median:.3?} (the median of {runs} runs; the fastest took {least:.3?})\n"
            ),
            Format::Json => {
                let ms = |time: Duration| time.as_nanos() as f64 / 1e6;
                let report = json!({
                    "compile_ms": ms(compile),
                    "first_result_ms": ms(first_result),
                    "median_ms": ms(median),
                    "min_ms": ms(least),
                    "runs": runs,
                });
                format!("{report:#}\n")
            }
        })
    }
}

fn period(seconds: &str) -> std::result::Result<Duration, &'static str> {
    let period = seconds.parse().ok().and_then(|number| Duration::try_from_secs_f64(number).ok());
    period.ok_or("expected a number of seconds, such as 0.5")
}

/// The time of each run, over at least `period` and at least `least` runs.
fn sample(
    run: &mut impl FnMut() -> Result<()>,
    period: Duration,
    least: usize,
) -> Result<Vec<Duration>> {
    let (mut times, begun) = (Vec::new(), Instant::now());
    loop {
        let start = Instant::now();
        run()?;
        let end = Instant::now();
        times.push(end - start);
        if end - begun >= period && times.len() >= least {
            return Ok(times);
        }
    }
}
