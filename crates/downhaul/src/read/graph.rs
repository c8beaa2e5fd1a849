//! Builds programs from graphs of high-level ops, and imports them from files.
//!
//! ```
//! use downhaul::graph::{Graph, Importer, Node};
//! use downhaul::{ElementType, Engine, Options, Tensor, TensorType};
//!
//! let mut graph = Graph::new();
//! let x = graph.input("x", TensorType::new(ElementType::F32, [3]));
//! let y = graph.add(Node::new("clamp", [&x]).with("minVal", -1.0).with("maxVal", 1.0));
//! graph.result("y", &y);
//!
//! let clamp = Importer::new().import(&graph)?.compile(&Options::new().engine(Engine::Reference))?;
//! let outputs = clamp.run(&[Tensor::from_slice([3], &[-2.0f32, 0.5, 2.0])?])?;
//! assert_eq!(outputs[0].as_slice::<f32>().unwrap(), [-1.0, 0.5, 1.0]);
//! # Ok::<(), downhaul::Error>(())
//! ```

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use downhaul_files::map_file_lazily;
pub use downhaul_import::{
    Call, Fault, Graph, ImportError, NameTaken, Node, Param, Port, Problem, Registry,
};
use downhaul_import::{Converted, Settings, json, onnx};
use downhaul_tensor::{Bytes, Offered, Tensor};

use crate::{Error, Module};

/// Converts graphs to StableHLO. A graph is converted whole, or refused with every root cause.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Importer {
    registry: Registry,
    pub(crate) weights: Option<HashMap<String, Offered>>,
    dims: Vec<(String, usize)>,
    /// The tensors that a run will be given, which also size symbolic dimensions.
    pub(crate) inputs: Vec<(String, Offered)>,
    /// The module refers by name to given weights of at least this many bytes.
    pub(crate) external_from: Option<usize>,
    pub(crate) lenient: bool,
    pub(crate) watches: bool,
}

#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only commands read the rest"))]
pub(crate) struct Imported {
    pub module: Module,
    /// Why it has placeholders, if the importer is lenient.
    pub unconverted: ImportError,
    /// Where an ONNX model keeps its external data.
    pub external_files: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Json,
    Onnx,
}

impl Importer {
    /// An importer with the default registry.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses these converters.
    pub fn registry(self, registry: Registry) -> Self {
        Self { registry, ..self }
    }

    /// Gives the values of the graph's weights. Without this call, the module refers to them by
    /// name, and [`Options::weights`](crate::Options::weights) gives them.
    pub fn weights(mut self, weights: impl IntoIterator<Item = (String, Tensor)>) -> Self {
        let weights = weights.into_iter().map(|(name, tensor)| (name, Ok(tensor)));
        self.weights.get_or_insert_default().extend(weights);
        self
    }

    /// Gives a size to a symbolic dimension of an ONNX model, which otherwise stays open.
    pub fn dim(mut self, name: impl Into<String>, size: usize) -> Self {
        self.dims.push((name.into(), size));
        self
    }

    /// Converts a graph.
    pub fn import(&self, graph: &Graph) -> Result<Module, ImportError> {
        Ok(self.convert("<graph>", graph)?.module)
    }

    /// Converts an `.onnx` model or a `.json` operator graph. The file is mapped, so it must not be
    /// rewritten in place while the module is alive.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Module, ImportError> {
        let path = path.as_ref();
        let Some(format) = Format::of(path) else {
            let advice = "expected a file name that ends in .onnx or .json";
            return Err(
                Fault::Unreadable(format!("cannot import {}: {advice}", path.display())).into()
            );
        };
        let bytes = map_file_lazily(path).map_err(|error| Fault::Unreadable(error.to_string()))?;
        Ok(self.read(path, format, &bytes)?.module)
    }

    /// Converts an ONNX model that is in memory, and shares its weights. `name` is what diagnostics
    /// call it. Such a model has no folder, so it cannot have external data.
    pub fn load_bytes(&self, name: &str, bytes: impl Into<Bytes>) -> Result<Module, ImportError> {
        let (graph, _) = onnx::read(&bytes.into(), None, self.sizes())?;
        Ok(self.convert(name, &graph)?.module)
    }

    pub(crate) fn read(
        &self,
        path: &Path,
        format: Format,
        bytes: &Bytes,
    ) -> Result<Imported, ImportError> {
        let (graph, external_files) = match (format, self.dims.first()) {
            (Format::Onnx, _) => onnx::read(bytes, Some(path), self.sizes())?,
            (Format::Json, None) => (json::read(bytes)?, Vec::new()),
            (Format::Json, Some((name, _))) => {
                return Err(Fault::Invalid(format!("no input has a dimension `{name}`")).into());
            }
        };
        Ok(Imported { external_files, ..self.convert(&path.display().to_string(), &graph)? })
    }

    fn sizes(&self) -> onnx::Sizes<'_> {
        onnx::Sizes { inputs: &self.inputs, dims: &self.dims }
    }

    fn convert(&self, name: &str, graph: &Graph) -> Result<Imported, ImportError> {
        let settings = Settings {
            name,
            registry: &self.registry,
            weights: self.weights.as_ref(),
            external_from: self.external_from.unwrap_or(usize::MAX),
            lenient: self.lenient,
            watches: self.watches,
        };
        let Converted { module, unconverted } = downhaul_import::convert(graph, settings)?;
        Ok(Imported {
            module: Module { ir: Arc::new(module) },
            unconverted,
            external_files: Vec::new(),
        })
    }
}

impl Format {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "json" => Some(Self::Json),
            "onnx" => Some(Self::Onnx),
            _ => None,
        }
    }
}

impl From<ImportError> for Error {
    fn from(error: ImportError) -> Self {
        downhaul_ir::Diagnostics::from(&error).into()
    }
}
