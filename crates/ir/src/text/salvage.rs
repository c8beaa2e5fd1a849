//! Reads on in a text that someone is typing, where brackets often do not match.
//!
//! Indentation tells where a broken op ends, and the ops inside one are read for the index alone.

use super::Parser;
use super::index::Span;
use super::name_table::Name;
use crate::Traits;

impl<'s> Parser<'s> {
    /// The next line that begins an op or ends the region, and is no deeper than that of `start`.
    pub(super) fn end_by_indentation(&mut self, start: usize, failed_at: usize) -> Option<usize> {
        let first = self.line_around(start);
        let indent = self.indentation(&first);
        let (mut line, opens_region) = (first.clone(), self.opens_region(&first));
        while line.end < self.text.len() {
            let is_second = line == first;
            line = self.line_around(line.end + 1);
            let depth = self.indentation(&line);
            if depth > indent || line.end < failed_at || line.start + depth == line.end {
                continue;
            }
            self.rewind(line.start + depth);
            if self.starts_statement() || (depth < indent && self.peek("}")) {
                // A text without indentation has only its brackets to go by.
                return (!(is_second && opens_region)).then_some(self.at);
            }
        }
        (start < self.text.len()).then_some(self.text.len())
    }

    /// Indexes what follows the error in a skipped op. Errors in there are dropped.
    pub(super) fn salvage(&mut self, skipped: Span, failed_at: usize, traits: Traits) {
        let (line, depth) = (self.line_around(skipped.start), self.scopes.depth());
        let header = skipped.start..line.end.min(skipped.end);
        if failed_at > header.end || !self.opens_region(&line) {
            return self.each_name(failed_at..skipped.end, |parser, name| _ = parser.mention(name));
        }
        let (recovery, block) = (std::mem::take(&mut self.recovery), self.module.new_block(&[]));
        let mut rest = header;
        // An error here means that the text nests too deeply, or is not MLIR.
        _ = self.nested(|parser| {
            loop {
                if parser.scopes.depth() == depth || parser.text[rest.clone()].starts_with('}') {
                    parser.unwind(depth);
                    parser.enter_region(traits.contains(Traits::ISOLATED), "func");
                }
                parser.each_name(rest.clone(), |parser, name| {
                    if !parser.mention(name) {
                        parser.define_unknown(name);
                    }
                });
                parser.rewind(rest.end);
                parser.advance(0);
                while parser.at < skipped.end && !parser.peek("^") && parser.starts_statement() {
                    parser.operation_or_gap(block)?;
                }
                if parser.at >= skipped.end {
                    return Ok(());
                }
                rest = parser.at..parser.line_around(parser.at).end.min(skipped.end);
            }
        });
        self.unwind(depth);
        self.recovery = recovery;
    }

    fn each_name(&mut self, span: Span, mut visit: impl FnMut(&mut Self, Name<'s>)) {
        let text = self.text;
        for (at, _) in text.get(span.clone()).unwrap_or_default().match_indices('%') {
            self.rewind(span.start + at);
            if let Ok(name) = self.value_name("a name") {
                visit(self, name);
            }
        }
    }

    fn line_around(&self, offset: usize) -> Span {
        let start = self.text[..offset].rfind('\n').map_or(0, |at| at + 1);
        start..self.text[offset..].find('\n').map_or(self.text.len(), |at| offset + at)
    }

    fn indentation(&self, line: &Span) -> usize {
        line.len() - self.text[line.clone()].trim_ascii_start().len()
    }

    fn opens_region(&self, line: &Span) -> bool {
        self.text[line.clone()].trim_end().ends_with('{')
    }
}
