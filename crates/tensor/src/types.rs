//! The types of elements and of statically shaped tensors, and how much room they take.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::FloatFormat;

/// The type of one element of a tensor.
///
/// An element is little-endian and fills [`size`](Self::size) bytes. One that is narrower than
/// that lies in the low bits, and the other bits are zero, even for a negative integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ElementType {
    /// One byte, 0 or 1.
    Bool,
    /// A two's complement integer of 2, 4, 8, 16, 32 or 64 bits.
    Signed(u8),
    /// An unsigned integer of 2, 4, 8, 16, 32 or 64 bits.
    Unsigned(u8),
    /// A floating-point number.
    Float(FloatFormat),
    /// A real part followed by an imaginary part.
    Complex(FloatFormat),
}

impl ElementType {
    /// Rust's `f32`.
    pub const F32: Self = Self::Float(FloatFormat::F32);
    /// Rust's `f64`.
    pub const F64: Self = Self::Float(FloatFormat::F64);
    /// Rust's `i32`.
    pub const I32: Self = Self::Signed(32);
    /// Rust's `i64`.
    pub const I64: Self = Self::Signed(64);
    /// Rust's `u32`.
    pub const U32: Self = Self::Unsigned(32);
    /// Rust's `u64`.
    pub const U64: Self = Self::Unsigned(64);

    /// How many bits carry the value: 1 for `Bool`, and both parts of a complex number.
    pub const fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::Signed(bits) | Self::Unsigned(bits) => bits as u32,
            Self::Float(format) => format.bits(),
            Self::Complex(format) => 2 * format.bits(),
        }
    }

    /// How many bytes an element takes in a tensor.
    pub const fn size(self) -> usize {
        match self {
            Self::Complex(format) => 2 * Self::Float(format).size(),
            _ => self.bits().div_ceil(8).next_power_of_two() as usize,
        }
    }

    /// What the address of an element must be a multiple of.
    pub const fn alignment(self) -> usize {
        self.part().size()
    }

    /// The type that prints as `name`.
    fn from_name(name: &str) -> Option<Self> {
        let integers = [2, 4, 8, 16, 32, 64].map(|bits| [Self::Signed(bits), Self::Unsigned(bits)]);
        let part = name.strip_prefix("complex<").and_then(|rest| rest.strip_suffix('>'));
        let mut others = [Self::Bool].into_iter().chain(integers.into_iter().flatten());
        (FloatFormat::from_name(name).map(Self::Float))
            .or_else(|| FloatFormat::from_name(part?).map(Self::Complex))
            .or_else(|| others.find(|ty| ty.to_string() == name))
    }

    /// The type of each part of a complex number. Any other type is its own part.
    pub const fn part(self) -> Self {
        match self {
            Self::Complex(format) => Self::Float(format),
            _ => self,
        }
    }

    /// The bit pattern of each [`part`](Self::part) in `data`.
    pub(crate) fn parts_in(self, data: &[u8]) -> impl Iterator<Item = u64> + Clone {
        let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        data.chunks_exact(self.part().size()).map(word)
    }
}

/// Writes the type as StableHLO spells it: `i1`, `i32`, `ui8`, `f32`, `complex<f32>`.
impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("i1"),
            Self::Signed(bits) => write!(f, "i{bits}"),
            Self::Unsigned(bits) => write!(f, "ui{bits}"),
            Self::Float(format) => write!(f, "{format}"),
            Self::Complex(format) => write!(f, "complex<{format}>"),
        }
    }
}

/// By its name, which is how compiled programs store it.
impl Serialize for ElementType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for ElementType {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::from_name(&name).ok_or_else(|| de::Error::custom(format!("unknown element `{name}`")))
    }
}

/// A Rust type that is laid out like an [`ElementType`]. A complex number is `[real, imaginary]`.
pub trait Element: sealed::Plain {
    /// The element type that this Rust type stands for.
    const TYPE: ElementType;
}

mod sealed {
    pub trait Plain: bytemuck::NoUninit + bytemuck::CheckedBitPattern {}
}

macro_rules! elements {
    ($($rust:ty => $element:expr,)*) => {$(
        impl sealed::Plain for $rust {}
        impl Element for $rust {
            const TYPE: ElementType = $element;
        }
    )*};
}

elements! {
    bool => ElementType::Bool,
    i8 => ElementType::Signed(8),
    i16 => ElementType::Signed(16),
    i32 => ElementType::I32,
    i64 => ElementType::I64,
    u8 => ElementType::Unsigned(8),
    u16 => ElementType::Unsigned(16),
    u32 => ElementType::U32,
    u64 => ElementType::U64,
    f32 => ElementType::F32,
    f64 => ElementType::F64,
    [f32; 2] => ElementType::Complex(FloatFormat::F32),
    [f64; 2] => ElementType::Complex(FloatFormat::F64),
}

/// An element type and a static shape.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TensorType {
    /// The type of every element.
    pub element: ElementType,
    /// The size of each dimension, outermost first. A scalar has none.
    pub shape: Vec<usize>,
}

impl TensorType {
    /// The type with this element type and shape.
    pub fn new(element: ElementType, shape: impl Into<Vec<usize>>) -> Self {
        Self { element, shape: shape.into() }
    }

    /// The number of elements, or `None` if that overflows.
    pub fn element_count(&self) -> Option<usize> {
        element_count(&self.shape)
    }

    /// The size of the data in bytes, or `None` if that overflows.
    pub fn byte_len(&self) -> Option<usize> {
        self.element_count()?.checked_mul(self.element.size())
    }
}

pub(crate) fn element_count(shape: &[usize]) -> Option<usize> {
    if shape.contains(&0) {
        return Some(0);
    }
    shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size))
}

/// Writes the type as StableHLO spells it: `tensor<2x3xf32>`.
impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("tensor<")?;
        self.shape.iter().try_for_each(|size| write!(f, "{size}x"))?;
        write!(f, "{}>", self.element)
    }
}
