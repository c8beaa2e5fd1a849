//! Element types, host tensors, the files that hold them, and custom calls on them.
//!
//! This crate is internal to downhaul and has no stable API. It knows nothing of the IR.

#![warn(missing_docs)]

#[cfg(target_endian = "big")]
compile_error!("tensor data is little-endian and is used in place");

#[cfg(feature = "ndarray")]
mod array;
mod bytes;
mod call;
mod claim;
mod file;
mod float;
mod summary;
mod tensor;
mod types;

pub use bytes::{AllocError, Bytes, BytesMut};
pub use call::{
    Buffer, BufferType, CallError, CallResult, CallSite, Config, CustomCall, Handler, Handlers,
    Keys,
};
pub use claim::Claim;
pub use file::{
    FileError, is_same_file, map_file, map_file_lazily, read_each_tensor, read_tensors,
    write_atomically, write_tensors,
};
pub use float::FloatFormat;
pub use tensor::{Tensor, TensorError, validate};
pub use types::{Element, ElementType, TensorType};
