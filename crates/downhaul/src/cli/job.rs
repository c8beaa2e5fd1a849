//! The arguments that say what to run, and on what: `run`, `bench` and their kin share them.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::builder::PossibleValue;
use downhaul_compiler::specialize::{Entry, flatten, input_names};
use downhaul_files::write_tensors;
use downhaul_tensor::{Tensor, Weights};

use super::data::Data;
use super::source::{Dims, Names, Opened};
use super::switches::Switches;
use super::{progress, terminal};
use crate::{CompiledProgram, Engine, Error, Executable, Module, Options, Result};

/// A function and the data that it is compiled for.
#[derive(clap::Args)]
pub struct Program {
    /// The program; `-` is standard input
    pub file: PathBuf,

    /// A .safetensors or .npz file with the inputs, under their names or as arg0, arg1, ...
    #[arg(long, value_name = "FILE")]
    pub inputs: Option<PathBuf>,

    /// A .safetensors or .npz file with the weights that the program names but does not hold
    #[arg(long, value_name = "FILE")]
    pub weights: Option<PathBuf>,

    #[command(flatten)]
    dims: Dims,

    /// Compile for any sizes, as a session does, and not for those of the inputs
    #[arg(long, requires = "inputs")]
    keep_open: bool,

    /// The function to run [default: main, or the only public function]
    #[arg(long, value_name = "NAME")]
    pub entry: Option<String>,
}

#[derive(clap::Args)]
pub struct Execution {
    /// What runs the program [default: native]
    #[arg(long, value_enum)]
    pub engine: Option<Engine>,

    /// Use at most this many threads; results do not depend on it [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,

    /// Repeat the numbers that stablehlo.rng draws [default: new ones on each run]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    #[command(flatten)]
    arithmetic: Arithmetic,

    #[command(flatten)]
    switches: Switches,
}

/// Where a program may differ from the specification.
#[derive(clap::Args)]
pub struct Arithmetic {
    /// Let a scatter drop all of a window that is partly out of bounds, as JAX does [default: true
    /// for a program that JAX made]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    scatter_whole_windows: Option<bool>,

    /// Take subnormal floats for zero, as XLA does on a CPU
    #[arg(long)]
    flush_subnormals: bool,
}

/// Everything that a compilation and a run need.
pub struct Job {
    pub module: Module,
    pub options: Options,
    pub inputs: Vec<Tensor>,
}

impl Program {
    pub fn read_data(&self) -> Result<Data> {
        Data::read(self.inputs.as_deref(), self.weights.as_deref())
    }

    /// Reads the program. If it is a graph, `data` gives it its sizes and its weights.
    pub fn open(&self, data: &mut Data) -> Result<Opened> {
        self.open_with(data, Names::Dropped)
    }

    /// The same, with a watch on each of its values.
    pub fn open_watched(&self, data: &mut Data) -> Result<Opened> {
        self.open_with(data, Names::Watched { entry: self.entry.as_deref() })
    }

    fn open_with(&self, data: &mut Data, names: Names<'_>) -> Result<Opened> {
        if !self.keep_open {
            return self.dims.open_with(&self.file, data, names);
        }
        let inputs = std::mem::take(&mut data.inputs);
        let opened = self.dims.open_with(&self.file, data, names);
        data.inputs = inputs;
        opened
    }

    /// Compiles or loads the program, and finds its inputs in `data`.
    pub fn start(
        &self,
        opened: Opened,
        data: &Data,
        options: Options,
    ) -> Result<(Executable, Vec<Tensor>)> {
        match opened {
            Opened::Module(module) => {
                let Job { module, options, inputs } = self.job(module, data, options)?;
                progress::show("compiling");
                Ok((module.compile(&options)?, inputs))
            }
            Opened::Compiled(program) => self.load(&program, data, options),
        }
    }

