//! From what a user names to something that runs.
//!
//! Models come from strangers. So only a path that ends in `.dhl` may bring machine code, and
//! nothing may bring the low-level code from which that is made.

use std::fs::File;
use std::io::Read;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use downhaul::graph::Importer;
use downhaul::{Bytes, Cache, CompiledProgram, Executable, Module, Options};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

#[derive(FromPyObject)]
pub enum Source {
    Bytes(PyBackedBytes),
    Path(PathBuf),
}

/// `downhaul._options.Settings`.
#[derive(FromPyObject)]
pub struct Settings {
    threads: usize,
    seed: Option<u64>,
    entry: Option<String>,
    weights: Option<PathBuf>,
    flush_subnormals: bool,
    dimensions: Vec<(String, usize)>,
    append_in_place: bool,
}

pub enum Refusal {
    Library(downhaul::Error),
    /// The arguments do not go together.
    Argument(String),
    File(std::io::Error),
}

impl<Cause: Into<downhaul::Error>> From<Cause> for Refusal {
    fn from(cause: Cause) -> Self {
        Self::Library(cause.into())
    }
}

pub fn open(source: Source, settings: &Settings) -> Result<(Executable, Vec<Cache>), Refusal> {
    let module = match source {
        Source::Path(path) if has_extension(&path, "dhl") => {
            return Ok((settings.load(&path)?, Vec::new()));
        }
        Source::Path(path) if has_extension(&path, "onnx") => settings.importer().load(path)?,
        Source::Path(path) if has_extension(&path, "json") => settings.importer().load(path)?,
        Source::Path(path) => {
            let mut bytes = Vec::new();
            let outcome = File::open(&path).and_then(|mut file| file.read_to_end(&mut bytes));
            outcome.map_err(Refusal::File)?;
            settings.read(&path.display().to_string(), bytes.into())?
        }
        Source::Bytes(bytes) => settings.read("<bytes>", Bytes::from_owner(bytes))?,
    };
    module.require_high_level()?;
    let compiled = match settings.append_in_place {
        true => module.compile_appending(&settings.options()?)?,
        false => (module.compile(&settings.options()?)?, Vec::new()),
    };
    drop(module);
    // The compiler's freed memory would stay with the process, which is now going to run for long.
    #[cfg(target_env = "gnu")]
    // SAFETY: it has no conditions.
    unsafe {
        libc::malloc_trim(0)
    };
    Ok(compiled)
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// A model starts with the tag of its version. An export of JAX's may too, but zeros follow.
pub fn is_onnx(bytes: &[u8]) -> bool {
    matches!(bytes, [0x08, _, next, ..] if *next != 0)
}

impl Settings {
    fn options(&self) -> downhaul::Result<Options> {
        let mut options = Options::new().flush_subnormals(self.flush_subnormals);
        options = NonZeroUsize::new(self.threads).into_iter().fold(options, Options::threads);
        options = self.seed.into_iter().fold(options, Options::seed);
        options = self.entry.iter().fold(options, Options::entry);
        self.weights.iter().try_fold(options, Options::weights_from)
    }

    fn importer(&self) -> Importer {
        let sizes = self.dimensions.iter();
        sizes.fold(Importer::new(), |importer, (name, size)| importer.dim(name, *size))
    }

    fn read(&self, name: &str, bytes: Bytes) -> Result<Module, Refusal> {
        if bytes.starts_with(CompiledProgram::MAGIC) {
            return Err(Refusal::Argument(format!(
                "{name} is a compiled program, which is native code; \
                 a session runs that only from a path that ends in .dhl"
            )));
        }
        match self.dimensions.first() {
            _ if is_onnx(&bytes) => Ok(self.importer().load_bytes(name, bytes)?),
            None => Ok(Module::from_bytes(name, bytes)?),
            Some((dimension, _)) => Err(Refusal::Argument(format!(
                "cannot fix the dimension `{dimension}`: {name} is not an ONNX model"
            ))),
        }
    }

    fn load(&self, path: &Path) -> Result<Executable, Refusal> {
        if self.entry.is_some() || self.flush_subnormals || !self.dimensions.is_empty() {
            let message = "the entry, the dimensions and the arithmetic of a compiled program are \
                           fixed; give those options to `downhaul compile`";
            return Err(Refusal::Argument(message.into()));
        }
        if self.append_in_place {
            return Err(Refusal::Argument(
                "`append_in_place` needs the model itself, not a compiled program".into(),
            ));
        }
        Ok(CompiledProgram::open(path)?.load(&self.options()?)?)
    }
}
