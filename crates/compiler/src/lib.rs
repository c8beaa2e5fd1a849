//! The stages from StableHLO to the llvm dialect, a folder for each. Internal to downhaul: there
//! is no stable API.

pub mod lower;
