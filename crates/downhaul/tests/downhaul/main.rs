//! Tests of the command line and the library, as their users see them.

mod bytecode;
mod command;
mod compiled;
mod custom_calls;
mod data;
mod devices;
mod explain;
mod families;
mod files;
mod generated;
mod import;
mod internal_ops;
#[cfg(feature = "linalg")]
mod lapack;
mod layout;
mod library;
mod limits;
mod native;
mod op_reference;
mod open_kernels;
mod open_programs;
mod overwriting;
mod random;
mod rounding;
mod scalar_ops;
mod semantics;
mod size_checks;
mod stages;
mod streams;
mod switches;
mod wrong_numbers;
