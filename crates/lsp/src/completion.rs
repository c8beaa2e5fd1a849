//! What may be typed at the cursor: a value, a symbol, an op, an attribute or a keyword.

use downhaul_dialects::registry;
use downhaul_ir::text::{OpText, Span, keywords_after};
use serde_json::{Value, json};

use crate::document::Reading;
use crate::protocol::{Query, Refusal};
use crate::text::in_name;

/// The editor asks again as the name gets longer.
const MOST_NAMES: usize = 200;

/// The protocol's numbers.
#[derive(Clone, Copy)]
enum Kind {
    Function = 3,
    Variable = 6,
    Property = 10,
    Keyword = 14,
    Operator = 24,
}

struct Item {
    label: String,
    kind: Kind,
    detail: String,
    /// What is inserted after the label.
    suffix: &'static str,
}

pub fn complete(reading: &Reading<'_>, query: &Query) -> Result<Value, Refusal> {
    let cursor = reading.cursor(query)?;
    let mut typed = reading.text.word_around(cursor).start..cursor;
    let before = reading.text.before(typed.start);
    let is_name = before.ends_with(['%', '@']);
    typed.start -= usize::from(is_name);
    let items = match before.chars().next_back() {
        _ if before.trim_start().starts_with("//") => Vec::new(),
        Some('%') => reading.values_for(&typed),
        Some('@') => reading.symbols_for(&typed),
        _ => reading.words_at(typed.start, before),
    };
    let is_incomplete = is_name && items.len() == MOST_NAMES;
    let items = items.iter().enumerate().map(|(rank, Item { label, kind, detail, suffix })| {
        json!({
            "label": label,
            "kind": *kind as u8,
            "detail": detail,
            "sortText": format!("{rank:04}"),
            "textEdit": reading.edit(&typed, &format!("{label}{suffix}")),
        })
    });
    Ok(json!({ "isIncomplete": is_incomplete, "items": Value::from_iter(items) }))
}

impl Reading<'_> {
    /// The nearest come first.
    fn values_for(&self, typed: &Span) -> Vec<Item> {
        let earlier = self.index.definitions.iter().rev().filter(|name| {
            let spelling = self.spelling(&name.span);
            name.span.end < typed.start
                && typed.start <= name.visible_until
                && spelling.starts_with(self.spelling(typed))
        });
        let is_being_defined = |at: usize| {
            self.op_around(at).is_some_and(|op| at < op.name.start && typed.start <= op.whole.end)
        };
        let each = earlier.filter(|name| !is_being_defined(name.span.start)).flat_map(|name| {
            let (spelling, count) = (self.spelling(&name.span), name.values().len());
            let types = name.values().map(|id| self.module.value(id).ty().to_string());
            let details = types.chain((count == 0).then(String::new)).enumerate();
            details.map(move |(at, detail)| {
                let label = if count > 1 { format!("{spelling}#{at}") } else { spelling.into() };
                Item { label, kind: Kind::Variable, detail, suffix: "" }
            })
        });
        each.take(MOST_NAMES).collect()
    }

    fn symbols_for(&self, typed: &Span) -> Vec<Item> {
        let fitting =
            self.declarations().filter(|it| it.name.starts_with(&self.spelling(typed)[1..]));
        let each = fitting.filter(|it| it.span.start != typed.start).map(|declared| {
            let label = format!("@{}", self.spelling(&declared.span).trim_start_matches('@'));
            Item { label, kind: Kind::Function, detail: self.signature(declared.op), suffix: "" }
        });
        each.take(MOST_NAMES).collect()
    }

    /// `before` is what stands on the line up to `start`.
    fn words_at(&self, start: usize, before: &str) -> Vec<Item> {
        let last = self.text.as_str()[..start].trim_end().len();
        let is_first = starts_op(before);
        let op = self.op_around(if is_first { start } else { last });
        let op = op.filter(|op| op.name.end < start && (!is_first || op.def.regions.is_empty()));
        let Some(op) = op else { return if is_first { ops() } else { Vec::new() } };
        let so_far = self.spelling(&(op.name.start..start));
        let keywords = keywords_after(so_far, registry()).into_iter();
        let keywords = Vec::from_iter(keywords.map(|label| Item {
            label,
            kind: Kind::Keyword,
            detail: String::new(),
            suffix: "",
        }));
        match so_far.trim_end() {
            text if text.ends_with("applies") => ops(),
            text if keywords.is_empty() && text.ends_with(['{', ',']) && is_in_braces(text) => {
                attributes(op, so_far)
            }
            _ => keywords,
        }
    }
}

/// Whether at most the names of results stand before the cursor.
fn starts_op(before: &str) -> bool {
    let before = before.strip_suffix('"').unwrap_or(before).trim();
    let is_names = |names: &str| names.chars().all(|c| in_name(c) || "%:,- ".contains(c));
    before.is_empty() || (before.starts_with('%') && before.strip_suffix('=').is_some_and(is_names))
}

/// Whether the last bracket that `text` leaves open is a brace.
fn is_in_braces(text: &str) -> bool {
    let mut closed = 0;
    let open = text.bytes().rev().find(|byte| {
        closed += i32::from(b")]}".contains(byte)) - i32::from(b"([{".contains(byte));
        closed < 0
    });
    open == Some(b'{')
}

/// Those that exporters write come first.
fn ops() -> Vec<Item> {
    let mut all = Vec::from_iter(registry().ops());
    all.sort_by_key(|def| (!["stablehlo", "func", "chlo"].contains(&def.dialect()), def.name));
    let item = |def: &&downhaul_ir::OpDef| Item {
        label: def.name.into(),
        kind: Kind::Operator,
        detail: def.doc.into(),
        suffix: "",
    };
    all.iter().map(item).collect()
}

/// Those that the text `so_far` has not given.
fn attributes(op: &OpText, so_far: &str) -> Vec<Item> {
    let is_given = |name| so_far.split(|c| !in_name(c)).any(|word| word == name);
    let mut wanted = Vec::from_iter(op.def.attrs.iter().filter(|attr| !is_given(attr.name)));
    wanted.sort_by_key(|attr| !attr.required);
    let item = |attr: &&downhaul_ir::decl::AttrDef| Item {
        label: attr.name.into(),
        kind: Kind::Property,
        detail: attr.description(),
        suffix: " = ",
    };
    wanted.iter().map(item).collect()
}
