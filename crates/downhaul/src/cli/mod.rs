//! The command line: a file for each subcommand. It is no part of the library's API.
//!
//! The exit status is 0 for success, 1 if the input was refused or an assertion failed, and 2 for
//! a mistake in the arguments.

mod about;
mod bench;
mod check;
mod compile;
mod data;
pub(crate) mod explain;
mod import;
mod job;
mod lsp;
mod opt;
mod passes;
mod progress;
mod reduce;
mod run;
mod source;
mod spec;
mod standalone;
mod switches;
mod terminal;
mod test;
mod tracing;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{Parser, Subcommand, ValueEnum};

use crate::{Module, Result};

/// Checks, compiles and runs StableHLO programs on the CPU.
#[derive(Parser)]
#[command(name = "downhaul", version, max_term_width = 100, after_help = EXIT_STATUS)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_STATUS: &str = "Exit status: 0 for success, 1 if the input was refused or an assertion \
    failed, 2 for a mistake in the arguments.";

#[derive(Subcommand)]
enum Command {
    Check(check::Check),
    Run(run::Run),
    Bench(bench::Bench),
    Test(test::Test),
    Opt(opt::Opt),
    Import(import::Import),
    Compile(compile::Compile),
    Explain(explain::Explain),
    Reduce(reduce::Reduce),
    Lsp(lsp::Lsp),
    Spec(spec::Spec),
    Completions(about::Completions),
}

/// Runs the command that `arguments` name. The first is the name of the program.
pub fn run(arguments: impl IntoIterator<Item: Into<OsString> + Clone>) -> ExitCode {
    let command = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli.command,
        // Only now is it worth loading LLVM to ask for its version.
        Err(asked) if asked.kind() == ErrorKind::DisplayVersion => {
            return exit_status(about::version());
        }
        Err(mistake) => mistake.exit(),
    };
    let outcome = match command {
        Command::Check(command) => return command.run(),
        Command::Run(command) => command.run(),
        Command::Bench(command) => command.run(),
        Command::Test(command) => command.run(),
        Command::Opt(command) => command.run(),
        Command::Import(command) => command.run(),
        Command::Compile(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Reduce(command) => command.run(),
        Command::Lsp(command) => command.run(),
        Command::Spec(command) => command.run(),
        Command::Completions(command) => command.run(),
    };
    exit_status(outcome)
}

/// Shows the error, if there is one.
fn exit_status(outcome: Result<()>) -> ExitCode {
    progress::stop();
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::report(error.diagnostics());
            ExitCode::FAILURE
        }
    }
}

/// How a report is written.
#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    /// For people
    #[default]
    Text,
    /// For programs: one object on standard output
    Json,
}

/// Reads and verifies the program that a `FILE` argument names.
fn load(file: &Path, data: &mut data::Data) -> Result<Module> {
    source::Dims::default().open(file, data)?.module(file)
}
