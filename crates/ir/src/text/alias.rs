//! `!name = type` and `#name = attribute`.
//!
//! An alias counts as the text that it stands for, so that a few short lines cannot describe a
//! value that is too deep or too large to walk.

use super::{MAX_NESTING, Parsed, Parser};
use crate::Attr;

/// How much text the aliases inside one alias may stand for.
const LARGEST_EXPANSION: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Alias<T> {
    value: T,
    extent: Extent,
}

/// How deep and how long some text is, with its aliases written out.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    pub depth: usize,
    length: usize,
}

impl Parser<'_> {
    /// Reads what an alias stands for.
    pub(super) fn aliased<T>(&mut self, parse: fn(&mut Self) -> Parsed<T>) -> Parsed<Alias<T>> {
        let start = self.at;
        self.reached = Extent::default();
        let value = parse(self)?;
        let Extent { depth, length } = self.reached;
        if length > LARGEST_EXPANSION {
            let message =
                format!("the aliases in this one stand for over {LARGEST_EXPANSION} bytes");
            return Err(self.coded_error("syntax.size", start, message));
        }
        Ok(Alias { value, extent: Extent { depth, length: length + (self.at - start) } })
    }

    /// Like [`Self::aliased`]. A shared node is never walked into, so it counts as its name.
    pub(super) fn aliased_attr(&mut self) -> Parsed<Alias<Attr>> {
        let alias = self.aliased(Self::attribute)?;
        let is_shared = alias.value.as_node().is_some_and(|node| node.schema().is_shared);
        Ok(if is_shared { Alias { extent: Extent::default(), ..alias } } else { alias })
    }

    /// The value of an alias that is used at `offset`.
    pub(super) fn expand<T>(&mut self, alias: Alias<T>, offset: usize) -> Parsed<T> {
        let depth = self.depth + alias.extent.depth;
        if depth > MAX_NESTING {
            return Err(self.too_deep(offset));
        }
        let length = self.reached.length.saturating_add(alias.extent.length);
        self.reached = Extent { depth: depth.max(self.reached.depth), length };
        Ok(alias.value)
    }
}
