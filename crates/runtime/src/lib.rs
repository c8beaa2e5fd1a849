//! What a compiled program needs while it runs: a loader for its object code, a thread pool, an
//! arena, and the library of matrix products, sorts and Fourier transforms that it calls.
//!
//! This crate is internal to downhaul and has no stable API. It knows neither the IR nor LLVM: a
//! [`Program`] is object code and a list of [`Routine`]s. [`Loaded`] describes the calling
//! convention between the two.
//!
//! Results never depend on the number of threads, a run of sizes that are not new allocates
//! nothing, and no routine touches a byte outside its operands.

#![allow(unsafe_code)]

mod bulk;
mod contract;
mod devices;
mod error;
mod fourier;
mod guard;
mod kernels;
mod library;
mod loader;
mod memory;
mod open;
mod parts;
mod pool;
mod processor;
mod program;
mod routine;
mod run;
mod sharing;
mod simd;
mod sizes;
mod sort;
mod spares;
mod stopwatch;
mod subnormals;
mod targets;
#[cfg(test)]
mod testing;

pub use contract::{Entries, Matrix, PanelLayout, Strided, Update};
pub use devices::{DEVICE, Device, EXCHANGE, Exchange, MAX_DEVICES, Network, Party, Team};
pub use downhaul_target::{Isa, Target, UnknownIsa};
pub use error::{LoadError, RunError};
pub use guard::Guard;
pub use library::{Call, Library};
pub use pool::Pool;
pub use program::{Loaded, Program};
pub use routine::{
    Argsort, Axis, Blocks, CompareCallback, Contraction, Element, Epilogue, Fourier, Key, Operand,
    Pipeline, Prepacked, Routine, Signal, SortBy, Storage, TileCallback,
};
pub use run::{Caller, Context, Setting};
pub use sharing::Sharing;
pub use sizes::{Operation, Origin, Place, Relation, Section, SizeCheck, Sizes, Step, Symbol};
pub use stopwatch::recording_laps;
pub use subnormals::Subnormals;
pub use targets::{REQUIRE, builtin_targets};
