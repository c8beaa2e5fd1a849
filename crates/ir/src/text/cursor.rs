//! Tokens: punctuation, keywords, names, numbers and strings.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{MAX_NESTING, Parsed, Parser};
use crate::Diagnostic;

/// A numeric literal, before its type is known.
#[derive(Clone, Copy)]
pub(super) enum Number {
    Int {
        value: i128,
        hex: bool,
    },
    /// The 128 bits of an integer that is 2^127 or more, without its sign.
    Huge(u128),
    Float(f64),
}

#[inline]
pub(super) fn in_word(byte: u8) -> bool {
    static TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte < 128 {
            table[byte as usize] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.');
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

/// Within a chunk, no byte needs a test for the end of the text.
fn word_length(text: &[u8]) -> usize {
    let (chunks, tail) = text.as_chunks::<8>();
    for (index, chunk) in chunks.iter().enumerate() {
        if let Some(end) = chunk.iter().position(|&byte| !in_word(byte)) {
            return 8 * index + end;
        }
    }
    8 * chunks.len() + tail.iter().take_while(|&&byte| in_word(byte)).count()
}

/// Tokens are too short to repay a call of `memcmp`.
#[inline(always)]
fn begins_with(text: &[u8], token: &[u8]) -> bool {
    text.len() >= token.len() && token.iter().zip(text).all(|(a, b)| a == b)
}

impl<'s> Parser<'s> {
    /// The byte offset of the next token.
    pub fn offset(&self) -> usize {
        self.at
    }

    /// Goes back to an earlier [`Self::offset`].
    pub fn rewind(&mut self, offset: usize) {
        self.at = offset;
    }

    #[inline]
    pub(super) fn rest(&self) -> &'s [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// The first byte of the next token, or 0 at the end.
    #[inline]
    pub fn next_byte(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    /// Consumes `length` bytes and then any white space and comments.
    #[inline(always)]
    pub(super) fn advance(&mut self, length: usize) {
        self.at += length;
        self.at += usize::from(self.next_byte() == b' ');
        if matches!(self.next_byte(), 0..=b' ' | b'/') {
            self.skip_blanks();
        }
    }

    fn skip_blanks(&mut self) {
        self.at += self.span_from(0, |byte| matches!(byte, b' ' | b'\n' | b'\t' | b'\r'));
        if self.rest().starts_with(b"//") {
            self.skip_comments();
        }
    }

    #[cold]
    fn skip_comments(&mut self) {
        let mut rest = &self.text[self.at..];
        while rest.starts_with("//") {
            let end = rest.find(['\n', '\r']).unwrap_or(rest.len());
            rest = rest[end..].trim_start_matches([' ', '\n', '\t', '\r']);
        }
        self.at = self.text.len() - rest.len();
    }

    /// Consumes `length` bytes, and returns them.
    #[inline(always)]
    pub(super) fn take(&mut self, length: usize) -> &'s str {
        let token = &self.text[self.at..self.at + length];
        self.advance(length);
        token
    }

    /// Whether the next token is this punctuation, or exactly this keyword.
    #[inline(always)]
    pub fn peek(&self, token: &str) -> bool {
        let (word, token, rest) = (token, token.as_bytes(), self.rest());
        match *token {
            [single] if !in_word(single) => rest.first() == Some(&single),
            [.., last] if in_word(last) => {
                self.offer(&[word]);
                begins_with(rest, token) && !rest.get(token.len()).is_some_and(|&b| in_word(b))
            }
            _ => begins_with(rest, token),
        }
    }

    /// Says that one of `keywords` may come next, for an editor to complete a text that ends here.
    #[inline(always)]
    pub fn offer(&self, keywords: &[&str]) {
        #[cold]
        fn keep(parser: &Parser<'_>, keywords: &[&str]) {
            parser.offered.borrow_mut().extend(keywords.iter().map(|&keyword| keyword.into()));
        }
        if self.at == self.text.len() {
            keep(self, keywords);
        }
    }

    #[inline(always)]
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.peek(token);
        if found {
            self.advance(token.len());
        }
        found
    }

    /// Like [`Self::eat`], for a keyword that may stand in quotes.
    #[inline]
    pub fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.eat(keyword) || self.peek("\"") && self.eat(&format!("\"{keyword}\""))
    }

    /// Consumes these bytes even if a word goes on after them, like the `x` in `2xf32`.
    pub fn eat_prefix(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix.as_bytes());
        if found {
            self.advance(prefix.len());
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.missing(token)) }
    }

    /// A token that is missing at the end of a line is reported on that line.
    #[cold]
    fn missing(&self, token: &str) -> Box<Diagnostic> {
        let error = self.expected(format_args!("`{token}`"));
        let before = &self.text[..self.text.floor_char_boundary(self.at)];
        let end = before.trim_end().len();
        let is_first = before[end..].contains('\n');
        let is_comment = before[..end].rsplit('\n').next().is_some_and(|line| line.contains("//"));
        if is_first && !is_comment { error.at(self.source, end).into() } else { error }
    }

    /// The next bare word, without consuming it. Empty if there is none.
    #[inline]
    pub fn peek_word(&self) -> &'s str {
        let first = self.next_byte();
        let starts_word = first.is_ascii_alphabetic() || first == b'_';
        let length = if starts_word { word_length(self.rest()) } else { 0 };
        &self.text[self.at..self.at + length]
    }

    #[inline]
    pub fn word(&mut self) -> Parsed<&'s str> {
        match self.peek_word().len() {
            0 => Err(self.expected("a name")),
            length => Ok(self.take(length)),
        }
    }

    /// Where the run of bytes that starts `start` bytes ahead ends.
    #[inline]
    pub(super) fn span_from(&self, start: usize, belongs: impl Fn(u8) -> bool) -> usize {
        start + self.rest()[start..].iter().take_while(|&&byte| belongs(byte)).count()
    }

    /// A name with its sigil, such as `%x` or `^bb0`.
    #[inline]
    pub(super) fn sigil_name(&mut self, sigil: u8, what: &str) -> Parsed<&'s str> {
        if self.next_byte() == sigil
            && let length @ 2.. = self.span_from(1, |byte| in_word(byte) || byte == b'-')
        {
            return Ok(self.take(length));
        }
        Err(self.expected(what))
    }

    /// `@name` or `@"name"`.
    pub fn symbol(&mut self) -> Parsed<Arc<str>> {
        let start = self.at;
        if !self.eat("@") {
            return Err(self.expected("a symbol such as @name"));
        }
        let name: Arc<str> = self.word_or_string()?.into();
        self.note(start, |index, span| index.symbols.push((span, name.clone())));
        Ok(name)
    }

    pub fn word_or_string(&mut self) -> Parsed<Cow<'s, str>> {
        if self.peek("\"") { self.string() } else { self.word().map(Cow::Borrowed) }
    }

    /// A string literal that holds UTF-8.
    pub fn string(&mut self) -> Parsed<Cow<'s, str>> {
        let start = self.at;
        let text = match self.string_bytes()? {
            Cow::Borrowed(bytes) => str::from_utf8(bytes).ok().map(Cow::Borrowed),
            Cow::Owned(bytes) => String::from_utf8(bytes).ok().map(Cow::Owned),
        };
        text.ok_or_else(|| self.error_at(start, "this string must be UTF-8"))
    }

    pub fn string_bytes(&mut self) -> Parsed<Cow<'s, [u8]>> {
        if !self.peek("\"") {
            return Err(self.expected("a string"));
        }
        let (rest, mut unescaped, mut start) = (self.rest(), Vec::new(), 1);
        loop {
            let end = self.span_from(start, |byte| !matches!(byte, b'"' | b'\\' | b'\n'));
            let (byte, length) = match rest[end..] {
                [b'"', ..] => {
                    self.advance(end + 1);
                    if start == 1 {
                        return Ok(Cow::Borrowed(&rest[1..end]));
                    }
                    unescaped.extend_from_slice(&rest[start..end]);
                    return Ok(Cow::Owned(unescaped));
                }
                [b'\\', byte @ (b'"' | b'\\'), ..] => (byte, 2),
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                    let digit = |byte: u8| char::from(byte).to_digit(16).unwrap_or(0) as u8;
                    (digit(high) << 4 | digit(low), 3)
                }
                [b'\\', ..] => return Err(self.error_at(self.at + end, "unknown escape")),
                _ => return Err(self.error("this string does not end on its line")),
            };
            unescaped.extend_from_slice(&rest[start..end]);
            unescaped.push(byte);
            start = end + length;
        }
    }

    /// An integer that fits in an `i64`.
    pub fn integer(&mut self) -> Parsed<i64> {
        if let [digit @ b'0'..=b'9', b',' | b']' | b':' | b' ', ..] = *self.rest() {
            self.advance(1);
            return Ok((digit - b'0').into());
        }
        let start = self.at;
        match self.number()? {
            Number::Int { value, .. } => {
                value.try_into().map_err(|_| self.error_at(start, "this integer is too large"))
            }
            Number::Huge(_) => Err(self.error_at(start, "this integer is too large")),
            Number::Float(_) => Err(self.error_at(start, "expected an integer")),
        }
    }

    /// A decimal number, with or without a fraction.
    pub fn float(&mut self) -> Parsed<f64> {
        Ok(match self.number()? {
            Number::Int { value, hex: true } => f64::from_bits(value as u64),
            Number::Int { value, hex: false } => value as f64,
            Number::Huge(value) => value as f64,
            Number::Float(value) => value,
        })
    }

    pub(super) fn number(&mut self) -> Parsed<Number> {
        let (start, negative) = (self.at, self.eat("-"));
        let digits = |parser: &Self, from| parser.span_from(from, |byte| byte.is_ascii_digit());
        let hex = matches!(self.rest(), [b'0', b'x', digit, ..] if digit.is_ascii_hexdigit());
        let mut end =
            if hex { self.span_from(2, |byte| byte.is_ascii_hexdigit()) } else { digits(self, 0) };
        if end == 0 {
            return Err(self.expected("a number"));
        }
        if !hex && self.rest().get(end) == Some(&b'.') {
            end = digits(self, end + 1);
            end = match self.rest()[end..] {
                [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits(self, end + 2),
                [b'e' | b'E', b'0'..=b'9', ..] => digits(self, end + 1),
                _ => end,
            };
            let value: f64 = self.take(end).parse().expect("the literal has a float's syntax");
            return Ok(Number::Float(if negative { -value } else { value }));
        }
        let literal = self.take(end);
        let size = if hex { u128::from_str_radix(&literal[2..], 16) } else { literal.parse() };
        match size.map(|size| (size, 0i128.checked_sub_unsigned(size))) {
            Ok((_, Some(value))) if negative => Ok(Number::Int { value, hex }),
            Ok((size, _)) if !negative => {
                Ok(size.try_into().map_or(Number::Huge(size), |value| Number::Int { value, hex }))
            }
            _ => Err(self.error_at(start, "this integer is too large")),
        }
    }

    /// `open item, item, ... close`, where there may be no item.
    #[inline]
    pub fn list<T, const N: usize>(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<SmallVec<[T; N]>> {
        let mut items = SmallVec::new();
        self.each(open, close, |parser| item(parser).map(|parsed| items.push(parsed)))?;
        Ok(items)
    }

    /// Like [`Self::list`], for items that the caller keeps.
    #[inline]
    pub fn each(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<()>,
    ) -> Parsed<()> {
        self.expect(open)?;
        if self.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if self.eat(close) {
                return Ok(());
            }
            if !self.eat(",") {
                return Err(self.expected(format_args!("`,` or `{close}`")));
            }
        }
    }

    /// `[1, 2, 3]`
    pub fn integers(&mut self) -> Parsed<crate::Shape> {
        self.list("[", "]", Self::integer)
    }

    /// Consumes a `<...>` whose contents we do not interpret, and returns it.
    pub fn balanced(&mut self) -> Parsed<&'s str> {
        let (start, mut depth) = (self.at, 0usize);
        loop {
            match self.rest() {
                [] => return Err(self.error_at(start, "this bracket is never closed")),
                [b'"', ..] => drop(self.string_bytes()?),
                [b'-', b'>', ..] | [b'>', b'=', b' ', ..] if depth > 1 || self.peek("-") => {
                    self.at += 2;
                }
                [byte, ..] => {
                    self.at += 1;
                    depth += usize::from(b"<([{".contains(byte));
                    depth = depth.saturating_sub(usize::from(b">)]}".contains(byte)));
                    if depth == 0 {
                        let text = &self.text[start..self.text.ceil_char_boundary(self.at)];
                        self.at = start;
                        return Ok(self.take(text.len()));
                    }
                }
            }
        }
    }

    /// Runs a step of recursive descent, within [`MAX_NESTING`].
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_NESTING {
            return Err(self.too_deep(self.at));
        }
        self.depth += 1;
        self.reached.depth = self.reached.depth.max(self.depth);
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    #[cold]
    pub(super) fn too_deep(&mut self, offset: usize) -> Box<Diagnostic> {
        self.recovery.is_lost = true;
        let message = format!("nesting is deeper than the limit of {MAX_NESTING}");
        self.coded_error("syntax.nesting", offset, message)
    }

    /// An error that says what should have come next, and what did.
    #[cold]
    pub fn expected(&self, what: impl Display) -> Box<Diagnostic> {
        let rest = &self.text[self.text.floor_char_boundary(self.at)..];
        let found: String = match rest.chars().next() {
            None => return self.error(format!("expected {what}, but the file ends here")),
            Some(first) if !first.is_alphanumeric() => first.escape_debug().collect(),
            Some(_) => rest.chars().take_while(|&c| in_word(c as u8)).take(40).collect(),
        };
        self.error(format!("expected {what}, but found `{found}`"))
    }

    /// A syntax error at the next token.
    pub fn error(&self, message: impl Into<String>) -> Box<Diagnostic> {
        self.error_at(self.at, message)
    }

    /// An error for a type that is well spelled, but cannot exist.
    pub fn invalid_type(&self, offset: usize, message: impl Into<String>) -> Box<Diagnostic> {
        self.coded_error("invalid-type", offset, message)
    }

    pub fn error_at(&self, offset: usize, message: impl Into<String>) -> Box<Diagnostic> {
        self.coded_error("syntax", offset, message)
    }

    #[cold]
    pub fn coded_error(
        &self,
        code: &str,
        offset: usize,
        message: impl Into<String>,
    ) -> Box<Diagnostic> {
        // At the end of the file, point after its last token rather than at a blank line.
        let offset = offset.min(self.text.trim_end().len());
        Diagnostic::error(code, message).at(self.source, offset).into()
    }
}
