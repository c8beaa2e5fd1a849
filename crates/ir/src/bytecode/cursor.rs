//! Integers, lists and runs of bytes. No read leaves the current span.

use std::fmt::Display;
use std::ops::Range;

use downhaul_tensor::Bytes;

use super::{Decoded, Reader};
use crate::text::MAX_NESTING;
use crate::{Diagnostic, Type};

impl<'b> Reader<'b> {
    #[inline]
    pub fn byte(&mut self) -> Decoded<u8> {
        let at = self.span.next().ok_or_else(|| self.cut_short())?;
        Ok(self.bytes[at])
    }

    /// An unsigned integer. The trailing zeros of its first byte count its other bytes.
    #[inline]
    pub fn unsigned(&mut self) -> Decoded<u64> {
        let first = self.byte()?;
        if first & 1 == 1 { Ok(u64::from(first >> 1)) } else { self.long_unsigned(first) }
    }

    fn long_unsigned(&mut self, first: u8) -> Decoded<u64> {
        let more = first.trailing_zeros();
        let rest = &self.bytes[self.take(more.into())?];
        let rest = rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        Ok(if first == 0 { rest } else { (rest << 8 | u64::from(first)) >> (more + 1) })
    }

    /// A signed integer, whose lowest bit is its sign.
    pub fn signed(&mut self) -> Decoded<i64> {
        let (magnitude, is_negative) = self.flagged()?;
        Ok(if is_negative { !magnitude as i64 } else { magnitude as i64 })
    }

    /// An unsigned integer, and the flag in its lowest bit.
    #[inline]
    pub fn flagged(&mut self) -> Decoded<(u64, bool)> {
        self.unsigned().map(|word| (word >> 1, word & 1 == 1))
    }

    /// The bits of an integer or a float of type `ty`.
    pub fn bits(&mut self, ty: Type) -> Decoded<u64> {
        match ty.bits().filter(|_| !ty.is_complex()) {
            Some(width @ 1..=8) => Ok(u64::from(self.byte()? & u8::MAX >> (8 - width))),
            Some(width @ 9..=64) => Ok(self.signed()? as u64 & u64::MAX >> (64 - width)),
            _ => Err(self.error(format!("a number cannot have the type {ty}"))),
        }
    }

    pub fn double(&mut self) -> Decoded<f64> {
        self.bits(Type::F64).map(f64::from_bits)
    }

    /// The member of `all` whose position comes next.
    pub fn one_of<T: Copy>(&mut self, all: &[T]) -> Decoded<T> {
        Ok(all[self.index(all.len(), "enumerator")?])
    }

    /// The position of one of `count` things.
    #[inline]
    pub(super) fn index(&mut self, count: usize, what: &str) -> Decoded<usize> {
        let index = self.unsigned()?;
        self.below(index, count, what)
    }

    #[inline]
    pub(super) fn below(&self, index: u64, count: usize, what: &str) -> Decoded<usize> {
        match index < count as u64 {
            true => Ok(index as usize),
            false => Err(self.error(format_args!("there is no {what} number {index}"))),
        }
    }

    /// A count, then that many items. Each item must take at least a byte.
    #[inline]
    pub fn list<T, C: FromIterator<T>>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Decoded<T>,
    ) -> Decoded<C> {
        let count = self.unsigned()?;
        if count > self.span.len() as u64 {
            return Err(self.cut_short());
        }
        (0..count).map(|_| item(self)).collect()
    }

    /// A length, then that many bytes, which stay part of the file.
    pub fn blob(&mut self) -> Decoded<Bytes> {
        self.sized().map(|range| self.file.slice(range))
    }

    pub(super) fn sized(&mut self) -> Decoded<Range<usize>> {
        let length = self.unsigned()?;
        self.take(length)
    }

    pub(super) fn take(&mut self, length: u64) -> Decoded<Range<usize>> {
        if length > self.span.len() as u64 {
            return Err(self.cut_short());
        }
        let start = self.span.start;
        self.span.start += length as usize;
        Ok(start..self.span.start)
    }

    /// Text that ends with a zero byte.
    pub(super) fn terminated_text(&mut self) -> Decoded<&'b str> {
        let rest = &self.bytes[self.span.clone()];
        let length = rest.iter().position(|&byte| byte == 0).ok_or_else(|| self.cut_short())?;
        self.span.start += length + 1;
        self.utf8(&rest[..length])
    }

    pub(super) fn utf8(&self, bytes: &'b [u8]) -> Decoded<&'b str> {
        str::from_utf8(bytes).map_err(|_| self.error("a name is not UTF-8"))
    }

    /// Reads another part of the file, and comes back.
    pub(super) fn peek<T>(
        &mut self,
        span: Range<usize>,
        read: impl FnOnce(&mut Self) -> Decoded<T>,
    ) -> Decoded<T> {
        let outer = std::mem::replace(&mut self.span, span);
        let decoded = read(self);
        self.span = outer;
        decoded
    }

    /// Like [`Self::peek`], but `read` must use the part up.
    pub(super) fn within<T>(
        &mut self,
        span: Range<usize>,
        read: impl FnOnce(&mut Self) -> Decoded<T>,
    ) -> Decoded<T> {
        self.peek(span, |reader| match (read(reader)?, reader.span.len()) {
            (decoded, 0) => Ok(decoded),
            (_, left) => Err(reader.error(format_args!("{left} bytes belong to nothing"))),
        })
    }

    /// Runs a step of recursive descent, within [`MAX_NESTING`].
    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Decoded<T>) -> Decoded<T> {
        self.check_depth(1)?;
        self.depth += 1;
        let decoded = read(self);
        self.depth -= 1;
        decoded
    }

    pub(super) fn check_depth(&self, further: usize) -> Decoded<()> {
        if self.depth + further <= MAX_NESTING {
            return Ok(());
        }
        let message = format!("nesting is deeper than the limit of {MAX_NESTING}");
        Err(Diagnostic::error("syntax.nesting", message).into())
    }

    /// The value, or the problem as an error at this place.
    pub fn checked<T>(&self, verdict: Result<T, impl Display>) -> Decoded<T> {
        verdict.map_err(|problem| self.error(problem))
    }

    #[cold]
    pub fn error(&self, problem: impl Display) -> Box<Diagnostic> {
        Diagnostic::error("bytecode", format!("{problem} (at byte {})", self.span.start)).into()
    }

    #[cold]
    pub(super) fn cut_short(&self) -> Box<Diagnostic> {
        self.error("the bytecode is cut short or corrupt")
    }
}
