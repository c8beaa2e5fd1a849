//! Element types, host tensors and the files that hold them.
//!
//! This crate is internal to downhaul and has no stable API. It knows nothing of the IR.

#![warn(missing_docs)]

#[cfg(target_endian = "big")]
compile_error!("tensor data is little-endian and is used in place");

mod bytes;
mod file;
mod float;
mod summary;
mod tensor;
mod types;

pub use bytes::{AllocError, Bytes, BytesMut};
pub use file::{FileError, map_file, read_tensors, write_atomically, write_tensors};
pub use float::FloatFormat;
pub use tensor::{Tensor, TensorError};
pub use types::{Element, ElementType, TensorType};
