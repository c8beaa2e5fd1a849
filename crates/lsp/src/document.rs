//! An open file, and what stands where in it.

use std::cell::OnceCell;

use downhaul_dialects::registry;
use downhaul_ir::text::{self, Index, NameText, OpText, Outline, Span};
use downhaul_ir::{Diagnostics, Module, Op, Source, Type};
use serde_json::{Value, json};

use crate::Knowledge;
use crate::protocol::{Query, Refusal, Replacement};
use crate::text::Text;

pub struct Document {
    pub version: Option<i64>,
    /// Whether the editor has the diagnostics of this text.
    pub is_published: bool,
    text: Text,
    outline: OnceCell<Outline>,
}

pub struct Reading<'d> {
    pub text: &'d Text,
    pub module: &'d Module,
    pub index: &'d Index,
    pub diagnostics: &'d Diagnostics,
    pub knowledge: Knowledge,
}

impl Document {
    pub fn new(text: String) -> Self {
        Self { version: None, is_published: false, text: Text::new(text), outline: OnceCell::new() }
    }

    pub fn change(&mut self, version: Option<i64>, replacements: Vec<Replacement>) {
        for Replacement { range, text } in replacements {
            match range {
                Some(range) => self.text.replace(self.text.span(range), &text),
                None => self.text = Text::new(text),
            }
        }
        (self.version, self.is_published, self.outline) = (version, false, OnceCell::new());
    }

    pub fn read(&self, knowledge: Knowledge) -> Reading<'_> {
        let Outline { module, index, diagnostics } = self.outline.get_or_init(|| {
            // Blanks for the three bytes of a byte order mark keep every offset.
            let text = self.text.as_str();
            let blanked = text.strip_prefix('\u{feff}').map(|rest| format!("   {rest}"));
            let source = Source::new("", blanked.unwrap_or_else(|| text.into()));
            text::outline(&source, registry(), knowledge.check)
        });
        Reading { text: &self.text, module, index, diagnostics, knowledge }
    }
}

impl<'d> Reading<'d> {
    pub fn cursor(&self, query: &Query) -> Result<usize, Refusal> {
        query.position.map(|it| self.text.offset(it)).ok_or_else(|| Refusal::missing("position"))
    }

    pub fn spelling(&self, span: &Span) -> &'d str {
        &self.text.as_str()[span.clone()]
    }

    /// The innermost op that `offset` is in, or at the end of.
    pub fn op_around(&self, offset: usize) -> Option<&'d OpText> {
        let begun = self.index.ops.partition_point(|op| op.whole.start <= offset);
        self.index.ops[..begun].iter().rev().find(|op| offset <= op.whole.end)
    }

    pub fn op(&self, written: &OpText) -> Option<Op<'d>> {
        written.id.map(|id| self.module.op(id))
    }

    pub fn written(&self, op: Op<'_>) -> Option<&'d OpText> {
        self.index.ops.iter().find(|written| written.id == Some(op.id))
    }

    pub fn definition(&self, offset: usize) -> Option<&'d NameText> {
        at(&self.index.definitions, offset, |name| &name.span)
    }

    /// The types in an op's text, but not in that of the ops inside it.
    pub fn types_of(&self, op: &OpText) -> Vec<(Span, Type)> {
        let Index { ops, types, .. } = self.index;
        let later = &ops[ops.partition_point(|other| other.name.start <= op.name.start)..];
        let mut later = later.iter().peekable();
        let mut found = within(types, &op.whole, |(span, _)| span).to_vec();
        let mut nested_until = 0;
        found.retain(|(span, _)| {
            while let Some(inner) = later.next_if(|inner| inner.whole.start <= span.start) {
                nested_until = nested_until.max(inner.whole.end);
            }
            span.start >= nested_until
        });
        found
    }

    pub fn edit(&self, span: &Span, new: &str) -> Value {
        json!({ "range": self.text.range(span), "newText": new })
    }
}

/// The item that `offset` is in, or at the end of.
pub fn at<T>(items: &[T], offset: usize, span: fn(&T) -> &Span) -> Option<&T> {
    let begun = items.partition_point(|item| span(item).start <= offset);
    items[..begun].last().filter(|item| offset <= span(item).end)
}

/// The items that start in `whole`.
pub fn within<'i, T>(items: &'i [T], whole: &Span, span: fn(&T) -> &Span) -> &'i [T] {
    let before = |offset| items.partition_point(|item| span(item).start < offset);
    &items[before(whole.start)..before(whole.end.max(whole.start))]
}
