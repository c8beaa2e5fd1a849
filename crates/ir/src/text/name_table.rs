//! The values that each name stands for.
//!
//! Printers number most values `%0`, `%1`, ..., and indexing by that number avoids a cache miss for
//! each op of a large function.

use foldhash::HashMap;

use super::cursor::in_word;
use super::{Parsed, Parser, Span};
use crate::ValueId;

/// The first value of a name, and how many follow it with consecutive ids. None do if their op
/// could not be read.
pub(super) type Definition = (ValueId, u32);

/// The name of a value, such as `%x`, where the text has it.
#[derive(Clone, Copy)]
pub(super) struct Name<'s> {
    pub text: &'s str,
    pub offset: u32,
    /// The number in a name such as `%12`, which no other name shares; otherwise `UNNUMBERED`.
    number: u32,
}

impl Name<'_> {
    pub fn span(self) -> Span {
        self.offset as usize..self.offset as usize + self.text.len()
    }
}

/// Beyond every index, which saves asking whether a name has a number.
const UNNUMBERED: u32 = u32::MAX;

impl<'s> Parser<'s> {
    /// `%name`. A number is read on the way to its end.
    #[inline(always)]
    pub(super) fn value_name(&mut self, what: &str) -> Parsed<Name<'s>> {
        let offset = self.at as u32;
        if let Some([b'%', ahead @ ..]) = self.rest().first_chunk::<11>() {
            let (mut number, mut digits) = (0, 0);
            while digits < 9 && ahead[digits].is_ascii_digit() {
                number = number * 10 + u32::from(ahead[digits] - b'0');
                digits += 1;
            }
            let ends = !in_word(ahead[digits]) && ahead[digits] != b'-';
            if ends && (digits == 1 || (digits > 1 && ahead[0] != b'0')) {
                return Ok(Name { text: self.take(1 + digits), offset, number });
            }
        }
        self.any_value_name(what)
    }

    fn any_value_name(&mut self, what: &str) -> Parsed<Name<'s>> {
        let (offset, text) = (self.at as u32, self.sigil_name(b'%', what)?);
        let is_plain = matches!(text.as_bytes(), b"%0" | [_, b'1'..=b'9', ..]) && text.len() <= 10;
        let number = is_plain.then(|| text[1..].parse().ok()).flatten().unwrap_or(UNNUMBERED);
        Ok(Name { text, offset, number })
    }
}

#[derive(Default)]
pub(super) struct NameTable<'s> {
    numbered: Vec<Option<Definition>>,
    others: HashMap<&'s str, Definition>,
    /// Whether `others` holds a number, which was too far ahead of the rest.
    has_strays: bool,
    inserted: usize,
}

impl<'s> NameTable<'s> {
    #[inline]
    pub fn get(&self, name: Name<'s>) -> Option<Definition> {
        let indexed = self.numbered.get(name.number as usize).copied().flatten();
        indexed.or_else(|| self.others.get(name.text).copied())
    }

    /// Defines `name`, unless it is taken.
    #[inline]
    pub fn insert(&mut self, name: Name<'s>, definition: Definition) -> bool {
        self.inserted += 1;
        let number = name.number as usize;
        // The index may be only a few times larger than what it holds.
        if name.number == UNNUMBERED || number >= 64 + 4 * self.inserted {
            self.has_strays |= name.number != UNNUMBERED;
            return self.others.insert(name.text, definition).is_none();
        }
        if self.has_strays && self.others.contains_key(name.text) {
            return false;
        }
        if number >= self.numbered.len() {
            self.numbered.resize(number + 64, None);
        }
        self.numbered[number].replace(definition).is_none()
    }

    pub fn remove(&mut self, name: Name<'s>) {
        if self.numbered.get_mut(name.number as usize).and_then(Option::take).is_none() {
            self.others.remove(name.text);
        }
    }
}
