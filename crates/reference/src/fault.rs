//! Why an op failed. An op states the cause, and the interpreter adds the place.

use downhaul_ir::{Diagnostic, Op};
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
const MAX_NOTES: usize = 12;

impl Fault {
    pub fn at(self, op: Op<'_>) -> Diagnostic {
        match self {
            Self::Here(cause) => op.error("run", format!("{}: {cause}", op.name())),
            Self::Located(diagnostic) => *diagnostic,
        }
    }

    /// Adds the note "`context` on line N" to a failure that happened inside `op`.
    pub fn within(mut self, op: Op<'_>, context: impl FnOnce() -> String) -> Self {
        if let Self::Located(diagnostic) = &mut self
            && diagnostic.notes.len() < MAX_NOTES
        {
            let place = op.location().offset.map(|offset| offset as usize);
            let line = place.map(|offset| op.module.source().line_and_column(offset).0);
            let line = line.map_or(String::new(), |line| format!(" on line {line}"));
            diagnostic.notes.push(context() + &line);
        }
        self
    }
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
