//! Strings, attributes and types, which the bytes refer to by number. Each is decoded once, when it
//! is first needed.

use std::ops::Range;
use std::sync::Arc;

use super::{DecodeHook, Decoded, Encoding, Reader};
use crate::text::{self, Parsed, Parser};
use crate::{Attr, Diagnostic, OriginId, Type};

/// One attribute or type may stand for this many bytes, and for a multiple of the file's length.
const LARGEST_EXPANSION: (usize, usize) = (1 << 20, 16);

pub(super) struct Text<'b> {
    bytes: &'b [u8],
    attr: Option<Attr>,
}

impl<'b> Text<'b> {
    pub fn new(bytes: &'b [u8]) -> Self {
        Self { bytes, attr: None }
    }
}

#[derive(Default)]
pub(super) struct Tables {
    pub attrs: Vec<Entry<Attr>>,
    types: Vec<Entry<Type>>,
    /// For each attribute that has been used as a location, what it says.
    pub origins: Vec<Option<Option<OriginId>>>,
    /// What the entry that is being decoded has referred to so far.
    reached: Extent,
}

pub(super) struct Entry<T> {
    pub span: Range<usize>,
    pub dialect: usize,
    /// Whether the dialect encoded it. Otherwise it is text.
    pub is_encoded: bool,
    decoded: Option<(T, Extent)>,
}

/// How deep and how long something is, with everything that it shares written out.
#[derive(Clone, Copy, Default)]
struct Extent {
    depth: usize,
    length: usize,
}

/// An attribute or a type.
trait Tabled: Clone {
    const WHAT: &'static str;
    fn table(tables: &mut Tables) -> &mut [Entry<Self>];
    fn hook(encoding: &Encoding) -> DecodeHook<Self>;
    fn parse(parser: &mut Parser<'_>) -> Parsed<Self>;
}

impl Tabled for Attr {
    const WHAT: &'static str = "attribute";

    fn table(tables: &mut Tables) -> &mut [Entry<Self>] {
        &mut tables.attrs
    }

    fn hook(encoding: &Encoding) -> DecodeHook<Self> {
        encoding.attr
    }

    fn parse(parser: &mut Parser<'_>) -> Parsed<Self> {
        parser.attribute()
    }
}

impl Tabled for Type {
    const WHAT: &'static str = "type";

    fn table(tables: &mut Tables) -> &mut [Entry<Self>] {
        &mut tables.types
    }

    fn hook(encoding: &Encoding) -> DecodeHook<Self> {
        encoding.ty
    }

    fn parse(parser: &mut Parser<'_>) -> Parsed<Self> {
        parser.ty()
    }
}

impl<'b> Reader<'b> {
    pub fn attr(&mut self) -> Decoded<Attr> {
        let index = self.unsigned()?;
        self.entry(index)
    }

    pub fn optional_attr(&mut self) -> Decoded<Option<Attr>> {
        let (index, is_present) = self.flagged()?;
        is_present.then(|| self.entry(index)).transpose()
    }

    pub fn ty(&mut self) -> Decoded<Type> {
        let index = self.unsigned()?;
        self.type_at(index)
    }

    pub(super) fn type_at(&mut self, index: u64) -> Decoded<Type> {
        self.entry(index)
    }

    /// A string of any bytes, as an attribute.
    pub fn string(&mut self) -> Decoded<Attr> {
        let index = self.index(self.strings.len(), "string")?;
        let Text { bytes, attr } = &mut self.strings[index];
        self.tables.reached.length += bytes.len();
        Ok(attr.get_or_insert_with(|| Attr::bytes(bytes)).clone())
    }

    /// A string that must be UTF-8.
    pub fn shared_name(&mut self) -> Decoded<Arc<str>> {
        self.string().and_then(|attr| self.text_of(attr))
    }

    /// An attribute that must be a UTF-8 string.
    pub fn string_attr(&mut self) -> Decoded<Arc<str>> {
        self.attr().and_then(|attr| self.text_of(attr))
    }

    fn text_of(&self, attr: Attr) -> Decoded<Arc<str>> {
        match attr {
            Attr::String(text) => Ok(text),
            other => Err(self.error(format!("expected a name, but found {}", other.abridged()))),
        }
    }

