//! The stages from StableHLO to the llvm dialect, a folder for each. Internal to downhaul: there
//! is no stable API.
//!
//! Each stage takes a valid module and gives one that prints, parses back and verifies.

mod analysis;
mod build;
pub mod checkpoint;
pub mod classify;
mod cost;
pub mod explain;
mod formula;
mod fuse;
mod generate;
pub mod hoist;
pub mod internal;
mod legalize;
pub mod lower;
mod manifest;
mod nests;
mod options;
mod partition;
mod pipeline;
mod place;
mod routines;
mod rules;
mod scalars;
mod schedule;
pub mod signature;
mod simplify;
pub mod specialize;
mod switches;
mod tune;

pub use self::manifest::Manifest;
pub use self::options::{Optimization, Options};
pub use self::partition::partition;
pub use self::pipeline::{Stage, compile};
pub use self::signature::Compiled;
pub use self::switches::{Switch, switches};

/// The name of a generated module's entry function.
pub const ENTRY: &str = "downhaul_main";
