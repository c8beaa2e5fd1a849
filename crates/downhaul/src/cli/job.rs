//! The arguments that say what to run, and on what: `run`, `bench` and their kin share them.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::builder::PossibleValue;
use downhaul_dialects::func::Func;
use downhaul_ir::Diagnostic;
use downhaul_tensor::{Tensor, read_tensors, write_tensors};

use super::source::Dims;
use super::terminal;
use crate::entry::{Entry, listed};
use crate::signature::input_names;
use crate::{Engine, Executable, Module, Options, Result};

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

    /// Let a scatter drop all of a window that is partly out of bounds, as JAX does
    #[arg(long)]
    scatter_whole_windows: bool,

    /// Take subnormal floats for zero, as XLA does on a CPU
    #[arg(long)]
    flush_subnormals: bool,
}

/// The tensors that a [`Program`]'s files hold.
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
    pub fn module(&self, data: &mut Data) -> Result<Module> {
        self.dims.load(&self.file, &data.inputs, &mut data.weights)
    }

    /// Reads the program, finds its inputs in `data`, and adds what it has learnt to `options`.
    pub fn load(&self, mut data: Data, options: Options) -> Result<Job> {
        self.job(self.module(&mut data)?, data, options)
    }

    /// Like [`Self::load`], for a program that has been read.
    pub fn job(&self, module: Module, data: Data, options: Options) -> Result<Job> {
        let options = Options { entry: self.entry.clone(), ..options };
        let inputs = self.arrange(Entry::flat(&module, &options)?.function(), &data.inputs)?;
        let options = options
            .input_types(inputs.iter().map(|input| input.ty().clone()))
            .weights(data.weights);
        Ok(Job { module, options, inputs })
    }

    /// Like [`Self::load`], where inputs are needed only to size dynamic dimensions.
    pub fn load_for_compiling(&self, options: Options) -> Result<(Module, Options)> {
        let mut data = self.read_data()?;
        if self.inputs.is_some() {
            return self.load(data, options).map(|job| (job.module, job.options));
        }
        Ok((
            self.module(&mut data)?,
            Options { entry: self.entry.clone(), ..options }.weights(data.weights),
        ))
    }

    /// The tensor for each argument: by its name, by its position, or as NumPy names it.
    fn arrange(&self, function: Func<'_>, named: &[(String, Tensor)]) -> Result<Vec<Tensor>> {
        let mut unused: HashMap<&str, &Tensor> =
            named.iter().map(|(name, x)| (&**name, x)).collect();
        let mut inputs = Vec::new();
        for (number, name) in input_names(function).iter().enumerate() {
            let spellings = [name, &format!("arg{number}"), &format!("arr_{number}")];
            let Some(found) = spellings.iter().find_map(|name| unused.remove(name.as_str())) else {
                let expected = function.inputs()[number];
                let message = format!("input `{name}`: expected {expected}, found nothing");
                return Err(Diagnostic::error("input", message).note(self.contents(named)).into());
            };
            inputs.push(found.clone());
        }
        let ignored: Vec<&str> = named
            .iter()
            .map(|(name, _)| &**name)
            .filter(|name| unused.contains_key(name))
            .collect();
        if !ignored.is_empty() {
            let (entry, ignored) = (function.sym_name(), listed(ignored.into_iter()));
            terminal::warn("input", format!("@{entry} has no argument for {ignored}"));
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
        Options { engine: self.engine, threads: self.threads, ..Options::new() }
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
