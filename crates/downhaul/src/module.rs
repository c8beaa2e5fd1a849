//! A program that has been read and verified.

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use downhaul_ir::text::{self, Form};
use downhaul_ir::{Source, Verified};

use crate::graph::{Format, Importer};
use crate::{Diagnostic, Error, Result};

/// A valid program: every op in it meets its constraints. Clones are cheap.
///
/// It prints as MLIR text.
#[derive(Clone)]
pub struct Module {
    pub(crate) ir: Arc<Verified>,
}

impl Module {
    /// Reads and verifies a file. An `.onnx` model or a `.json` operator graph is imported.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        if Format::of(path.as_ref()).is_some() {
            return Ok(Importer::new().load(path)?);
        }
        let name = path.as_ref().display().to_string();
        let file = std::fs::File::open(path).map_err(|error| unreadable(&name, error))?;
        Self::read(&name, file)
    }

    /// Reads `reader` to its end and verifies the program, which diagnostics call `name`.
    pub fn read(name: &str, mut reader: impl Read) -> Result<Self> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).map_err(|error| unreadable(name, error))?;
        Self::from_source(&Source::new(name, decode(name, bytes)?))
    }

    /// Parses and verifies MLIR text.
    ///
    /// ```
    /// let error = downhaul::Module::parse("func.func @main() { func.retrun }").unwrap_err();
    /// assert_eq!(error.diagnostics()[0].code(), "unknown-op");
    /// ```
    pub fn parse(text: impl Into<String>) -> Result<Self> {
        Self::from_source(&Source::new("<text>", text.into()))
    }

    /// What is wrong with the program, but not so wrong that it cannot be used.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.ir.warnings().0.iter().cloned().map(Diagnostic).collect()
    }

    fn from_source(source: &Arc<Source>) -> Result<Self> {
        Self::verify(text::parse(source, downhaul_dialects::registry())?)
    }

    pub(crate) fn verify(ir: downhaul_ir::Module) -> Result<Self> {
        Ok(Self { ir: Arc::new(downhaul_ir::verify(ir)?) })
    }

    /// The IR, for editing.
    pub(crate) fn into_ir(self) -> downhaul_ir::Module {
        Arc::unwrap_or_clone(self.ir).into_module()
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::print(&self.ir, Form::Custom))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("source", &self.ir.source().name()).finish_non_exhaustive()
    }
}

fn unreadable(name: &str, cause: impl fmt::Display) -> Error {
    Error::new("file", format!("cannot read {name}: {cause}"))
}

/// The text in `bytes`, or an error that says what they hold instead.
fn decode(name: &str, bytes: Vec<u8>) -> Result<String> {
    let refuse =
        |cause: &str| Error::new("syntax.encoding", format!("cannot read {name}: {cause}"));
    match bytes[..] {
        [b'M', b'L', 0xEF, b'R', ..] => Err(refuse("it is MLIR bytecode; export it as text")),
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [_, 0, _, 0, ..] | [0, _, 0, _, ..] => {
            Err(refuse("it is encoded as UTF-16; save it as UTF-8"))
        }
        _ => String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = 1 + valid.iter().filter(|&&byte| byte == b'\n').count();
            refuse(&format!("line {line} is not UTF-8 text"))
        }),
    }
}
