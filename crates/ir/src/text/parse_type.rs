//! Parses types.

use std::hash::{Hash, Hasher};

use downhaul_tensor::FloatFormat;

use super::{MAX_RANK, Opaque, Parsed, Parser};
use crate::affine::AffineMap;
use crate::attr::Aliases;
use crate::decl::{Dialect, ParseHook};
use crate::types::{Container, MAX_WIDTH};
use crate::{Attr, Extent, Extents, Shape, Signedness, Type, TypeKind, Types};

impl<'s> Parser<'s> {
    pub fn ty(&mut self) -> Parsed<Type> {
        if self.index.is_none() {
            return self.any_type();
        }
        let (start, ty) = (self.at, self.any_type()?);
        self.note(start, |index, span| index.types.push((span, ty)));
        Ok(ty)
    }

    #[inline(always)]
    fn any_type(&mut self) -> Parsed<Type> {
        if let Some(spelling) = ShortTensor::at_start(self.rest())
            && let Some(&ty) = self.known_types.get(&spelling)
        {
            self.advance(spelling.length);
            return Ok(ty);
        }
        self.new_type()
    }

    #[inline(never)]
    fn new_type(&mut self) -> Parsed<Type> {
        let (rest, ty) = (self.rest(), self.nested(Self::uncached_type)?);
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"?>".contains(byte);
        if let Some(spelling) = ShortTensor::at_start(rest)
            && rest[TENSOR.len()..spelling.length].iter().all(is_plain)
        {
            self.known_types.insert(spelling, ty);
        }
        Ok(ty)
    }

    /// One or more types, separated by commas.
    pub fn types(&mut self) -> Parsed<Types> {
        let mut types = smallvec::smallvec![self.ty()?];
        while self.eat(",") {
            types.push(self.ty()?);
        }
        Ok(types)
    }

    /// `(inputs) -> results`
    pub fn signature(&mut self) -> Parsed<(Types, Types)> {
        let inputs = self.list("(", ")", Self::ty)?;
        self.expect("->")?;
        Ok((inputs, self.result_types()?))
    }

    /// One type, or any number in parentheses.
    pub fn result_types(&mut self) -> Parsed<Types> {
        if self.peek("(") {
            self.list("(", ")", Self::ty)
        } else {
            Ok(smallvec::smallvec![self.ty()?])
        }
    }

    fn uncached_type(&mut self) -> Parsed<Type> {
        if self.peek("(") {
            let (inputs, results) = self.signature()?;
            return Ok(Type::new(TypeKind::Function { inputs, results }));
        }
        if self.peek("!") {
            let start = self.at;
            let name = self.sigil_name(b'!', "a type")?;
            if let Some(aliased) = self.type_aliases.get(name) {
                return self.expand(aliased.clone(), start);
            }
            return self.dialect_item(start, name, |dialect| dialect.parse_type, Type::dialect);
        }
        let word = self.peek_word();
        let container: fn(&mut Self) -> Parsed<TypeKind> = match word {
            "tensor" => Self::tensor,
            "vector" => Self::vector,
            "memref" => Self::memref,
            "complex" => Self::complex,
            "tuple" => |p| Ok(TypeKind::Tuple(if p.peek(">") { Types::new() } else { p.types()? })),
            _ => {
                let scalar = scalar_type(word).ok_or_else(|| self.expected("a type"))?;
                self.advance(word.len());
                return Ok(scalar);
            }
        };
        self.advance(word.len());
        let sizes = |byte: &&u8| matches!(byte, b'<' | b'x' | b'0'..=b'9');
        if word == "vector" && self.rest().iter().find(|byte| !sizes(byte)) == Some(&b'[') {
            // A scalable vector stays text, so that each op that would compute on it refuses it.
            return Ok(Type::dialect(Opaque(format!("vector{}", self.balanced()?).into())));
        }
        self.expect("<")?;
        let kind = container(self)?;
        self.expect(">")?;
        Ok(Type::new(kind))
    }

