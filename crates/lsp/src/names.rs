//! Values, symbols and blocks: where each is defined and used, and renaming it.

use std::sync::Arc;

use downhaul_ir::attr::{AttrKind, Str, TypeAttr};
use downhaul_ir::text::{OpText, Span};
use downhaul_ir::{BlockId, Traits};
use lsp_server::ErrorCode;
use serde_json::{Value, json};

use crate::document::{Reading, at, within};
use crate::protocol::{Query, Refusal};
use crate::text::in_name;

/// The protocol's kinds of symbol.
const FUNCTION: u8 = 12;
const VARIABLE: u8 = 13;

pub enum Name {
    Value { defined_at: usize, result: Option<usize> },
    Symbol(Arc<str>),
    Block(BlockId),
}

/// An op that defines a symbol.
pub struct Declaration<'d> {
    pub name: Arc<str>,
    /// With its `@`, or in the generic form with its quotes.
    pub span: Span,
    pub op: &'d OpText,
}

#[derive(Default)]
struct Places {
    definition: Option<Span>,
    uses: Vec<Span>,
}

pub fn definition(reading: &Reading<'_>, query: &Query) -> Result<Value, Refusal> {
    let found = reading.places(reading.cursor(query)?).definition;
    Ok(json!(found.map(|span| location(reading, query, &span))))
}

pub fn references(reading: &Reading<'_>, query: &Query) -> Result<Value, Refusal> {
    let Places { definition, uses } = reading.places(reading.cursor(query)?);
    let definition = definition.filter(|_| query.context["includeDeclaration"] == true);
    Ok(definition.iter().chain(&uses).map(|span| location(reading, query, span)).collect())
}

pub fn highlights(reading: &Reading<'_>, query: &Query) -> Result<Value, Refusal> {
    let Places { definition, uses } = reading.places(reading.cursor(query)?);
    Ok(definition
        .iter()
        .chain(&uses)
        .map(|it| json!({ "range": reading.text.range(it) }))
        .collect())
}

pub fn rename(reading: &Reading<'_>, query: &Query) -> Result<Value, Refusal> {
    let refusal = |why: String| Refusal(ErrorCode::RequestFailed, why);
    let (cursor, given) = (reading.cursor(query)?, query.new_name.as_deref());
    let new = given.ok_or_else(|| Refusal::missing("newName"))?.trim_start_matches(['%', '@', '^']);
    let nameless = || refusal("only a value, a symbol or a block can be renamed".into());
    let (name, _) = reading.name_at(cursor).ok_or_else(nameless)?;
    let is_word = new.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    let is_number = new.parse::<u64>().is_ok() && !matches!(name, Name::Symbol(_));
    if !(is_word || is_number) || !new.chars().all(in_name) {
        return Err(refusal(format!("`{new}` is no name: it takes letters, digits and `_$.`")));
    }
    if reading.is_taken(&name, new) {
        return Err(refusal(format!("`{new}` is taken")));
    }
    let Places { definition, uses } = reading.places(cursor);
    let edits = definition.iter().chain(&uses).map(|span| match &reading.spelling(span)[..1] {
        "\"" => reading.edit(span, &format!("\"{new}\"")),
        sigil => reading.edit(span, &format!("{sigil}{new}")),
    });
    Ok(json!({ "changes": { &query.text_document.uri: Value::from_iter(edits) } }))
}

pub fn symbols(reading: &Reading<'_>, _: &Query) -> Result<Value, Refusal> {
    let symbol = |Declaration { name, span, op }: Declaration<'_>| {
        json!({
            "name": format!("@{name}"),
            "detail": reading.signature(op),
            "kind": if op.def.attr("function_type").is_some() { FUNCTION } else { VARIABLE },
            "range": reading.text.range(&op.whole),
            "selectionRange": reading.text.range(&span),
        })
    };
    Ok(reading.declarations().map(symbol).collect())
}

fn location(reading: &Reading<'_>, query: &Query, span: &Span) -> Value {
    json!({ "uri": query.text_document.uri, "range": reading.text.range(span) })
}

