//! Hands a program that fails to the reducer of `downhaul reduce`.
//!
//! A candidate has no bounds from the generator, so its results are judged as `--compare` does.

use std::env;
use std::time::{Duration, Instant};

use downhaul::trace::{Case, Oracle, Verdict};
use downhaul::{Options, Tensor};
use downhaul_ir::Source;
use downhaul_ir::text::{Form, parse, print};
use downhaul_reduce::{Candidate, Contents, Judge, reduce};

use super::program::{Expected, Program};
use super::trial::{Failure, WRONG, difference};

/// No generated program comes near this many branches and trips.
const MOST_TURNS: usize = 10_000;

/// Gives the results of each run of a program.
type Engine<'a> = &'a mut dyn FnMut(&Program) -> Result<Vec<Vec<Tensor>>, Failure>;

struct Trials<'a> {
    engine: Engine<'a>,
    options: Options,
    deadline: Instant,
    best: (Program, Failure),
}

/// A failure that only the generator's bounds show stays as it is.
pub fn shrink(program: Program, failure: Failure, engine: Engine<'_>) -> (Program, Failure) {
    let seconds = env::var("SHRINKING").map_or(600, |seconds| seconds.parse().unwrap());
    let source = Source::new("generated", program.text.clone());
    let (module, runs) = (parse(&source, downhaul_dialects::registry()), program.runs.clone());
    let mut trials = Trials {
        engine,
        options: Options::new().scatter_whole_windows(program.scatters_whole_windows),
        deadline: Instant::now() + Duration::from_secs(seconds),
        best: (program, failure),
    };
    let start = |inputs| Some(Case::candidate(module.clone().ok()?, None, Some(inputs)));
    let failing = runs.into_iter().filter_map(start).find(|it| trials.shows_fault(it) == Ok(true));
    _ = failing.map(|start| reduce(start, &mut trials));
    trials.best
}

impl Judge for Trials<'_> {
    /// The time is up.
    type Error = ();

    fn shows_fault(&mut self, candidate: &Candidate) -> Result<bool, ()> {
        if Instant::now() > self.deadline {
            return Err(());
        }
        let found = self.failure(candidate).filter(|(_, failure)| failure.kind == self.best.1.kind);
        Ok(found.map(|found| self.best = found).is_some())
    }

    fn contents(&self, candidate: &Candidate) -> Contents {
        Case::contents(candidate, &self.options)
    }
}

impl Trials<'_> {
    fn failure(&mut self, candidate: &Candidate) -> Option<(Program, Failure)> {
        let case = Case::of(candidate, &self.options).ok()?;
        let program = Program {
            text: print(&candidate.module, Form::Custom),
            unsharded: None,
            runs: vec![case.inputs.clone()],
            expected: Expected::Near(Vec::new()),
            scatters_whole_windows: self.best.0.scatters_whole_windows,
        };
        // A program that computes by device cannot run on one.
        let oracle = |case| Oracle::new(case, Some(MOST_TURNS));
        let mut oracle = case.watched().and_then(oracle).or_else(|_| oracle(case)).ok()?;
        let failure = (self.engine)(&program).map_or_else(Some, |runs| {
            let details = difference(&runs[0], &oracle.results, &vec![0.0; runs[0].len()])?;
            (oracle.judge(&runs[0]) == Verdict::Wrong)
                .then(|| Failure { kind: WRONG.into(), details })
        });
        failure.map(|failure| (program, failure))
    }
}
