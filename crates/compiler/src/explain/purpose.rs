//! Says in a few words what a kernel computes.

use downhaul_dialects::downhaul::ExpNonpositive;
use downhaul_dialects::stablehlo::{Reduce, ReduceWindow};
use downhaul_ir::{Op, Traits};

use super::steps::source;

const MOST_WORDS: usize = 3;

/// Nearly every kernel has some of these, so they are named only for want of others.
const COMMON: &str =
    "add and compare divide maximum minimum multiply negate or select square subtract";

/// Formulas that have a name, and the words that they consist of.
const FORMULAS: [(&str, &[&str]); 4] = [
    ("softmax", &["max", "subtract", "exponential", "sum", "divide"]),
    ("log softmax", &["max", "subtract", "exponential", "sum", "log"]),
    ("normalize", &["sum", "rsqrt", "multiply"]),
    ("normalize", &["sum", "sqrt", "divide"]),
];

/// `ops` are the kernel's source ops. The words keep their order.
pub fn describe(ops: &[Op<'_>]) -> String {
    let mut words: Vec<(String, u8)> = Vec::new();
    for &op in ops {
        let word = word_for(op);
        let is_trivial = op.has(Traits::CONSTANT) || word.starts_with("broadcast");
        let is_common = COMMON.split(' ').any(|common| common == word);
        let rank = if is_trivial {
            3
        } else if op.has(Traits::MOVEMENT) {
            2
        } else {
            is_common.into()
        };
        if words.iter().all(|(known, _)| *known != word) {
            words.push((word, rank));
        }
    }
    for (name, parts) in FORMULAS {
        let position = |part: &&str| words.iter().position(|(word, _)| word == part);
        if let Some(places) = parts.iter().map(position).collect::<Option<Vec<_>>>() {
            words[places[0]] = (name.into(), 0);
            words.retain(|(word, _)| !parts.contains(&&**word));
        }
    }
    let best = words.iter().map(|&(_, rank)| rank).min();
    let telling = words.into_iter().filter(|&(_, rank)| Some(rank) == best).map(|(word, _)| word);
    let telling = Vec::from_iter(telling.take(MOST_WORDS));
    if telling.is_empty() { "copy".into() } else { telling.join(", ") }
}

/// A reduction is called by what it folds with, and any other op as it was written.
fn word_for(op: Op<'_>) -> String {
    let short = |name: &str| name.rsplit('.').next().unwrap_or_default().to_owned();
    if op.is::<ExpNonpositive>() {
        return "exponential".into();
    }
    if !op.is::<Reduce>() && !op.is::<ReduceWindow>() {
        return short(&source(op).op);
    }
    let body = Vec::from_iter(op.region(0).entry().body().map(|op| short(op.name())));
    let fold = match &*body.join(" ") {
        "add" => "sum",
        "multiply" => "product",
        "maximum" | "greater" => "max",
        "minimum" => "min",
        "and" => "all",
        "or" => "any",
        _ => "reduce",
    };
    if op.is::<Reduce>() { fold.into() } else { format!("window {fold}") }
}