impl<'d> Reading<'d> {
    pub fn name_at(&self, offset: usize) -> Option<(Name, Span)> {
        if let Some(used) = at(&self.index.uses, offset, |it| &it.span) {
            let name = Name::Value { defined_at: used.defined_at, result: Some(used.result) };
            return Some((name, used.span.clone()));
        }
        if let Some(span) = self.definition(offset).map(|it| it.span.clone()) {
            return Some((Name::Value { defined_at: span.start, result: None }, span));
        }
        if let Some((span, name)) = at(&self.index.symbols, offset, |it| &it.0) {
            return Some((Name::Symbol(name.clone()), span.clone()));
        }
        if let Some(label) = at(&self.index.labels, offset, |it| &it.span) {
            return Some((Name::Block(label.block), label.span.clone()));
        }
        let declared = self.declaration(self.op_around(offset)?)?;
        declared.span.contains(&offset).then_some((Name::Symbol(declared.name), declared.span))
    }

    pub fn declarations(&self) -> impl Iterator<Item = Declaration<'d>> {
        self.index.ops.iter().filter_map(|op| self.declaration(op))
    }

    /// A function's type, or else the name of the op.
    pub fn signature(&self, op: &OpText) -> String {
        let ty = self.op(op).and_then(|op| TypeAttr::read(op.attr("function_type")?));
        ty.map_or_else(|| op.def.name.into(), |ty| ty.to_string())
    }

    fn declaration(&self, op: &'d OpText) -> Option<Declaration<'d>> {
        let rest = op.def.traits.contains(Traits::SYMBOL).then_some(op.name.end..op.whole.end)?;
        if !self.spelling(&op.name).starts_with('"') {
            let (span, name) = within(&self.index.symbols, &rest, |it| &it.0).first()?.clone();
            let is_its_own = self.text.line_of(span.start) == self.text.line_of(rest.start);
            return is_its_own.then_some(Declaration { name, span, op });
        }
        let name = Str::read(self.op(op)?.attr("sym_name")?)?.into();
        let find =
            |from: usize, text: &str| Some(from + self.spelling(&(from..rest.end)).find(text)?);
        let start = find(find(rest.start, "sym_name")?, "\"")?;
        Some(Declaration { name, span: start..find(start + 1, "\"")? + 1, op })
    }

    fn places(&self, offset: usize) -> Places {
        let Some((name, _)) = self.name_at(offset) else { return Places::default() };
        let (definition, mut uses): (_, Vec<&Span>) = match name {
            Name::Value { defined_at, .. } => {
                let uses = self.index.uses.iter().filter(|it| it.defined_at == defined_at);
                let definition = self.definition(defined_at).map(|it| it.span.clone());
                (definition, uses.map(|it| &it.span).collect())
            }
            Name::Symbol(name) => {
                let uses = self.index.symbols.iter().filter(|it| it.1 == name);
                let definition = self.declarations().find(|it| it.name == name);
                (definition.map(|it| it.span), uses.map(|it| &it.0).collect())
            }
            Name::Block(block) => {
                let labels = || self.index.labels.iter().filter(move |it| it.block == block);
                let definition = labels().find(|it| it.is_definition);
                (definition.map(|it| it.span.clone()), labels().map(|it| &it.span).collect())
            }
        };
        uses.retain(|&span| Some(span) != definition.as_ref());
        Places { definition, uses: uses.into_iter().cloned().collect() }
    }

    /// Whether `name` would meet another of its kind if it were spelled `new`.
    fn is_taken(&self, name: &Name, new: &str) -> bool {
        let is_new = |span: &Span| self.spelling(span)[1..] == *new;
        match name {
            Name::Value { defined_at, .. } => self.definition(*defined_at).is_some_and(|own| {
                let mut rivals = self.index.definitions.iter().filter(|it| is_new(&it.span));
                rivals.any(|it| it.span.start < own.visible_until && *defined_at < it.visible_until)
            }),
            Name::Symbol(_) => self.declarations().any(|it| *it.name == *new),
            Name::Block(block) => {
                let region = |block| self.module.block(block).region();
                let mut rivals = self.index.labels.iter().filter(|it| is_new(&it.span));
                rivals.any(|it| region(it.block) == region(*block))
            }
        }
    }
}
