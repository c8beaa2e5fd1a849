//! The way from StableHLO to loops.

use std::sync::Arc;

use downhaul_ir::lower::Watch;
use downhaul_ir::{Diagnostics, Module, Verified};

use crate::rules::{Matcher, first_of};
use crate::specialize::{Known, Signature, specialize};
use crate::{
    Optimization, Options, classify, fuse, generate, internal, legalize, place, schedule, simplify,
    tune,
};

/// The stages before lowering, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Specialize,
    Legalize,
    Simplify,
    Tune,
    Classify,
    Fuse,
    Schedule,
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
    let mut module = legalize::legalize(entry.function(), options)?;
    for stage in Stage::ALL.into_iter().filter(|stage| (Stage::Legalize..=last).contains(stage)) {
        match stage {
            Stage::Specialize | Stage::Legalize => {}
            Stage::Simplify => simplify::simplify(&mut module, options),
            Stage::Tune => module = tune::tune(module, options, &mut rules_before_tune(options)),
            Stage::Classify => classify::split(&mut module)?,
            Stage::Fuse => module = fuse::fuse(&module, options),
            Stage::Schedule => module = schedule::schedule(&module, options),
            Stage::Place => module = place::place(&module),
            Stage::Generate => module = generate::generate(&module, options),
        }
        watch.after_pass(stage.name(), &module)?;
        if watch.verify_each {
            internal::verify_after(stage, &module)?;
        }
    }
    Ok(Compiled { signature, module })
}

/// What keeps the ops that `tune` builds legal and simple.
fn rules_before_tune(options: &Options) -> Matcher {
    first_of([Box::new(legalize::plain_rule), simplify::local_rules(options)])
}

impl Stage {
    pub const ALL: [Self; 9] = [
        Self::Specialize,
        Self::Legalize,
        Self::Simplify,
        Self::Tune,
        Self::Classify,
        Self::Fuse,
        Self::Schedule,
        Self::Place,
        Self::Generate,
    ];

    /// A name for `legalize`, `simplify` and `tune` together, which end with the last.
    pub const PREPARE: (&str, Self) = ("prepare", Self::Tune);

    /// The choices of this stage that can be switched off.
    pub fn optimizations(self) -> Vec<Optimization> {
        match self {
            Self::Simplify => simplify::optimizations(),
            Self::Tune => tune::optimizations(),
            Self::Fuse => fuse::OPTIMIZATIONS.to_vec(),
            Self::Schedule => schedule::OPTIMIZATIONS.to_vec(),
            _ => Vec::new(),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Specialize => "specialize",
            Self::Legalize => "legalize",
            Self::Simplify => "simplify",
            Self::Tune => "tune",
            Self::Classify => "classify",
            Self::Fuse => "fuse",
            Self::Schedule => "schedule",
            Self::Place => "place",
            Self::Generate => "generate",
        }
    }
}
