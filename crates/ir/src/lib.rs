//! An MLIR-compatible IR. Internal to downhaul: there is no stable API.
//!
//! A [`Module`] owns arenas of ops, values, blocks and regions. Code reads it through borrowed
//! views ([`Op`], [`Value`], [`Block`], [`Region`]) and extends it through a [`Builder`], which
//! deals in plain ids. Ops are declared with [`op!`]; this crate knows no dialect but `builtin`.

// Lets `op!` name this crate from inside it.
extern crate self as downhaul_ir;

pub mod affine;
pub mod attr;
mod builder;
pub mod builtin;
pub mod bytecode;
mod copy;
pub mod decl;
mod diagnostic;
mod entity;
mod extension;
pub mod extent;
mod fingerprint;
mod intern;
mod location;
pub mod lower;
mod module;
pub mod rewrite;
pub mod text;
mod types;
mod uses;
mod verify;
mod view;

pub use attr::{Attr, Dense, NamedAttr};
pub use builder::{Builder, OpState};
pub use copy::Mapping;
pub use decl::{Check, Dialect, OpDef, OpView, Registry, Traits, TypeRule};
pub use diagnostic::{Diagnostic, Diagnostics, Severity, closest, listed};
pub use downhaul_macros::op;
pub use entity::{BlockId, Id, IdMap, IdVec, OpId, RegionId, ValueId};
pub use extension::Extension;
pub use extent::{Extent, Extents};
pub use intern::intern;
pub use location::{Location, Origin, OriginId, Source};
pub use module::Module;
pub use types::{DYNAMIC, Shape, Signedness, Type, TypeKind, Types};
pub use uses::Uses;
pub use verify::{FurtherCheck, Verified, verify};
pub use view::{Block, Op, Region, Value, ValueList, Values};
