//! Types. They are interned, so a [`Type`] is one pointer and equality is identity.

use std::any::Any;
use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use downhaul_tensor::{ElementType, FloatFormat, TensorType};
use smallvec::SmallVec;

use crate::intern::{Interner, interned_by};
use crate::{Attr, Check, Extension, Extent, Extents, require};

/// The size of a dimension that is written `?`.
pub const DYNAMIC: i64 = i64::MIN;

pub type Shape = SmallVec<[i64; 6]>;
pub type Types = SmallVec<[Type; 4]>;

#[derive(Clone, Copy)]
pub struct Type(&'static Interned);

struct Interned {
    kind: TypeKind,
    extents: Vec<Extent>,
}

interned_by!(Interned, kind: TypeKind);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    None,
    Index,
    Integer {
        width: u32,
        sign: Signedness,
    },
    Float(FloatFormat),
    /// `f80` or `f128`, which only the llvm dialect computes with.
    WideFloat(u32),
    Complex(Type),
    /// An open size is [`DYNAMIC`] in `shape`, and the encoding then holds all the extents.
    Tensor {
        shape: Shape,
        element: Type,
        encoding: Option<Attr>,
    },
    UnrankedTensor(Type),
    Vector {
        shape: Shape,
        element: Type,
    },
    MemRef {
        shape: Shape,
        element: Type,
        layout: Option<Attr>,
        space: Option<Attr>,
    },
    UnrankedMemRef {
        element: Type,
        space: Option<Attr>,
    },
    Tuple(Types),
    Function {
        inputs: Types,
        results: Types,
    },
    Dialect(Extension),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signedness {
    Signless,
    Signed,
    Unsigned,
}

/// The widest integer type, which is MLIR's own limit.
pub(crate) const MAX_WIDTH: u32 = (1 << 24) - 1;

/// The builtin types that have an element type.
#[derive(Clone, Copy)]
pub(crate) enum Container {
    Tensor,
    Vector,
    MemRef,
    Complex,
}

impl Container {
    pub fn check_element(self, element: Type) -> Check {
        use TypeKind::{Dialect, Float, Index, Integer, MemRef, UnrankedMemRef, WideFloat};
        let kind = element.kind();
        let is_number = matches!(kind, Integer { .. } | Float(_));
        let is_scalar = is_number || matches!(kind, Index | WideFloat(_) | Dialect(_));
        let is_data = is_scalar || element.is_complex() || element.is_vector();
        let (name, fits) = match self {
            Self::Tensor => ("a tensor", is_data),
            Self::Vector => ("a vector", is_scalar),
            Self::MemRef => {
                ("a memref", is_data || matches!(kind, MemRef { .. } | UnrankedMemRef { .. }))
            }
            Self::Complex => ("a complex number", is_number),
        };
        require!(fits, "{name} cannot hold {element}")
    }
}

macro_rules! predefined {
    ($($name:ident = $kind:expr;)*) => {
        $(static $name: Interned = Interned { kind: $kind, extents: Vec::new() };)*
        static TYPES: LazyLock<Interner<Interned>> = LazyLock::new(|| Interner::new([$(&$name),*]));
        impl Type {
            $(pub const $name: Type = Type(&$name);)*
        }
    };
}

predefined! {
    NONE = TypeKind::None;
    INDEX = TypeKind::Index;
    I1 = TypeKind::Integer { width: 1, sign: Signedness::Signless };
    I8 = TypeKind::Integer { width: 8, sign: Signedness::Signless };
    I16 = TypeKind::Integer { width: 16, sign: Signedness::Signless };
    I32 = TypeKind::Integer { width: 32, sign: Signedness::Signless };
    I64 = TypeKind::Integer { width: 64, sign: Signedness::Signless };
    UI32 = TypeKind::Integer { width: 32, sign: Signedness::Unsigned };
    UI64 = TypeKind::Integer { width: 64, sign: Signedness::Unsigned };
    F32 = TypeKind::Float(FloatFormat::F32);
    F64 = TypeKind::Float(FloatFormat::F64);
}

impl Type {
    pub fn new(kind: TypeKind) -> Self {
        Self(TYPES.get(&kind).unwrap_or_else(|| {
            let extents = match &kind {
                TypeKind::Tensor { encoding: Some(Attr::Extents(extents)), .. } => extents.to_vec(),
                _ => kind.shape().iter().map(|&size| size.into()).collect(),
            };
            TYPES.insert(Box::new(Interned { kind, extents }))
        }))
    }

    /// A signless integer type.
    pub fn int(width: u32) -> Self {
        Self::new(TypeKind::Integer { width, sign: Signedness::Signless })
    }

    pub fn unsigned(width: u32) -> Self {
        Self::new(TypeKind::Integer { width, sign: Signedness::Unsigned })
    }

    pub fn float(format: FloatFormat) -> Self {
        Self::new(TypeKind::Float(format))
    }

    pub fn tensor(shape: &[i64], element: Type) -> Self {
        Self::new(TypeKind::Tensor { shape: Shape::from_slice(shape), element, encoding: None })
    }

    /// A tensor whose sizes may be open.
    pub fn sized(extents: &[impl Into<Extent> + Copy], element: Type) -> Self {
        let each = || extents.iter().map(|&extent| extent.into());
        let shape = each().map(|extent| extent.known().unwrap_or(DYNAMIC)).collect();
        let encoding = each().any(Extent::is_open).then(|| Attr::Extents(each().collect()));
        Self::new(TypeKind::Tensor { shape, element, encoding })
    }

    pub fn vector(shape: &[i64], element: Type) -> Self {
        Self::new(TypeKind::Vector { shape: Shape::from_slice(shape), element })
    }

    /// A row-major memref in the default memory space.
    pub fn memref(shape: &[i64], element: Type) -> Self {
        Self::new(TypeKind::MemRef { shape: shape.into(), element, layout: None, space: None })
    }

    pub fn function(inputs: &[Type], results: &[Type]) -> Self {
        Self::new(TypeKind::Function { inputs: inputs.into(), results: results.into() })
    }

    /// The type that a dialect represents by `value`.
    pub fn dialect<T: Any + Eq + Hash + Display + Send + Sync>(value: T) -> Self {
        Self::new(TypeKind::Dialect(Extension::new(value)))
    }

    #[inline]
    pub fn kind(self) -> &'static TypeKind {
        &self.0.kind
    }

    /// The dialect's own representation, if this is a `T`.
    pub fn get<T: Any>(self) -> Option<&'static T> {
        match self.kind() {
            TypeKind::Dialect(extension) => extension.get(),
            _ => None,
        }
    }

    /// The dimensions of a ranked tensor, vector or memref, with [`DYNAMIC`] for each that is not a
    /// constant. Any other type has none.
    #[inline]
    pub fn shape(self) -> &'static [i64] {
        self.kind().shape()
    }

    /// The same dimensions, of which only a `?` is [`Extent::UNKNOWN`].
    #[inline]
    pub fn extents(self) -> &'static [Extent] {
        &self.0.extents
    }

    /// The number of elements of a type that [`is_sized`](Self::is_sized).
    pub fn count(self) -> Extent {
        self.extents().iter().product()
    }

    /// Whether every dimension is a constant or an expression in symbols.
    pub fn is_sized(self) -> bool {
        self.is_static() || (self.is_open() && !self.extents().contains(&Extent::UNKNOWN))
    }

    /// Whether some dimension is an expression in symbols.
    #[inline]
    pub fn is_open(self) -> bool {
        matches!(self.kind(), TypeKind::Tensor { encoding: Some(Attr::Extents(_)), .. })
    }

    /// This type with 0 for each open size, as signatures and call sites state it.
    pub fn emptied(self) -> Self {
        self.map_extents(&mut |_| Extent::ZERO)
    }

    /// This type with another extent for each open one, in tuples and function types too.
    pub fn map_extents(self, map: &mut dyn FnMut(Extent) -> Extent) -> Self {
        let mut all = |types: &Types| types.iter().map(|ty| ty.map_extents(map)).collect();
        match self.kind() {
            TypeKind::Tuple(members) => Self::new(TypeKind::Tuple(all(members))),
            TypeKind::Function { inputs, results } => {
                Self::new(TypeKind::Function { inputs: all(inputs), results: all(results) })
            }
            _ if self.is_open() => {
                let one = |&extent: &Extent| if extent.is_open() { map(extent) } else { extent };
                let mapped = Extents::from_iter(self.extents().iter().map(one));
                if mapped[..] == *self.extents() {
                    self
                } else {
                    Self::sized(&mapped, self.element())
                }
            }
            _ => self,
        }
    }

    pub fn rank(self) -> usize {
        self.shape().len()
    }

    /// The element type of a tensor, vector or memref. Any other type is its own element.
    #[inline]
    pub fn element(self) -> Type {
        match *self.kind() {
            TypeKind::Tensor { element, .. }
            | TypeKind::Vector { element, .. }
            | TypeKind::MemRef { element, .. }
            | TypeKind::UnrankedTensor(element)
            | TypeKind::UnrankedMemRef { element, .. } => element,
            _ => self,
        }
    }

    /// The same container with other elements; for a scalar, just `element`.
    pub fn with_element(self, element: Type) -> Type {
        if self.element() == element {
            return self;
        }
        let mut kind = self.kind().clone();
        match &mut kind {
            TypeKind::Tensor { element: slot, .. }
            | TypeKind::Vector { element: slot, .. }
            | TypeKind::MemRef { element: slot, .. }
            | TypeKind::UnrankedTensor(slot)
            | TypeKind::UnrankedMemRef { element: slot, .. } => *slot = element,
            _ => return element,
        }
        Type::new(kind)
    }

    /// The number of elements, unless the shape is dynamic or the product overflows.
    pub fn element_count(self) -> Option<i64> {
        if !self.is_static() {
            return None;
        }
        if self.shape().contains(&0) {
            return Some(0);
        }
        self.shape().iter().try_fold(1i64, |count, &size| count.checked_mul(size))
    }

    pub fn is_static(self) -> bool {
        !matches!(self.kind(), TypeKind::UnrankedTensor(_) | TypeKind::UnrankedMemRef { .. })
            && !self.shape().contains(&DYNAMIC)
    }

    /// Whether this is a ranked tensor.
    pub fn is_tensor(self) -> bool {
        matches!(self.kind(), TypeKind::Tensor { .. })
    }

    pub fn is_vector(self) -> bool {
        matches!(self.kind(), TypeKind::Vector { .. })
    }

    /// Whether this is a ranked memref.
    pub fn is_memref(self) -> bool {
        matches!(self.kind(), TypeKind::MemRef { .. })
    }

    pub fn is_integer(self) -> bool {
        matches!(self.kind(), TypeKind::Integer { .. })
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self.kind(), TypeKind::Integer { sign: Signedness::Unsigned, .. })
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind(), TypeKind::Float(_))
    }

    pub fn is_complex(self) -> bool {
        matches!(self.kind(), TypeKind::Complex(_))
    }

    pub fn float_format(self) -> Option<FloatFormat> {
        match *self.kind() {
            TypeKind::Float(format) => Some(format),
            _ => None,
        }
    }

    /// The width of a number in bits. An `index` has 64.
    pub fn bits(self) -> Option<u32> {
        match *self.kind() {
            TypeKind::Index => Some(64),
            TypeKind::Integer { width, .. } | TypeKind::WideFloat(width) => Some(width),
            TypeKind::Float(format) => Some(format.bits()),
            TypeKind::Complex(part) => Some(2 * part.bits()?),
            _ => None,
        }
    }

    /// The inputs and results of a function type.
    pub fn signature(self) -> Option<(&'static [Type], &'static [Type])> {
        match self.kind() {
            TypeKind::Function { inputs, results } => Some((inputs, results)),
            _ => None,
        }
    }

    /// How a host tensor holds elements of this scalar type, if it can.
    pub fn host_element(self) -> Option<ElementType> {
        Some(match *self.kind() {
            TypeKind::Integer { width: 1, .. } => ElementType::Bool,
            TypeKind::Integer { width: width @ (2 | 4 | 8 | 16 | 32 | 64), sign } => match sign {
                Signedness::Unsigned => ElementType::Unsigned(width as u8),
                _ => ElementType::Signed(width as u8),
            },
            TypeKind::Float(format) => ElementType::Float(format),
            TypeKind::Complex(part) => ElementType::Complex(part.float_format()?),
            _ => return None,
        })
    }

    /// The host tensor that holds a value of this type, if it is a static tensor of numbers.
    pub fn host_tensor(self) -> Option<TensorType> {
        let element = self.element().host_element()?;
        let shape = self.shape().iter().map(|&size| size as usize);
        (self.is_tensor() && self.is_static())
            .then(|| TensorType { element, shape: shape.collect() })
    }
}

impl TypeKind {
    #[inline]
    fn shape(&self) -> &[i64] {
        match self {
            Self::Tensor { shape, .. }
            | Self::Vector { shape, .. }
            | Self::MemRef { shape, .. } => shape,
            _ => &[],
        }
    }
}

impl From<ElementType> for Type {
    fn from(element: ElementType) -> Self {
        if let ElementType::Float(format) = element {
            Type::float(format)
        } else if let ElementType::Complex(format) = element {
            Type::new(TypeKind::Complex(Type::float(format)))
        } else if let ElementType::Unsigned(width) = element {
            Type::unsigned(width.into())
        } else {
            Type::int(element.bits())
        }
    }
}

impl From<&TensorType> for Type {
    fn from(host: &TensorType) -> Self {
        let shape: Shape = host.shape.iter().map(|&size| size as i64).collect();
        Type::tensor(&shape, host.element.into())
    }
}

impl PartialEq for Type {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Type {}

impl Hash for Type {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        std::ptr::hash(self.0, hasher);
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
