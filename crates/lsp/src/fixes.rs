//! Edits that mend an error: the name that was meant, or the type that inference knows.

use downhaul_dialects::func::{Func, Return};
use downhaul_ir::text::{OpText, Span};
use downhaul_ir::{Diagnostic, Op, Severity, Type, TypeKind};
use serde_json::{Value, json};

use crate::diagnostics::{place, to_json};
use crate::document::{Reading, at, within};
use crate::protocol::{Query, Refusal};
use crate::text::in_name;

/// A selection may hold a thousand errors, and a menu cannot.
const MOST_OFFERED: usize = 16;

struct Fix {
    title: String,
    edits: Vec<(Span, String)>,
}

/// For the errors on the lines of a range.
pub fn offer(reading: &Reading<'_>, query: &Query) -> Result<Value, Refusal> {
    let range = query.range.ok_or_else(|| Refusal::missing("range"))?;
    let is_selected = |found: &&Diagnostic| {
        (range.start.line..=range.end.line).contains(&reading.text.line_of(place(found).start))
    };
    let selected = reading.diagnostics.0.iter().filter(is_selected).take(MOST_OFFERED);
    let actions = selected.filter_map(|found| {
        let Fix { title, edits } = reading.fix(found)?;
        let edits = Value::from_iter(edits.iter().map(|(span, new)| reading.edit(span, new)));
        Some(json!({
            "title": title,
            "kind": "quickfix",
            "diagnostics": [to_json(found, reading)],
            "edit": { "changes": { &query.text_document.uri: edits } },
        }))
    });
    Ok(actions.collect())
}

impl Reading<'_> {
    fn fix(&self, found: &Diagnostic) -> Option<Fix> {
        let op = || self.op_around(place(found).start);
        match found.meant() {
            Some(meant) => self.respell(found, meant),
            None if found.severity == Severity::Warning => None,
            None if found.code == "syntax.value-type" => self.retype_operand(op()?, found),
            None => {
                // An operand that is spelled with a wrong type is in no block, and would mislead.
                let is_real = |op: &Op<'_>| op.operands().iter().all(|it| it.block().is_some());
                match self.op(op()?).filter(is_real)?.is::<Return>() {
                    true => self.retype_function(op()?),
                    false => self.retype_results(op()?),
                }
            }
        }
    }

    /// The message names the wrong word, which stands at the error's place or later in its op.
    fn respell(&self, found: &Diagnostic, meant: &str) -> Option<Fix> {
        let (start, quoted) = (place(found).start, found.message.split('`').skip(1).step_by(2));
        let end = self.op_around(start).map_or(0, |op| op.whole.end).max(place(found).end);
        let text = self.spelling(&(start..end));
        let wrong = found.message.split(' ').take(1).filter(|it| it.starts_with('%')).chain(quoted);
        let span = wrong.filter(|&it| it != meant).find_map(|wrong| {
            let mut spans = text.match_indices(wrong).map(|(at, _)| at..at + wrong.len());
            spans.find(|it| {
                !text[..it.start].ends_with(in_name) && !text[it.end..].starts_with(in_name)
            })
        })?;
        let edits = vec![(start + span.start..start + span.end, meant.into())];
        Some(Fix { title: format!("Change to {meant}"), edits })
    }

    /// Spells an operand with the type that its value has.
    fn retype_operand(&self, op: &OpText, found: &Diagnostic) -> Option<Fix> {
        let used = at(&self.index.uses, place(found).start, |it| &it.span)?;
        let actual =
            self.module.value(self.definition(used.defined_at)?.values().nth(used.result)?).ty();
        let number = within(&self.index.uses, &(op.name.end..used.span.start), |it| &it.span).len();
        // The types come in the order of the operands, unless several of those share one.
        let position = |types: &[Type]| {
            let is_wrong = |at: &usize| found.message.ends_with(&format!(" as {}", types[*at]));
            (number..types.len()).take(1).chain(0..types.len()).find(is_wrong)
        };
        let spelled = self.types_of(op);
        let signature = spelled.iter().find_map(|(span, ty)| match ty.kind() {
            TypeKind::Function { inputs, results } => {
                let mut inputs = inputs.clone();
                let at = position(&inputs)?;
                inputs[at] = actual;
                Some((span.clone(), Type::function(&inputs, results).to_string()))
            }
            _ => None,
        });
        let edit = signature.or_else(|| {
            let at = position(&Vec::from_iter(spelled.iter().map(|(_, ty)| *ty)))?;
            Some((spelled[at].0.clone(), actual.to_string()))
        })?;
        let title = format!("Use {} as {actual}", self.spelling(&used.span));
        Some(Fix { title, edits: vec![edit] })
    }

    fn retype_results(&self, written: &OpText) -> Option<Fix> {
        let op = self.op(written)?;
        let right = op.inferred_types()?;
        let edits = self.retype(written, &op.results().types(), &right)?;
        Some(Fix { title: format!("Change the result to {}", listed(&right)), edits })
    }

    fn retype_function(&self, end: &OpText) -> Option<Fix> {
        let end = self.op(end)?;
        let function: Func<'_> = end.parent().filter(|it| it.is_well_formed())?.get()?;
        let right = end.operands().types();
        let edits = self.retype(self.written(*function)?, function.outputs(), &right)?;
        Some(Fix {
            title: format!("Let @{} return {}", function.sym_name(), listed(&right)),
            edits,
        })
    }

    /// Replaces the last types that `op` spells, or the results in its signature.
    fn retype(&self, op: &OpText, wrong: &[Type], right: &[Type]) -> Option<Vec<(Span, String)>> {
        let spelled = (wrong != right).then(|| self.types_of(op))?;
        let signature = spelled.iter().find_map(|(span, ty)| match ty.kind() {
            TypeKind::Function { inputs, results } if results[..] == *wrong => {
                Some(vec![(span.clone(), Type::function(inputs, right).to_string())])
            }
            _ => None,
        });
        if signature.is_some() || wrong.len() != right.len() {
            return signature;
        }
        let (mut from_the_end, mut edits) = (spelled.iter().rev(), Vec::new());
        for (wrong, right) in wrong.iter().zip(right).rev() {
            let (span, _) = from_the_end.find(|(_, ty)| ty == wrong)?;
            edits.extend((wrong != right).then(|| (span.clone(), right.to_string())));
        }
        Some(edits)
    }
}

fn listed(types: &[Type]) -> String {
    match types {
        [] => "nothing".into(),
        _ => Vec::from_iter(types.iter().map(Type::to_string)).join(", "),
    }
}
