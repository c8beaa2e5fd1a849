//! Reads what a `FILE` argument names, and imports it if it is a graph.

use std::io::Read;
use std::path::Path;

use downhaul_compiler::specialize::fix_dimensions;
use downhaul_files::map_file_lazily;
use downhaul_tensor::Bytes;

use super::data::{Content, Data};
use super::progress;
use crate::graph::{Format, Imported, Importer};
use crate::trace::watch_by_name;
use crate::{CompiledProgram, Error, Module, Result};

#[derive(clap::Args, Default)]
pub struct Dims {
    /// The size of an open dimension, such as batch=8, or arg0.1=8 for an axis of an argument
    #[arg(long = "dim", value_name = "NAME=SIZE", value_parser = name_and_size)]
    dims: Vec<(String, usize)>,
}

/// What becomes of the names of a program's values.
#[derive(Clone, Copy)]
pub enum Names<'a> {
    Dropped,
    Watched { entry: Option<&'a str> },
}

pub enum Source {
    Program(Module),
    Graph(Format, Bytes),
    Compiled(Box<CompiledProgram>),
}

/// A source, after importing.
#[derive(Clone)]
pub enum Opened {
    Module(Module),
    Compiled(Box<CompiledProgram>),
}

impl Source {
    /// A file is known by its extension, and standard input by how it starts. Only a name can ask
    /// for native code to be run, so that no other file turns out to be some.
    pub fn read(file: &Path) -> Result<Self> {
        if file != "-" {
            progress::show("reading");
            return Ok(match Format::of(file) {
                Some(format) => Self::Graph(format, map_file_lazily(file)?),
                None if is_compiled(file) => Self::Compiled(CompiledProgram::open(file)?.into()),
                None => Self::Program(Module::load(file)?),
            });
        }
        let mut bytes = Vec::new();
        let outcome = std::io::stdin().read_to_end(&mut bytes);
        outcome.map_err(|error| Error::new("file", format!("cannot read <stdin>: {error}")))?;
        progress::show("reading");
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
    /// An importer that sizes symbolic dimensions by these and by the inputs.
    pub fn importer(&self, data: &Data) -> Importer {
        let mut importer = Importer::new();
        importer.inputs = data.inputs.clone();
        self.dims.iter().fold(importer, |importer, (name, size)| importer.dim(name, *size))
    }

    /// The program in `file`. An operator graph takes the weights out of `data`, if there are any.
    pub fn open(&self, file: &Path, data: &mut Data) -> Result<Opened> {
        self.open_with(file, data, Names::Dropped)
    }

    pub fn open_with(&self, file: &Path, data: &mut Data, names: Names<'_>) -> Result<Opened> {
        let source = match (Source::read(file)?, names) {
            (Source::Program(module), Names::Watched { entry }) => {
                Source::Program(watch_by_name(&module, entry)?)
            }
            (source, _) => source,
        };
        let is_text = matches!(&source, Source::Program(it) if !it.ir.source().text().is_empty());
        data.came_from(if is_text { Content::Text } else { Content::Program }, file);
        let (format, bytes) = match (source, self.dims.first()) {
            (Source::Graph(format, bytes), _) => (format, bytes),
            (Source::Program(module), None) => return Ok(Opened::Module(module)),
            (Source::Compiled(program), None) => return Ok(Opened::Compiled(program)),
            (Source::Program(module), Some(_)) => {
                return Module::verify(fix_dimensions(&module.ir, &self.dims)?).map(Opened::Module);
            }
            (Source::Compiled(_), Some((name, _))) => {
                let message = format!("`{name}` cannot be fixed in a program that is compiled");
                return Err(Error::new("input", message));
            }
        };
        let mut importer = self.importer(data);
        importer.watches = matches!(names, Names::Watched { .. });
        if format == Format::Json && !data.weights.is_empty() {
            importer.weights = Some(data.weights.drain(..).collect());
        }
        let Imported { module, external_files, .. } = importer.read(file, format, &bytes)?;
        external_files.iter().for_each(|file| data.came_from(Content::ExternalData, file));
        Ok(Opened::Module(module))
    }
}

impl Opened {
    /// For a command that has no use for machine code.
    pub fn module(self, file: &Path) -> Result<Module> {
        let Self::Module(module) = self else {
            let message =
                format!("{} is a compiled program; this needs its source", file.display());
            return Err(Error::new("format", message));
        };
        Ok(module)
    }
}

fn is_compiled(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("dhl"))
}

fn name_and_size(text: &str) -> Result<(String, usize), &'static str> {
    let parsed =
        text.rsplit_once('=').and_then(|(name, size)| Some((name.into(), size.parse().ok()?)));
    parsed.ok_or("expected a name and a size, such as batch=8")
}
