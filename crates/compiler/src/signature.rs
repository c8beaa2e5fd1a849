//! What the caller of an entry passes and gets back.

use downhaul_ir::Module;
use downhaul_tensor::{TensorType, Tiling};

/// What the stages have made of a program, and how it is called.
pub struct Compiled {
    pub signature: Signature,
    pub module: Module,
}

#[derive(Clone, Debug)]
pub struct Signature {
    /// Of the function.
    pub name: String,
    pub inputs: Vec<Parameter>,
    /// Those that were deferred. They are passed after the inputs.
    pub weights: Vec<Parameter>,
    pub outputs: Vec<Parameter>,
    pub caches: Vec<Cache>,
    pub devices: usize,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    /// An open dimension has the size 0 here.
    pub ty: TensorType,
    /// The name of each dimension that is open. Empty if none is.
    pub open: Vec<Option<String>>,
    /// Whether the caller has no further use for it.
    pub is_donated: bool,
    /// What each device has of it, unless that is all.
    pub tiling: Option<Tiling>,
}

/// An argument that the entry only makes longer, in room that its caller has to spare.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cache {
    /// The input and the output that hold it.
    pub data: [usize; 2],
    /// The input and the output whose first dimension is its length.
    pub length: [usize; 2],
    pub axis: usize,
    pub growth: Growth,
}

/// The most that a run adds to a cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Growth {
    Fixed(usize),
    SizeOf { input: usize, axis: usize },
}
