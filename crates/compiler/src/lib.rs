//! The stages from StableHLO to the llvm dialect, a folder for each. Internal to downhaul: there
//! is no stable API.
//!
//! Each stage takes a valid module and gives one that prints, parses back and verifies.

pub mod classify;
mod constants;
mod cost;
pub mod explain;
mod formula;
mod fuse;
mod generate;
pub mod internal;
pub mod lower;
mod manifest;
mod place;
mod prepare;
pub mod refine;
pub mod unshard;

use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::Reshape;
use downhaul_ir::lower::Watch;
use downhaul_ir::{Diagnostics, Module, Value};

use self::classify::Cores;
pub use self::manifest::Manifest;

/// The name of a generated module's entry function.
pub const ENTRY: &str = "downhaul_main";

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The size of the target's vector registers.
    pub vector_bytes: usize,
    /// Whether the target has a fused multiply-add.
    pub has_multiply_add: bool,
    /// Whether vector work runs on the tiles of the contractions next to it.
    pub pipelines: bool,
    /// Whether the target multiplies `bf16` faster in pairs than as `f32`.
    pub pairs_bf16: bool,
    /// Whether each launch lists the ops that it computes, which only [`explain`] reads.
    pub lists_sources: bool,
    /// Whether a scatter drops all of a window that is partly out of bounds.
    pub whole_windows: bool,
    /// The custom call targets that will have handlers.
    pub targets: Vec<String>,
}

/// The stages before lowering, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Prepare,
    Classify,
    Fuse,
    Place,
    Generate,
}

/// Compiles a function of a valid module, up to and including the stage `last`. After
/// [`Stage::Generate`], the module is ready for [`lower`] and holds a [`Manifest`].
pub fn compile(
    function: Func<'_>,
    last: Stage,
    options: &Options,
    watch: Watch<'_>,
) -> Result<Module, Diagnostics> {
    let (mut module, mut cores) = (prepare::prepare(function, options)?, Cores::default());
    for stage in Stage::ALL.into_iter().filter(|&stage| stage <= last) {
        match stage {
            Stage::Prepare => {}
            Stage::Classify => cores = classify::classify(&mut module),
            Stage::Fuse => module = fuse::fuse(&module, &cores, options),
            Stage::Place => module = place::place(&module),
            Stage::Generate => module = generate::generate(&module, options),
        }
        watch.after_pass(stage.name(), &module)?;
    }
    if last == Stage::Classify {
        cores.stamp(&mut module);
    }
    Ok(module)
}

impl Stage {
    pub const ALL: [Self; 5] =
        [Self::Prepare, Self::Classify, Self::Fuse, Self::Place, Self::Generate];

    pub fn name(self) -> &'static str {
        match self {
            Self::Prepare => "prepare",
            Self::Classify => "classify",
            Self::Fuse => "fuse",
            Self::Place => "place",
            Self::Generate => "generate",
        }
    }
}

impl Options {
    /// How many 32-bit elements fill a register.
    fn lanes(&self) -> i64 {
        self.vector_bytes as i64 / 4
    }
}

/// The range `start..end` along each axis.
type Bounds = Vec<(i64, i64)>;

/// The one function of a module between `prepare` and `generate`.
fn entry_of(module: &Module) -> Func<'_> {
    module.body().ops().rev().find_map(|op| op.get()).expect("`prepare` leaves one function")
}

/// The value whose memory holds `value`: reshaping moves nothing.
fn holder(mut value: Value<'_>) -> Value<'_> {
    while let Some(reshape) = value.producer::<Reshape>() {
        value = reshape.operand();
    }
    value
}

/// The axes below `rank` that none of `lists` names, in order.
fn other_axes(rank: usize, lists: &[&[i64]]) -> Vec<i64> {
    (0..rank as i64).filter(|axis| !lists.iter().any(|list| list.contains(axis))).collect()
}
