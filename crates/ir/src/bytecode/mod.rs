//! MLIR's bytecode, in container versions 0 to 6.
//!
//! This module reads the container and the builtin dialect. Any other dialect decodes its own
//! attributes and types through an [`Encoding`], which can also turn stored ops into today's.
//!
//! Nothing in the bytes is trusted. Every count is checked against the bytes that are left, and an
//! attribute or type counts as the tree that it stands for, however much of that tree is shared.

mod builtin;
mod cursor;
mod locations;
mod ops;
mod properties;
mod sections;
mod tables;

use std::ops::Range;
use std::sync::Arc;

use downhaul_tensor::Bytes;

pub(crate) use self::builtin::ENCODING as BUILTIN;
use crate::{Attr, Check, Diagnostic, Module, OpDef, OpState, Registry, Source, Type};

/// How a file of bytecode starts.
pub const MAGIC: &[u8] = b"ML\xEFR";

pub type Decoded<T> = Result<T, Box<Diagnostic>>;

/// Decodes what follows the code of an attribute or a type. `None` means that there is no such code.
pub type DecodeHook<T> = fn(&mut Reader<'_>, u64) -> Decoded<Option<T>>;

/// What a dialect adds to the container.
pub struct Encoding {
    pub attr: DecodeHook<Attr>,
    pub ty: DecodeHook<Type>,
    /// How the op of this name, less its dialect, is stored, if not as it is declared.
    pub stored: fn(&str) -> Option<Stored>,
    /// Brings a stored op, which stands inside an op of the given kind, to its declared form.
    pub upgrade: fn(&mut OpState, &'static OpDef) -> Check,
    /// What to tell someone who cannot read a file from this producer, if the dialect knows it.
    pub explain_producer: fn(&str) -> Option<String>,
}

impl Encoding {
    /// Attributes and types are stored as text, and ops as they are declared.
    pub const PLAIN: Self = Self {
        attr: |_, _| Ok(None),
        ty: |_, _| Ok(None),
        stored: |_| None,
        upgrade: |_, _| Ok(()),
        explain_producer: |_| None,
    };
}

/// An op as bytecode holds it.
pub struct Stored {
    /// The op that it is read as.
    pub name: String,
    /// Its properties in each release, told apart by their number. Each layout is the names in
    /// their stored order, separated by spaces, with a `?` after those that may be absent.
    pub layouts: &'static [&'static str],
}

/// Reads a module, without verifying it. Its constants share `file`, which diagnostics call `name`.
pub fn read(name: &str, file: &Bytes, registry: &Registry) -> Decoded<Module> {
    let mut reader = Reader {
        file,
        bytes: file,
        span: 0..file.len(),
        registry,
        version: 0,
        producer: "",
        depth: 0,
        module: Module::new(Source::binary(name)),
        strings: Vec::new(),
        dialects: Vec::new(),
        op_names: Vec::new(),
        properties: Vec::new(),
        resources: Vec::new(),
        tables: Default::default(),
        values: Default::default(),
    };
    match reader.file() {
        Ok(()) => Ok(reader.module.without_wrapper()),
        Err(mut error) => {
            error.message = format!("cannot read {name}: {}", error.message);
            let encodings = registry.dialects().iter().map(|dialect| &dialect.bytecode);
            error.notes.extend(
                encodings.filter_map(|encoding| (encoding.explain_producer)(reader.producer)),
            );
            Err(error)
        }
    }
}

pub struct Reader<'b> {
    file: &'b Bytes,
    /// The same as `file`, without the indirection.
    bytes: &'b [u8],
    /// What is left of the part that is being read.
    span: Range<usize>,
    registry: &'b Registry,
    version: u64,
    producer: &'b str,
    /// How many regions, attributes and types are open.
    depth: usize,
    module: Module,
    strings: Vec<tables::Text<'b>>,
    dialects: Vec<(&'b str, &'static Encoding)>,
    op_names: Vec<properties::OpName<'b>>,
    properties: Vec<Range<usize>>,
    /// The name of each dialect resource, by its handle.
    resources: Vec<Arc<str>>,
    tables: tables::Tables,
    values: ops::Numbering,
}

/// The container version that introduced each feature.
mod since {
    pub const DIALECT_VERSIONS: u64 = 1;
    pub const ISOLATED_SECTIONS: u64 = 2;
    pub const USE_LIST_ORDERS: u64 = 3;
    pub const OPTIONAL_LOCATIONS: u64 = 4;
    pub const PROPERTIES: u64 = 5;
    pub const PACKED_SEGMENTS: u64 = 6;
    pub const NEWEST: u64 = 6;
}
