//! A text that is being edited, and the way between its offsets and the protocol's positions.

use std::cell::OnceCell;

use downhaul_ir::text::Span;

use crate::protocol::{Position, Range};

pub struct Text {
    string: String,
    line_starts: Vec<usize>,
    /// After each character outside ASCII, by how many the bytes so far outnumber the units.
    surpluses: OnceCell<Vec<(usize, usize)>>,
}

impl Text {
    pub fn new(string: String) -> Self {
        let mut text = Self { string, line_starts: vec![0], surpluses: OnceCell::new() };
        text.line_starts.extend(text.starts_within(1, text.string.len()));
        text
    }

    pub fn as_str(&self) -> &str {
        &self.string
    }

    pub fn replace(&mut self, span: Span, new: &str) {
        self.string.replace_range(span.clone(), new);
        // Whether a line starts at an offset depends on the bytes on both sides of it.
        let first = self.line_starts.partition_point(|&start| start < span.start.max(1));
        let after = self.line_starts.partition_point(|&start| start <= span.end);
        self.line_starts[after..].iter_mut().for_each(|it| *it = *it - span.len() + new.len());
        let starts = self.starts_within(span.start.max(1), span.start + new.len());
        self.line_starts.splice(first..after, starts);
        self.surpluses.take();
    }

    fn starts_within(&self, first: usize, last: usize) -> Vec<usize> {
        let bytes = self.string.as_bytes();
        let breaks = bytes[first - 1..last].iter().zip(first..).filter(|&(&byte, at)| {
            byte == b'\n' || (byte == b'\r' && bytes.get(at) != Some(&b'\n'))
        });
        breaks.map(|(_, at)| at).collect()
    }

    /// A position beyond the end of its line, or of the text, means that end.
    pub fn offset(&self, Position { line, character }: Position) -> usize {
        let Some(&start) = self.line_starts.get(line) else { return self.string.len() };
        let mut units = 0;
        let end = self.string[start..].find(|c: char| {
            units += c.len_utf16();
            units > character || c == '\n' || c == '\r'
        });
        end.map_or(self.string.len(), |end| start + end)
    }

    pub fn span(&self, range: Range) -> Span {
        let start = self.offset(range.start);
        start..self.offset(range.end).max(start)
    }

    pub fn position(&self, offset: usize) -> Position {
        let line = self.line_of(offset);
        Position { line, character: self.units(offset) - self.units(self.line_starts[line]) }
    }

    pub fn range(&self, span: &Span) -> Range {
        Range { start: self.position(span.start), end: self.position(span.end) }
    }

    pub fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset) - 1
    }

    /// What stands before `offset` on its line.
    pub fn before(&self, offset: usize) -> &str {
        &self.string[self.line_starts[self.line_of(offset)]..offset]
    }

    /// The name around `offset`, without its sigil. It may be empty.
    pub fn word_around(&self, offset: usize) -> Span {
        let (before, after) = self.string.split_at(offset);
        before.trim_end_matches(in_name).len()
            ..self.string.len() - after.trim_start_matches(in_name).len()
    }

    /// A line may be megabytes long, so nothing counts along it.
    fn units(&self, offset: usize) -> usize {
        let surpluses = self.surpluses.get_or_init(|| {
            let text = if self.string.is_ascii() { "" } else { &self.string };
            let wide = text.char_indices().filter(|(_, c)| !c.is_ascii());
            let sums = wide.scan(0, |surplus, (at, c)| {
                *surplus += c.len_utf8() - c.len_utf16();
                Some((at + c.len_utf8(), *surplus))
            });
            sums.collect()
        });
        let passed = &surpluses[..surpluses.partition_point(|&(end, _)| end <= offset)];
        offset - passed.last().map_or(0, |&(_, surplus)| surplus)
    }
}

pub fn in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_edit_leaves_the_lines_of_a_fresh_text() {
        let start = "a\r\nb\rc\n\n";
        for from in 0..=start.len() {
            for to in from..=start.len() {
                for new in ["", "x", "\n", "\r", "\r\n", "\nx\r"] {
                    let mut text = Text::new(start.into());
                    text.replace(from..to, new);
                    assert_eq!(text.line_starts, Text::new(text.string.clone()).line_starts);
                }
            }
        }
    }

    #[test]
    fn positions_count_units_of_utf16() {
        let text = Text::new("é\r\né😀x\n".into());
        let Position { line, character } = text.position(10);
        assert_eq!((line, character), (1, 3));
        assert_eq!(text.offset(Position { line, character }), 10);
        assert_eq!(text.offset(Position { line: 0, character: 9 }), 2);
        assert_eq!(text.offset(Position { line: 9, character: 0 }), 12);
    }
}
