//! Errors and warnings, as an editor takes them.

use downhaul_ir::text::Span;
use downhaul_ir::{Diagnostic, Severity};
use lsp_server::Notification;
use serde_json::{Value, json};

use crate::document::Reading;

const METHOD: &str = "textDocument/publishDiagnostics";

/// More would only slow the editor down.
const MOST_SHOWN: usize = 1000;

pub fn all(uri: &str, version: Option<i64>, reading: &Reading<'_>) -> Notification {
    let mut found = Vec::from_iter(reading.diagnostics.0.iter());
    found.sort_by_key(|diagnostic| diagnostic.severity == Severity::Warning);
    let shown = Value::from_iter(found.iter().take(MOST_SHOWN).map(|it| to_json(it, reading)));
    Notification::new(
        METHOD.into(),
        json!({ "uri": uri, "version": version, "diagnostics": shown }),
    )
}

pub fn none(uri: &str) -> Notification {
    Notification::new(METHOD.into(), json!({ "uri": uri, "diagnostics": [] }))
}

pub fn to_json(diagnostic: &Diagnostic, reading: &Reading<'_>) -> Value {
    let Diagnostic { severity, code, message, notes, .. } = diagnostic;
    json!({
        "range": reading.text.range(&place(diagnostic)),
        "severity": if *severity == Severity::Error { 1 } else { 2 },
        "source": "downhaul",
        "code": code,
        "message": notes.iter().fold(message.clone(), |text, note| text + "\n" + note),
    })
}

/// A problem with the file as a whole is placed at its start.
pub fn place(diagnostic: &Diagnostic) -> Span {
    diagnostic.place.as_ref().map_or(0..0, |(_, span)| span.clone())
}
