//! `downhaul test`

use std::path::PathBuf;

use downhaul_compiler::specialize::{Known, functions, specialize};
use downhaul_dialects::func::Func;

use super::data::Data;
use super::hoist::Hoisted;
use super::job::Execution;
use super::{load, terminal};
use crate::{Error, Module, Options, Result};

/// Run a program's assertions
///
/// Runs @main, or else every function without arguments. The ops of the `check` dialect and custom
/// calls to @check.* are assertions. Constants reach the engine as data, so that it cannot compute
/// the results while it compiles.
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
        for function in tests(&module)? {
            let outcome = test(&module, function.sym_name(), &options);
            let verdict = if outcome.is_ok() { "ok" } else { "FAILED" };
            terminal::print(&format!("@{}: {verdict}\n", function.sym_name()))?;
            failures.extend(outcome.err());
        }
        Error::gather(failures)
    }
}

fn tests(module: &Module) -> Result<Vec<Func<'_>>> {
    let all = functions(&module.ir);
    match all.clone().find(|function| function.sym_name() == "main") {
        Some(main) if main.inputs().is_empty() => Ok(vec![main]),
        Some(main) => Err(main.error("entry", "a test cannot take arguments").into()),
        None => {
            let tests: Vec<Func> = all.filter(|function| function.inputs().is_empty()).collect();
            let nothing =
                format!("{} has no function without arguments", module.ir.source().name());
            if tests.is_empty() { Err(Error::new("entry", nothing)) } else { Ok(tests) }
        }
    }
}

fn test(module: &Module, name: &str, options: &Options) -> Result<()> {
    // Shapes may depend on constants, so they are fixed before those become arguments.
    let entry = specialize(&module.ir, Known { entry: Some(name), ..options.known() })?;
    let hoisted = Hoisted::new(entry.function())?;
    // The copy lacks some of the attributes that say where the program came from.
    let options = options.clone().scatter_whole_windows(options.drops_whole_windows(module));
    let executable = hoisted.module.compile(&options.entry(&hoisted.entry))?;
    hoisted.judge(&executable.run(&hoisted.inputs)?)
}
