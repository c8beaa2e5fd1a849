//! The way from StableHLO to loops.

use downhaul_dialects::func::Func;
use downhaul_ir::lower::Watch;
use downhaul_ir::{Diagnostics, Module};

use crate::classify::{self, Cores};
use crate::{Options, fuse, generate, place, prepare};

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
/// [`Stage::Generate`], the module is ready for [`lower`](crate::lower) and holds a [`Manifest`](crate::Manifest).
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
