//! The parts of the protocol's messages that the server reads.

use lsp_server::ErrorCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The kind of synchronisation in which a change names only the range that it replaces.
pub const INCREMENTAL: u8 = 2;

/// Both count from 0. A character is a unit of UTF-16.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Position {
    pub line: usize,
    pub character: usize,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Range {
    pub start: Position,
    pub end: Position,
}

#[derive(Deserialize)]
pub struct File {
    pub uri: String,
    pub version: Option<i64>,
    /// Given when it is opened.
    pub text: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub text_document: File,
    #[serde(default)]
    pub content_changes: Vec<Replacement>,
}

#[derive(Deserialize)]
pub struct Replacement {
    /// The whole text, if there is none.
    pub range: Option<Range>,
    pub text: String,
}

/// The parameters of any request about a file.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Query {
    pub text_document: File,
    pub position: Option<Position>,
    pub range: Option<Range>,
    pub new_name: Option<String>,
    #[serde(default)]
    pub context: Value,
}

pub struct Refusal(pub ErrorCode, pub String);

impl Refusal {
    pub fn missing(parameter: &str) -> Self {
        Self(ErrorCode::InvalidParams, format!("the request has no `{parameter}`"))
    }
}

pub fn markdown(text: String) -> Value {
    json!({ "kind": "markdown", "value": text })
}
