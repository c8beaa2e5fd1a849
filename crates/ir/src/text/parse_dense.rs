//! Parses `dense<...> : type`. The type follows the elements but decides what they mean, so the
//! parser skips ahead to it and comes back.

use super::{Parsed, Parser};
use crate::attr::part_type;
use crate::{Dense, Type};

/// Enough for any one real number.
const SHORT_BYTES: usize = 24;

impl Parser<'_> {
    /// `dense<...>` without a type, where the op's syntax has already given one.
    pub fn dense_of(&mut self, ty: Type) -> Parsed<Dense> {
        self.expect("dense")?;
        self.dense(Some(ty))
    }

    /// What follows the keyword `dense`.
    pub(super) fn dense(&mut self, known: Option<Type>) -> Parsed<Dense> {
        self.expect("<")?;
        let body = self.at;
        let hex = if self.peek("\"") { Some(self.hex_string()?) } else { None };
        while !matches!(self.next_byte(), b'>' | 0) {
            self.advance(self.span_from(1, |byte| byte != b'>' && byte != b'/'));
        }
        let spelling = self.text.get(body..self.at).filter(|text| text.len() <= SHORT_BYTES);
        self.expect(">")?;
        let ty = self.constant_type(known)?;
        let (end, key) = (self.at, spelling.map(|spelling| (spelling, ty)));
        if let Some(dense) = key.and_then(|key| self.known_constants.get(&key)) {
            return Ok(dense.clone());
        }
        let dense = match hex {
            Some(bytes) => Dense::from_raw(ty, bytes.into()),
            None => {
                self.rewind(body);
                let mut bytes = Vec::new();
                match self.next_byte() {
                    b'>' => {}
                    b'[' if ty.rank() > 0 => self.elements(ty.shape(), ty.element(), &mut bytes)?,
                    _ => self.elements(&[], ty.element(), &mut bytes)?,
                }
                self.expect(">")?;
                self.rewind(end);
                Dense::new(ty, bytes.into())
            }
        };
        let dense = dense
            .ok_or_else(|| self.error_at(body, format!("this is not the data of one {ty}")))?;
        self.known_constants.extend(key.map(|key| (key, dense.clone())));
        Ok(dense)
    }

    /// `: type`, for a constant whose type is not `known`.
    pub(super) fn constant_type(&mut self, known: Option<Type>) -> Parsed<Type> {
        if known.is_none() {
            self.expect(":")?;
        }
        let (start, ty) = (self.at, known.map_or_else(|| self.ty(), Ok)?);
        Dense::check_type(ty).map(|()| ty).map_err(|problem| self.error_at(start, problem))
    }

    fn elements(&mut self, shape: &[i64], element: Type, bytes: &mut Vec<u8>) -> Parsed<()> {
        let start = self.at;
        let Some((&size, inner)) = shape.split_first() else {
            if !element.is_complex() {
                return self.push_scalar(element, bytes);
            }
            self.expect("(")?;
            self.push_scalar(part_type(element), bytes)?;
            self.expect(",")?;
            self.push_scalar(part_type(element), bytes)?;
            return self.expect(")");
        };
        let mut count = 0;
        self.each("[", "]", |p| {
            count += 1;
            p.elements(inner, element, bytes)
        })?;
        if count != size {
            return Err(self.error_at(start, format!("this list has {count} items, not {size}")));
        }
        Ok(())
    }

    fn push_scalar(&mut self, ty: Type, bytes: &mut Vec<u8>) -> Parsed<()> {
        let bits = self.scalar_bits(ty)? & (u64::MAX >> (64 - ty.bits().unwrap_or(64)));
        bytes.extend_from_slice(&bits.to_le_bytes()[..Dense::element_size(ty).unwrap_or(8)]);
        Ok(())
    }

    /// `"0x00FF..."`
    pub(super) fn hex_string(&mut self) -> Parsed<Vec<u8>> {
        let malformed = |parser: &Self| parser.error("expected a string of hexadecimal bytes");
        let digits = self.text[self.at..].strip_prefix("\"0x").and_then(|s| s.split_once('"'));
        let (digits, _) = digits.ok_or_else(|| malformed(self))?;
        let mut bytes = vec![0; digits.len() / 2];
        faster_hex::hex_decode(digits.as_bytes(), &mut bytes).map_err(|_| malformed(self))?;
        self.advance(digits.len() + 4);
        Ok(bytes)
    }
}
