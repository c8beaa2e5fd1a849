//! Where an op came from: its place in the text we read, and the `loc(...)` its exporter gave it.

use std::sync::{Arc, OnceLock};

use crate::attr::Node;
use crate::id_type;

id_type!(pub OriginId);

/// Ops built from an op inherit its location, so errors at any stage point at the user's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    /// The byte offset of the op's name in the module's source.
    pub offset: Option<u32>,
    pub origin: Option<OriginId>,
}

/// One node of a `loc(...)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Unknown,
    File {
        path: Arc<str>,
        line: u32,
        column: u32,
    },
    Named(Arc<str>, Option<OriginId>),
    CallSite {
        callee: OriginId,
        caller: OriginId,
    },
    /// The node is what debug information says of the place, such as its function.
    Fused(Box<[OriginId]>, Option<Node>),
}

impl Origin {
    pub fn metadata(&self) -> Option<Node> {
        if let Self::Fused(_, metadata) = self { *metadata } else { None }
    }
}

/// A text file. Offsets into it fit in 32 bits, because the parser refuses longer ones.
#[derive(Debug, Default)]
pub struct Source {
    name: String,
    text: String,
    /// A binary file has no text to point into.
    pub(crate) is_binary: bool,
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    pub fn new(name: impl Into<String>, mut text: String) -> Arc<Self> {
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        Arc::new(Self { name: name.into(), text, ..Self::default() })
    }

    pub(crate) fn binary(name: &str) -> Arc<Self> {
        Arc::new(Self { name: name.into(), is_binary: true, ..Self::default() })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The line and the column of a byte offset, both from 1. Columns count characters.
    pub fn line_and_column(&self, offset: usize) -> (usize, usize) {
        let (number, start) = self.line_at(offset);
        (number, self.text[start..offset].chars().count() + 1)
    }

    /// The number and the start of the line that holds `offset`.
    pub(crate) fn line_at(&self, offset: usize) -> (usize, usize) {
        let starts = self.line_starts.get_or_init(|| {
            let after_breaks = self.text.match_indices('\n').map(|(at, _)| at + 1);
            std::iter::once(0).chain(after_breaks).collect()
        });
        let number = starts.partition_point(|&start| start <= offset);
        (number, starts[number - 1])
    }
}
