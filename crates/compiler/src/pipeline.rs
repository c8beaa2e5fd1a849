//! The way from StableHLO to loops.

use std::sync::Arc;

use downhaul_ir::lower::Watch;
use downhaul_ir::{Diagnostics, Module, Verified};

use crate::classify::{self, Cores};
use crate::specialize::{Known, Signature, specialize};
use crate::{Options, fuse, generate, place, prepare};

/// The stages before lowering, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Specialize,
    Prepare,
    Classify,
    Fuse,
    Place,
    Generate,
}

/// What the stages have made of a program, and how it is called.
pub struct Compiled {
    pub signature: Signature,
    pub module: Module,
}

/// Compiles a program, up to and including the stage `last`. After
/// [`Stage::Generate`], the module is ready for [`lower`](crate::lower) and holds a [`Manifest`](crate::Manifest).
pub fn compile(
    program: &Arc<Verified>,
    known: Known<'_>,
    last: Stage,
    options: &Options,
    watch: Watch<'_>,
) -> Result<Compiled, Diagnostics> {
    let entry = specialize(program, known)?;
    let signature = entry.signature()?;
    watch.after_pass(Stage::Specialize.name(), entry.module())?;
    if last == Stage::Specialize {
        return Ok(Compiled { signature, module: Module::clone(entry.module()) });
    }
    let (mut module, mut cores) = (prepare::prepare(entry.function(), options)?, Cores::default());
    for stage in Stage::ALL.into_iter().filter(|stage| (Stage::Prepare..=last).contains(stage)) {
        match stage {
            Stage::Specialize | Stage::Prepare => {}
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
    Ok(Compiled { signature, module })
}

impl Stage {
    pub const ALL: [Self; 6] =
        [Self::Specialize, Self::Prepare, Self::Classify, Self::Fuse, Self::Place, Self::Generate];

    pub fn name(self) -> &'static str {
        match self {
            Self::Specialize => "specialize",
            Self::Prepare => "prepare",
            Self::Classify => "classify",
            Self::Fuse => "fuse",
            Self::Place => "place",
            Self::Generate => "generate",
        }
    }
}
