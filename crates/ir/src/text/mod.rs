//! MLIR's text, in custom and generic form.
//!
//! The parser has no separate lexer: each method skips white space and comments, then reads bytes.
//! Dialects use the same [`Parser`] and [`Printer`] for their own syntax.

mod alias;
mod cursor;
mod draft;
mod extents;
mod format;
mod index;
mod name_table;
mod origins;
mod parse_attr;
mod parse_dense;
mod parse_file;
mod parse_op;
mod parse_type;
mod printer;
mod recovery;
mod salvage;
mod scope;
mod spelling;

use std::cell::RefCell;
use std::sync::Arc;

pub use draft::Draft;
pub use index::{
    Index, LabelText, NameText, OpText, Outline, Span, UseText, keywords_after, outline,
};
pub use parse_file::parse;
pub(crate) use parse_file::parse_piece;
pub use parse_op::Argument;
pub use printer::{Form, Printer, RegionStyle, print};
pub use spelling::{Opaque, Spelling, separated};

use foldhash::HashMap;

use crate::{Attr, Dense, Diagnostic, Module, OriginId, Registry, Source, Type};

/// How deeply regions, types, attributes and locations may nest, all counted together.
pub const MAX_NESTING: usize = 128;

/// The most dimensions that a type may have.
pub const MAX_RANK: usize = 64;

pub type Parsed<T> = Result<T, Box<Diagnostic>>;

pub struct Parser<'s> {
    source: &'s Arc<Source>,
    text: &'s str,
    /// Always at the start of a token, or at the end.
    at: usize,
    depth: usize,
    registry: &'s Registry,
    module: Module,
    scopes: scope::Scopes<'s>,
    recovery: recovery::Recovery,
    index: Option<Box<Index>>,
    /// The keywords that were looked for at the end of the text.
    offered: RefCell<Vec<String>>,
    /// Tensor types by their spelling, since a module repeats few of them very often.
    known_types: HashMap<parse_type::ShortTensor, Type>,
    /// Short constants by their spelling, for the same reason.
    known_constants: HashMap<(&'s str, Type), Dense>,
    type_aliases: HashMap<&'s str, alias::Alias<Type>>,
    attr_aliases: HashMap<&'s str, alias::Alias<Attr>>,
    /// What has been read since the last alias began.
    reached: alias::Extent,
    origin_aliases: HashMap<&'s str, parse_file::OriginAlias>,
    /// The origin that every `loc(unknown)` shares.
    unknown_origin: Option<OriginId>,
    origin_nodes: origins::OriginNodes,
}
