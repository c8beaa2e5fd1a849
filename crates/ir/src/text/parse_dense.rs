//! Parses `dense<...> : type`. The type follows the elements but decides what they mean, so the
//! parser skips ahead to it and comes back.

use std::sync::Arc;

use super::{Parsed, Parser};
use crate::attr::{Wide, part_type};
use crate::{Attr, Dense, Type};

/// Enough for any one real number.
const SHORT_BYTES: usize = 24;

impl Parser<'_> {
    /// `dense<...>` or `dense_resource<...>` without a type, where the op's syntax has given one.
    pub fn dense_of(&mut self, ty: Type) -> Parsed<Attr> {
        if self.eat("dense_resource") {
            return self.resource(Some(ty));
        }
        self.expect("dense")?;
        self.dense(Some(ty))
    }

    /// What follows the keyword `dense_resource`.
    pub(super) fn resource(&mut self, known: Option<Type>) -> Parsed<Attr> {
        self.expect("<")?;
        let name = self.word_or_string()?.into();
        self.expect(">")?;
        Ok(Attr::Resource(Arc::new((name, self.constant_type(known, false)?))))
    }

    /// What follows the keyword `dense`.
    pub(super) fn dense(&mut self, known: Option<Type>) -> Parsed<Attr> {
        self.expect("<")?;
        let body = self.at;
        let hex = if self.peek("\"") { Some(self.hex_string()?) } else { None };
        while !matches!(self.next_byte(), b'>' | 0) {
            self.advance(self.span_from(1, |byte| byte != b'>' && byte != b'/'));
        }
        let spelling = self.text.get(body..self.at).filter(|text| text.len() <= SHORT_BYTES);
        self.expect(">")?;
        let ty = self.constant_type(known, true)?;
        let key = spelling.map(|spelling| (spelling, ty));
        if let Some(dense) = key.and_then(|key| self.known_constants.get(&key)) {
            return Ok(dense.clone().into());
        }
        let misfit = |p: &Self| p.error_at(body, format!("this is not the data of one {ty}"));
        if Wide::is_needed(ty) {
            let bytes = hex.map_or_else(|| self.listed(body, ty), Ok)?;
            return wide(ty, &bytes).ok_or_else(|| misfit(self));
        }
        let dense = match hex {
            Some(bytes) => Dense::from_raw(ty, bytes.into()),
            None => Dense::new(ty, self.listed(body, ty)?.into()),
        };
        let dense = dense.ok_or_else(|| misfit(self))?;
        self.known_constants.extend(key.map(|key| (key, dense.clone())));
        Ok(dense.into())
    }

    /// The bytes of the elements that are listed at `body`.
    fn listed(&mut self, body: usize, ty: Type) -> Parsed<Vec<u8>> {
        let (end, mut bytes) = (self.at, Vec::new());
        self.rewind(body);
        match self.next_byte() {
            b'>' => {}
            b'[' if ty.rank() > 0 => self.elements(ty.shape(), ty.element(), &mut bytes)?,
            _ => self.elements(&[], ty.element(), &mut bytes)?,
        }
        self.expect(">")?;
        self.rewind(end);
        Ok(bytes)
    }

    /// `: type`, for a constant whose type is not `known`.
    fn constant_type(&mut self, known: Option<Type>, may_be_wide: bool) -> Parsed<Type> {
        if known.is_none() {
            self.expect(":")?;
        }
        let (start, ty) = (self.at, known.map_or_else(|| self.ty(), Ok)?);
        let is_wide = may_be_wide && Wide::is_needed(ty) && ty.element().bits() <= Some(128);
        let verdict = Dense::check_type(if is_wide { ty.with_element(Type::I64) } else { ty });
        verdict.map(|()| ty).map_err(|problem| self.error_at(start, problem))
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
        let width = ty.bits().unwrap_or(64);
        if width > 64 {
            bytes.extend(&self.wide_bits(ty)?.to_le_bytes()[..width.div_ceil(8) as usize]);
            return Ok(());
        }
        let bits = self.scalar_bits(ty)? & (u64::MAX >> (64 - width));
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

/// `None` unless the bytes are those of one element or of all.
fn wide(ty: Type, bytes: &[u8]) -> Option<Attr> {
    let (element, width) = (ty.element(), ty.element().bits()?);
    let size = width.div_ceil(8) as usize;
    let fits =
        bytes.len() == size || Some(bytes.len()) == size.checked_mul(ty.element_count()? as usize);
    let unused = if element.is_integer() && !element.is_unsigned() { 128 - width } else { 0 };
    let value = |bytes: &[u8]| bytes.iter().rev().fold(0, |high, &low| high << 8 | i128::from(low));
    let values = bytes.chunks(size).map(|bytes| value(bytes) << unused >> unused).collect();
    fits.then(|| Attr::Wide(Arc::new(Wide { ty, values })))
}
