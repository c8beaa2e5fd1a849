//! Converts operator graphs and ONNX models to StableHLO. Internal to downhaul: there is no stable
//! API, apart from what the `downhaul` crate exports again.
//!
//! Three front ends make a [`Graph`]: its own methods, [`json`] and [`onnx`]. [`convert`] orders
//! the nodes and hands each to its converter in the [`Registry`]. Converters are written with the
//! arrays of `downhaul_builder`, whose every op `emit` checks, and share the layers in `nn`.
//!
//! Nothing is ever skipped: a node, operand or parameter that no converter used is an error.

mod bookkeeping;
mod compound;
mod convert;
mod emit;
mod encoding;
mod error;
mod graph;
pub mod jax_export;
pub mod json;
mod nn;
pub mod onnx;
mod registry;
mod vocabulary;

pub use convert::{Call, Converted, Settings, convert};
pub use emit::externalize;
pub use encoding::wide_encoding;
pub use error::{Fault, ImportError, Problem};
pub use graph::{Graph, Node, Param, Port};
pub use registry::{NameTaken, Registry};
