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
const MOST_ERRORS_IN_AN_EDITOR: usize = 1000;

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
        let is_edited = self.index.is_some();
        let end = (!self.recovery.is_lost).then(|| {
            // Indentation says little of an op that shares its line.
            let before = self.text[..start].trim_end_matches([' ', '\t']);
            let goes_by_lines = is_edited && (before.is_empty() || before.ends_with('\n'));
            let by_lines = goes_by_lines.then(|| self.end_by_indentation(start, failed_at));
            by_lines.flatten().or_else(|| self.end_of_op(start, failed_at))
        });
        self.rewind(start);
        let names = self.result_names().ok().or(is_edited.then(Default::default));
        let (Some(Some(end)), Some(names)) = (end, names) else {
            self.recovery.is_lost = true;
            return Err(error);
        };
        let name_at = self.at;
        // An op that is cut short takes the start of the next for its own.
        let is_unfinished = failed_at >= end && end < self.text.len();
        self.report(match is_unfinished {
            true => *self.error_at(name_at, "this op is not finished"),
            false => *error,
        })?;
        self.rewind(end);
        self.unwind(regions);
        if let Some(index) = &mut self.index {
            let mut later = index.ops.iter_mut().rev().take_while(|op| op.whole.start >= start);
            let traits = later.find(|op| op.whole.start == start).map(|op| {
                op.whole.end = start + self.text[start..end].trim_end().len();
                op.def.traits
            });
            self.salvage(start..end, failed_at, traits.unwrap_or(Traits::NONE));
        }
        names.into_iter().for_each(|(name, _)| self.define_unknown(name));
        self.recovery.gaps.push((start..end, block));
        self.rewind(end);
        Ok(())
    }

    /// Keeps an error that parsing can go on after, unless there are too many.
    pub(super) fn report(&mut self, error: Diagnostic) -> Parsed<()> {
        let most = if self.index.is_some() { MOST_ERRORS_IN_AN_EDITOR } else { MOST_ERRORS };
        if self.recovery.errors.len() + 1 == most {
            self.recovery.is_lost = true;
            return Err(error.note(format!("reading stops after {most} errors")).into());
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

    pub(super) fn starts_statement(&self) -> bool {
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
        let may_lack_symbols = parents.iter().any(|parent| parent.has(Traits::SYMBOL_TABLE));
        match outcome {
            Ok(()) if errors.is_empty() => return Ok(()),
            Err(last) => errors.push(*last),
            Ok(()) => errors.extend(self.module.diagnose().0.into_iter().filter(|found| {
                let at = found.place.as_ref().map_or(0, |(_, span)| span.start);
                let may_be_of_a_gap = (may_lack_symbols && found.message.contains('@'))
                    || gaps.iter().any(|gap| gap.0.contains(&at))
                    || parents.iter().any(|parent| parent.location().offset == Some(at as u32));
                !may_be_of_a_gap
            })),
        }
        Err(Diagnostics::in_source_order(errors))
    }
}
