//! `downhaul reduce`

mod command;
mod files;
mod symptom;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use downhaul_compiler::specialize::specialize;
use downhaul_dialects::registry;
use downhaul_ir as ir;
use downhaul_reduce::{Candidate, Contents, Judge};
use signal_hook::consts::TERM_SIGNALS;
use signal_hook::flag;

use self::command::TestCommand;
use self::symptom::{Limits, Symptom};
use super::data::{Content, Data};
use super::job::{Execution, Job, Program};
use super::{progress, terminal};
use crate::trace::Case;
use crate::{Error, Options, Result};

/// The least time between two lines of progress.
const QUIET: Duration = Duration::from_secs(1);
/// How many of the ops that are left are traced to their places.
const MOST_TRACED: usize = 8;

/// Shrink a program for as long as it shows a fault
///
/// Drops results and ops, turns values into arguments, unwraps loops, branches and calls, and
/// shrinks shapes. OUT always holds the smallest program so far, so Ctrl-C loses nothing. With
/// --inputs, a new argument gets the numbers that its value had, and the inputs of OUT are saved
/// beside it.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("symptom").required(true))]
pub struct Reduce {
    #[command(flatten)]
    program: Program,

    /// A shell command that exits with 0 if a candidate shows the fault. The candidate's path is
    /// appended to it, and that of its inputs is in DOWNHAUL_INPUTS
    #[arg(long, value_name = "COMMAND", group = "symptom")]
    test: Option<OsString>,

    /// The fault is this error of checking, compiling or running, such as stablehlo.gather.C13
    #[arg(long, value_name = "CODE", group = "symptom")]
    error: Option<String>,

    /// The fault is that the two engines differ
    #[arg(long, group = "symptom", conflicts_with = "engine")]
    compare: bool,

    /// Where to write the small program
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,

    #[command(flatten)]
    execution: Execution,
}

struct Referee<'a> {
    symptom: Symptom,
    options: Options,
    limits: Limits,
    output: &'a Path,
    /// The best candidate's ops, and the file of its inputs.
    best: (usize, Option<PathBuf>),
    tests: usize,
    last_spoke: Instant,
}

impl Reduce {
    pub fn run(self) -> Result<()> {
        let mut data = self.program.read_data()?;
        let (start, options) = self.start(&mut data)?;
        if self.output == Path::new("-") {
            return Err(Error::new(
                "file",
                "the output is written many times, so it must be a file",
            ));
        }
        data.guard(Some(&self.output), None)?;
        files::input_paths(&self.output)
            .iter()
            .try_for_each(|path| data.guard(Some(path), None))?;

        let interrupted = Arc::new(AtomicBool::new(false));
        for &signal in TERM_SIGNALS {
            // A second signal ends even a test that cannot be stopped.
            flag::register_conditional_shutdown(signal, 1, interrupted.clone())
                .and_then(|_| flag::register(signal, interrupted.clone()))
                .map_err(|error| Error::new("run", error.to_string()))?;
        }
        let mut symptom = match (&self.test, &self.error) {
            (Some(command), _) => Symptom::Command(TestCommand::new(command)?),
            (None, Some(code)) => Symptom::Error(code.clone(), None),
            (None, None) => Symptom::EnginesDiffer(None),
        };
        progress::show("testing the whole program");
        let limits = symptom.confirm(&start, &options, interrupted)?;
        let (ops, output) = (start.ops().len(), &*self.output);
        let best = (ops, files::write(&start, output)?);
        let mut referee = Referee {
            symptom,
            options,
            limits,
            output,
            best,
            tests: 1,
            last_spoke: Instant::now(),
        };
        progress::show("reducing");
        let small = downhaul_reduce::reduce(start, &mut referee)?;
        terminal::print(&referee.summary(ops, &small))
    }

    /// The program with its inputs. A text that breaks constraints is taken too.
    fn start(&self, data: &mut Data) -> Result<(Candidate, Options)> {
        let (program, options) = (&self.program, self.execution.options());
        let entry = program.entry.as_deref();
        let module = match program.open(data) {
            Ok(opened) => opened.module(&program.file)?,
            Err(error) => {
                let source = error.diagnostics().iter().find_map(|found| found.0.place.as_ref());
                let invalid =
                    source.and_then(|(source, _)| ir::text::parse(source, registry()).ok());
                data.came_from(Content::Text, &program.file);
                return Ok((Case::candidate(invalid.ok_or(error)?, entry, None), options));
            }
        };
        let job = program.job(module.clone(), data, options.clone());
        let Job { module, options: given, inputs } = match job {
            Err(_)
                if program.inputs.is_none()
                    && program.weights.is_none()
                    && !self.compare
                    && entry.is_none() =>
            {
                return Ok((Case::candidate(module.into_ir(), entry, None), options));
            }
            job => job?,
        };
        if given.weights.is_empty() {
            return Ok((Case::candidate(module.into_ir(), entry, Some(inputs)), options));
        }
        // A candidate holds its weights, so that it needs no file of them.
        let bound = specialize(&module.ir, given.known())?;
        let module = ir::Module::clone(bound.module());
        Ok((Case::candidate(module, Some(bound.function().sym_name()), Some(inputs)), options))
    }
}

impl Judge for Referee<'_> {
    type Error = Error;

    fn shows_fault(&mut self, candidate: &Candidate) -> Result<bool> {
        let shows = self.symptom.shows(candidate, &self.options, &self.limits)?;
        // The signal may have been the test's verdict.
        if self.limits.interrupted.load(Relaxed) {
            let note = format!(
                "{} holds the smallest program so far, of {}",
                self.output.display(),
                ops(self.best.0)
            );
            return Err(Error::noted("interrupted", "the reduction was interrupted", note));
        }
        self.tests += 1;
        if shows {
            let inputs = files::write(candidate, self.output)?;
            let stale = self.best.1.take().filter(|old| Some(old) != inputs.as_ref());
            stale.into_iter().for_each(|old| _ = std::fs::remove_file(old));
            self.best = (candidate.ops().len(), inputs);
        }
        if self.last_spoke.elapsed() > QUIET {
            terminal::log(&format!("{} left after {} tests", ops(self.best.0), self.tests));
            self.last_spoke = Instant::now();
        }
        Ok(shows)
    }

    fn contents(&self, candidate: &Candidate) -> Contents {
        Case::contents(candidate, &self.options)
    }
}

impl Referee<'_> {
    fn summary(&self, ops_before: usize, small: &Candidate) -> String {
        let inputs =
            self.best.1.as_ref().map(|path| format!(", with its inputs in {}", path.display()));
        let (left, output) = (small.ops(), self.output.display());
        let mut text = format!(
            "{ops_before} to {} in {} tests: {output}{}\n",
            ops(left.len()),
            self.tests,
            inputs.unwrap_or_default()
        );
        for op in left.iter().take(MOST_TRACED) {
            let place = small.module.locate(ir::Diagnostic::error("", ""), op.location());
            let line = place.position().map(|(_, line, _)| format!("was on line {line}"));
            let origins = Vec::from_iter(line.into_iter().chain(place.notes.clone()));
            text.extend(
                (!origins.is_empty()).then(|| format!("  {} {}\n", op.name(), origins.join(", "))),
            );
        }
        text
    }
}

fn ops(count: usize) -> String {
    format!("{count} op{}", if count == 1 { "" } else { "s" })
}
