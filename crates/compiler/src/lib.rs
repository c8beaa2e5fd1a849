//! The stages from StableHLO to the llvm dialect, a folder for each. Internal to downhaul: there
//! is no stable API.
//!
//! Each stage takes a valid module and gives one that prints, parses back and verifies.

pub mod classify;
mod constants;
mod cost;
mod formula;
mod fuse;
mod generate;
pub mod lower;
mod manifest;
mod place;
mod prepare;

use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::Reshape;
use downhaul_ir::{Diagnostics, Module, Value};

pub use self::manifest::Manifest;

/// The name of a generated module's entry function.
pub const ENTRY: &str = "downhaul_main";

#[derive(Clone, Debug)]
pub struct Options {
    /// The size of the target's vector registers.
    pub vector_bytes: usize,
    /// Whether vector work runs on the tiles of the contractions next to it.
    pub pipelines: bool,
}

/// The stages before lowering, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Prepare,
    Classify,
    Fuse,
    Place,
    Generate,
}

/// Is shown the module after each stage.
pub type Observer<'a> = &'a mut dyn FnMut(Stage, &Module) -> Result<(), Diagnostics>;

/// Compiles the function `entry` of a valid module up to and including the stage `last`. After
/// [`Stage::Generate`], the module is ready for [`lower`] and holds a [`Manifest`].
pub fn compile(
    module: &Module,
    entry: &str,
    last: Stage,
    options: &Options,
    observe: Observer<'_>,
) -> Result<Module, Diagnostics> {
    let mut is_last = |stage, module: &Module| observe(stage, module).map(|()| stage == last);
    let mut module = prepare::prepare(module, entry)?;
    if is_last(Stage::Prepare, &module)? {
        return Ok(module);
    }
    let cores = classify::classify(&mut module);
    if last == Stage::Classify {
        cores.stamp(&mut module);
    }
    let stages: [(Stage, &dyn Fn(Module) -> Module); 4] = [
        (Stage::Classify, &|module| module),
        (Stage::Fuse, &|module| fuse::fuse(&module, &cores, options)),
        (Stage::Place, &|module| place::place(&module)),
        (Stage::Generate, &|module| generate::generate(&module, options)),
    ];
    for (stage, run) in stages {
        module = run(module);
        if is_last(stage, &module)? {
            break;
        }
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