    fn tensor(&mut self) -> Parsed<TypeKind> {
        let extents = self.dimensions(true)?;
        let element = self.element_type(Container::Tensor)?;
        let Some(extents) = extents else { return Ok(TypeKind::UnrankedTensor(element)) };
        let Some(shape) = Extents::known(&extents) else {
            return Ok(Type::sized(&extents, element).kind().clone());
        };
        let encoding = self.eat(",").then(|| self.encoding(&shape)).transpose()?;
        Ok(TypeKind::Tensor { shape, element, encoding })
    }

    fn encoding(&mut self, shape: &[i64]) -> Parsed<Attr> {
        let (start, encoding) = (self.at, self.attribute_in_type()?);
        let verdict = match encoding {
            Attr::Extents(_) => Err("extents are no encoding: write them in the shape".into()),
            _ => self.registry.check_encoding(shape, &encoding),
        };
        verdict.map_err(|problem| self.invalid_type(start, problem))?;
        Ok(encoding)
    }

    fn vector(&mut self) -> Parsed<TypeKind> {
        let start = self.at;
        let shape = self.shape()?.filter(|shape| shape.iter().all(|&size| size > 0));
        let shape =
            shape.ok_or_else(|| self.error_at(start, "a vector's sizes must be positive"))?;
        let element = self.element_type(Container::Vector)?;
        Ok(TypeKind::Vector { shape, element })
    }

    fn memref(&mut self) -> Parsed<TypeKind> {
        let (start, shape) = (self.at, self.shape()?);
        let element = self.element_type(Container::MemRef)?;
        let (mut layout, mut space) = (None, None);
        while self.eat(",") {
            let attr = self.attribute_in_type()?;
            let map = attr.get::<AffineMap>();
            let rank = match &attr {
                Attr::Strided(strided) => Some(strided.len() - 1),
                _ => map.map(|map| map.dims),
            };
            if rank.is_none() {
                space = Some(attr).filter(|space| space.as_int() != Some(0));
            } else if rank != shape.as_ref().map(Shape::len) {
                return Err(self.error_at(start, "the layout needs one stride a dimension"));
            } else if !map.is_some_and(AffineMap::is_identity) {
                layout = Some(attr);
            }
        }
        Ok(match shape {
            Some(shape) => TypeKind::MemRef { shape, element, layout, space },
            None => TypeKind::UnrankedMemRef { element, space },
        })
    }

    /// The printer looks for aliases only among an op's attributes.
    fn attribute_in_type(&mut self) -> Parsed<Attr> {
        let (start, attr, mut aliases) = (self.at, self.attribute()?, Aliases::default());
        aliases.define(&attr);
        match aliases.text.is_empty() {
            true => Ok(attr),
            false => Err(self.invalid_type(start, "a type cannot hold metadata or a location")),
        }
    }

    fn complex(&mut self) -> Parsed<TypeKind> {
        self.element_type(Container::Complex).map(TypeKind::Complex)
    }

    fn element_type(&mut self, container: Container) -> Parsed<Type> {
        let (start, element) = (self.at, self.ty()?);
        container.check_element(element).map_err(|problem| self.error_at(start, problem))?;
        Ok(element)
    }

    fn shape(&mut self) -> Parsed<Option<Shape>> {
        Ok(self.dimensions(false)?.and_then(|extents| Extents::known(&extents)))
    }

    /// `2x?x`, or `None` for `*x`.
    fn dimensions(&mut self, may_be_open: bool) -> Parsed<Option<Extents>> {
        let mut shape = Some(Extents::default());
        while let Some(sizes) = &mut shape {
            match self.next_byte() {
                b'*' if sizes.is_empty() && self.eat("*") => shape = None,
                b'?' if self.eat("?") => sizes.push(Extent::UNKNOWN),
                b'{' if may_be_open => match (self.at, self.extent()?) {
                    (start, Extent::Known(..0)) => {
                        return Err(self.error_at(start, "this size is negative"));
                    }
                    (_, extent) => sizes.push(extent),
                },
                b'0'..=b'9' => {
                    let start = self.at;
                    let size = self.take(self.span_from(0, |byte| byte.is_ascii_digit())).parse();
                    let size = size.map_err(|_| self.error_at(start, "this size is too large"))?;
                    sizes.push(Extent::Known(size));
                }
                _ => break,
            }
            if !self.eat_prefix("x") {
                return Err(self.expected("`x`"));
            }
            if shape.as_ref().is_some_and(|sizes| sizes.len() > MAX_RANK) {
                return Err(self.error(format!("a type has at most {MAX_RANK} dimensions")));
            }
        }
        Ok(shape)
    }

