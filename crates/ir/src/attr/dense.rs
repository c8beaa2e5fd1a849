//! `dense<...>`: a constant tensor or vector, whose bytes are shared and never copied.

use std::hash::{Hash, Hasher};

use downhaul_tensor::{Bytes, Tensor};

use super::{Attr, extend};
use crate::{Check, Type, TypeKind};

/// Elements are laid out as in a host tensor. When all are equal, only one is stored, so that
/// equal constants compare equal however they were written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dense {
    ty: Type,
    data: Bytes,
}

/// Of large data, only a sample counts, so that weights in a mapped file need not be read.
impl Hash for Dense {
    fn hash<H: Hasher>(&self, state: &mut H) {
        const SAMPLE: usize = 2 << 10;
        let (first, rest) = self.data.split_at(self.data.len().min(SAMPLE));
        (self.ty, first, &rest[rest.len().saturating_sub(SAMPLE)..]).hash(state);
    }
}

impl Dense {
    /// Fails unless `data` holds one element or all of them.
    pub fn new(ty: Type, data: Bytes) -> Option<Self> {
        let size = Self::element_size(ty.element())?;
        let count = usize::try_from(ty.element_count()?).ok()?;
        if data.len() != size && Some(data.len()) != count.checked_mul(size) {
            return None;
        }
        // MLIR tells an empty splat from an empty list, so the element is kept even then.
        let is_splat = !data.is_empty() && data[size..] == data[..data.len() - size];
        let kept = if is_splat { size } else { count * size };
        Some(Self { ty, data: data.slice(0..kept) })
    }

    /// Like [`Self::new`], from the bytes that MLIR keeps for a constant.
    pub(crate) fn from_raw(ty: Type, mut data: Bytes) -> Option<Self> {
        let (count, width) = (ty.element_count()? as usize, part_type(ty.element()).bits()?);
        // Older releases of MLIR pack booleans eight to a byte, and write a true splat as 0xFF.
        let is_splat = matches!(data[..], [0 | 0xFF]) || (count > 8 && data.len() == 1);
        if width == 1 && !is_splat && data.len() == count.div_ceil(8) {
            data = (0..count).map(|bit| data[bit / 8] >> (bit % 8) & 1).collect::<Vec<_>>().into();
        }
        if width < 8 && data.iter().any(|byte| byte >> width != 0) {
            data = data.iter().map(|byte| byte & ((1 << width) - 1)).collect::<Vec<_>>().into();
        }
        Self::new(ty, data)
    }

    /// Whether a constant can have this type.
    pub(crate) fn check_type(ty: Type) -> Check {
        let problem = if ty == ty.element() || !ty.is_static() {
            "a constant needs a tensor or vector type of static shape"
        } else if Self::element_size(ty.element()).is_none() {
            "a constant's elements must be numbers of up to 64 bits"
        } else if ty.element_count().is_none() {
            "a constant has fewer than 2^63 elements"
        } else {
            return Ok(());
        };
        Err(format!("{problem}, but the type is {ty}"))
    }

    /// From the bits of one element or of all. A complex element counts as two.
    pub fn from_bits(ty: Type, parts: impl IntoIterator<Item = u64>) -> Self {
        let part = part_type(ty.element());
        let size = Self::element_size(part).expect("elements are numbers");
        let mask = u64::MAX >> (64 - part.bits().unwrap_or(64));
        let mut data = Vec::new();
        for bits in parts {
            data.extend_from_slice(&(bits & mask).to_le_bytes()[..size]);
        }
        Self::new(ty, data.into()).expect("one element or all of them")
    }

    pub fn from_ints(ty: Type, values: impl IntoIterator<Item = i64>) -> Self {
        Self::from_bits(ty, values.into_iter().map(|value| value as u64))
    }

    /// Every element is `value`, converted to the integer or float element type.
    pub fn splat(ty: Type, value: f64) -> Self {
        let format = ty.element().float_format();
        Self::from_bits(ty, [format.map_or(value as i64 as u64, |format| format.encode(value))])
    }

    pub fn from_tensor(tensor: &Tensor) -> Self {
        Self::new(tensor.ty().into(), tensor.data().clone()).expect("a tensor fills its type")
    }

    /// The bytes that one element takes, if constants may hold this type.
    pub fn element_size(element: Type) -> Option<usize> {
        let bits = part_type(element).bits().filter(|bits| (1..=64).contains(bits))?;
        let parts = if element.is_complex() { 2 } else { 1 };
        Some(parts * bits.div_ceil(8).next_power_of_two() as usize)
    }

    pub fn ty(&self) -> Type {
        self.ty
    }

    /// The same elements under another shape. Unless this is a splat, the count must not change.
    pub fn reshaped(&self, ty: Type) -> Option<Self> {
        Self::new(ty, self.data.clone())
    }

    /// The stored bytes: of one element if this is a splat.
    pub fn data(&self) -> &Bytes {
        &self.data
    }

    pub fn len(&self) -> usize {
        self.ty.element_count().unwrap_or(0) as usize
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_splat(&self) -> bool {
        Some(self.data.len()) == Self::element_size(self.ty.element())
    }

    /// The bits of the element at a row-major position. A complex element takes two positions.
    pub fn bits(&self, position: usize) -> u64 {
        let size = Self::element_size(part_type(self.ty.element())).unwrap_or(1);
        let start = position % (self.data.len() / size) * size;
        let mut bytes = [0; 8];
        bytes[..size].copy_from_slice(&self.data[start..start + size]);
        u64::from_le_bytes(bytes)
    }

    /// Like [`Self::bits`], as an integer or float attribute.
    pub fn scalar(&self, position: usize) -> Attr {
        match part_type(self.ty.element()) {
            part if part.is_float() => Attr::Float(self.bits(position), part),
            part => Attr::int(self.bits(position) as i64, part),
        }
    }

    /// The elements of an integer constant.
    pub fn ints(&self) -> impl ExactSizeIterator<Item = i64> + Clone {
        (0..self.len()).map(|position| extend(self.bits(position), self.ty.element()))
    }

    /// A host tensor with these elements, or the reason why there is none.
    pub fn to_tensor(&self) -> Result<Tensor, String> {
        let ty = self.ty.host_tensor().ok_or_else(|| format!("{} has no host form", self.ty))?;
        if !self.is_splat() {
            return Tensor::new(ty, self.data.clone()).map_err(|error| error.to_string());
        }
        let mut tensor = Tensor::zeroed(ty).map_err(|error| error.to_string())?;
        for element in tensor.bytes_mut().chunks_exact_mut(self.data.len()) {
            element.copy_from_slice(&self.data);
        }
        Ok(tensor)
    }
}

/// The type of each half of a complex number; any other type itself.
pub(crate) fn part_type(element: Type) -> Type {
    match *element.kind() {
        TypeKind::Complex(part) => part,
        _ => element,
    }
}
