//! The operands and results of a custom call, in memory that the engine owns.

use downhaul_tensor::{Element, Tensor, TensorError, TensorType};
use serde::{Deserialize, Serialize};

/// A tensor that a handler borrows: `Data` is `&[u8]` for an operand and `&mut [u8]` for a result.
///
/// Its elements lie in row-major order unless the op asks for another [layout](Self::layout).
#[derive(Debug)]
pub struct Buffer<'a, Data> {
    ty: &'a BufferType,
    data: Data,
}

/// A tensor's type, and the order in which its axes lie in memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BufferType {
    /// As the program declares it.
    pub tensor: TensorType,
    /// The axes, starting with the one along which elements are adjacent.
    pub layout: Vec<usize>,
}

impl BufferType {
    /// The axes, outermost first: the transposition that makes the tensor lie this way.
    pub fn order(&self) -> Vec<i64> {
        self.layout.iter().rev().map(|&axis| axis as i64).collect()
    }

    /// The type of the row-major tensor that has the same bytes.
    pub fn as_stored(&self) -> TensorType {
        let shape = self.layout.iter().rev().map(|&axis| self.tensor.shape[axis]);
        TensorType { element: self.tensor.element, shape: shape.collect() }
    }

    /// `data` as a buffer of this type. It must have the type's length and alignment.
    pub fn holding<Data>(&self, data: Data) -> Buffer<'_, Data> {
        Buffer { ty: self, data }
    }
}

impl<'a, Data: AsRef<[u8]>> Buffer<'a, Data> {
    /// The type that the program declares, whatever the layout.
    pub fn ty(&self) -> &'a TensorType {
        &self.ty.tensor
    }

    /// The axes from minor to major, as `operand_layouts` and `result_layouts` list them. A
    /// row-major matrix has `[1, 0]`.
    pub fn layout(&self) -> &'a [usize] {
        &self.ty.layout
    }

    /// The elements as bytes, each as [`ElementType`](downhaul_tensor::ElementType) describes.
    pub fn bytes(&self) -> &[u8] {
        self.data.as_ref()
    }

    /// The elements. Fails if they are not of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T], TensorError> {
        let elements = bytemuck::checked::try_cast_slice(self.bytes()).ok();
        elements.filter(|_| self.ty().element == T::TYPE).ok_or_else(|| mismatch::<T>(self.ty))
    }

    /// A copy of the elements as they lie in memory, so its axes are in the layout's order.
    pub fn to_tensor(&self) -> Result<Tensor, TensorError> {
        Tensor::new(self.ty.as_stored(), downhaul_tensor::BytesMut::copy_of(self.bytes())?.into())
    }
}

impl Buffer<'_, &mut [u8]> {
    /// The bytes for writing.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.data
    }

    /// The elements for writing. Fails if they are not of type `T`.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T], TensorError> {
        let (ty, elements) = (self.ty, bytemuck::checked::try_cast_slice_mut(self.data).ok());
        elements.filter(|_| ty.tensor.element == T::TYPE).ok_or_else(|| mismatch::<T>(ty))
    }
}

fn mismatch<T: Element>(ty: &BufferType) -> TensorError {
    TensorError::Mismatch { expected: T::TYPE, found: ty.tensor.clone() }
}
