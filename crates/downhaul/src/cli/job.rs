//! The arguments that say what to run, and on what: `run`, `bench` and their kin share them.

use std::collections::HashMap;
use std::fmt::Display;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::builder::PossibleValue;
use downhaul_tensor::{Tensor, read_tensors, write_tensors};

use super::source::{Dims, Opened};
use super::{progress, terminal};
use crate::entry::{Entry, listed};
use crate::signature::input_names;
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

    /// The function to run [default: main, or the only public function]
    #[arg(long, value_name = "NAME")]
    pub entry: Option<String>,
}

#[derive(clap::Args)]
pub struct Execution {
    /// What runs the program
    #[arg(long, value_enum, default_value_t)]
    pub engine: Engine,

    /// Use at most this many threads; results do not depend on it [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,

    #[command(flatten)]
    arithmetic: Arithmetic,
}

/// Where a program may differ from the specification.
#[derive(clap::Args)]
pub struct Arithmetic {
    /// Let a scatter drop all of a window that is partly out of bounds, as JAX does
    #[arg(long)]
    scatter_whole_windows: bool,

    /// Take subnormal floats for zero, as XLA does on a CPU
    #[arg(long)]
    flush_subnormals: bool,
}

/// The tensors that a [`Program`]'s files hold.
#[derive(Clone)]
pub struct Data {
    inputs: Vec<(String, Tensor)>,
    weights: Vec<(String, Tensor)>,
}

/// Everything that a compilation and a run need.
pub struct Job {
    pub module: Module,
    pub options: Options,
    pub inputs: Vec<Tensor>,
}

impl Program {
    pub fn read_data(&self) -> Result<Data> {
        let read = |path: &Option<PathBuf>| path.as_ref().map_or(Ok(Vec::new()), read_tensors);
        Ok(Data { inputs: read(&self.inputs)?, weights: read(&self.weights)? })
    }

    /// Reads the program. If it is a graph, `data` gives it its sizes and its weights.
    pub fn open(&self, data: &mut Data) -> Result<Opened> {
        self.dims.open(&self.file, &data.inputs, &mut data.weights)
    }

    /// Compiles or loads the program, and finds its inputs in `data`.
    pub fn start(
        &self,
        opened: Opened,
        data: Data,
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
        data: Data,
        options: Options,
    ) -> Result<(Executable, Vec<Tensor>)> {
        if self.entry.is_some() || options.whole_windows || options.flush_subnormals {
            let message = "the entry and the arithmetic of a compiled program are fixed";
            return Err(Error::noted(
                "engine",
                message,
                "give those options to `downhaul compile`",
            ));
        }
        let executable = program.load(&options.weights(data.weights))?;
        let wanted = program.signature().inputs().iter().map(|it| (it.name(), it.ty()));
        Ok((executable, self.arrange("the program", wanted, &data.inputs)?))
    }

    /// Finds the program's inputs in `data`, and adds what it has learnt to `options`.
    pub fn job(&self, module: Module, data: Data, options: Options) -> Result<Job> {
        let options = Options { entry: self.entry.clone(), ..options };
        let flat = Entry::flat(&module, &options)?;
        let (function, names) = (flat.function(), input_names(flat.function()));
        let wanted = names.iter().map(String::as_str).zip(function.inputs());
        let inputs = self.arrange(&format!("@{}", function.sym_name()), wanted, &data.inputs)?;
        Ok(Job { options: self.options_for(&inputs, data, options), module, inputs })
    }

    pub fn options_for(&self, inputs: &[Tensor], data: Data, options: Options) -> Options {
        Options { entry: self.entry.clone(), ..options }
            .input_types(inputs.iter().map(|input| input.ty().clone()))
            .weights(data.weights)
    }

    /// Like [`Self::job`], where inputs are needed only to size dynamic dimensions.
    pub fn job_for_compiling(&self, module: Module, data: Data, options: Options) -> Result<Job> {
        if self.inputs.is_some() {
            return self.job(module, data, options);
        }
        let options = Options { entry: self.entry.clone(), ..options }.weights(data.weights);
        Ok(Job { module, options, inputs: Vec::new() })
    }

    /// The tensor for each argument of `entry`: by its name, by its position, or as NumPy names it.
    fn arrange<'a>(
        &self,
        entry: &str,
        wanted: impl Iterator<Item = (&'a str, impl Display)>,
        named: &[(String, Tensor)],
    ) -> Result<Vec<Tensor>> {
        let mut unused: HashMap<&str, &Tensor> =
            named.iter().map(|(name, x)| (&**name, x)).collect();
        let mut inputs = Vec::new();
        for (number, (name, expected)) in wanted.enumerate() {
            let spellings = [name, &format!("arg{number}"), &format!("arr_{number}")];
            let Some(found) = spellings.iter().find_map(|name| unused.remove(*name)) else {
                let message = format!("input `{name}`: expected {expected}, found nothing");
                return Err(Error::noted("input", message, self.contents(named)));
            };
            inputs.push(found.clone());
        }
        let ignored: Vec<&str> = named
            .iter()
            .map(|(name, _)| &**name)
            .filter(|name| unused.contains_key(name))
            .collect();
        if !ignored.is_empty() {
            let ignored = listed(ignored.into_iter());
            terminal::warn("input", format!("{entry} has no argument for {ignored}"));
        }
        Ok(inputs)
    }

    fn contents(&self, named: &[(String, Tensor)]) -> String {
        match &self.inputs {
            None => "`--inputs` names a file of inputs".into(),
            Some(path) if named.is_empty() => format!("{} holds no tensors", path.display()),
            Some(path) => {
                format!(
                    "{} holds {}",
                    path.display(),
                    listed(named.iter().map(|(name, _)| &**name))
                )
            }
        }
    }
}

impl Execution {
    pub fn options(&self) -> Options {
        self.arithmetic.apply(Options {
            engine: self.engine,
            threads: self.threads,
            ..Options::new()
        })
    }
}

impl Arithmetic {
    pub fn apply(&self, options: Options) -> Options {
        options
            .scatter_whole_windows(self.scatter_whole_windows)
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

pub fn save(path: &Path, executable: &Executable, outputs: Vec<Tensor>) -> Result<()> {
    Ok(write_tensors(path, &named(executable, outputs))?)
}
