//! Parses attributes, apart from the body of `dense<...>`.

use std::sync::Arc;

use super::cursor::Number;
use super::{Opaque, Parsed, Parser};
use crate::affine::AffineMap;
use crate::attr::{AttrKind, Node, Size, Sizes, Wide, sort_entries};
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
                if let Some(origin) = self.defined_origin(name) {
                    return self.location_attr(origin, start);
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
            "dense" => self.dense(None),
            "distinct" => {
                self.expect("[")?;
                let number = self.integer()?;
                self.expect("]")?;
                let inside = self.list::<_, 1>("<", ">", Self::attribute)?;
                Ok(Attr::Node(Node::distinct(number, inside.into_iter().next())))
            }
            "loc" => {
                self.rewind(start);
                let origin = self.location()?.expect("the keyword is next");
                self.location_attr(origin, start)
            }
            "array" => self.dense_array(),
            "strided" => self.strided(),
            "extent" | "extents" => {
                self.expect("<")?;
                let parsed = if word == "extent" { Size::parse(self) } else { Sizes::parse(self) }?;
                self.expect(">").map(|()| parsed)
            }
            "dense_resource" => self.resource(None),
            "affine_map" => {
                let map = self.expect("<").and_then(|()| AffineMap::parse_bare(self))?;
                self.expect(">").map(|()| Attr::dialect(map))
            }
            "affine_set" if self.peek("<") => {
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
            let (start, name) = (p.at, intern(&p.word_or_string()?));
            let value = if p.eat("=") { p.attribute()? } else { Attr::Unit };
            let verdict = p.registry.check_named(name, &value);
            verdict.map_err(|problem| p.coded_error(name, start, problem))?;
            entries.push(NamedAttr { name, value });
            Ok(())
        })?;
        sort_entries(entries).map_err(|problem| self.error_at(start, problem))
    }

    fn typed_number(&mut self) -> Parsed<Attr> {
        let (start, number) = (self.at, self.number()?);
        let ty = match number {
            _ if self.eat(":") => self.ty()?,
            Number::Int { .. } | Number::Huge(_) => Type::I64,
            Number::Float(_) => Type::F64,
        };
        let bits = match bits_of(number, ty) {
            Err(_) if Wide::is_needed(ty) && ty == ty.element() => {
                let value =
                    wide_bits(number, ty).map_err(|problem| self.error_at(start, problem))?;
                return Ok(Attr::Wide(Arc::new(Wide { ty, values: [value].into() })));
            }
            bits => bits.map_err(|problem| self.error_at(start, problem))?,
        };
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

    /// Like [`Self::scalar_bits`], for a type of any width.
    pub fn wide_bits(&mut self, ty: Type) -> Parsed<i128> {
        if !Wide::is_needed(ty) {
            return self.scalar_bits(ty).map(|bits| (bits as i64).into());
        }
        let start = self.at;
        wide_bits(self.number()?, ty).map_err(|problem| self.error_at(start, problem))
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
                Number::Int { hex: true, .. } | Number::Huge(_) => {
                    Err(format!("these bits do not fit in {ty}"))
                }
                Number::Int { value, .. } => Err(format!("{ty} needs a float, such as {value}.0")),
            };
        }
        TypeKind::Integer { width, sign } => (width.clamp(1, 64), sign),
        TypeKind::Index => (64, Signedness::Signed),
        _ => return Err(format!("a number cannot have the type {ty}")),
    };
    let value = match number {
        Number::Int { value, .. } => value,
        Number::Huge(value) => return Err(format!("{value} is out of range for {ty}")),
        Number::Float(_) => return Err(format!("{ty} needs an integer, but this is a float")),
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

fn wide_bits(number: Number, ty: Type) -> Result<i128, String> {
    let (width, is_float) = (ty.bits().unwrap_or(0), !ty.is_integer());
    let unused = 128u32.saturating_sub(width);
    let fits = |value: i128| (value as u128) << unused >> unused == value as u128;
    match number {
        Number::Float(value) if is_float => Ok(Wide::float_bits(value, width)),
        Number::Int { value, hex: true } if is_float && value >= 0 && fits(value) => Ok(value),
        Number::Int { value, .. } if ty.is_unsigned() && value >= 0 && fits(value) => Ok(value),
        Number::Int { value, .. } if !is_float && !ty.is_unsigned() => {
            let extended = value << unused >> unused;
            (extended == value || fits(value)).then_some(extended).ok_or(())
        }
        Number::Huge(bits) if width == 128 => Ok(bits as i128),
        _ => Err(()),
    }
    .map_err(|()| format!("this is no value of {ty} that fits in 128 bits"))
}
