//! Reads a node's parameters as the types that its converter wants.
//!
//! `names` is one name, or several for the same thing with `/` between them.

use downhaul_tensor::Tensor;

use super::Call;
use crate::error::Outcome;
use crate::json::list;
use crate::registry::same_name;
use crate::{Fault, Graph, Param};

/// The largest size, stride or count. Products of two of them cannot overflow.
pub const LIMIT: i64 = i32::MAX as i64;

impl<'a> Call<'a> {
    /// An integer parameter that fits in 32 bits, if it is given.
    pub fn int(&self, names: &'static str) -> Result<Option<i64>, Fault> {
        self.read(names, "a 32-bit integer", |value| match small(integers(value)?)?[..] {
            [only] => Some(only),
            _ => None,
        })
    }

    /// A list of integers that fit in 32 bits, if it is given. A lone integer is a list of one.
    pub fn ints(&self, names: &'static str) -> Result<Option<Vec<i64>>, Fault> {
        self.read(names, "a list of 32-bit integers", |value| small(integers(value)?))
    }

    /// A real parameter, if it is given.
    pub fn float(&self, names: &'static str) -> Result<Option<f64>, Fault> {
        self.read(names, "a number", |value| match reals(value)?[..] {
            [only] => Some(only),
            _ => None,
        })
    }

    /// A parameter that is text, if it is given.
    pub fn text(&self, names: &'static str) -> Result<Option<&'a str>, Fault> {
        self.read(names, "text", |value| match value {
            Param::Text(text) => Some(&**text),
            _ => None,
        })
    }

    pub(crate) fn int_or(&self, names: &'static str, default: i64) -> Outcome<i64> {
        Ok(self.int(names)?.unwrap_or(default))
    }

    pub(crate) fn float_or(&self, names: &'static str, default: f64) -> Outcome<f64> {
        Ok(self.float(names)?.unwrap_or(default))
    }

    /// Integers of any size.
    pub(crate) fn wide_ints(&self, names: &'static str) -> Outcome<Option<Vec<i64>>> {
        self.read(names, "a list of integers", integers)
    }

    pub(crate) fn floats(&self, names: &'static str) -> Outcome<Option<Vec<f64>>> {
        self.read(names, "a list of numbers", reals)
    }

    pub(crate) fn flag(&self, names: &'static str, default: bool) -> Outcome<bool> {
        let given = self.read(names, "true or false", |value| match value {
            Param::Int(value @ (0 | 1)) => Some(*value == 1),
            Param::Text(text) if same_name(text, "true") || text == "1" => Some(true),
            Param::Text(text) if same_name(text, "false") || text == "0" => Some(false),
            _ => None,
        });
        Ok(given?.unwrap_or(default))
    }

    /// One of `words`, of which the first is the default.
    pub(crate) fn choice(
        &self,
        names: &'static str,
        words: &[&'static str],
    ) -> Outcome<&'static str> {
        let given =
            self.read(names, &format!("one of {}", words.join(", ")), |value| match value {
                Param::Text(text) => words.iter().copied().find(|word| same_name(word, text)),
                _ => None,
            });
        Ok(given?.unwrap_or(words[0]))
    }

    pub(crate) fn texts(&self, names: &'static str) -> Outcome<Option<&'a [String]>> {
        self.read(names, "a list of words", |value| match value {
            Param::Texts(texts) => Some(&texts[..]),
            _ => None,
        })
    }

    pub(crate) fn tensor(&self, names: &'static str) -> Outcome<Option<&'a Tensor>> {
        self.read(names, "a tensor", |value| match value {
            Param::Tensor(tensor) => Some(tensor),
            _ => None,
        })
    }

    pub(crate) fn graph(&self, names: &'static str) -> Outcome<Option<&'a Graph>> {
        self.read(names, "a graph", |value| match value {
            Param::Graph(graph) => Some(&**graph),
            _ => None,
        })
    }

    /// A parameter that has no default, as `get` reads it.
    pub(crate) fn required<T>(
        &self,
        names: &'static str,
        get: impl FnOnce(&Self, &'static str) -> Outcome<Option<T>>,
    ) -> Outcome<T> {
        get(self, names)?.ok_or_else(|| bad(names, "a value", "nothing".into()))
    }

    /// Accepts parameters that cannot change the results.
    pub(crate) fn allow(&self, names: &'static str) {
        self.asked.borrow_mut().push(names);
    }

    fn read<T>(
        &self,
        names: &'static str,
        expected: &str,
        parse: impl FnOnce(&'a Param) -> Option<T>,
    ) -> Outcome<Option<T>> {
        self.allow(names);
        let is_named = |name| names.split('/').any(|spelling| same_name(spelling, name));
        let mut given = self.params.iter().filter(|(name, _)| is_named(name));
        let Some(&(name, value)) = given.next() else { return Ok(None) };
        if let Some((other, differing)) =
            given.find(|param| param.1.to_string() != value.to_string())
        {
            return Err(bad(other, &format!("{value}, as in `{name}`"), differing.to_string()));
        }
        parse(value).map(Some).ok_or_else(|| bad(name, expected, value.to_string()))
    }
}

fn bad(name: &str, expected: &str, found: String) -> Fault {
    Fault::BadParameter { name: name.into(), expected: expected.into(), found }
}

fn small(values: Vec<i64>) -> Option<Vec<i64>> {
    values.iter().all(|value| (-LIMIT..=LIMIT).contains(value)).then_some(values)
}

fn integers(value: &Param) -> Option<Vec<i64>> {
    match value {
        Param::Int(value) => Some(vec![*value]),
        Param::Ints(values) => Some(values.clone()),
        Param::Text(text) => list(text),
        _ => None,
    }
}

fn reals(value: &Param) -> Option<Vec<f64>> {
    match value {
        Param::Float(value) => Some(vec![*value]),
        Param::Floats(values) => Some(values.clone()),
        Param::Text(text) => list(text),
        _ => Some(integers(value)?.into_iter().map(|value| value as f64).collect()),
    }
}
