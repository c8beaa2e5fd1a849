//! Attributes: the constant data of ops. They are values, cheap to clone and compared by content.

mod dense;
mod kinds;
mod macros;
mod node;
mod wide;

use std::any::Any;
use std::fmt::Display;
use std::hash::Hash;
use std::sync::Arc;

pub use dense::Dense;
pub(crate) use dense::part_type;
pub use kinds::*;
pub(crate) use node::Aliases;
pub use node::{Node, Schema};
pub use wide::Wide;

use crate::{Check, Extension, Extent, Extents, Type};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attr {
    Unit,
    Bool(bool),
    /// Sign-extended from the type's width, or zero-extended if the type is unsigned.
    Int(i64, Type),
    /// The bits of a float, in the type's format.
    Float(u64, Type),
    String(Arc<str>),
    /// A string literal that is not UTF-8.
    Blob(Arc<[u8]>),
    Type(Type),
    /// `@name`
    Symbol(Arc<str>),
    /// `@outer::@inner`
    NestedSymbol(Arc<[Arc<str>]>),
    Array(Arc<[Attr]>),
    /// Sorted by name.
    Dict(Arc<[NamedAttr]>),
    /// `array<i64: 1, 2>`, with its element type. Floats are held as bits.
    Ints(Type, Arc<[i64]>),
    /// `extent<{n}>`, which is open.
    Extent(Extent),
    /// `extents<[1, {n}]>`, of which at least one is open.
    Extents(Arc<[Extent]>),
    Dense(Arc<Dense>),
    /// `dense_resource<name>`, whose bytes the module holds unless they were elided.
    Resource(Arc<(Arc<str>, Type)>),
    /// A memref's layout: its offset, then a stride for each dimension.
    Strided(Arc<[i64]>),
    Wide(Arc<Wide>),
    Node(Node),
    Dialect(Extension),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NamedAttr {
    pub name: &'static str,
    pub value: Attr,
}

impl Attr {
    /// An integer of type `ty`, wrapped to its width.
    pub fn int(value: i64, ty: Type) -> Self {
        match ty {
            ty if ty == Type::I1 => Attr::Bool(value & 1 != 0),
            ty => Attr::Int(extend(value as u64, ty), ty),
        }
    }

    /// The nearest value of the float type `ty`.
    pub fn float(value: f64, ty: Type) -> Self {
        Attr::Float(ty.float_format().expect("a float type").encode(value), ty)
    }

    pub fn string(text: &str) -> Self {
        Attr::String(text.into())
    }

    /// A string of any bytes.
    pub(crate) fn bytes(bytes: &[u8]) -> Self {
        str::from_utf8(bytes).map_or_else(|_| Attr::Blob(bytes.into()), Attr::string)
    }

    pub fn dict(mut entries: Vec<NamedAttr>) -> Self {
        entries.sort_by_key(|entry| entry.name);
        Attr::Dict(entries.into())
    }

    /// The attribute that a dialect represents by `value`.
    pub fn dialect<T: Any + Eq + Hash + Display + Send + Sync>(value: T) -> Self {
        Attr::Dialect(Extension::new(value))
    }

    /// The dialect's own representation, if this is a `T`.
    pub fn get<T: Any>(&self) -> Option<&T> {
        match self {
            Attr::Dialect(extension) => extension.get(),
            _ => None,
        }
    }

    pub fn as_node(&self) -> Option<Node> {
        if let Attr::Node(node) = self { Some(*node) } else { None }
    }

    /// The value of an integer of any width. `true` is 1.
    pub fn as_int(&self) -> Option<i64> {
        match *self {
            Attr::Int(value, _) => Some(value),
            Attr::Bool(value) => Some(value.into()),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        match *self {
            Attr::Float(bits, ty) => Some(ty.float_format()?.decode(bits)),
            _ => None,
        }
    }

    /// This attribute with another extent for each open one that it holds, if that may change it.
    pub fn map_extents(&self, map: &mut dyn FnMut(Extent) -> Extent) -> Option<Self> {
        match self {
            Attr::Extent(extent) => Some(Size::write(map(*extent))),
            Attr::Extents(extents) => {
                let one = |&extent: &Extent| if extent.is_open() { map(extent) } else { extent };
                Some(Sizes::write(Extents::from_iter(extents.iter().map(one))))
            }
            Attr::Type(ty) => Some(ty.map_extents(map)).filter(|new| new != ty).map(Attr::Type),
            _ => None,
        }
    }

    /// The type of a number or of a tensor of numbers.
    pub fn ty(&self) -> Option<Type> {
        match self {
            Attr::Bool(_) => Some(Type::I1),
            Attr::Int(_, ty) | Attr::Float(_, ty) => Some(*ty),
            Attr::Dense(dense) => Some(dense.ty()),
            Attr::Resource(resource) => Some(resource.1),
            Attr::Wide(wide) => Some(wide.ty),
            _ => None,
        }
    }
}

impl From<Dense> for Attr {
    fn from(dense: Dense) -> Self {
        Attr::Dense(Arc::new(dense))
    }
}

/// The entry called `name`.
#[inline]
pub fn lookup<'a>(entries: &'a [NamedAttr], name: &str) -> Option<&'a Attr> {
    entries.iter().find(|entry| entry.name == name).map(|entry| &entry.value)
}

/// Sorts entries by name, and refuses a name that is given twice.
pub(crate) fn sort_entries(entries: &mut [NamedAttr]) -> Check {
    entries.sort_by_key(|entry| entry.name);
    match entries.windows(2).find(|pair| pair[0].name == pair[1].name) {
        Some(pair) => Err(format!("`{}` is given twice", pair[0].name)),
        None => Ok(()),
    }
}

/// Widens the low bits of an integer of type `ty`. Unsigned types and `i1` are zero-extended.
fn extend(bits: u64, ty: Type) -> i64 {
    let unused = 64 - ty.bits().unwrap_or(64).clamp(1, 64);
    if ty.is_unsigned() || ty == Type::I1 {
        (bits << unused >> unused) as i64
    } else {
        (bits as i64) << unused >> unused
    }
}
