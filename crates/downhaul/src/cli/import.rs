//! `downhaul import`

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use downhaul_compiler::specialize::{find_entry, input_names};
use downhaul_files::{is_same_file, write_tensors};
use downhaul_ir::{Diagnostics, Severity};

use super::data::{Content, Data};
use super::source::{Dims, Source};
use super::terminal;
use crate::graph::{Format, Imported};
use crate::{Diagnostic, Error, Module, Result};

/// Convert an ONNX model or an operator graph to StableHLO
///
/// Lists everything that prevents the conversion, and then writes nothing. Large weights stay out of
/// the text: those of an operator graph where they are, and those of an ONNX model in a file beside
/// OUT that ends in .weights.safetensors.
#[derive(clap::Args)]
pub struct Import {
    /// The .onnx model or .json graph; `-` is standard input
    file: PathBuf,

    /// A .safetensors or .npz file with the values of an operator graph's weights
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,

    /// A .safetensors or .npz file with inputs, whose shapes fix the symbolic dimensions
    #[arg(long, value_name = "FILE")]
    inputs: Option<PathBuf>,

    #[command(flatten)]
    dims: Dims,

    /// Where the weights go
    #[arg(long, value_enum, default_value_t)]
    storage: Storage,

    /// Put a placeholder where a node cannot be converted, and only warn. Such a module cannot run
    #[arg(long)]
    lenient: bool,

    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Storage {
    /// In the text if a weight is under 64 KiB, and otherwise outside it
    #[default]
    Auto,
    /// All in the text
    Inline,
    /// All outside the text
    External,
}

impl Import {
    pub fn run(self) -> Result<()> {
        let Source::Graph(format, bytes) = Source::read(&self.file)? else {
            let message =
                format!("{} is a program already, not an .onnx or .json file", self.file.display());
            return Err(Error::new("import", message));
        };
        if format == Format::Onnx && self.weights.is_some() {
            return Err(Error::new(
                "weight",
                "weights were given, but an ONNX model holds its own",
            ));
        }
        let mut data = Data::read(self.inputs.as_deref(), self.weights.as_deref())?;
        data.came_from(Content::Program, &self.file);
        let mut importer = self.dims.importer(&data);
        importer.weights = Some(data.weights.drain(..).collect());
        importer.lenient = self.lenient;
        importer.external_from = match self.storage {
            Storage::Auto => Some(1 << 16),
            Storage::Inline => None,
            Storage::External => Some(0),
        };
        let Imported { mut module, unconverted, external_files } =
            importer.read(&self.file, format, &bytes)?;
        external_files.iter().for_each(|file| data.came_from(Content::ExternalData, file));
        data.guard(self.output.as_deref(), None)?;
        let arguments = input_names(find_entry(&module.ir, None)?);
        data.assign("the model", arguments.iter().map(String::as_str))?;
        let warning = |diagnostic| {
            Diagnostic(downhaul_ir::Diagnostic { severity: Severity::Warning, ..diagnostic })
        };
        terminal::report(&Vec::from_iter(
            Diagnostics::from(&unconverted).0.into_iter().map(warning),
        ));

        // Nothing can be put beside standard output or a device.
        let is_file = |path: &&Path| *path != "-" && (!path.exists() || path.is_file());
        match (format, importer.external_from, self.output.as_deref().filter(is_file)) {
            (Format::Onnx, Some(least), Some(output)) => {
                module = move_weights(module, least, output, &data)?
            }
            (Format::Onnx, _, None) if self.storage == Storage::External => {
                return Err(Error::new(
                    "file",
                    "external weights go beside the file that `-o` names",
                ));
            }
            _ => {}
        }
        terminal::write_output(self.output.as_deref(), &module.to_string())
    }
}

fn move_weights(module: Module, least_bytes: usize, output: &Path, data: &Data) -> Result<Module> {
    let mut ir = module.into_ir();
    let moved = downhaul_import::externalize(&mut ir, least_bytes);
    let module = Module::verify(ir)?;
    if !moved.is_empty() {
        let path = output.with_extension("weights.safetensors");
        data.guard(Some(&path), None)?;
        if is_same_file(&path, output) {
            let (path, output) = (path.display(), output.display());
            let message = format!("cannot write both {output} and {path}: they are one file");
            return Err(Error::new("file", message));
        }
        write_tensors(&path, &moved)?;
        terminal::log(&format!("the program needs `--weights {}`", path.display()));
    }
    Ok(module)
}
