//! The header, and the sections that the ops refer to: strings, dialects and resources.

use std::ops::Range;

use super::properties::OpName;
use super::tables::Text;
use super::{Decoded, Encoding, MAGIC, Reader, since};
use crate::Diagnostic;

/// What each section holds, by its id.
const SECTIONS: [&str; 9] = [
    "strings",
    "dialects",
    "attributes and types",
    "offsets of attributes and types",
    "ops",
    "resources",
    "offsets of resources",
    "a dialect's version",
    "properties",
];

impl Reader<'_> {
    pub(super) fn file(&mut self) -> Decoded<()> {
        self.header()?;
        let mut found: [Option<Range<usize>>; SECTIONS.len()] = Default::default();
        while !self.span.is_empty() {
            let (id, span) = self.section()?;
            if found[id].replace(span).is_some() {
                return Err(self.error(format!("there are two sections of {}", SECTIONS[id])));
            }
        }
        let required = |reader: &Self, id: usize| {
            let problem = || format!("the bytecode ends without its section of {}", SECTIONS[id]);
            found[id].clone().ok_or_else(|| reader.error(problem()))
        };
        self.within(required(self, 0)?, Self::string_table)?;
        self.within(required(self, 1)?, Self::dialect_table)?;
        let entries = required(self, 2)?;
        self.within(required(self, 3)?, |reader| reader.entry_table(entries))?;
        if found[5].is_some() || found[6].is_some() {
            let data = required(self, 5)?;
            self.within(required(self, 6)?, |reader| reader.resource_table(data))?;
        }
        if self.version >= since::PROPERTIES {
            self.properties = self.within(required(self, 8)?, |reader| reader.list(Self::sized))?;
        }
        self.within(required(self, 4)?, Self::top_level)
    }

    fn header(&mut self) -> Decoded<()> {
        if self.bytes[self.take(MAGIC.len() as u64)?] != *MAGIC {
            return Err(self.error("this is not MLIR bytecode"));
        }
        self.version = self.unsigned()?;
        self.producer = self.terminated_text()?;
        if self.version > since::NEWEST {
            let (found, known) = (self.version, since::NEWEST);
            let message = format!("it is bytecode of version {found}; the newest known is {known}");
            return Err(Diagnostic::error("bytecode", message).into());
        }
        Ok(())
    }

    /// The id and the contents of a section.
    pub(super) fn section(&mut self) -> Decoded<(usize, Range<usize>)> {
        let (tag, length) = (self.byte()?, self.unsigned()?);
        let id = self.below((tag & 0x7F).into(), SECTIONS.len(), "kind of section")?;
        if tag & 0x80 != 0 {
            self.align()?;
        }
        Ok((id, self.take(length)?))
    }

    /// Reads an alignment, and skips the padding up to it.
    fn align(&mut self) -> Decoded<()> {
        let alignment = self.unsigned()?;
        if !alignment.is_power_of_two() {
            return Err(self.error(format!("the alignment {alignment} is not a power of two")));
        }
        self.take((self.span.start as u64).wrapping_neg() % alignment).map(drop)
    }

    /// The lengths come last string first, and each counts a final zero byte.
    fn string_table(&mut self) -> Decoded<()> {
        let lengths: Vec<u64> = self.list(Self::unsigned)?;
        self.strings.reserve_exact(lengths.len());
        for length in lengths.into_iter().rev() {
            let stored = self.bytes[self.take(length)?].split_last();
            self.strings.push(Text::new(stored.ok_or_else(|| self.cut_short())?.1));
        }
        Ok(())
    }

    fn dialect_table(&mut self) -> Decoded<()> {
        self.dialects = self.list(|reader| {
            let (name, has_version) = reader.flagged_since(since::DIALECT_VERSIONS)?;
            if has_version {
                reader.section()?;
            }
            let name = reader.name_at(name)?;
            Ok((
                name,
                reader.registry.dialect(name).map_or(&Encoding::PLAIN, |dialect| &dialect.bytecode),
            ))
        })?;
        if self.version >= since::OPTIONAL_LOCATIONS {
            // The number of op names, which the groups give again.
            self.unsigned()?;
        }
        self.by_dialect(|reader, dialect| {
            let (name, has_layout) = reader.flagged_since(since::PROPERTIES)?;
            reader.op_names.push(OpName::new(dialect, reader.name_at(name)?, has_layout));
            Ok(())
        })
    }

    fn flagged_since(&mut self, version: u64) -> Decoded<(u64, bool)> {
        if self.version >= version { self.flagged() } else { Ok((self.unsigned()?, false)) }
    }

    /// Reads the rest of a section: lists of items, each after the number of its dialect.
    pub(super) fn by_dialect(
        &mut self,
        mut item: impl FnMut(&mut Self, usize) -> Decoded<()>,
    ) -> Decoded<()> {
        while !self.span.is_empty() {
            let dialect = self.index(self.dialects.len(), "dialect")?;
            self.list::<_, ()>(|reader| item(reader, dialect))?;
        }
        Ok(())
    }

    /// Only the builtin dialect's blobs mean anything to a program.
    fn resource_table(&mut self, mut data: Range<usize>) -> Decoded<()> {
        const BLOB: u8 = 0;
        let mut resource = |reader: &mut Self| {
            let (name, size, kind) = (reader.shared_name()?, reader.unsigned()?, reader.byte()?);
            let span = reader.peek(data.clone(), |reader| reader.take(size))?;
            data.start = span.end;
            Ok((name, (kind == BLOB && size > 0).then_some(span)))
        };
        self.list::<_, ()>(|reader| {
            reader.name()?;
            reader.list(|reader| resource(reader).map(drop))
        })?;
        self.by_dialect(|reader, dialect| {
            let (name, blob) = resource(reader)?;
            if let Some(span) = blob.filter(|_| reader.dialects[dialect].0 == "builtin") {
                let bytes = reader.peek(span, Self::padded_blob)?;
                reader.module.resources.insert(name.clone(), reader.file.slice(bytes));
            }
            reader.resources.push(name);
            Ok(())
        })
    }

    /// An alignment, a size, padding, and bytes up to the end.
    fn padded_blob(&mut self) -> Decoded<Range<usize>> {
        let (_alignment, size) = (self.unsigned()?, self.unsigned()?);
        self.take((self.span.len() as u64).saturating_sub(size))?;
        self.take(size)
    }
}
