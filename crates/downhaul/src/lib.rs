//! Checks, compiles and runs StableHLO programs on the CPU.
//!
//! A [`Module`] is a program that has been read and verified. Compiling it gives an [`Executable`],
//! which maps input [`Tensor`]s to output tensors.
//!
//! ```
//! # #[cfg(feature = "compiler")] {
//! use downhaul::{Module, Options, Tensor};
//!
//! let module = Module::parse(
//!     "func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
//!        %y = stablehlo.multiply %x, %x : tensor<3xf32>
//!        return %y : tensor<3xf32>
//!      }",
//! )?;
//! let square = module.compile(&Options::new())?;
//! let outputs = square.run(&[Tensor::from_slice([3], &[1.0f32, 2.0, 3.0])?])?;
//! assert_eq!(outputs[0].as_slice::<f32>().unwrap(), [1.0, 4.0, 9.0]);
//! # }
//! # Ok::<(), downhaul::Error>(())
//! ```
//!
//! A [`CompiledProgram`] can be saved, and loaded where there is neither a compiler nor LLVM.
//!
//! | Feature | Adds |
//! |---|---|
//! | none | loading and running compiled programs, and tensor files |
//! | `compiler` | [`Module`], [`Polymorphic`] and [`graph`] |
//! | `cli` | the command, and with it `compiler` |
//! | `linalg` | the `lapack_*_ffi` custom calls, which JAX makes of `jnp.linalg` |
//! | `ndarray` | `TryFrom` between tensors and its arrays |
//!
//! All but `ndarray` are on by default.

#![warn(missing_docs)]

// A program is read, then compiled, and then run or saved: a folder for each.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "compiler")]
mod compile;
mod cpu;
mod error;
mod options;
#[cfg(feature = "compiler")]
mod read;
mod run;
mod saved;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod trace;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod xla;

#[cfg(feature = "compiler")]
pub use compile::Polymorphic;
pub use cpu::Cpu;
pub use downhaul_calls::{Buffer, CallResult, Config, CustomCall};
#[cfg(feature = "compiler")]
#[doc(hidden)]
pub use downhaul_compiler::signature::{Cache, Growth};
pub use downhaul_files::{FileError, read_each_tensor, read_tensors, write_tensors};
pub use downhaul_tensor::{
    AllocError, Bytes, Element, ElementType, FloatFormat, Tensor, TensorError, TensorType,
};
pub use error::{Diagnostic, Error, Result, Severity};
pub use options::{CodeGenerator, Engine, Options};
#[cfg(feature = "compiler")]
pub use read::{Module, graph};
pub use run::{Executable, Parameter, Signature};
pub use saved::CompiledProgram;

/// The version of this crate.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
