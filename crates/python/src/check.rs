//! `downhaul.check`

use std::path::PathBuf;

use downhaul::graph::Importer;
use downhaul::{Bytes, Module};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::model::is_onnx;

#[derive(FromPyObject)]
pub enum Program {
    Text(String),
    Bytes(PyBackedBytes),
    Path(PathBuf),
}

/// The fields of `downhaul.Diagnostic`.
#[derive(IntoPyObject)]
pub struct Diagnostic {
    severity: String,
    code: String,
    message: String,
    notes: Vec<String>,
    file: Option<String>,
    line: Option<usize>,
    column: Option<usize>,
    text: String,
}

#[pyfunction]
pub fn check(py: Python<'_>, program: Program) -> Vec<Diagnostic> {
    let read = || match program {
        Program::Text(text) => Module::parse(text),
        Program::Bytes(bytes) if is_onnx(&bytes) => {
            Ok(Importer::new().load_bytes("<bytes>", Bytes::from_owner(bytes))?)
        }
        Program::Bytes(bytes) => Module::from_bytes("<bytes>", Bytes::from_owner(bytes)),
        Program::Path(path) => Module::load(path),
    };
    py.detach(|| {
        let found = read().map_or_else(|error| error.diagnostics().to_vec(), |it| it.warnings());
        found.iter().map(Diagnostic::from).collect()
    })
}

impl From<&downhaul::Diagnostic> for Diagnostic {
    fn from(found: &downhaul::Diagnostic) -> Self {
        let position = found.position();
        Self {
            severity: found.severity().to_string(),
            code: found.code().into(),
            message: found.message().into(),
            notes: found.notes().into(),
            file: position.map(|(file, _, _)| file.into()),
            line: position.map(|(_, line, _)| line),
            column: position.map(|(_, _, column)| column),
            text: found.to_string(),
        }
    }
}
