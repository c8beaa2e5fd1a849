//! Element types, host tensors and their memory.
//!
//! This crate is internal to downhaul and has no stable API. It knows nothing of the IR.

#![warn(missing_docs)]

#[cfg(target_endian = "big")]
compile_error!("tensor data is little-endian and is used in place");

#[cfg(feature = "ndarray")]
mod array;
mod bytes;
mod claim;
mod float;
mod recycle;
mod strided;
mod summary;
mod tensor;
mod tiling;
mod types;
mod weights;

pub use bytes::{AllocError, Bytes, BytesMut, prefer_huge_pages};
pub use claim::Claim;
pub use float::FloatFormat;
pub use strided::Strided;
pub use tensor::{Tensor, TensorError, validate};
pub use tiling::Tiling;
pub use types::{Element, ElementType, TensorType};
pub use weights::{Offered, WeightError, Weights};
