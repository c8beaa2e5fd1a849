//! Tests of the crate through its public interface.

mod atomic;
mod bad_files;
mod sound_files;

use downhaul_tensor::{Element, ElementType, Tensor, TensorType};

fn vector<T: Element>(elements: &[T]) -> Tensor {
    Tensor::from_slice([elements.len()], elements).unwrap()
}

fn from_bytes(element: ElementType, bytes: &[u8]) -> Tensor {
    Tensor::new(TensorType::new(element, [bytes.len() / element.size()]), bytes.into()).unwrap()
}

fn fixture(name: &str) -> String {
    format!("{}/tests/files/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}
