//! Why an op failed. An op states the cause, and the interpreter adds the place.

use downhaul_ir::{Diagnostic, Op, Source};
use downhaul_tensor::TensorError;

pub type Outcome<T> = Result<T, Fault>;

#[derive(Clone)]
pub enum Fault {
    /// The op that is running failed for this reason.
    Here(String),
    /// The failure has its place already.
    Located(Box<Diagnostic>),
}

/// A failure inside deep recursion would otherwise list every call.
pub const MAX_NOTES: usize = 12;

impl Fault {
    pub fn at(self, op: Op<'_>) -> Diagnostic {
        match self {
            Self::Here(cause) => op.error("run", format!("{}: {cause}", op.name())),
            Self::Located(diagnostic) => *diagnostic,
        }
    }

    pub fn unplaced(self) -> Diagnostic {
        match self {
            Self::Here(cause) => Diagnostic::error("run", cause),
            Self::Located(diagnostic) => *diagnostic,
        }
    }

    /// Says where a failure happened, if that was inside the op that is running.
    pub fn noted(mut self, note: Option<String>) -> Self {
        if let Self::Located(diagnostic) = &mut self
            && diagnostic.notes.len() < MAX_NOTES
        {
            diagnostic.notes.extend(note);
        }
        self
    }
}

/// The end of a note, for an op that has a place in a text.
pub fn on_line(source: &Source, offset: Option<u32>) -> String {
    let line = offset.map(|offset| source.line_and_column(offset as usize).0);
    line.map_or(String::new(), |line| format!(" on line {line}"))
}

impl From<String> for Fault {
    fn from(cause: String) -> Self {
        Self::Here(cause)
    }
}

impl From<&str> for Fault {
    fn from(cause: &str) -> Self {
        Self::Here(cause.into())
    }
}

impl From<TensorError> for Fault {
    fn from(error: TensorError) -> Self {
        Self::Here(error.to_string())
    }
}

impl From<Diagnostic> for Fault {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Located(diagnostic.into())
    }
}
