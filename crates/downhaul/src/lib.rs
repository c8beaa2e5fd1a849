//! Checks, compiles and runs StableHLO programs on the CPU.
//!
//! A [`Module`] is a program that has been read and verified. Compiling it gives an [`Executable`],
//! which maps input [`Tensor`]s to output tensors.
//!
//! ```
//! use downhaul::{Engine, Module, Options, Tensor};
//!
//! let module = Module::parse(
//!     "func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
//!        %y = stablehlo.multiply %x, %x : tensor<3xf32>
//!        return %y : tensor<3xf32>
//!      }",
//! )?;
//! let square = module.compile(&Options::new().engine(Engine::Reference))?;
//! let outputs = square.run(&[Tensor::from_slice([3], &[1.0f32, 2.0, 3.0])?])?;
//! assert_eq!(outputs[0].as_slice::<f32>().unwrap(), [1.0, 4.0, 9.0]);
//! # Ok::<(), downhaul::Error>(())
//! ```

#![warn(missing_docs)]

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod engine;
mod entry;
mod error;
mod executable;
mod flatten;
pub mod graph;
mod lower;
mod module;
mod native;
mod options;
mod signature;
mod weights;

pub use downhaul_tensor::{
    AllocError, Buffer, Bytes, CallResult, Config, CustomCall, Element, ElementType, FileError,
    FloatFormat, Tensor, TensorError, TensorType, read_tensors, write_tensors,
};
pub use error::{Diagnostic, Error, Result, Severity};
pub use executable::Executable;
pub use module::Module;
pub use options::{Engine, Options};
pub use signature::{Parameter, Signature};
