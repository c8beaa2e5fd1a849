//! How types and attributes are written: their `Display` is their MLIR text.

use std::fmt::{self, Display, Formatter, Write};
use std::sync::Arc;

use super::cursor::in_word;
use crate::{Attr, DYNAMIC, Dense, Extent, NamedAttr, Signedness, Type, TypeKind};

/// A type or attribute of a dialect that we do not interpret, kept as it was written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Opaque(pub Arc<str>);

/// Pieces of syntax that dialects need too.
#[derive(Clone, Copy)]
pub enum Spelling<'a> {
    /// A bare word where that is possible, and otherwise a string.
    Name(&'a str),
    /// A string literal.
    Quoted(&'a [u8]),
    /// `(inputs) -> results`
    Signature(&'a [Type], &'a [Type]),
    /// One type, or any other number in parentheses.
    Results(&'a [Type]),
    /// A number, or `?` for [`DYNAMIC`].
    Size(i64),
    /// An integer or float attribute without its type.
    Scalar(&'a Attr),
}

/// Displays items with commas between them.
pub fn separated<I: IntoIterator<Item: Display> + Clone>(items: I) -> impl Display {
    fmt::from_fn(move |f| {
        items.clone().into_iter().enumerate().try_for_each(|(index, item)| {
            f.write_str(if index > 0 { ", " } else { "" })?;
            item.fmt(f)
        })
    })
}

impl Display for Opaque {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Display for Spelling<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Name(name) => {
                let starts_word = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
                match starts_word && name.bytes().all(in_word) {
                    true => f.write_str(name),
                    false => Self::Quoted(name.as_bytes()).fmt(f),
                }
            }
            Self::Quoted(bytes) => {
                f.write_char('"')?;
                for &byte in bytes {
                    match byte {
                        b' '..=b'~' if byte != b'"' && byte != b'\\' => {
                            f.write_char(byte.into())?
                        }
                        _ => write!(f, "\\{byte:02X}")?,
                    }
                }
                f.write_char('"')
            }
            Self::Signature(inputs, results) => {
                write!(f, "({}) -> {}", separated(inputs), Self::Results(results))
            }
            Self::Results([only]) if only.signature().is_none() => only.fmt(f),
            Self::Results(types) => write!(f, "({})", separated(types)),
            Self::Size(DYNAMIC) => f.write_char('?'),
            Self::Size(size) => size.fmt(f),
            Self::Scalar(&Attr::Int(value, ty)) if ty.is_unsigned() => (value as u64).fmt(f),
            Self::Scalar(Attr::Int(value, _)) => value.fmt(f),
            Self::Scalar(&Attr::Float(bits, ty)) => write_float(f, bits, ty),
            Self::Scalar(other) => other.fmt(f),
        }
    }
}

/// The shortest decimal that reads back as the same bits, or else the bits themselves.
fn write_float(f: &mut Formatter<'_>, bits: u64, ty: Type) -> fmt::Result {
    let format = ty.float_format().ok_or(fmt::Error)?;
    let value = format.decode(bits);
    let exact = [format!("{:?}", value as f32), format!("{value:?}")].into_iter().find(|text| {
        value.is_finite() && text.parse().is_ok_and(|read| format.encode(read) == bits)
    });
    match exact {
        Some(text) if text.contains('.') => f.write_str(&text),
        Some(text) => f.write_str(&text.replace('e', ".0e")),
        None => write!(f, "0x{bits:00$X}", format.bits().div_ceil(4) as usize),
    }
}

/// Ends a shaped type with its encoding, layout or memory space.
fn close(f: &mut Formatter<'_>, extras: &[&Option<Attr>]) -> fmt::Result {
    for extra in extras.iter().copied().flatten() {
        match extra.ty() == Some(Type::I64) {
            true => write!(f, ", {}", Spelling::Scalar(extra))?,
            false => write!(f, ", {extra}")?,
        }
    }
    f.write_char('>')
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut shaped = |keyword: &str, extras: &[&Option<Attr>]| {
            write!(f, "{keyword}<")?;
            self.extents().iter().try_for_each(|&extent| match extent {
                Extent::UNKNOWN => f.write_str("?x"),
                _ => write!(f, "{extent}x"),
            })?;
            self.element().fmt(f)?;
            close(f, extras)
        };
        match self.kind() {
            TypeKind::Tensor { .. } if self.is_open() => shaped("tensor", &[]),
            TypeKind::Tensor { encoding, .. } => shaped("tensor", &[encoding]),
            TypeKind::Vector { .. } => shaped("vector", &[]),
            TypeKind::MemRef { layout, space, .. } => shaped("memref", &[layout, space]),
            TypeKind::None => f.write_str("none"),
            TypeKind::Index => f.write_str("index"),
            TypeKind::Integer { width, sign: Signedness::Signless } => write!(f, "i{width}"),
            TypeKind::Integer { width, sign: Signedness::Signed } => write!(f, "si{width}"),
            TypeKind::Integer { width, sign: Signedness::Unsigned } => write!(f, "ui{width}"),
            TypeKind::Float(format) => f.write_str(format.name()),
            TypeKind::Complex(part) => write!(f, "complex<{part}>"),
            TypeKind::UnrankedTensor(element) => write!(f, "tensor<*x{element}>"),
            TypeKind::UnrankedMemRef { element, space } => {
                write!(f, "memref<*x{element}").and_then(|()| close(f, &[space]))
            }
            TypeKind::WideFloat(width) => write!(f, "f{width}"),
            TypeKind::Tuple(types) => write!(f, "tuple<{}>", separated(types)),
            TypeKind::Function { inputs, results } => Spelling::Signature(inputs, results).fmt(f),
            TypeKind::Dialect(extension) => extension.fmt(f),
        }
    }
}

