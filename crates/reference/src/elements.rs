//! Reading and writing tensors one element at a time.
//!
//! Ops that only move elements move their bits, so that even a NaN's payload survives.

use downhaul_tensor::{BytesMut, ElementType, Tensor, TensorError, TensorType};

use crate::fault::Outcome;
use crate::index::{Index, index_space, position};
use crate::scalar::Scalar;

pub trait Elements {
    fn dims(&self) -> Index;
    fn count(&self) -> usize;
    /// The bits of the element at a row-major position.
    fn bits(&self, position: usize) -> u128;
    fn bits_at(&self, index: &[i64]) -> u128;
    fn get(&self, position: usize) -> Scalar;
    fn at(&self, index: &[i64]) -> Scalar;
    /// An integer element for use as a coordinate. One beyond the range of `i64` saturates.
    fn coordinate(&self, position: usize) -> i64;
    /// Every element as a [`coordinate`](Self::coordinate).
    fn coordinates(&self) -> Index;
    /// One element, as a tensor of rank 0.
    fn extract(&self, position: usize) -> Outcome<Tensor>;
    fn convert(&self, element: ElementType) -> Outcome<Tensor>;
    /// The same elements in another shape.
    fn reshape(&self, dims: &[i64]) -> Outcome<Tensor>;
}

impl Elements for Tensor {
    fn dims(&self) -> Index {
        dims(self.ty())
    }

    fn count(&self) -> usize {
        self.bytes().len() / self.element_type().size()
    }

    #[inline]
    fn bits(&self, position: usize) -> u128 {
        read(self.bytes(), self.element_type().size(), position)
    }

    #[inline]
    fn bits_at(&self, index: &[i64]) -> u128 {
        self.bits(position(self.shape(), index))
    }

    #[inline]
    fn get(&self, position: usize) -> Scalar {
        Scalar::decode(self.element_type(), self.bits(position))
    }

    fn at(&self, index: &[i64]) -> Scalar {
        self.get(position(self.shape(), index))
    }

    fn coordinate(&self, position: usize) -> i64 {
        self.get(position).int().try_into().unwrap_or(i64::MAX)
    }

    fn coordinates(&self) -> Index {
        (0..self.count()).map(|position| self.coordinate(position)).collect()
    }

    fn extract(&self, position: usize) -> Outcome<Tensor> {
        let size = self.element_type().size();
        let data = self.data().slice(position * size..(position + 1) * size);
        Ok(Tensor::new(TensorType::new(self.element_type(), []), data)?)
    }

    fn convert(&self, element: ElementType) -> Outcome<Tensor> {
        if element == self.element_type() {
            return Ok(self.clone());
        }
        from_positions(&TensorType::new(element, self.shape()), |position| self.get(position))
    }

    fn reshape(&self, dims: &[i64]) -> Outcome<Tensor> {
        Ok(Tensor::new(tensor_type(self.element_type(), dims), self.data().clone())?)
    }
}

/// A tensor that is being written. It starts with all bits zero.
pub struct Output {
    ty: TensorType,
    data: BytesMut,
}

impl Output {
    pub fn new(ty: &TensorType) -> Outcome<Self> {
        let length = ty.byte_len().ok_or_else(|| TensorError::TooLarge(ty.clone()))?;
        let data = BytesMut::zeroed(length).map_err(|error| format!("{error} for {ty}"))?;
        Ok(Self { ty: ty.clone(), data })
    }

    pub fn copy_of(tensor: &Tensor) -> Outcome<Self> {
        let mut copy = Self::new(tensor.ty())?;
        copy.data.copy_from_slice(tensor.bytes());
        Ok(copy)
    }

    pub fn count(&self) -> usize {
        self.data.len() / self.ty.element.size()
    }

    /// One element, as a tensor of rank 0.
    pub fn extract(&self, position: usize) -> Outcome<Tensor> {
        let bits = read(&self.data, self.ty.element.size(), position);
        from_bits(&TensorType::new(self.ty.element, []), |_| bits)
    }

    #[inline]
    pub fn set_bits(&mut self, position: usize, bits: u128) {
        let size = self.ty.element.size();
        self.data[position * size..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
    }

    /// Stores `value`, converted to the element type.
    #[inline]
    pub fn set(&mut self, position: usize, value: Scalar) {
        self.set_bits(position, value.encode(self.ty.element));
    }

    /// Stores one tensor of rank 0 in each of `outputs`.
    pub fn set_each(outputs: &mut [Self], position: usize, scalars: &[Tensor]) {
        for (output, scalar) in outputs.iter_mut().zip(scalars) {
            output.set_bits(position, scalar.bits(0));
        }
    }

    pub fn finish(self) -> Outcome<Tensor> {
        Ok(Tensor::new(self.ty, self.data.into())?)
    }
}

/// The tensor whose element at each row-major position is `element(position)`.
pub fn from_positions(
    ty: &TensorType,
    mut element: impl FnMut(usize) -> Scalar,
) -> Outcome<Tensor> {
    let mut result = Output::new(ty)?;
    (0..result.count()).for_each(|position| result.set(position, element(position)));
    result.finish()
}

/// The tensor whose element at each index is `element(index)`.
pub fn from_indices(ty: &TensorType, mut element: impl FnMut(&[i64]) -> Scalar) -> Outcome<Tensor> {
    from_bits(ty, |index| element(index).encode(ty.element))
}

/// The tensor whose element at each index has the bits `element(index)`.
pub fn from_bits(ty: &TensorType, mut element: impl FnMut(&[i64]) -> u128) -> Outcome<Tensor> {
    let mut result = Output::new(ty)?;
    for (position, index) in index_space(&dims(ty)).enumerate() {
        result.set_bits(position, element(&index));
    }
    result.finish()
}

/// Tensors of one shape, whose elements at each index are the tensors of rank 0 in `elements(index)`.
pub fn from_scalars(
    types: &[TensorType],
    mut elements: impl FnMut(&[i64]) -> Outcome<Vec<Tensor>>,
) -> Outcome<Vec<Tensor>> {
    let mut results = types.iter().map(Output::new).collect::<Outcome<Vec<_>>>()?;
    for (position, index) in index_space(&dims(&types[0])).enumerate() {
        Output::set_each(&mut results, position, &elements(&index)?);
    }
    results.into_iter().map(Output::finish).collect()
}

/// The element of each tensor at one row-major position, as tensors of rank 0.
pub fn extract_each(tensors: &[Tensor], position: usize) -> Outcome<Vec<Tensor>> {
    tensors.iter().map(|tensor| tensor.extract(position)).collect()
}

/// Collects as many items as a tensor has elements, which may be more than memory can hold.
pub fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Outcome<Vec<T>> {
    let mut all = Vec::new();
    let bytes = items.len().saturating_mul(size_of::<T>());
    all.try_reserve_exact(items.len())
        .map_err(|_| format!("cannot allocate {bytes} bytes of memory"))?;
    let _until_touched = downhaul_tensor::Claim::new(bytes).map_err(|error| error.to_string())?;
    all.extend(items);
    Ok(all)
}

pub fn dims(ty: &TensorType) -> Index {
    ty.shape.iter().map(|&size| size as i64).collect()
}

pub fn tensor_type(element: ElementType, dims: &[i64]) -> TensorType {
    TensorType { element, shape: dims.iter().map(|&size| size as usize).collect() }
}

#[inline]
fn read(data: &[u8], size: usize, position: usize) -> u128 {
    let mut bytes = [0; 16];
    bytes[..size].copy_from_slice(&data[position * size..][..size]);
    u128::from_le_bytes(bytes)
}
