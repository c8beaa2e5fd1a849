//! Puts a difference into words.

use std::collections::{HashMap, HashSet, VecDeque};

use downhaul_dialects::downhaul::Watched;
use downhaul_ir::{Diagnostic, listed};
use downhaul_reference::{Difference, Excess, Spread};

use super::expect::Suspect;
use super::watches;
use crate::Module;

pub struct Reporter<'a> {
    pub module: &'a Module,
    /// What to call the makers of our values and of theirs.
    pub sides: [&'a str; 2],
    /// Whether a value has been found to agree.
    pub is_compared: &'a dyn Fn(&str) -> bool,
}

impl Reporter<'_> {
    pub fn report(&self, suspect: &Suspect) -> Diagnostic {
        let Suspect { key, watched, location, trail, spread, .. } = suspect;
        let (verdict, amount) = describe(spread, self.sides);
        let message = format!("`{key}`, {}, {verdict}", role(watched));
        let mut error = self.module.ir.locate(Diagnostic::error("differs", message), *location);
        error.notes.extend(trail.notes(self.module.ir.source()));
        error.notes.push(amount);
        error.notes.extend(self.operands(watched));
        error
    }

    /// What is known of the values that this one is made of.
    fn operands(&self, watched: &Watched) -> Vec<String> {
        let all = watches::all(self.module);
        let makers = HashMap::<_, _>::from_iter(all.iter().map(|it| (it.value_name(), *it)));
        let is_sound = |name: &str| {
            (self.is_compared)(name)
                || makers.get(name).is_none_or(|it| it.maker() == Watched::INPUT)
        };
        let mut notes = Vec::new();
        let mut operands = Vec::from_iter(watched.made_of.iter().map(String::as_str));
        operands.dedup();
        let agreeing =
            Vec::from_iter(operands.iter().copied().filter(|name| (self.is_compared)(name)));
        match agreeing[..] {
            [] => {}
            [one] => notes.push(format!("its operand `{one}` still agrees")),
            _ => notes.push(format!("its operands {} still agree", listed(agreeing.into_iter()))),
        }

        let sources = |it: &Watched| [&it.made_of[..], &it.made_inside].concat();
        let (mut pending, mut seen) = (VecDeque::from(sources(watched)), HashSet::new());
        let mut unchecked = Vec::new();
        while let Some(name) = pending.pop_front() {
            if !is_sound(&name) && seen.insert(name.clone()) {
                pending.extend(sources(&makers[&*name].watched()));
                unchecked.push(name);
            }
        }
        if !unchecked.is_empty() {
            let names = listed(unchecked.iter().map(String::as_str));
            notes.push(format!(
                "the cause is this op, or lies before it in what was not compared: {names}"
            ));
        } else if !operands.is_empty() {
            let has_weights = operands.iter().any(|name| !makers.contains_key(name));
            notes.push(format!(
                "the cause is this op{}",
                if has_weights { " or its weights" } else { "" }
            ));
        }
        notes
    }
}

fn role(watched: &Watched) -> String {
    let is_argument = watched.maker.starts_with("an ");
    format!("{}{}", if is_argument { "" } else { "the result of " }, watched.maker)
}

/// The verdict on two tensors that differ, and where and by how much they do.
pub fn describe(spread: &Spread, [us, them]: [&str; 2]) -> (&'static str, String) {
    let Spread { ours, theirs, .. } = spread;
    let at = |index: &[i64], [a, b]: &[String; 2]| {
        format!("at {index:?}, {us} has {a} and {them} has {b}")
    };
    if ours.shape() != theirs.shape() {
        return (
            "has another shape",
            format!("{us} has a {} and {them} has a {}", ours.ty(), theirs.ty()),
        );
    }
    match spread.excess() {
        Some(Excess { index, values, distance, explained, count, total }) => {
            let amount = format!(
                "{}: that is {distance:.1e} apart, where rounding explains {explained:.1e}; \
                 {count} of {total} elements are off",
                at(&index, &values)
            );
            ("differs by more than rounding explains", amount)
        }
        None => {
            let amount =
                Difference::between(ours, theirs).map(|found| at(&found.index, &found.values));
            ("is far off, because the program magnifies rounding", amount.unwrap_or_default())
        }
    }
}