    /// The rest of a dialect's type or attribute, whose `name` (with its sigil) was at `start`.
    pub(super) fn dialect_item<T>(
        &mut self,
        start: usize,
        name: &'s str,
        hook: fn(&Dialect) -> Option<ParseHook<T>>,
        opaque: fn(Opaque) -> T,
    ) -> Parsed<T> {
        let (dialect, dotted) = name[1..].split_once('.').unwrap_or((&name[1..], ""));
        if dotted.is_empty() && !self.peek("<") {
            return Err(self.error_at(start, format!("the alias {name} is not defined")));
        }
        let Some(parse) = self.registry.dialect(dialect).and_then(hook) else {
            let body = if self.peek("<") { self.balanced()? } else { "" };
            return Ok(opaque(Opaque(format!("{name}{body}").into())));
        };
        let wrapped = dotted.is_empty() && self.eat("<");
        let mnemonic = if wrapped { self.word()? } else { dotted };
        let Some(item) = parse(self, mnemonic)? else {
            let what = if name.starts_with('!') { "type" } else { "attribute" };
            let message = format!("{dialect} has no {what} `{mnemonic}`");
            return Err(self.coded_error(&format!("unknown-{what}"), start, message));
        };
        if wrapped {
            self.expect(">")?;
        }
        Ok(item)
    }
}

const TENSOR: &[u8; 7] = b"tensor<";

/// What follows `tensor<` up to the first `>`, where most types of a module end, padded with zeros.
/// As words, it is found, hashed and compared eight bytes at a time.
#[derive(Clone, Copy, Eq)]
pub(super) struct ShortTensor {
    words: [u64; 4],
    length: usize,
}

impl ShortTensor {
    #[inline(always)]
    fn at_start(text: &[u8]) -> Option<Self> {
        const ONES: u64 = u64::MAX / 255;
        let chunks = text.strip_prefix(TENSOR)?.as_chunks::<8>().0.first_chunk::<4>()?;
        let mut words = [0; 4];
        for index in 0..4 {
            words[index] = u64::from_le_bytes(chunks[index]);
            let others = words[index] ^ (ONES * u64::from(b'>'));
            let found = others.wrapping_sub(ONES) & !others & (ONES << 7);
            if found != 0 {
                words[index] &= found ^ (found - 1);
                let length = TENSOR.len() + 8 * index + found.trailing_zeros() as usize / 8 + 1;
                return Some(Self { words, length });
            }
        }
        None
    }
}

impl PartialEq for ShortTensor {
    fn eq(&self, other: &Self) -> bool {
        // Compared as vectors, words that were just stored one by one would stall their loads.
        (0..4).all(|index| self.words[index] == other.words[index])
    }
}

impl Hash for ShortTensor {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.words.into_iter().for_each(|word| state.write_u64(word));
    }
}

fn scalar_type(word: &str) -> Option<Type> {
    let (sign, digits) = match word.as_bytes() {
        b"f32" => return Some(Type::F32),
        b"i32" => return Some(Type::I32),
        b"i64" => return Some(Type::I64),
        b"index" => return Some(Type::INDEX),
        b"none" => return Some(Type::NONE),
        b"f80" => return Some(Type::new(TypeKind::WideFloat(80))),
        b"f128" => return Some(Type::new(TypeKind::WideFloat(128))),
        [b'i', ..] => (Signedness::Signless, &word[1..]),
        [b's', b'i', ..] => (Signedness::Signed, &word[2..]),
        [b'u', b'i', ..] => (Signedness::Unsigned, &word[2..]),
        _ => return FloatFormat::from_name(word).map(Type::float),
    };
    let width = digits.parse().ok().filter(|&width| width <= MAX_WIDTH)?;
    Some(Type::new(TypeKind::Integer { width, sign }))
}
