//! Goes on after an op that cannot be read, so that one run reports every independent error.
//!
//! The op's text is skipped, and its results become values that take whatever type a use spells.
//! The ops that remain are still verified, except where the gap could be the cause of an error.

use std::ops::Range;

use super::cursor::in_word;
use super::{Parsed, Parser};
use crate::{BlockId, Diagnostic, Diagnostics, Traits};

/// After this many errors, the text is probably not MLIR at all.
const MOST_ERRORS: usize = 100;

#[derive(Default)]
pub(super) struct Recovery {
    errors: Vec<Diagnostic>,
    /// The text of each skipped op, and the block that lacks it.
    gaps: Vec<(Range<usize>, BlockId)>,
    /// Set once nothing after an error can be trusted.
    pub is_lost: bool,
}

impl Parser<'_> {
    /// Reads an op, or else reports why not and skips it.
    #[inline]
    pub(super) fn operation_or_gap(&mut self, block: BlockId) -> Parsed<()> {
        let (start, regions) = (self.at, self.scopes.depth());
        self.operation(block).or_else(|error| self.skip_op(start, regions, block, error))
    }

    #[cold]
    fn skip_op(
        &mut self,
        start: usize,
        regions: usize,
        block: BlockId,
        error: Box<Diagnostic>,
    ) -> Parsed<()> {
        let failed_at = error.place.as_ref().map_or(start, |(_, span)| span.start);
        let end = (!self.recovery.is_lost).then(|| self.end_of_op(start, failed_at)).flatten();
        self.rewind(start);
        let (Some(end), Ok(names)) = (end, self.result_names()) else {
            self.recovery.is_lost = true;
            return Err(error);
        };
        self.report(*error)?;
        self.scopes.unwind(regions);
        names.into_iter().for_each(|(name, _)| self.scopes.define_unknown(name));
        self.recovery.gaps.push((start..end, block));
        self.rewind(end);
        Ok(())
    }

    /// Keeps an error that parsing can go on after, unless there are too many.
    pub(super) fn report(&mut self, error: Diagnostic) -> Parsed<()> {
        if self.recovery.errors.len() + 1 == MOST_ERRORS {
            self.recovery.is_lost = true;
            return Err(error.note(format!("reading stops after {MOST_ERRORS} errors")).into());
        }
        self.recovery.errors.push(error);
        Ok(())
    }

    /// The offset of the next op, label or closing brace after `failed_at`, if the brackets on
    /// the way match.
    fn end_of_op(&mut self, start: usize, failed_at: usize) -> Option<usize> {
        let mut open = Vec::new();
        self.rewind(start);
        loop {
            let (token, byte) = (self.at, *self.rest().first()?);
            match byte {
                b'"' => drop(self.string_bytes().ok()?),
                b'}' if open.is_empty() => return (token > failed_at).then_some(token),
                _ => self.advance(1),
            }
            match byte {
                b'(' => open.push(b')'),
                b'[' => open.push(b']'),
                b'{' => open.push(b'}'),
                b')' | b']' | b'}' if open.pop() != Some(byte) => return None,
                _ => {}
            }
            let is_new_line = || self.text.as_bytes()[token..self.at].contains(&b'\n');
            if open.is_empty() && self.at > failed_at && is_new_line() && self.starts_statement() {
                return Some(self.at);
            }
        }
    }

    fn starts_statement(&self) -> bool {
        match self.next_byte() {
            0 | b'"' | b'^' => true,
            b'%' | b'#' | b'!' => {
                let names = self.span_from(1, |byte| in_word(byte) || b"%:,- ".contains(&byte));
                self.rest().get(names) == Some(&b'=')
            }
            _ => {
                let word = self.peek_word();
                word.contains('.') || self.find_op(word).is_some() || self.peek("{-#")
            }
        }
    }

    /// The verdict on the whole text, given how reading it ended.
    pub(super) fn conclude(&mut self, outcome: Parsed<()>) -> Result<(), Diagnostics> {
        let Recovery { mut errors, gaps, .. } = std::mem::take(&mut self.recovery);
        let parents: Vec<_> =
            gaps.iter().filter_map(|gap| self.module.block(gap.1).parent()).collect();
        match outcome {
            Ok(()) if errors.is_empty() => return Ok(()),
            Err(last) => errors.push(*last),
            // Whatever names a symbol that was skipped would be reported.
            Ok(()) if parents.iter().any(|parent| parent.has(Traits::SYMBOL_TABLE)) => {}
            Ok(()) => errors.extend(self.module.diagnose().0.into_iter().filter(|found| {
                let at = found.place.as_ref().map_or(0, |(_, span)| span.start);
                !gaps.iter().any(|gap| gap.0.contains(&at))
                    && !parents.iter().any(|parent| parent.location().offset == Some(at as u32))
            })),
        }
        Err(Diagnostics::in_source_order(errors))
    }
}
