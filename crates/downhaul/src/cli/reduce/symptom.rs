//! The ways to tell whether a candidate shows the fault.
//!
//! A candidate's loop may have lost its end, so each test is held to what the first one took.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use downhaul_ir::{self as ir, listed};
use downhaul_reduce::Candidate;

use super::command::TestCommand;
use super::files;
use crate::trace::{Case, Oracle, Verdict};
use crate::{Diagnostic, Engine, Options, Result, Severity, Tensor};

const POLL: Duration = Duration::from_millis(20);

pub enum Symptom {
    Command(TestCommand),
    /// Has this code, and the culprit of the first test.
    Error(String, Option<Culprit>),
    /// As badly as in the first test.
    EnginesDiffer(Option<Verdict>),
}

/// Keeps a reduction from drifting to another op that can give the same error.
#[derive(PartialEq)]
pub struct Culprit {
    severity: Severity,
    /// Its offset in the text. Without one, the first word of the message, which tends to name it.
    op: Result<usize, String>,
}

pub struct Limits {
    pub interrupted: Arc<AtomicBool>,
    time: Option<Duration>,
    /// Of the reference engine, which cannot be stopped by a clock.
    turns: Option<usize>,
}

impl Limits {
    pub fn are_passed(&self, start: Instant) -> bool {
        self.interrupted.load(Relaxed) || self.time.is_some_and(|time| start.elapsed() > time)
    }
}

impl Symptom {
    /// Fails unless the whole program shows the fault.
    pub fn confirm(
        &mut self,
        start: &Candidate,
        options: &Options,
        interrupted: Arc<AtomicBool>,
    ) -> Result<Limits> {
        let (limits, began, mut turns) =
            (Limits { interrupted, time: None, turns: None }, Instant::now(), 0);
        let absent = |message: String| {
            ir::Diagnostic::error(
                "reduce",
                format!("the program does not show the fault: {message}"),
            )
        };
        match self {
            Self::Command(command) => match command.run(start, &limits)? {
                status if status.success() => {}
                status => {
                    let error = absent(format!("the test must exit with 0 ({status})"));
                    return Err(command
                        .printed()
                        .into_iter()
                        .fold(error, ir::Diagnostic::note)
                        .into());
                }
            },
            Self::Error(code, culprit) => {
                let found = diagnose(start, code, options, &limits, &mut turns);
                *culprit = culprits(&found, code).next();
                if culprit.is_none() {
                    let note = match found.is_empty() {
                        true if start.inputs.is_none() => {
                            "it checks and compiles; with --inputs it is run too".into()
                        }
                        true => "it checks, compiles and runs".into(),
                        false => format!("it gives {}", listed(found.iter().map(Diagnostic::code))),
                    };
                    return Err(absent(format!("there is no error `{code}`")).note(note).into());
                }
            }
            Self::EnginesDiffer(least) => match compare(start, options, &limits, &mut turns)? {
                Verdict::Agrees => return Err(absent("the engines agree".into()).into()),
                verdict => *least = Some(verdict),
            },
        }
        let time = Some(10 * began.elapsed() + Duration::from_secs(2));
        Ok(Limits { time, turns: Some(2 * turns + 10_000), ..limits })
    }

    pub fn shows(&self, candidate: &Candidate, options: &Options, limits: &Limits) -> Result<bool> {
        Ok(match self {
            _ if !files::is_storable(candidate) => false,
            Self::Command(command) => command.run(candidate, limits)?.success(),
            Self::Error(code, first) => {
                let found = diagnose(candidate, code, options, limits, &mut 0);
                culprits(&found, code).any(|culprit| Some(&culprit) == first.as_ref())
            }
            Self::EnginesDiffer(least) => {
                compare(candidate, options, limits, &mut 0).ok() >= *least
            }
        })
    }
}

fn culprits(found: &[Diagnostic], code: &str) -> impl Iterator<Item = Culprit> {
    found.iter().filter(move |it| it.code() == code).map(|it| {
        let subject = || it.message().split(' ').next().unwrap_or_default().into();
        let op = it.0.place.as_ref().map(|(_, span)| span.start).ok_or_else(subject);
        Culprit { severity: it.severity(), op }
    })
}

/// Checks, compiles and runs, up to the step that finds the `wanted` code.
fn diagnose(
    candidate: &Candidate,
    wanted: &str,
    options: &Options,
    limits: &Limits,
    turns: &mut usize,
) -> Vec<Diagnostic> {
    let find_nan = wanted == "not-finite";
    let engine = if find_nan { Engine::Reference } else { options.engine };
    let found =
        Case::of(candidate, &Options { find_nan, engine, ..options.clone() }).and_then(|case| {
            let warnings = case.module.warnings();
            match engine {
                _ if warnings.iter().any(|warning| warning.code() == wanted) => {}
                _ if candidate.inputs.is_none() => _ = case.module.compile(&case.options)?,
                Engine::Native => _ = run_natively(&case, limits)?,
                Engine::Reference => *turns = Oracle::new(case, limits.turns)?.turns(),
            }
            Ok(warnings)
        });
    found.unwrap_or_else(|error| error.diagnostics().to_vec())
}

fn compare(
    candidate: &Candidate,
    options: &Options,
    limits: &Limits,
    turns: &mut usize,
) -> Result<Verdict> {
    let mut oracle = Oracle::new(Case::of(candidate, options)?, limits.turns)?;
    *turns = oracle.turns();
    let results = run_natively(&oracle.case, limits)?;
    Ok(oracle.judge(&results))
}

fn run_natively(case: &Case, limits: &Limits) -> Result<Vec<Tensor>> {
    let executable = case.module.compile(&case.options)?;
    let (mut outputs, stop, start) =
        (executable.allocate_outputs()?, &AtomicBool::new(false), Instant::now());
    let (running, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(POLL) == Err(mpsc::RecvTimeoutError::Timeout) {
                stop.fetch_or(limits.are_passed(start), Relaxed);
            }
        });
        let _until_it_ends = running;
        executable.run_until(&case.inputs, &mut outputs, stop)
    })?;
    Ok(outputs)
}
