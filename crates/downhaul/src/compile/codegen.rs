//! The compiler's stages and a code generator, joined end to end for one target.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use downhaul_compiler::signature::Signature;
use downhaul_compiler::specialize::Known;
use downhaul_compiler::{self as compiler, Compiled, Manifest, Stage, checkpoint, lower};
use downhaul_ir as ir;
use downhaul_ir::lower::Watch;
use downhaul_llvm::Llvm;
use downhaul_runtime::{self as runtime, Routine, Subnormals};
use downhaul_target::Target;

use super::generator;
use crate::run::{Code, Native};
use crate::{CodeGenerator, Error, Module, Options, Result};

/// A module of the llvm dialect, and what its code needs beside it.
pub(crate) struct Lowered {
    pub module: ir::Verified,
    pub manifest: Manifest,
    pub target: Target,
}

/// Runs all of the compiler. If LLVM is in use it starts meanwhile, and `then` need not wait for it.
pub(crate) fn with_lowered<T>(
    program: &Module,
    known: Known<'_>,
    target: Target,
    options: &Options,
    then: impl FnOnce(Signature, Lowered) -> Result<T>,
) -> Result<T> {
    static IS_FIRST: AtomicBool = AtomicBool::new(true);
    check_stage(program, options)?;
    let choices = options.for_compiler(program, target)?;
    let uses_llvm = options.generator_for(&target)? == CodeGenerator::Llvm;
    let is_lowered = AtomicBool::new(false);
    thread::scope(|scope| {
        // Starting LLVM takes as long as all our own stages do on a small program. What fails
        // here fails again later, and is reported there.
        if uses_llvm && choices.threads > 1 && IS_FIRST.swap(false, Relaxed) {
            scope.spawn(|| Llvm::load()?.warm_up(&target, || !is_lowered.load(Relaxed)));
        }
        let outcome = run_stages(program, known, &choices);
        is_lowered.store(true, Relaxed);
        outcome.and_then(|(signature, lowered)| then(signature, lowered))
    })
}

/// Refuses what the options ask too late of a stage's output, and code that nothing can vouch for.
fn check_stage(program: &Module, options: &Options) -> Result<()> {
    let done = checkpoint::stage(&program.ir);
    if done >= Some(Stage::Legalize) && options.whole_windows.is_some() {
        return Err(Error::new("stage", "`legalize` has already fixed how scatters treat windows"));
    }
    if done == Some(Stage::Generate) && !options.trusts_code {
        let message = "the output of `generate` is code that may touch any memory";
        return Err(Error::noted("stage", message, "only the command line runs it"));
    }
    if done > Some(Stage::Specialize)
        && !options.trusts_code
        && checkpoint::has_open_sizes(&program.ir)
    {
        let message = "past `specialize`, nothing proves that open sizes agree";
        return Err(Error::noted("stage", message, "only the command line runs such output"));
    }
    Ok(())
}

fn run_stages(
    program: &Module,
    known: Known<'_>,
    options: &compiler::Options,
) -> Result<(Signature, Lowered)> {
    // Builds with assertions hold every stage to its contract.
    let watch = Watch { verify_each: cfg!(debug_assertions), after: None };
    let Compiled { signature, module } =
        compiler::compile(&program.ir, known, Stage::Generate, options, watch)?;
    Ok((signature, Lowered::new(module, options.target)?))
}

impl Lowered {
    /// Lowers what [`Stage::Generate`] has left.
    pub fn new(generated: ir::Module, target: Target) -> Result<Self> {
        let manifest = Manifest::of(&generated);
        Ok(Self { module: ir::verify(lower::to(&generated, &["llvm"])?)?, manifest, target })
    }

    /// Its machine code, cut as for `shares` threads.
    pub fn emit(self, options: &Options, shares: usize) -> Result<Code> {
        let Self { module, manifest, target } = self;
        let program = runtime::Program {
            objects: generator::objects(&module, &target, options, shares)?,
            entry: compiler::ENTRY.into(),
            routines: manifest.routines,
            arena_bytes: manifest.arena_bytes,
            subnormals: match options.flush_subnormals {
                true => Subnormals::Flushed,
                false => Subnormals::Kept,
            },
            sizes: manifest.sizes,
        };
        let constants = manifest.constants.iter().map(|dense| {
            dense.to_tensor()?.data().settled().map_err(|problem| problem.to_string())
        });
        let constants = constants.collect::<Result<_, String>>();
        let constants = constants.map_err(|problem| Error::new("memory", problem))?;
        Ok(Code { program, constants, handovers: manifest.handovers })
    }

    /// The text that a failed call would point into, if the program has any.
    pub fn source_of_failures(&self) -> Option<Arc<ir::Source>> {
        let is_custom = |routine: &Routine| matches!(routine.inner(), Routine::Custom(_));
        self.manifest.routines.iter().any(is_custom).then(|| self.module.source().clone())
    }

    /// Generates its machine code, and links that into this process.
    pub fn load(self, options: &Options) -> Result<Native> {
        let (source, target) = (self.source_of_failures(), self.target);
        let code = self.emit(options, options.thread_count())?;
        let mut native = Native::link(&code, Vec::new(), target, options)?;
        native.source = source;
        Ok(native)
    }
}
