//! `downhaul run`

use std::path::PathBuf;

use downhaul_compiler::specialize::admit;
use downhaul_files::write_tensors;

use super::job::{self, Execution, Program};
use super::source::Opened;
use super::standalone::{self, Standalone};
use super::tracing::Tracing;
use super::{progress, terminal};
use crate::{Engine, Error, Result};

/// Compile or load a program, and run it once
///
/// Without --outputs, prints a summary of each result. Dynamic dimensions take their sizes from the
/// inputs. A program of the scalar, vector or llvm dialects runs if its entry takes no arguments.
#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    program: Program,

    /// Save the results to this .safetensors or .npz file, under their names or as result0,
    /// result1, ...
    #[arg(long, value_name = "FILE")]
    outputs: Option<PathBuf>,

    #[command(flatten)]
    execution: Execution,

    #[command(flatten)]
    tracing: Tracing,
}

impl Run {
    pub fn run(self) -> Result<()> {
        let mut data = self.program.read_data()?;
        let opened = match self.tracing.needs_names() {
            true => self.program.open_watched(&mut data)?,
            false => self.program.open(&mut data)?,
        };
        if let Opened::Module(module) = &opened
            && standalone::is_standalone(&module.ir)
        {
            data.guard(self.outputs.as_deref(), None)?;
            let module = admit(&module.ir)?;
            let program = Standalone::of(&module, self.program.entry.as_deref())?;
            // It may print.
            progress::stop();
            return self.run_standalone(&program);
        }
        let options = self.tracing.options(&self.execution)?;
        let outputs = self.outputs.as_deref();
        if self.tracing.needs_names() {
            let job = self.program.job(opened.module(&self.program.file)?, &data, options)?;
            return self.tracing.run(job, data, outputs);
        }
        let (executable, inputs) = self.program.start(opened, &data, options)?;
        job::guard(&data, outputs, &executable)?;
        progress::show("running");
        let results = executable.run(&inputs)?;
        self.tracing.warn_of_inputs(&executable, &inputs);
        job::deliver(outputs, &executable, results)
    }

    fn run_standalone(&self, program: &Standalone<'_>) -> Result<()> {
        let interprets = self.execution.engine == Some(Engine::Reference) || self.tracing.is_on();
        if interprets || self.program.inputs.is_some() || self.program.weights.is_some() {
            let message = "a program without tensors runs only natively, without inputs or weights";
            return Err(Error::new("engine", message));
        }
        let results = program.run(self.execution.options())?;
        match &self.outputs {
            Some(path) => Ok(write_tensors(path, &results)?),
            None => results.iter().try_for_each(|(name, result)| {
                terminal::print(&format!("{name}: {}\n", result.summary()))
            }),
        }
    }
}
