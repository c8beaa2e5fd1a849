//! The values that each name stands for.
//!
//! Printers number most values `%0`, `%1`, ..., and indexing by that number avoids a cache miss for
//! each op of a large function.

use foldhash::HashMap;

use crate::ValueId;

/// The first value of a name, and how many follow it with consecutive ids. None do if their op
/// could not be read.
pub(super) type Definition = (ValueId, u32);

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
    pub fn get(&self, name: &str) -> Option<Definition> {
        let indexed = number(name).and_then(|number| *self.numbered.get(number)?);
        indexed.or_else(|| self.others.get(name).copied())
    }

    /// Defines `name`, unless it is taken.
    #[inline]
    pub fn insert(&mut self, name: &'s str, definition: Definition) -> bool {
        self.inserted += 1;
        let number = number(name);
        // The index may be only a few times larger than what it holds.
        let Some(number) = number.filter(|&number| number < 64 + 4 * self.inserted) else {
            self.has_strays |= number.is_some();
            return self.others.insert(name, definition).is_none();
        };
        if self.has_strays && self.others.contains_key(name) {
            return false;
        }
        if number >= self.numbered.len() {
            self.numbered.resize(number + 64, None);
        }
        self.numbered[number].replace(definition).is_none()
    }

    pub fn remove(&mut self, name: &str) {
        if number(name).and_then(|number| self.numbered.get_mut(number)?.take()).is_none() {
            self.others.remove(name);
        }
    }
}

/// The number in a name such as `%12`, which no other name shares.
#[inline]
fn number(name: &str) -> Option<usize> {
    let digits = &name.as_bytes()[1..];
    if digits.len() > 9 || matches!(digits, [b'0', _, ..]) {
        return None;
    }
    digits.iter().try_fold(0, |number, digit| {
        digit.is_ascii_digit().then(|| number * 10 + usize::from(digit - b'0'))
    })
}
