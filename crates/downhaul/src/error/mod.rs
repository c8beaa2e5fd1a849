//! The one error type of the library, and the diagnostics that it holds.

#[cfg(not(feature = "compiler"))]
mod without_compiler;

use std::fmt;

use downhaul_files::FileError;
#[cfg(feature = "compiler")]
use downhaul_ir as ir;
use downhaul_tensor::{TensorError, WeightError};

#[cfg(not(feature = "compiler"))]
use self::without_compiler as ir;

/// A diagnostic while it is being put together.
pub(crate) type Report = ir::Diagnostic;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a program was refused or a run failed.
///
/// It prints as its diagnostics do, each with its line of source text. `Debug` prints the same, so
/// that `?` in `main` gives a readable message.
#[derive(Clone)]
pub struct Error(Vec<Diagnostic>);

impl Error {
    pub(crate) fn new(code: &str, message: impl Into<String>) -> Self {
        ir::Diagnostic::error(code, message).into()
    }

    pub(crate) fn noted(code: &str, message: impl Into<String>, note: impl Into<String>) -> Self {
        ir::Diagnostic::error(code, message).note(note).into()
    }

    #[cfg(feature = "cli")]
    pub(crate) fn with_note(mut self, note: &str) -> Self {
        self.0.iter_mut().for_each(|diagnostic| diagnostic.0.notes.push(note.into()));
        self
    }

    /// All of `errors` as one, unless there are none.
    pub(crate) fn gather(errors: impl IntoIterator<Item = Self>) -> Result<()> {
        let all: Vec<Diagnostic> = errors.into_iter().flat_map(|error| error.0).collect();
        if all.is_empty() { Ok(()) } else { Err(Self(all)) }
    }

    /// Everything that was found, in source order. At least one is an error.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0
    }
}

/// One error or warning.
#[derive(Clone)]
pub struct Diagnostic(pub(crate) ir::Diagnostic);

/// Whether a diagnostic stops the program from being used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Severity {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

impl Diagnostic {
    /// Whether this is an error or a warning.
    pub fn severity(&self) -> Severity {
        match self.0.severity {
            ir::Severity::Error => Severity::Error,
            #[cfg(feature = "compiler")]
            ir::Severity::Warning => Severity::Warning,
        }
    }

    /// A name for the kind of problem, such as `stablehlo.gather.C13`, `syntax` or `unknown-op`.
    pub fn code(&self) -> &str {
        &self.0.code
    }

    /// What is wrong, without the source text.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Further facts and advice.
    pub fn notes(&self) -> &[String] {
        &self.0.notes
    }

    /// The file, line and column, if the problem lies in a program's text. Both count from 1.
    pub fn position(&self) -> Option<(&str, usize, usize)> {
        self.0.position()
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Error => "error",
            Self::Warning => "warning",
        })
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rendered: Vec<String> = self.0.iter().map(Diagnostic::to_string).collect();
        f.write_str(&rendered.join("\n"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

#[cfg(feature = "compiler")]
#[doc(hidden)]
impl From<ir::Diagnostics> for Error {
    fn from(found: ir::Diagnostics) -> Self {
        Self(found.0.into_iter().map(Diagnostic).collect())
    }
}

#[doc(hidden)]
impl From<ir::Diagnostic> for Error {
    fn from(found: ir::Diagnostic) -> Self {
        Self(vec![Diagnostic(found)])
    }
}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        Self::new("file", error.to_string())
    }
}

#[doc(hidden)]
impl From<WeightError> for Error {
    fn from(error: WeightError) -> Self {
        Report::from(error).into()
    }
}

impl From<TensorError> for Error {
    fn from(error: TensorError) -> Self {
        Self::new("tensor", error.to_string())
    }
}