impl Attr {
    /// The text, cut to a length that suits a message.
    pub fn abridged(&self) -> String {
        let text = self.to_string();
        match text.char_indices().nth(120) {
            Some((end, _)) => format!("{}...", &text[..end]),
            None => text,
        }
    }
}

impl Display for Attr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Attr::Unit => f.write_str("unit"),
            Attr::Bool(value) => value.fmt(f),
            Attr::Int(_, ty) | Attr::Float(_, ty) => write!(f, "{} : {ty}", Spelling::Scalar(self)),
            Attr::String(text) => Spelling::Quoted(text.as_bytes()).fmt(f),
            Attr::Blob(bytes) => Spelling::Quoted(bytes).fmt(f),
            Attr::Type(ty) => ty.fmt(f),
            Attr::Symbol(name) => write!(f, "@{}", Spelling::Name(name)),
            Attr::NestedSymbol(path) => path.iter().enumerate().try_for_each(|(index, name)| {
                write!(f, "{}@{}", if index > 0 { "::" } else { "" }, Spelling::Name(name))
            }),
            Attr::Array(items) => write!(f, "[{}]", separated(&items[..])),
            Attr::Dict(entries) => Entries(entries.iter()).fmt(f),
            Attr::Ints(ty, values) if values.is_empty() => write!(f, "array<{ty}>"),
            Attr::Ints(ty, values) => {
                let scalars = values.iter().map(|&bits| match ty.is_float() {
                    true => Spelling::Scalar(&Attr::Float(bits as u64, *ty)).to_string(),
                    false => Spelling::Scalar(&Attr::int(bits, *ty)).to_string(),
                });
                write!(f, "array<{ty}: {}>", separated(scalars))
            }
            Attr::Extent(extent) => write!(f, "extent<{extent}>"),
            Attr::Extents(extents) => write!(f, "extents<[{}]>", separated(&extents[..])),
            Attr::Dense(dense) => write!(f, "dense<{dense}> : {}", dense.ty()),
            Attr::Resource(resource) => {
                write!(f, "dense_resource<{}> : {}", Spelling::Name(&resource.0), resource.1)
            }
            Attr::Strided(layout) => {
                let strides = layout[1..].iter().map(|&stride| Spelling::Size(stride));
                write!(f, "strided<[{}]", separated(strides))?;
                match layout[0] {
                    0 => f.write_char('>'),
                    offset => write!(f, ", offset: {}>", Spelling::Size(offset)),
                }
            }
            Attr::Wide(wide) => wide.fmt(f),
            Attr::Node(node) => node.fmt(f),
            Attr::Dialect(extension) => extension.fmt(f),
        }
    }
}

/// `{name = value, flag}`
pub(super) struct Entries<I>(pub I);

impl<'a, I: Iterator<Item = &'a NamedAttr> + Clone> Display for Entries<I> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{{{}}}", separated(self.0.clone()))
    }
}

impl Display for NamedAttr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.value {
            Attr::Unit => Spelling::Name(self.name).fmt(f),
            value => write!(f, "{} = {value}", Spelling::Name(self.name)),
        }
    }
}

/// What stands between the brackets of `dense<...>`.
impl Display for Dense {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const MOST_DECIMALS: usize = 100;
        // Releases of MLIR disagree on how hexadecimal data packs booleans.
        let fills_bytes =
            self.ty().element().bits().is_some_and(|bits| bits.is_power_of_two() && bits >= 8);
        if self.is_splat() {
            write_elements(f, self, &[], 0)
        } else if self.is_empty() {
            Ok(())
        } else if self.len() > MOST_DECIMALS && fills_bytes {
            write!(f, "\"0x{}\"", faster_hex::hex_string_upper(self.data()))
        } else {
            write_elements(f, self, self.ty().shape(), 0)
        }
    }
}

/// Writes the slice of the given `shape` that is number `index` among its like.
fn write_elements(
    f: &mut Formatter<'_>,
    dense: &Dense,
    shape: &[i64],
    index: usize,
) -> fmt::Result {
    let Some((&size, inner)) = shape.split_first() else {
        if !dense.ty().element().is_complex() {
            return Spelling::Scalar(&dense.scalar(index)).fmt(f);
        }
        let (real, imaginary) = (dense.scalar(2 * index), dense.scalar(2 * index + 1));
        return write!(f, "({}, {})", Spelling::Scalar(&real), Spelling::Scalar(&imaginary));
    };
    let first = index * size as usize;
    let slices = (first..first + size as usize)
        .map(|index| fmt::from_fn(move |f| write_elements(f, dense, inner, index)));
    write!(f, "[{}]", separated(slices))
}
