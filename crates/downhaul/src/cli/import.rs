//! `downhaul import`

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use downhaul_ir::{Diagnostics, Severity};
use downhaul_tensor::{read_tensors, write_tensors};

use super::source::{Dims, Source};
use super::terminal;
use crate::graph::Format;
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

    /// A .safetensors or .npz file with inputs, whose shapes size the symbolic dimensions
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
        let read = |path: &Option<PathBuf>| path.as_ref().map_or(Ok(Vec::new()), read_tensors);
        let mut importer = self.dims.importer(&read(&self.inputs)?).weights(read(&self.weights)?);
        importer.lenient = self.lenient;
        importer.external_from = match self.storage {
            Storage::Auto => Some(1 << 16),
            Storage::Inline => None,
            Storage::External => Some(0),
        };
        let (mut module, unconverted) = importer.read(&self.file, format, &bytes)?;
        let warning =
            |it| Diagnostic(downhaul_ir::Diagnostic { severity: Severity::Warning, ..it });
        terminal::report(&Vec::from_iter(
            Diagnostics::from(&unconverted).0.into_iter().map(warning),
        ));

        // Nothing can be put beside standard output or a device.
        let is_file = |path: &&Path| *path != "-" && (!path.exists() || path.is_file());
        match (format, importer.external_from, self.output.as_deref().filter(is_file)) {
            (Format::Onnx, Some(least), Some(output)) => {
                module = move_weights(module, least, output)?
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

fn move_weights(module: Module, least_bytes: usize, output: &Path) -> Result<Module> {
    let mut ir = module.into_ir();
    let moved = downhaul_import::externalize(&mut ir, least_bytes);
    let module = Module::verify(ir)?;
    if !moved.is_empty() {
        let path = output.with_extension("weights.safetensors");
        write_tensors(&path, &moved)?;
        terminal::log(&format!("the program needs `--weights {}`", path.display()));
    }
    Ok(module)
}