    fn load(
        &self,
        program: &CompiledProgram,
        data: &Data,
        options: Options,
    ) -> Result<(Executable, Vec<Tensor>)> {
        if self.entry.is_some() || options.whole_windows.is_some() || options.flush_subnormals {
            let message = "the entry and the arithmetic of a compiled program are fixed";
            return Err(Error::noted(
                "engine",
                message,
                "give those options to `downhaul compile`",
            ));
        }
        if !options.disabled.is_empty() {
            let message = "the optimisations of a compiled program are fixed";
            return Err(Error::noted("engine", message, "give `--disable` to `downhaul compile`"));
        }
        let executable = program.load(&self.configure(data, options))?;
        let wanted = program.signature().inputs().iter().map(|input| (input.name(), input));
        Ok((executable, data.arrange("the program", wanted)?))
    }

    /// Finds the program's inputs in `data`, and adds what it has learnt to `options`.
    pub fn job(&self, module: Module, data: &Data, options: Options) -> Result<Job> {
        let entry = Entry::find(module.ir.clone(), self.entry.as_deref())?;
        let flat = flatten(entry, options.tokens_as_tensors)?;
        let (function, names) = (flat.function(), input_names(flat.function()));
        let wanted = names.iter().map(String::as_str).zip(function.inputs());
        let inputs = data.arrange(&format!("@{}", function.sym_name()), wanted)?;
        Ok(Job { options: self.options_for(&inputs, data, options), module, inputs })
    }

    fn options_for(&self, inputs: &[Tensor], data: &Data, options: Options) -> Options {
        let (options, types) =
            (self.configure(data, options), inputs.iter().map(|input| input.ty().clone()));
        if self.keep_open { options } else { options.input_types(types) }
    }

    fn configure(&self, data: &Data, options: Options) -> Options {
        let weights = Weights(data.weights.iter().cloned().collect());
        Options { entry: self.entry.clone(), weights, trusts_code: true, ..options }
    }

    /// Like [`Self::job`], where inputs are needed only to size dynamic dimensions.
    pub fn job_for_compiling(&self, module: Module, data: &Data, options: Options) -> Result<Job> {
        if self.inputs.is_some() {
            return self.job(module, data, options);
        }
        Ok(Job { module, options: self.configure(data, options), inputs: Vec::new() })
    }
}

impl Execution {
    pub fn options(&self) -> Options {
        self.arithmetic.apply(Options {
            engine: self.engine.unwrap_or_default(),
            threads: self.threads,
            seed: self.seed,
            ..self.switches.options()
        })
    }
}

impl Arithmetic {
    pub fn apply(&self, options: Options) -> Options {
        Options { whole_windows: self.scatter_whole_windows, ..options }
            .flush_subnormals(self.flush_subnormals)
    }
}

impl clap::ValueEnum for Engine {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Native, Self::Reference]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::Native => PossibleValue::new("native").help("Compiled machine code"),
            Self::Reference => PossibleValue::new("reference").help("A slow, plain interpreter"),
        })
    }
}

/// Each output with its name.
pub fn named(executable: &Executable, outputs: Vec<Tensor>) -> Vec<(String, Tensor)> {
    let names = executable.signature().outputs().iter().map(|output| output.name().to_owned());
    names.zip(outputs).collect()
}

/// Refuses to let [`save`] destroy a file that has been read.
pub fn guard(data: &Data, path: Option<&Path>, executable: &Executable) -> Result<()> {
    let names = executable.signature().outputs().iter().map(|output| output.name());
    data.guard_results(path, &Vec::from_iter(names))
}

pub fn save(path: &Path, executable: &Executable, outputs: Vec<Tensor>) -> Result<()> {
    Ok(write_tensors(path, &named(executable, outputs))?)
}

/// Saves the outputs if there is a path, and otherwise prints a summary of each.
pub fn deliver(path: Option<&Path>, executable: &Executable, outputs: Vec<Tensor>) -> Result<()> {
    let Some(path) = path else {
        let lines = named(executable, outputs)
            .into_iter()
            .map(|(name, x)| format!("{name}: {}\n", x.summary()));
        return terminal::print(&lines.collect::<String>());
    };
    save(path, executable, outputs)
}
