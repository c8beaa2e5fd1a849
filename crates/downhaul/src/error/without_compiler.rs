//! What stands in for the IR's diagnostics without the compiler, when there is no text to point at.

use std::fmt;

use downhaul_tensor::WeightError;

#[derive(Clone, Copy)]
pub enum Severity {
    Error,
}

#[derive(Clone)]
pub struct Diagnostic {
    pub severity: Severity,
    pub code: String,
    pub message: String,
    pub notes: Vec<String>,
}

impl Diagnostic {
    pub fn error(code: impl Into<String>, message: impl Into<String>) -> Self {
        let (code, message) = (code.into(), message.into());
        Self { severity: Severity::Error, code, message, notes: Vec::new() }
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn position(&self) -> Option<(&str, usize, usize)> {
        None
    }
}

impl From<WeightError> for Diagnostic {
    fn from(WeightError { code, message, notes, .. }: WeightError) -> Self {
        Self { notes, ..Self::error(code, message) }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "error[{}]: {}", self.code, self.message)?;
        self.notes.iter().try_for_each(|note| write!(f, "\n  = note: {note}"))
    }
}
