//! Tests of the crate through its public interface.

mod floats;
mod tensors;

use downhaul_tensor::{Element, ElementType, Tensor, TensorType};

fn vector<T: Element>(elements: &[T]) -> Tensor {
    Tensor::from_slice([elements.len()], elements).unwrap()
}

fn from_bytes(element: ElementType, bytes: &[u8]) -> Tensor {
    Tensor::new(TensorType::new(element, [bytes.len() / element.size()]), bytes.into()).unwrap()
}
