//! `downhaul test`

use std::path::PathBuf;

use downhaul_compiler::hoist::{hoist, tests};
use downhaul_compiler::specialize::specialize;

use super::data::Data;
use super::job::Execution;
use super::{load, terminal};
use crate::{Engine, Error, Module, Options, Result};

/// Run a program's assertions
///
/// Runs @main, or else every function without arguments. The ops of the `check` dialect and custom
/// calls to @check.* are assertions. Each test is compiled twice: with its constants passed as
/// data, so that the compiler cannot compute the results itself, and as written, as `run` does.
#[derive(clap::Args)]
pub struct Test {
    /// The program; `-` is standard input
    file: PathBuf,

    #[command(flatten)]
    execution: Execution,
}

impl Test {
    pub fn run(self) -> Result<()> {
        let options = self.execution.options();
        let module = load(&self.file, &mut Data::default())?;
        let mut failures = Vec::new();
        for function in tests(&module.ir)? {
            let outcome = test(&module, &options.clone().entry(function.sym_name()));
            let verdict = if outcome.is_ok() { "ok" } else { "FAILED" };
            terminal::print(&format!("@{}: {verdict}\n", function.sym_name()))?;
            failures.extend(outcome.err());
        }
        Error::gather(failures)
    }
}

fn test(module: &Module, options: &Options) -> Result<()> {
    // Shapes may depend on constants, so they are fixed before those become arguments.
    let entry = specialize(&module.ir, options.known())?;
    let mut copy = entry.module().successor();
    let hoisted = hoist(entry.function(), &mut copy)?;
    // The copy lacks some of the attributes that say where the program came from.
    let for_copy = options.clone().scatter_whole_windows(options.drops_whole_windows(module));
    let executable = Module::verify(copy)?.compile(&for_copy.entry(&hoisted.entry))?;
    hoisted.judge(&executable.run(&hoisted.inputs)?)?;

    // The reference engine rewrites nothing, so to it the two are one program.
    if hoisted.inputs.is_empty() || options.engine == Engine::Reference {
        return Ok(());
    }
    let as_written = module.compile(options).and_then(|executable| executable.run(&[]));
    let note = "the test passes with its constants passed as data, and fails only as it is written";
    as_written.map(drop).map_err(|error| error.with_note(note))
}
