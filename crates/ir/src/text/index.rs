//! Where a text has its names, ops and types. The parser notes them only if it is asked to.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::Parser;
use super::name_table::{Definition, Name};
use crate::{
    BlockId, Diagnostics, FurtherCheck, Id, IdMap, Module, OpDef, OpId, Registry, Source, Type,
    ValueId,
};

pub type Span = Range<usize>;

/// As much of a text as can be read, whatever its errors.
pub struct Outline {
    /// Not verified. It also holds the ops inside one that could not be read, but in no tree.
    pub module: Module,
    pub index: Index,
    /// Of reading and of verifying.
    pub diagnostics: Diagnostics,
}

/// Each list is in the order of the text.
#[derive(Default)]
pub struct Index {
    pub definitions: Vec<NameText>,
    pub uses: Vec<UseText>,
    pub ops: Vec<OpText>,
    /// Those that are no part of another type.
    pub types: Vec<(Span, Type)>,
    /// Each `@name`, and what it spells.
    pub symbols: Vec<(Span, Arc<str>)>,
    pub labels: Vec<LabelText>,
    /// Where the name stands that begins with a value.
    named_at: IdMap<ValueId, usize>,
}

/// A `%name` where it is defined. One name may stand for an argument of each of an op's regions.
pub struct NameText {
    pub span: Span,
    first: ValueId,
    count: u32,
    /// Where its region ends.
    pub visible_until: usize,
}

/// A `%name` as an operand.
pub struct UseText {
    pub span: Span,
    /// The offset of its definition.
    pub defined_at: usize,
    /// The `1` of `%name#1`.
    pub result: usize,
}

pub struct OpText {
    pub name: Span,
    pub def: &'static OpDef,
    /// From the names of its results to its end.
    pub whole: Span,
    /// `None` if it could not be read.
    pub id: Option<OpId>,
}

pub struct LabelText {
    pub span: Span,
    pub block: BlockId,
    pub is_definition: bool,
}

impl NameText {
    /// There are none if their op could not be read.
    pub fn values(&self) -> impl ExactSizeIterator<Item = ValueId> + use<> {
        let first = self.first.index();
        (first..first + self.count as usize).map(ValueId::new)
    }
}

/// Reads and verifies a text, and goes on after errors that would end [`parse`](super::parse). A
/// valid module is also given to `further`.
pub fn outline(source: &Arc<Source>, registry: &Registry, further: FurtherCheck) -> Outline {
    let mut parser = Parser::new(source, registry);
    parser.index = Some(Box::default());
    let outcome = parser.file();
    let (errors, mut index) = (parser.conclude(outcome).err(), parser.index.unwrap_or_default());
    index.sort();
    let module = parser.module.without_wrapper();
    let (module, diagnostics) = match errors {
        Some(errors) => (module, errors),
        None => module.diagnose_further(further),
    };
    Outline { module, index: *index, diagnostics }
}

/// The keywords with which the text of an op can go on.
pub fn keywords_after(op: &str, registry: &Registry) -> Vec<String> {
    let source = Source::new("", op.into());
    let mut parser = Parser::new(&source, registry);
    let block = parser.module.body().id;
    parser.enter_region(true, "func");
    _ = parser.operation(block);
    let offered = parser.offered.take().into_iter();
    Vec::from_iter(BTreeSet::from_iter(offered.map(|word| word.trim_start_matches("r#").into())))
}

impl Index {
    /// Text that was read twice, after a step back, counts as it was read last.
    fn sort(&mut self) {
        fn by<T>(items: &mut Vec<T>, span: fn(&T) -> &Span) {
            items.reverse();
            items.sort_by_key(|item| span(item).start);
            items.dedup_by(|later, earlier| span(later).start < span(earlier).end);
        }
        self.definitions.sort_by_key(|name| name.span.start);
        by(&mut self.uses, |used| &used.span);
        by(&mut self.ops, |op| &op.name);
        by(&mut self.types, |(span, _)| span);
        by(&mut self.symbols, |(span, _)| span);
        by(&mut self.labels, |label| &label.span);
    }

    #[cold]
    pub(super) fn define(&mut self, name: Name<'_>, (first, count): Definition) {
        self.named_at[first] = name.offset as usize;
        let visible_until = usize::MAX;
        self.definitions.push(NameText { span: name.span(), first, count, visible_until });
    }

    #[cold]
    pub(super) fn mention(&mut self, name: Name<'_>, result: u32, (first, _): Definition) {
        let (defined_at, result) = (self.named_at[first], result as usize);
        self.uses.push(UseText { span: name.span(), defined_at, result });
    }

    /// Ends the scope of the definitions from number `first` on.
    pub(super) fn close(&mut self, first: usize, end: usize) {
        for name in &mut self.definitions[first..] {
            name.visible_until = name.visible_until.min(end);
        }
    }
}

impl Parser<'_> {
    /// The text from `start` to the end of the last token.
    pub(super) fn span_since(&self, start: usize) -> Span {
        let text = &self.text[start..self.at];
        let mut end = text.trim_end().len();
        loop {
            let line = text[..end].rfind('\n').map_or(0, |at| at + 1);
            match text[line..end].contains('/').then(|| comment_in(&text[line..end])).flatten() {
                Some(comment) => end = text[..line + comment].trim_end().len(),
                None => return start..start + end,
            }
        }
    }

    /// Notes something about the text from `start` to here, if there is an index.
    #[inline(always)]
    pub(super) fn note(&mut self, start: usize, note: impl FnOnce(&mut Index, Span)) {
        if self.index.is_some() {
            let span = self.span_since(start);
            note(self.index.get_or_insert_default(), span);
        }
    }
}

fn comment_in(line: &str) -> Option<usize> {
    let (mut bytes, mut is_quoted) = (line.bytes().enumerate(), false);
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' => _ = bytes.next(),
            b'/' if !is_quoted && line[at..].starts_with("//") => return Some(at),
            _ => {}
        }
    }
    None
}
