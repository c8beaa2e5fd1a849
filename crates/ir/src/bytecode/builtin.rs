//! The attributes and types of the builtin dialect, and the pieces that other dialects share.

use std::sync::Arc;

use downhaul_tensor::FloatFormat;

use super::{Decoded, Encoding, Reader, Stored};
use crate::affine::AffineMap;
use crate::text::MAX_RANK;
use crate::types::{Container, MAX_WIDTH};
use crate::{Attr, DYNAMIC, Dense, NamedAttr, Shape, Signedness, Type, TypeKind, intern};

pub const ENCODING: Encoding = Encoding { attr, ty, stored, ..Encoding::PLAIN };

fn stored(name: &str) -> Option<Stored> {
    let layouts = &["sym_name? sym_visibility?", "sym_name? sym_visibility? dlti?"];
    (name == "module").then(|| Stored { name: "builtin.module".into(), layouts })
}

/// The floats that older releases store as text.
const LATER_FLOATS: [FloatFormat; 12] = {
    use FloatFormat::*;
    [
        TF32,
        F8E5M2,
        F8E4M3,
        F8E4M3FN,
        F8E5M2FNUZ,
        F8E4M3FNUZ,
        F8E4M3B11FNUZ,
        F8E3M4,
        F4E2M1FN,
        F6E2M3FN,
        F6E3M2FN,
        F8E8M0FNU,
    ]
};

fn attr(r: &mut Reader<'_>, code: u64) -> Decoded<Option<Attr>> {
    Ok(Some(match code {
        0 => Attr::Array(r.list(Reader::attr)?),
        1 => r.dictionary()?,
        2 => r.string()?,
        4 => Attr::Symbol(r.string_attr()?),
        5 => nested_symbol(r)?,
        6 => Attr::Type(r.ty()?),
        7 => Attr::Unit,
        8 | 9 => r.number()?,
        16 => {
            let ty = r.constant_type()?;
            let handle = r.index(r.resources.len(), "resource")?;
            Attr::Resource(Arc::new((r.resources[handle].clone(), ty)))
        }
        17 => dense_array(r)?,
        18 => r.dense()?,
        _ => return Ok(None),
    }))
}

fn ty(r: &mut Reader<'_>, code: u64) -> Decoded<Option<Type>> {
    Ok(Some(match code {
        0 => integer_type(r)?,
        1 => Type::INDEX,
        2 => r.function_type()?,
        3 => Type::float(FloatFormat::BF16),
        4 => Type::float(FloatFormat::F16),
        5 => Type::F32,
        6 => Type::F64,
        9 => r.complex_type()?,
        10 => memref_type(r, None)?,
        11 => r.attr().and_then(|space| memref_type(r, Some(space)))?,
        12 => Type::NONE,
        13 => r.tensor_type(false)?,
        14 => r.tensor_type(true)?,
        15 => r.tuple_type()?,
        16 => Type::new(TypeKind::UnrankedMemRef {
            element: r.element(Container::MemRef)?,
            space: None,
        }),
        18 => r.unranked_tensor_type()?,
        19 => {
            let shape = r.shape()?;
            if shape.iter().any(|&size| size <= 0) {
                return Err(r.error("a vector's sizes must be positive"));
            }
            Type::vector(&shape, r.element(Container::Vector)?)
        }
        21..=32 => Type::float(LATER_FLOATS[code as usize - 21]),
        _ => return Ok(None),
    }))
}

