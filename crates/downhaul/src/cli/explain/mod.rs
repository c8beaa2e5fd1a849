//! `downhaul explain`

mod compiled;
mod page;
mod profile;
mod table;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use downhaul_compiler::explain::{Explanation, Row, explain};

use self::profile::Profile;
use super::job::{self, Job};
use super::source::Opened;
use super::switches::Switches;
use super::{progress, terminal};
use crate::{Error, Options, Result, cpu};

/// Show the kernels that a program compiles to, and where its time goes
///
/// Each row is a call of a kernel or a library routine, with its core, the bytes that it moves and
/// the ops that it computes. Repeated layers are folded. With `--inputs`, the program is also run
/// and each call is timed. Of a compiled program, it shows the signature and what it needs.
#[derive(clap::Args)]
pub struct Explain {
    #[command(flatten)]
    program: job::Program,

    /// Time the program on at most this many threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,

    /// Write a self-contained HTML page to this file instead of printing a table
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    #[command(flatten)]
    switches: Switches,
}

struct Report {
    title: String,
    program: Explanation,
    profile: Option<Profile>,
}

impl Explain {
    pub fn run(self) -> Result<()> {
        let mut data = self.program.read_data()?;
        let module = match self.program.open(&mut data)? {
            Opened::Module(module) => module,
            Opened::Compiled(_) if self.output.is_some() || self.program.inputs.is_some() => {
                let message = "a page or a profile needs the source of a compiled program";
                return Err(Error::new("format", message));
            }
            Opened::Compiled(program) => return terminal::print(&compiled::render(&program)),
        };
        data.guard(self.output.as_deref(), None)?;
        let options = Options { threads: self.threads, ..self.switches.options() };
        let Job { module, options, inputs } =
            self.program.job_for_compiling(module, &data, options)?;
        progress::show("compiling");
        let target = cpu::default_target()?;
        let (program, timed) =
            explain(&module.ir, options.known(), &options.for_compiler(&module, target)?)?;
        let title = format!("@{} in {}", timed.signature.name, module.ir.source().name());
        let measure = || Profile::measure(timed, target, &options, &inputs, program.steps);
        let profile = self.program.inputs.is_some().then(measure).transpose()?;
        let report = Report { title, program, profile };
        match &self.output {
            Some(path) => terminal::write_output(Some(path), &page::render(&report)),
            None => terminal::print(&table::render(&report)),
        }
    }
}

/// What is shown of a row, in the table and on the page alike.
struct Figures {
    /// In one run. Without a profile, a call inside a loop counts once.
    calls: u64,
    bytes: String,
    /// The time of all calls, its share of the run, GFLOP/s and GB/s.
    measured: Option<[String; 4]>,
}

impl Report {
    fn figures(&self, row: &Row) -> Figures {
        let bytes = size(row.bytes as f64);
        let Some(profile) = &self.profile else {
            return Figures { calls: row.steps.len() as u64, bytes, measured: None };
        };
        let calls = row.steps.iter().map(|&step| profile.calls[step]).sum();
        let time = row.steps.iter().map(|&step| profile.nanoseconds[step]).sum::<u64>() as f64;
        let rate = |each: f64| match each * calls as f64 / time.max(1.0) {
            0.0 => "-".into(),
            rate => format!("{rate:.1}"),
        };
        let share = format!("{:.1}%", 100.0 * time / profile.total().max(1.0));
        let measured = [duration(time), share, rate(row.operations), rate(row.bytes as f64)];
        Figures { calls, bytes, measured: Some(measured) }
    }

    /// Facts about the whole program, each a value and what it is.
    fn totals(&self) -> Vec<(String, &'static str)> {
        let Explanation { rows, steps, arena_bytes, .. } = &self.program;
        let joined = rows.iter().filter(|row| row.cores.len() > 1).map(|row| row.steps.len());
        let mut totals = vec![
            (steps.to_string(), "steps"),
            (joined.sum::<usize>().to_string(), "pipelined"),
            (size(*arena_bytes as f64), "arena"),
        ];
        if let Some(profile) = &self.profile {
            totals.push((size(profile.scratch_bytes as f64), "scratch tiles"));
            totals.push((duration(profile.total()), "a run"));
        }
        totals
    }
}

fn size(bytes: f64) -> String {
    in_units(bytes, &["B", "kB", "MB", "GB", "TB"])
}

fn duration(nanoseconds: f64) -> String {
    in_units(nanoseconds, &["ns", "µs", "ms", "s"])
}

/// To about three digits, in the fitting one of `units` that are each a thousand of the last.
fn in_units(value: f64, units: &[&str]) -> String {
    let power = (value.max(1.0).log10() as usize / 3).min(units.len() - 1);
    let scaled = value / 1000f64.powi(power as i32);
    let decimals = if power == 0 { 0 } else { 2usize.saturating_sub(scaled.log10() as usize) };
    format!("{scaled:.decimals$} {}", units[power])
}
