//! Reads what a `FILE` argument names, and imports it if it is a graph.

use std::io::Read;
use std::path::Path;

use downhaul_tensor::{Bytes, Tensor, map_file};

use crate::graph::{Format, Importer};
use crate::{Error, Module, Result};

#[derive(clap::Args, Default)]
pub struct Dims {
    /// The size of a symbolic dimension of an ONNX model, such as batch=8
    #[arg(long = "dim", value_name = "NAME=SIZE", value_parser = name_and_size)]
    dims: Vec<(String, usize)>,
}

pub enum Source {
    Program(Module),
    Graph(Format, Bytes),
}

impl Source {
    /// A file is known by its extension, and standard input by how it starts.
    pub fn read(file: &Path) -> Result<Self> {
        if file != "-" {
            return Ok(match Format::of(file) {
                Some(format) => Self::Graph(format, map_file(file)?),
                None => Self::Program(Module::load(file)?),
            });
        }
        let mut bytes = Vec::new();
        let outcome = std::io::stdin().read_to_end(&mut bytes);
        outcome.map_err(|error| Error::new("file", format!("cannot read <stdin>: {error}")))?;
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        Ok(match text.trim_ascii_start() {
            // The tag of `ir_version`, which is a model's first field.
            [0x08, ..] => Self::Graph(Format::Onnx, bytes.into()),
            [b'{', next, ..] if *next != b'-' => Self::Graph(Format::Json, bytes.into()),
            _ => Self::Program(Module::read("<stdin>", &bytes[..])?),
        })
    }
}

impl Dims {
    /// An importer that sizes symbolic dimensions by these and by `inputs`.
    pub fn importer(&self, inputs: &[(String, Tensor)]) -> Importer {
        let mut importer = Importer::new();
        importer.inputs = inputs.iter().map(|(name, x)| (name.clone(), x.ty().clone())).collect();
        self.dims.iter().fold(importer, |importer, (name, size)| importer.dim(name, *size))
    }

    /// The program in `file`. An operator graph takes the `weights`, if there are any.
    pub fn load(
        &self,
        file: &Path,
        inputs: &[(String, Tensor)],
        weights: &mut Vec<(String, Tensor)>,
    ) -> Result<Module> {
        let (format, bytes) = match (Source::read(file)?, self.dims.first()) {
            (Source::Graph(format, bytes), _) => (format, bytes),
            (Source::Program(module), None) => return Ok(module),
            (Source::Program(_), Some((name, _))) => {
                let message = format!("no input has a dimension `{name}`: only ONNX names them");
                return Err(Error::new("input", message));
            }
        };
        let mut importer = self.importer(inputs);
        if format == Format::Json && !weights.is_empty() {
            importer = importer.weights(weights.drain(..));
        }
        Ok(importer.read(file, format, &bytes)?.0)
    }
}

fn name_and_size(text: &str) -> Result<(String, usize), &'static str> {
    let parsed =
        text.rsplit_once('=').and_then(|(name, size)| Some((name.into(), size.parse().ok()?)));
    parsed.ok_or("expected a name and a size, such as batch=8")
}