    pub(super) fn name(&mut self) -> Decoded<&'b str> {
        let index = self.unsigned()?;
        self.name_at(index)
    }

    pub(super) fn name_at(&self, index: u64) -> Decoded<&'b str> {
        self.utf8(self.strings[self.below(index, self.strings.len(), "string")?].bytes)
    }

    /// Reads the length of each entry in `data`: first the attributes, then the types.
    pub(super) fn entry_table(&mut self, mut data: Range<usize>) -> Decoded<()> {
        let counts = (self.unsigned()?, self.unsigned()?);
        let (mut attrs, mut types) = (Vec::new(), Vec::new());
        attrs.reserve_exact(self.span.len().min(counts.0 as usize));
        self.by_dialect(|reader, dialect| {
            let (length, is_encoded) = reader.flagged()?;
            let span = reader.peek(data.clone(), |reader| reader.take(length))?;
            data.start = span.end;
            match (attrs.len() as u64) < counts.0 {
                true => attrs.push(Entry { span, dialect, is_encoded, decoded: None }),
                false => types.push(Entry { span, dialect, is_encoded, decoded: None }),
            }
            Ok(())
        })?;
        if counts != (attrs.len() as u64, types.len() as u64) {
            return Err(self.cut_short());
        }
        self.tables =
            Tables { origins: vec![None; attrs.len()], attrs, types, ..Tables::default() };
        Ok(())
    }

    fn entry<T: Tabled>(&mut self, index: u64) -> Decoded<T> {
        let count = T::table(&mut self.tables).len();
        let index = self.below(index, count, T::WHAT)?;
        let (value, extent) = match &T::table(&mut self.tables)[index].decoded {
            Some(known) => known.clone(),
            // An entry that holds itself ends at the limit of nesting.
            None => self.nested(|reader| reader.first_use(index))?,
        };
        self.check_depth(extent.depth)?;
        let reached = &mut self.tables.reached;
        reached.depth = reached.depth.max(extent.depth);
        reached.length = reached.length.saturating_add(extent.length);
        Ok(value)
    }

    fn first_use<T: Tabled>(&mut self, index: usize) -> Decoded<(T, Extent)> {
        let Entry { ref span, dialect, is_encoded, .. } = T::table(&mut self.tables)[index];
        let span = span.clone();
        let outer = std::mem::take(&mut self.tables.reached);
        let value: T = self.within(span.clone(), |reader| match is_encoded {
            true => reader.encoded(dialect),
            false => reader.spelled(),
        })?;
        self.check_expansion()?;
        let inner = std::mem::replace(&mut self.tables.reached, outer);
        let extent = Extent { depth: inner.depth + 1, length: inner.length + span.len() };
        T::table(&mut self.tables)[index].decoded = Some((value.clone(), extent));
        Ok((value, extent))
    }

    /// Refuses the entry that is being decoded if it already stands for too much.
    pub fn check_expansion(&self) -> Decoded<()> {
        let limit = LARGEST_EXPANSION.0 + LARGEST_EXPANSION.1 * self.bytes.len();
        if self.tables.reached.length <= limit {
            return Ok(());
        }
        let message = format!("an attribute or a type stands for over {limit} bytes");
        Err(Diagnostic::error("syntax.size", message).into())
    }

    fn encoded<T: Tabled>(&mut self, dialect: usize) -> Decoded<T> {
        let ((name, encoding), code) = (self.dialects[dialect], self.unsigned()?);
        T::hook(encoding)(self, code)?.ok_or_else(|| {
            let mut error = self.error(format!("{name} has no known {} of code {code}", T::WHAT));
            error.code = format!("unknown-{}", T::WHAT);
            error
        })
    }

    fn spelled<T: Tabled>(&mut self) -> Decoded<T> {
        let text = self.terminated_text()?;
        text::parse_piece(text, self.registry, T::parse).map_err(|error| {
            let shown = Attr::string(text).abridged();
            self.error(format!("in the {} {shown}: {}", T::WHAT, error.message))
        })
    }
}
