//! Locations. A diagnostic shows one name and one position, so only those are decoded: the stack of
//! callers, which is most of a small program's bytes, is never read.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Decoded, Reader};
use crate::{Location, Origin, OriginId};

/// How many nodes of one location are searched. This also ends a location that holds itself.
const MOST_NODES: usize = 64;

/// One node, with the attributes inside it by their numbers.
enum Node {
    File(Origin),
    Named(Arc<str>, usize),
    Parts(SmallVec<[usize; 2]>),
}

impl Reader<'_> {
    pub(super) fn location(&mut self) -> Decoded<Location> {
        let index = self.attr_index()?;
        let origin = match self.tables.origins[index] {
            Some(known) => known,
            None => self.origin(index)?,
        };
        self.tables.origins[index] = Some(origin);
        Ok(Location { offset: None, origin })
    }

    /// The outermost name and the innermost position.
    fn origin(&mut self, root: usize) -> Decoded<Option<OriginId>> {
        let (mut name, mut file) = (None, None);
        let mut pending: SmallVec<[usize; 8]> = smallvec::smallvec![root];
        for _ in 0..MOST_NODES {
            let Some(index) = pending.pop().filter(|_| file.is_none()) else { break };
            let entry = &self.tables.attrs[index];
            if !entry.is_encoded || self.dialects[entry.dialect].0 != "builtin" {
                continue;
            }
            match self.peek(entry.span.clone(), Self::node)? {
                Node::File(origin) => file = Some(self.module.new_origin(origin)),
                Node::Named(own, inner) => {
                    name.get_or_insert(own);
                    pending.push(inner);
                }
                Node::Parts(parts) => pending.extend(parts.into_iter().rev()),
            }
        }
        Ok(name.map(|name| self.module.new_origin(Origin::Named(name, file))).or(file))
    }

    fn node(&mut self) -> Decoded<Node> {
        Ok(match self.unsigned()? {
            // A call site: the callee, then the caller.
            10 => Node::Parts([self.attr_index()?, self.attr_index()?].into()),
            11 => {
                let path = self.string_attr()?;
                self.position(path, 2)?
            }
            // Fused locations, without and with metadata.
            12 | 13 => {
                let count = self.unsigned()?.min(MOST_NODES as u64);
                Node::Parts((0..count).map(|_| self.attr_index()).collect::<Decoded<_>>()?)
            }
            14 => Node::Named(self.string_attr()?, self.attr_index()?),
            15 => Node::Parts(SmallVec::new()),
            // A range, of which the end is not kept.
            22 => {
                let (path, count) = (self.string_attr()?, self.unsigned()?);
                self.position(path, count)?
            }
            code => return Err(self.error(format!("the attribute of code {code} is no location"))),
        })
    }

    fn position(&mut self, path: Arc<str>, coordinates: u64) -> Decoded<Node> {
        let line = if coordinates > 0 { self.unsigned()? as u32 } else { 0 };
        let column = if coordinates > 1 { self.unsigned()? as u32 } else { 0 };
        Ok(Node::File(Origin::File { path, line, column }))
    }

    fn attr_index(&mut self) -> Decoded<usize> {
        self.index(self.tables.attrs.len(), "attribute")
    }
}
