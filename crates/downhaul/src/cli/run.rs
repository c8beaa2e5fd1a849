//! `downhaul run`

use std::path::PathBuf;

use downhaul_calls::Keys;
use downhaul_compiler::specialize::admit;
use downhaul_files::write_tensors;
use downhaul_reference::Difference;
use downhaul_tensor::Tensor;

use super::job::{self, Execution, Program};
use super::source::Opened;
use super::standalone::{self, Standalone};
use super::{progress, terminal};
use crate::{Engine, Error, Options, Result};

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

    /// Run both engines, and print the largest difference in each result
    #[arg(long, conflicts_with_all = ["engine", "find_nan"])]
    compare: bool,

    /// Run the reference engine, and stop at the first op that makes a NaN or an infinity
    #[arg(long, conflicts_with = "engine")]
    find_nan: bool,
}

impl Run {
    pub fn run(self) -> Result<()> {
        let mut data = self.program.read_data()?;
        let opened = self.program.open(&mut data)?;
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
        let mut options = self.execution.options();
        if self.find_nan {
            options = Options { find_nan: true, ..options }.engine(Engine::Reference);
        }
        if self.compare {
            // Both engines must draw the same numbers.
            options.seed =
                Some(Keys::new(options.seed).draw().map_err(|cause| Error::new("run", cause))?);
        }
        let second = self.compare.then(|| (opened.clone(), options.clone()));
        let (executable, inputs) = self.program.start(opened, &data, options)?;
        job::guard(&data, self.outputs.as_deref(), &executable)?;
        progress::show("running");
        let outputs = executable.run(&inputs)?;

        let lines: Vec<String> = if let Some((opened, options)) = second {
            let module = opened.module(&self.program.file)?;
            let options = self.program.options_for(&inputs, &data, options);
            let reference = module.compile(&options.engine(Engine::Reference))?.run(&inputs)?;
            outputs
                .iter()
                .zip(&reference)
                .map(|(native, reference)| compare(native, reference))
                .collect()
        } else if self.outputs.is_none() {
            outputs.iter().map(Tensor::summary).collect()
        } else {
            Vec::new()
        };
        if let Some(path) = &self.outputs {
            job::save(path, &executable, outputs)?;
        }
        let lines = executable.signature().outputs().iter().zip(lines);
        terminal::print(
            &lines.map(|(output, line)| format!("{}: {line}\n", output.name())).collect::<String>(),
        )
    }

    fn run_standalone(&self, program: &Standalone<'_>) -> Result<()> {
        let interprets =
            self.execution.engine == Engine::Reference || self.compare || self.find_nan;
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

fn compare(native: &Tensor, reference: &Tensor) -> String {
    let Some(Difference { index, values, distance, scale, count }) =
        Difference::between(native, reference)
    else {
        return format!("{} is the same on both engines", native.ty());
    };
    let [on_native, on_reference] = values;
    format!(
        "{} differs most at {index:?}, by {distance:.2e}: native {on_native}, reference \
         {on_reference} ({count} differ; the largest magnitude is {scale:.2e})",
        native.ty()
    )
}
