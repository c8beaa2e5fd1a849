//! The way from StableHLO to loops.

use std::sync::Arc;

use downhaul_ir::lower::Watch;
use downhaul_ir::{Diagnostics, Module, Verified};

use crate::rules::{Matcher, first_of};
use crate::signature::Compiled;
use crate::specialize::{Known, specialize};
use crate::{
    Optimization, Options, checkpoint, classify, fuse, generate, internal, legalize, partition,
    place, schedule, simplify, tune,
};

/// The stages before lowering, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Specialize,
    Partition,
    Legalize,
    Simplify,
    Tune,
    Classify,
    Fuse,
    Schedule,
    Place,
    Generate,
}

/// Compiles a program, or the output of an earlier stage, up to and including the stage `last`.
/// After [`Stage::Generate`], the module is ready for [`lower`](crate::lower) and holds a
/// [`Manifest`](crate::Manifest).
pub fn compile(
    program: &Arc<Verified>,
    known: Known<'_>,
    last: Stage,
    options: &Options,
    watch: Watch<'_>,
) -> Result<Compiled, Diagnostics> {
    let done = checkpoint::stage(program).filter(|&stage| stage > Stage::Specialize);
    let Compiled { mut signature, mut module } = match done {
        Some(stage) => checkpoint::resume(program, known, stage)?,
        None => specialized(program, known)?,
    };
    // What a user may have edited is safe only if all that is made of it verifies too.
    let watch = Watch { verify_each: watch.verify_each || done >= Some(Stage::Fuse), ..watch };
    for stage in Stage::after(done).filter(|&stage| stage <= last) {
        match stage {
            Stage::Specialize => {}
            Stage::Partition => {
                let whole = Compiled { signature, module };
                Compiled { signature, module } = partition(whole, known.takes_parts)?;
            }
            Stage::Legalize => module = legalize::legalize(module, &signature.name, options)?,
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

fn specialized(program: &Arc<Verified>, known: Known<'_>) -> Result<Compiled, Diagnostics> {
    let entry = specialize(program, known)?;
    Ok(Compiled { signature: entry.signature()?, module: Module::clone(entry.module()) })
}

/// What keeps the ops that `tune` builds legal and simple.
fn rules_before_tune(options: &Options) -> Matcher {
    first_of([Box::new(legalize::plain_rule), simplify::local_rules(options)])
}

impl Stage {
    pub const ALL: [Self; 10] = [
        Self::Specialize,
        Self::Partition,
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

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|stage| stage.name() == name)
    }

    /// The stages that the output of `done` has before it. As long as it is StableHLO, `legalize`
    /// and `classify` run again: they change only what a user has edited.
    pub fn after(done: Option<Self>) -> impl Iterator<Item = Self> {
        let is_repeated = move |stage| {
            [Self::Legalize, Self::Classify].contains(&stage) && done < Some(Self::Fuse)
        };
        Self::ALL.into_iter().filter(move |&stage| Some(stage) > done || is_repeated(stage))
    }

    /// The choices of this stage that can be switched off.
    pub fn optimizations(self) -> Vec<Optimization> {
        match self {
            Self::Simplify => simplify::optimizations(),
            Self::Tune => tune::optimizations(),
            Self::Fuse => fuse::OPTIMIZATIONS.to_vec(),
            Self::Schedule => schedule::OPTIMIZATIONS.to_vec(),
            Self::Generate => vec![generate::INLINE_KERNELS, generate::SCALARS_IN_REGISTERS],
            _ => Vec::new(),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Specialize => "specialize",
            Self::Partition => "partition",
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