impl Reader<'_> {
    /// Pairs of a name and a value.
    pub fn dictionary(&mut self) -> Decoded<Attr> {
        let mut entries: Vec<_> = self.list(|r| {
            let (name, value) = (r.string_attr()?, r.attr()?);
            r.check_expansion().map(|()| NamedAttr { name: intern(&name), value })
        })?;
        self.checked(crate::attr::sort_entries(&mut entries))?;
        Ok(Attr::Dict(entries.into()))
    }

    /// A type, then an integer or a float of that type.
    pub fn number(&mut self) -> Decoded<Attr> {
        let ty = self.ty()?;
        let bits = self.bits(ty)?;
        Ok(if ty.is_float() { Attr::Float(bits, ty) } else { Attr::int(bits as i64, ty) })
    }

    /// A type, then the elements of a constant of that type.
    pub fn dense(&mut self) -> Decoded<Attr> {
        let (ty, data) = (self.constant_type()?, self.blob()?);
        let length = data.len();
        let dense = Dense::from_raw(ty, data).map(Attr::from);
        dense.ok_or_else(|| self.error(format!("{length} bytes are not the data of one {ty}")))
    }

    fn constant_type(&mut self) -> Decoded<Type> {
        let ty = self.ty()?;
        self.checked(Dense::check_type(ty)).map(|()| ty)
    }

    pub fn function_type(&mut self) -> Decoded<Type> {
        let (inputs, results) = (self.list(Self::ty)?, self.list(Self::ty)?);
        Ok(Type::new(TypeKind::Function { inputs, results }))
    }

    pub fn tuple_type(&mut self) -> Decoded<Type> {
        Ok(Type::new(TypeKind::Tuple(self.list(Self::ty)?)))
    }

    pub fn complex_type(&mut self) -> Decoded<Type> {
        Ok(Type::new(TypeKind::Complex(self.element(Container::Complex)?)))
    }

    pub fn tensor_type(&mut self, has_encoding: bool) -> Decoded<Type> {
        let encoding = has_encoding.then(|| self.attr()).transpose()?;
        let (shape, element) = (self.shape()?, self.element(Container::Tensor)?);
        if let Some(encoding) = &encoding {
            self.checked(self.registry.check_encoding(&shape, encoding))?;
        }
        Ok(Type::new(TypeKind::Tensor { shape, element, encoding }))
    }

    pub fn unranked_tensor_type(&mut self) -> Decoded<Type> {
        Ok(Type::new(TypeKind::UnrankedTensor(self.element(Container::Tensor)?)))
    }

    /// A shape and an element type, as a memref with neither layout nor memory space.
    pub fn plain_memref_type(&mut self) -> Decoded<Type> {
        Ok(Type::memref(&self.shape()?, self.element(Container::MemRef)?))
    }

    fn shape(&mut self) -> Decoded<Shape> {
        let shape: Shape = self.list(Self::signed)?;
        if shape.len() > MAX_RANK {
            return Err(self.error(format!("a type has at most {MAX_RANK} dimensions")));
        }
        match shape.iter().find(|&&size| size < 0 && size != DYNAMIC) {
            Some(size) => Err(self.error(format!("a dimension has the size {size}"))),
            None => Ok(shape),
        }
    }

    fn element(&mut self, container: Container) -> Decoded<Type> {
        let element = self.ty()?;
        self.checked(container.check_element(element)).map(|()| element)
    }
}

fn nested_symbol(r: &mut Reader<'_>) -> Decoded<Attr> {
    let root = r.string_attr()?;
    let inner: Vec<_> = r.list(|r| match r.attr()? {
        Attr::Symbol(name) => Ok(name),
        other => Err(r.error(format!("expected a symbol, but found {}", other.abridged()))),
    })?;
    Ok(match inner.is_empty() {
        true => Attr::Symbol(root),
        false => Attr::NestedSymbol(std::iter::once(root).chain(inner).collect()),
    })
}

fn dense_array(r: &mut Reader<'_>) -> Decoded<Attr> {
    let (ty, count, data) = (r.ty()?, r.unsigned()?, r.blob()?);
    let size = Dense::element_size(ty).filter(|_| ty.is_integer() || ty.is_float());
    let Some(size) = size.filter(|&size| count.checked_mul(size as u64) == Some(data.len() as u64))
    else {
        return Err(r.error(format!("{} bytes are not an array of {count} {ty}", data.len())));
    };
    let values = data.chunks_exact(size).map(|bytes| {
        let bits = bytes.iter().rfold(0, |word, &byte| word << 8 | i64::from(byte));
        if ty.is_float() { bits } else { Attr::int(bits, ty).as_int().unwrap_or(bits) }
    });
    Ok(Attr::Ints(ty, values.collect()))
}

fn integer_type(r: &mut Reader<'_>) -> Decoded<Type> {
    const SIGNS: [Signedness; 3] = [Signedness::Signless, Signedness::Signed, Signedness::Unsigned];
    let word = r.unsigned()?;
    let sign = SIGNS[r.below(word & 3, SIGNS.len(), "signedness")?];
    let width = r.below(word >> 2, MAX_WIDTH as usize + 1, "integer width")? as u32;
    Ok(Type::new(TypeKind::Integer { width, sign }))
}

fn memref_type(r: &mut Reader<'_>, space: Option<Attr>) -> Decoded<Type> {
    let (plain, layout) = (r.plain_memref_type()?, r.attr()?);
    let layout = match (layout.get::<AffineMap>(), &layout) {
        // Text leaves the identity out.
        (Some(map), _) if map.dims == plain.rank() => (!map.is_identity()).then_some(layout),
        (None, Attr::Strided(strided)) if strided.len() == plain.rank() + 1 => Some(layout),
        _ => return Err(r.error(format!("{} is no layout of a {plain}", layout.abridged()))),
    };
    let (shape, element) = (plain.shape().into(), plain.element());
    Ok(Type::new(TypeKind::MemRef { shape, element, layout, space }))
}
