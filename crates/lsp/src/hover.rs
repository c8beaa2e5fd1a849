//! What is shown of the thing under the pointer.

use downhaul_ir::text::{OpText, Span};
use downhaul_ir::{Diagnostic, Op, Type, Value};
use serde_json::json;

use crate::document::{Reading, at};
use crate::names::Name;
use crate::protocol::{Query, Refusal, markdown};

/// Of the results that share a name.
const MOST_LISTED: usize = 16;

pub fn describe(reading: &Reading<'_>, query: &Query) -> Result<serde_json::Value, Refusal> {
    let found = reading.description(reading.cursor(query)?);
    Ok(json!(found.map(|(text, span)| {
        json!({ "contents": markdown(text), "range": reading.text.range(&span) })
    })))
}

impl Reading<'_> {
    fn description(&self, offset: usize) -> Option<(String, Span)> {
        if let Some((name, span)) = self.name_at(offset) {
            let text = match name {
                Name::Value { defined_at, result } => self.values(defined_at, result)?,
                Name::Symbol(name) => {
                    let declared = self.declarations().find(|it| it.name == name)?;
                    code(&format!("@{name} : {}", self.signature(declared.op)))
                }
                Name::Block(block) => {
                    let types = self.module.block(block).arguments().types();
                    let types = Vec::from_iter(types.iter().map(Type::to_string));
                    code(&format!("{}({})", self.spelling(&span), types.join(", ")))
                }
            };
            return Some((text, span));
        }
        if let Some((span, ty)) = at(&self.index.types, offset, |it| &it.0) {
            let count = ty.element_count().map(|count| format!("\n\nElements: {count}"));
            return Some((code(&ty.to_string()) + &count.unwrap_or_default(), span.clone()));
        }
        let op = self.op_around(offset)?;
        if (op.name.start..=op.name.end).contains(&offset) {
            return Some(((self.knowledge.page)(op.def), op.name.clone()));
        }
        let word = self.text.word_around(offset);
        Some((attribute(op, self.spelling(&word))?, word))
    }

    fn values(&self, defined_at: usize, result: Option<usize>) -> Option<String> {
        let defined = self.definition(defined_at)?;
        let (name, is_single) = (self.spelling(&defined.span), defined.values().len() == 1);
        let values = defined.values().map(|id| self.module.value(id)).enumerate();
        let shown = values.filter(|(at, _)| result.is_none_or(|result| result == *at));
        let shown = Vec::from_iter(shown.take(MOST_LISTED));
        let lines = Vec::from_iter(shown.iter().map(|(at, value)| match is_single {
            true => format!("{name} : {}", value.ty()),
            false => format!("{name}#{at} : {}", value.ty()),
        }));
        let line = self.text.line_of(defined_at) + 1;
        Some(match shown.first() {
            Some(&(_, value)) => {
                let origin = value.op().map(|op| self.origin(op)).unwrap_or_default();
                format!("{}\n\n{} on line {line}.{origin}", code(&lines.join("\n")), role(value))
            }
            None => format!("{}\n\nThe op on line {line} has an error.", code(name)),
        })
    }

    /// What the exporter has said of where `op` comes from.
    fn origin(&self, op: Op<'_>) -> String {
        let notes = self.module.locate(Diagnostic::error("", ""), op.location()).notes;
        notes.iter().map(|note| format!("\n\n{}", fenced("text", note))).collect()
    }
}

fn role(value: Value<'_>) -> String {
    match (value.op(), value.block().and_then(|block| block.parent())) {
        (Some(op), _) => format!("A result of `{}`", op.name()),
        (None, Some(owner)) => format!("An argument of `{}`", owner.name()),
        (None, None) => "An argument".into(),
    }
}

fn attribute(op: &OpText, name: &str) -> Option<String> {
    let attr = op.def.attr(name)?;
    let need = if attr.required { "A required" } else { "An optional" };
    Some(format!("{need} attribute of `{}`: {}.", op.def.name, attr.description()))
}

fn code(text: &str) -> String {
    fenced("mlir", text)
}

/// The fence is longer than any in `text`, so nothing in a program is read as Markdown.
fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}
