//! A tensor in host memory.
//!
//! Its data is row-major, exactly as long as its type says, and aligned for its element.

use std::fmt;

use crate::summary::Summary;
use crate::types::element_count;
use crate::{AllocError, Bytes, BytesMut, Element, ElementType, TensorType};

/// An array of elements in row-major order. Clones share their data.
///
/// Tensors are equal if their types and bits are, so a NaN equals itself.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Tensor {
    ty: TensorType,
    data: Bytes,
}

impl Tensor {
    /// Makes a tensor of `data`, which is copied only if it is not aligned for the element type.
    ///
    /// Fails if the length does not fit the type, or as [`validate`](Self::validate) does.
    pub fn new(ty: TensorType, mut data: Bytes) -> Result<Self, TensorError> {
        let expected = byte_len(&ty)?;
        if data.len() != expected {
            return Err(TensorError::Length { ty, expected, found: data.len() });
        }
        if !data.as_ptr().addr().is_multiple_of(ty.element.alignment()) {
            data = data.moved()?;
        }
        let tensor = Self { ty, data };
        tensor.validate()?;
        Ok(tensor)
    }

    /// Makes a tensor whose bits are all zero.
    pub fn zeroed(ty: TensorType) -> Result<Self, TensorError> {
        let data = BytesMut::zeroed(byte_len(&ty)?)?.into();
        Ok(Self { ty, data })
    }

    /// Makes a tensor to be overwritten, whose values are unspecified. A large one reuses the memory
    /// of an earlier one, and leaves its own to the next; up to 1 GiB waits in that way.
    pub fn recycled(ty: TensorType) -> Result<Self, TensorError> {
        let len = byte_len(&ty)?;
        Ok(Self { ty, data: Bytes::recycled(len, len)? })
    }

    /// Gives the tensor another shape, and unspecified values that no clone shares. It keeps its
    /// memory if it can, and otherwise takes [`recycled`](Self::recycled) memory with room to grow.
    pub fn resize(&mut self, shape: &[usize]) -> Result<(), TensorError> {
        let element = self.ty.element;
        let len = element_count(shape).and_then(|count| count.checked_mul(element.size()));
        self.data
            .resize(len.ok_or_else(|| TensorError::TooLarge(TensorType::new(element, shape)))?)?;
        shape.clone_into(&mut self.ty.shape);
        Ok(())
    }

    /// Copies `elements` into a tensor of the given shape.
    pub fn from_slice<T: Element>(
        shape: impl Into<Vec<usize>>,
        elements: &[T],
    ) -> Result<Self, TensorError> {
        let data = BytesMut::copy_of(bytemuck::cast_slice(elements))?;
        Self::new(TensorType::new(T::TYPE, shape), data.into())
    }

    /// The element type and shape.
    pub fn ty(&self) -> &TensorType {
        &self.ty
    }

    /// The size of each dimension, outermost first.
    pub fn shape(&self) -> &[usize] {
        &self.ty.shape
    }

    /// The type of every element.
    pub fn element_type(&self) -> ElementType {
        self.ty.element
    }

    /// The elements, or `None` if they are not of type `T`.
    pub fn as_slice<T: Element>(&self) -> Option<&[T]> {
        if self.ty.element != T::TYPE {
            return None;
        }
        bytemuck::checked::try_cast_slice(&self.data).ok()
    }

    /// The elements as bytes, laid out as [`ElementType`] describes.
    pub fn bytes(&self) -> &[u8] {
        &self.data
    }

    /// The same bytes, in the form that can be shared without a copy.
    pub fn data(&self) -> &Bytes {
        &self.data
    }

    /// The bytes for writing. They are copied first if a clone shares them or they lie in a mapped
    /// file; otherwise nothing is allocated.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.data.make_mut()
    }

    /// Whether [`bytes_mut`](Self::bytes_mut) would copy nothing.
    pub fn is_exclusive(&mut self) -> bool {
        self.data.is_exclusive()
    }

    /// Checks that no element sets a bit beyond its width, such as a Boolean stored as 2.
    ///
    /// Only unspecified values, or a write through [`bytes_mut`](Self::bytes_mut), can make this
    /// fail. It takes no time for types that fill their bytes.
    pub fn validate(&self) -> Result<(), TensorError> {
        validate(self.ty.element, &self.data)
    }

    /// One line with the type, the first values and, if there are more, statistics of them all.
    pub fn summary(&self) -> String {
        Summary(self).to_string()
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Summary(self))
    }
}

/// Does what [`Tensor::validate`] does, for bare elements.
pub fn validate(element: ElementType, data: &[u8]) -> Result<(), TensorError> {
    let part = element.part();
    if part.bits() as usize == 8 * part.size() {
        return Ok(());
    }
    let max = (1u64 << part.bits()) - 1;
    // This pass vectorises, and the search below does not.
    if part.size() == 1 && u64::from(data.iter().fold(0, |all, byte| all | byte)) <= max {
        return Ok(());
    }
    match element.parts_in(data).enumerate().find(|&(_, bits)| bits > max) {
        Some((position, found)) => {
            let index = position * part.size() / element.size();
            Err(TensorError::Element { element, index, max, found })
        }
        None => Ok(()),
    }
}

fn byte_len(ty: &TensorType) -> Result<usize, TensorError> {
    ty.byte_len().ok_or_else(|| TensorError::TooLarge(ty.clone()))
}

/// Why a tensor could not be made or read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TensorError {
    /// The size in bytes overflows `usize`.
    #[error("{0} is too large to address")]
    TooLarge(TensorType),
    /// There is too little or too much data for the type.
    #[error("expected {expected} bytes of data for {ty}, found {found}")]
    Length {
        /// The tensor's type.
        ty: TensorType,
        /// The bytes that the type needs.
        expected: usize,
        /// The bytes that were given.
        found: usize,
    },
    /// An element sets a bit beyond its width.
    #[error("expected an {element} stored as 0 to {max} at element {index}, found {found}")]
    Element {
        /// The element's type.
        element: ElementType,
        /// Its position in row-major order.
        index: usize,
        /// The largest bit pattern of that type.
        max: u64,
        /// The bit pattern that is stored.
        found: u64,
    },
    /// The elements are not of the type that was asked for.
    #[error("expected elements of type {expected}, found {found}")]
    Mismatch {
        /// What was asked for.
        expected: ElementType,
        /// The tensor's type.
        found: TensorType,
    },
    /// The tensor does not have the number of axes that was asked for.
    #[error("expected a tensor of rank {expected}, found {found}")]
    Rank {
        /// What was asked for.
        expected: usize,
        /// The tensor's type.
        found: TensorType,
    },
    /// There is not enough memory.
    #[error(transparent)]
    Alloc(#[from] AllocError),
}
