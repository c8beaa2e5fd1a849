//! Parses attributes, apart from the body of `dense<...>`.

use std::sync::Arc;

use super::cursor::Number;
use super::{Opaque, Parsed, Parser};
use crate::attr::{AttrKind, Size, Sizes, sort_entries};
use crate::{Attr, DYNAMIC, NamedAttr, Signedness, Type, TypeKind, intern};

impl Parser<'_> {
    pub fn attribute(&mut self) -> Parsed<Attr> {
        self.nested(Self::any_attribute)
    }

    fn any_attribute(&mut self) -> Parsed<Attr> {
        let start = self.at;
        match self.next_byte() {
            b'[' => {
                Ok(Attr::Array(self.list::<_, 4>("[", "]", Self::attribute)?.into_vec().into()))
            }
            b'{' => {
                let mut entries = Vec::new();
                self.attr_dict(&mut entries)?;
                Ok(Attr::dict(entries))
            }
            b'"' => Ok(Attr::bytes(&self.string_bytes()?)),
            b'@' => {
                let mut path = vec![self.symbol()?];
                while self.eat("::") {
                    path.push(self.symbol()?);
                }
                Ok(match &path[..] {
                    [name] => Attr::Symbol(name.clone()),
                    _ => Attr::NestedSymbol(path.into()),
                })
            }
            b'#' => {
                let name = self.sigil_name(b'#', "an attribute")?;
                if let Some(aliased) = self.attr_aliases.get(name) {
                    return self.expand(aliased.clone(), start);
                }
                self.dialect_item(start, name, |dialect| dialect.parse_attr, Attr::dialect)
            }
            b'-' | b'0'..=b'9' => self.typed_number(),
            _ => self.keyword_attribute(),
        }
    }

    fn keyword_attribute(&mut self) -> Parsed<Attr> {
        let (start, word) = (self.at, self.peek_word());
        self.advance(word.len());
        match word {
            "true" | "false" => Ok(Attr::Bool(word == "true")),
            "unit" => Ok(Attr::Unit),
            "dense" => self.dense(None).map(Attr::from),
            "array" => self.dense_array(),
            "strided" => self.strided(),
            "extent" | "extents" => {
                self.expect("<")?;
                let parsed = if word == "extent" { Size::parse(self) } else { Sizes::parse(self) }?;
                self.expect(">").map(|()| parsed)
            }
            "dense_resource" => {
                self.expect("<")?;
                let name = self.word_or_string()?.into();
                self.expect(">")?;
                Ok(Attr::Resource(Arc::new((name, self.constant_type(None)?))))
            }
            "affine_map" | "affine_set" if self.peek("<") => {
                Ok(Attr::dialect(Opaque(format!("{word}{}", self.balanced()?).into())))
            }
            _ => {
                self.rewind(start);
                self.ty().map(Attr::Type).map_err(|deeper| match self.at == start {
                    true => self.expected("an attribute"),
                    false => deeper,
                })
            }
        }
    }

    /// `{name = value, flag}`, added to `entries`.
    pub fn attr_dict(&mut self, entries: &mut Vec<NamedAttr>) -> Parsed<()> {
        self.entries_between("{", "}", entries)
    }

    pub(super) fn entries_between(
        &mut self,
        open: &str,
        close: &str,
        entries: &mut Vec<NamedAttr>,
    ) -> Parsed<()> {
        let start = self.at;
        self.each(open, close, |p| {
            let name = intern(&p.word_or_string()?);
            let value = if p.eat("=") { p.attribute()? } else { Attr::Unit };
            entries.push(NamedAttr { name, value });
            Ok(())
        })?;
        sort_entries(entries).map_err(|problem| self.error_at(start, problem))
    }

    fn typed_number(&mut self) -> Parsed<Attr> {
        let (start, number) = (self.at, self.number()?);
        let ty = match number {
            _ if self.eat(":") => self.ty()?,
            Number::Int { .. } => Type::I64,
            Number::Float(_) => Type::F64,
        };
        let bits = bits_of(number, ty).map_err(|problem| self.error_at(start, problem))?;
        Ok(if ty.is_float() { Attr::Float(bits, ty) } else { Attr::int(bits as i64, ty) })
    }

    /// A literal of the integer or float type `ty`. Integers come back sign-extended.
    pub fn scalar_bits(&mut self, ty: Type) -> Parsed<u64> {
        let start = self.at;
        if ty.bits() == Some(1) && (self.eat("true") || self.eat("false")) {
            return Ok(u64::from(self.text.as_bytes()[start] == b't'));
        }
        bits_of(self.number()?, ty).map_err(|problem| self.error_at(start, problem))
    }

    fn dense_array(&mut self) -> Parsed<Attr> {
        self.expect("<")?;
        let (start, ty) = (self.at, self.ty()?);
        if !(ty.is_integer() || ty.is_float()) {
            return Err(self.error_at(start, format!("an array cannot hold {ty}")));
        }
        if self.eat(">") {
            return Ok(Attr::Ints(ty, [].into()));
        }
        let values = self.list::<_, 8>(":", ">", |p| p.scalar_bits(ty).map(|bits| bits as i64))?;
        if values.is_empty() {
            return Err(self.error_at(start, "an empty array has no colon"));
        }
        Ok(Attr::Ints(ty, values[..].into()))
    }

    fn strided(&mut self) -> Parsed<Attr> {
        let entry = |p: &mut Self| if p.eat("?") { Ok(DYNAMIC) } else { p.integer() };
        self.expect("<")?;
        let mut layout = self.list::<_, 8>("[", "]", entry)?;
        layout.insert(0, 0);
        if self.eat(",") {
            self.expect("offset")?;
            self.expect(":")?;
            layout[0] = entry(self)?;
        }
        self.expect(">")?;
        Ok(Attr::Strided(layout[..].into()))
    }
}

fn bits_of(number: Number, ty: Type) -> Result<u64, String> {
    let (width, sign) = match *ty.kind() {
        TypeKind::Float(format) => {
            return match number {
                Number::Float(value) => Ok(format.encode(value)),
                Number::Int { value, hex: true } if value >> format.bits() == 0 => Ok(value as u64),
                Number::Int { hex: true, .. } => Err(format!("these bits do not fit in {ty}")),
                Number::Int { value, .. } => Err(format!("{ty} needs a float, such as {value}.0")),
            };
        }
        TypeKind::Integer { width, sign } => (width.clamp(1, 64), sign),
        TypeKind::Index => (64, Signedness::Signed),
        _ => return Err(format!("a number cannot have the type {ty}")),
    };
    let Number::Int { value, .. } = number else {
        return Err(format!("{ty} needs an integer, but this is a float"));
    };
    let half = 1i128 << (width - 1);
    let range = match sign {
        Signedness::Unsigned => 0..2 * half,
        // An attribute keeps 64 bits, so a wider type must be able to sign-extend them.
        Signedness::Signless if ty.bits() <= Some(64) => -half..2 * half,
        Signedness::Signless | Signedness::Signed => -half..half,
    };
    if !range.contains(&value) {
        return Err(format!("{value} is out of range for {ty}"));
    }
    Ok(Attr::int(value as i64, ty).as_int().unwrap_or_default() as u64)
}
