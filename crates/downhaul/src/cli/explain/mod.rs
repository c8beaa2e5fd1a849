//! `downhaul explain`

mod assembly;
mod bound;
mod compiled;
mod devices;
mod page;
mod profile;
mod table;

use std::mem;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use downhaul_compiler::explain::{Explanation, Row, explain};
use downhaul_runtime::Pool;

use self::assembly::Assembly;
use self::bound::Bound;
pub use self::profile::{Inputs, Runs};
use self::profile::{Profile, Timer};
use super::job::{self, Job};
use super::source::Opened;
use super::switches::Switches;
use super::{progress, terminal};
use crate::{Error, Module, Options, Result, cpu};

/// Show the kernels that a program compiles to, and where its time goes
///
/// Each row is a call of a kernel or a library routine, with its core, the bytes that it moves and
/// the ops that it computes. Repeated layers are folded. With `--inputs`, the program is also run
/// and each call is timed. With `--threads`, it bounds the speed-up that the division of the work
/// allows, for any number of threads. Of a sharded program, it also shows what each device holds and
/// sends. Of a compiled program, it shows the signature and what it needs.
#[derive(clap::Args)]
pub struct Explain {
    #[command(flatten)]
    program: job::Program,

    /// State each call's tasks and the bound on its speed-up with this many threads, and time the
    /// program on no more [default: no bound, and one thread for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,

    /// Print the assembly of each kernel after the table; the page always has it
    #[arg(long, conflicts_with = "output")]
    assembly: bool,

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
    bound: Option<Bound>,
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
        let cores = NonZeroUsize::new(Pool::default_threads());
        let options = Options {
            threads: self.threads.min(cores),
            is_only_explained: self.program.inputs.is_none() && self.program.weights.is_none(),
            ..self.switches.options()
        };
        let Job { module, options, inputs } =
            self.program.job_for_compiling(module, &data, options)?;
        progress::show("compiling");
        let (inputs, threads) = (
            self.program.inputs.is_some().then_some(Inputs::Whole(&inputs)),
            self.threads.map(usize::from),
        );
        let report =
            Report::new(&module, &options, inputs.map(|inputs| (inputs, Runs::Many)), threads)?;
        let assembly = || Assembly::of(&module, &options);
        match &self.output {
            Some(path) => terminal::write_output(Some(path), &page::render(&report, &assembly()?)),
            None if self.assembly => {
                let listing = assembly()?.listing(&report.program.rows)?;
                terminal::print(&(table::render(&report) + &listing))
            }
            None => terminal::print(&table::render(&report)),
        }
    }
}

/// An explanation in both its forms.
pub struct Pages {
    pub html: String,
    pub table: String,
}

/// What `explain --inputs` says of a module.
pub fn pages(
    title: &str,
    module: &Module,
    options: &Options,
    timing: Option<(Inputs<'_>, Runs)>,
) -> Result<Pages> {
    let report = Report { title: title.into(), ..Report::new(module, options, timing, None)? };
    let html = page::render(&report, &Assembly::of(module, options)?);
    Ok(Pages { html, table: table::render(&report) })
}

/// What is shown of a row, in the table and on the page alike.
struct Figures {
    /// In one run. Without a profile, a call inside a loop counts once.
    calls: u64,
    bytes: String,
    /// The time of all calls, its share of the run, GFLOP/s and GB/s.
    measured: Option<[String; 4]>,
    /// The tasks of a call, the bound on its speed-up, and its share of a run at that bound.
    divided: Option<[String; 3]>,
}

impl Report {
    fn new(
        module: &Module,
        options: &Options,
        timing: Option<(Inputs<'_>, Runs)>,
        threads: Option<usize>,
    ) -> Result<Self> {
        let target = cpu::default_target()?;
        let choices = options.for_compiler(module, target)?;
        let (mut program, timed) = explain(&module.ir, options.known(), &choices, threads)?;
        let title = format!("@{} in {}", timed.signature.name, module.ir.source().name());
        let (mut profile, mut alone) = (None, None);
        if let Some((inputs, runs)) = timing {
            let mut timer = Timer::new(timed, target, options, inputs)?;
            profile = Some(timer.measure(options.thread_count(), runs)?);
            if threads.is_some() && options.thread_count() > 1 {
                alone = Some(timer.measure(1, runs)?);
            }
        }
        let times = alone.as_ref().or(profile.as_ref()).map(|profile| &profile.nanoseconds[..]);
        let bound =
            threads.map(|threads| Bound::new(threads, mem::take(&mut program.divisions), times));
        Ok(Self { title, program, profile, bound })
    }

    fn figures(&self, row: &Row) -> Figures {
        let bytes = if row.is_open { "open".into() } else { size(row.bytes as f64) };
        let divided = self.bound.as_ref().map(|bound| bound.cells(row));
        let Some(profile) = &self.profile else {
            return Figures { calls: row.steps.len() as u64, bytes, measured: None, divided };
        };
        let calls = row.steps.iter().map(|&step| profile.calls[step]).sum();
        let time = row.steps.iter().map(|&step| profile.nanoseconds[step]).sum::<u64>() as f64;
        let rate = |each: f64| match each * calls as f64 / time.max(1.0) {
            rate if rate == 0.0 || row.is_open => "-".into(),
            rate => format!("{rate:.1}"),
        };
        let share = format!("{:.1}%", 100.0 * time / profile.total().max(1.0));
        let measured = [duration(time), share, rate(row.operations), rate(row.bytes as f64)];
        Figures { calls, bytes, measured: Some(measured), divided }
    }

    /// Of the numbers in [`Figures`].
    fn headings(&self) -> Vec<String> {
        let measured = self.profile.iter().flat_map(|_| ["time", "share", "GFLOP/s", "GB/s"]);
        let divided = self.bound.iter().flat_map(|bound| {
            ["tasks".into(), "bound".into(), format!("share on {}", bound.threads)]
        });
        ["calls", "bytes"].into_iter().chain(measured).map(String::from).chain(divided).collect()
    }

    /// Facts about the whole program, each a value and what it is.
    fn totals(&self) -> Vec<(String, &'static str)> {
        let Explanation { rows, steps, arena_bytes, .. } = &self.program;
        let joined = rows.iter().filter(|row| row.cores.len() > 1).map(|row| row.steps.len());
        let is_open = rows.iter().any(|row| row.is_open);
        let mut totals = vec![
            (steps.to_string(), "steps"),
            (joined.sum::<usize>().to_string(), "pipelined"),
            (size(*arena_bytes as f64), if is_open { "arena of fixed sizes" } else { "arena" }),
        ];
        if let Some(profile) = &self.profile {
            totals
                .extend((!is_open).then(|| (size(profile.scratch_bytes as f64), "scratch tiles")));
            totals.push((duration(profile.total()), "a run"));
        }
        totals.extend(self.bound.as_ref().map(|bound| (bound.whole(), "bound on the speed-up")));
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
