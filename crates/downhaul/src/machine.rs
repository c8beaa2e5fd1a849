//! The compiler's stages and LLVM, joined end to end for one kind of processor.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, thread};

use downhaul_compiler::{self as compiler, Manifest, Stage, lower};
use downhaul_ir as ir;
use downhaul_ir::lower::Watch;
use downhaul_llvm::{Llvm, Target};
use downhaul_runtime::{self as runtime, Isa, Routine, Subnormals};

use crate::cpu::capped_isa;
use crate::entry::Entry;
use crate::native::{Code, Native};
use crate::{Cpu, Error, Options, Result};

/// With the value `off`, keeps matrix products and the vector work around them apart.
const PIPELINES_VARIABLE: &str = "DOWNHAUL_PIPELINES";

/// The processor to compile for.
pub(crate) struct Machine {
    isa: Isa,
    pub target: Target,
}

impl Machine {
    /// This very processor, within any cap that the environment sets.
    pub fn chosen() -> Result<Self> {
        Ok(match capped_isa()? {
            Some(_) => Self::of(Cpu::host()?),
            None => Self { isa: Isa::host(), target: Target::Host },
        })
    }

    /// Any processor of a kind.
    pub fn of(cpu: Cpu) -> Self {
        let target = match cpu {
            Cpu::X86_64 => Target::X86_64,
            Cpu::X86_64V3 => Target::Avx2,
            Cpu::X86_64V4 => Target::Avx512,
            Cpu::Aarch64 => Target::Neon,
        };
        Self { isa: cpu.isa(), target }
    }

    /// Like [`Self::of`], provided that this processor is such a one.
    pub fn runnable(cpu: Cpu) -> Result<Self> {
        cpu.require().map(|_| Self::of(cpu))
    }

    pub fn options(&self, entry: &Entry) -> compiler::Options {
        let pipelines = env::var_os(PIPELINES_VARIABLE).is_none_or(|value| value != "off");
        compiler::Options {
            target: match self.target {
                Target::Host => downhaul_target::Target::host(),
                _ => downhaul_target::Target::any(self.isa),
            },
            disabled: if pipelines { Vec::new() } else { vec!["pipelines"] },
            lists_sources: false,
            whole_windows: entry.settings.whole_windows,
            handled: entry.settings.handlers.targets().map(String::from).collect(),
        }
    }

    /// Runs the compiler's stages up to `last`.
    pub fn compile(&self, entry: &Entry, last: Stage, watch: Watch<'_>) -> Result<ir::Module> {
        Ok(compiler::compile(entry.function(), last, &self.options(entry), watch)?)
    }

    /// Hands `then` the entry function as a verified module of the llvm dialect.
    pub fn lower<T>(
        &self,
        entry: &Entry,
        options: &Options,
        then: impl FnOnce(&ir::Verified, Manifest) -> Result<T>,
    ) -> Result<T> {
        static IS_FIRST: AtomicBool = AtomicBool::new(true);
        let is_lowered = AtomicBool::new(false);
        thread::scope(|scope| {
            // Starting LLVM takes as long as all our own stages do on a small program. What fails
            // here fails again later, and is reported there.
            if options.thread_count() > 1 && IS_FIRST.swap(false, Relaxed) {
                scope.spawn(|| match Llvm::load() {
                    Ok(llvm) if !is_lowered.load(Relaxed) => drop(llvm.warm_up(&self.target)),
                    _ => {}
                });
            }
            let lowered = self.run_stages(entry);
            is_lowered.store(true, Relaxed);
            let (module, manifest) = lowered?;
            then(&module, manifest)
        })
    }

    fn run_stages(&self, entry: &Entry) -> Result<(ir::Verified, Manifest)> {
        // Builds with assertions hold every stage to its contract.
        let watch = Watch { verify_each: cfg!(debug_assertions), after: None };
        let mut module = self.compile(entry, Stage::Generate, watch)?;
        let manifest = Manifest::take(&mut module);
        Ok((ir::verify(lower::to(&module, &["llvm"])?)?, manifest))
    }

    /// The code of a module of the llvm dialect, cut as for `shares` threads.
    pub fn emit(
        &self,
        module: &ir::Verified,
        manifest: Manifest,
        options: &Options,
        shares: usize,
    ) -> Result<Code> {
        let objects = llvm()?.objects_in(shares, module, &self.target, options.thread_count());
        let program = runtime::Program {
            objects: objects.map_err(llvm_error)?,
            entry: compiler::ENTRY.into(),
            routines: manifest.routines,
            arena_bytes: manifest.arena_bytes,
            subnormals: match options.flush_subnormals {
                true => Subnormals::Flushed,
                false => Subnormals::Kept,
            },
        };
        let constants =
            manifest.constants.iter().map(|dense| Ok(dense.to_tensor()?.data().clone()));
        let constants = constants.collect::<Result<_, String>>();
        let constants = constants.map_err(|problem| Error::new("memory", problem))?;
        Ok(Code { program, constants, handovers: manifest.handovers })
    }

    /// Generates the code of a module of the llvm dialect, and links it into this process.
    pub fn load(
        &self,
        module: &ir::Verified,
        manifest: Manifest,
        options: &Options,
    ) -> Result<Native> {
        let code = self.emit(module, manifest, options, options.thread_count())?;
        let mut native = Native::link(&code, Vec::new(), self.isa, options)?;
        let may_fail = code.program.routines.iter().any(|it| matches!(it, Routine::Custom(_)));
        native.source = may_fail.then(|| module.source().clone());
        Ok(native)
    }
}

pub(crate) fn llvm() -> Result<&'static Llvm> {
    Llvm::load().map_err(llvm_error)
}

pub(crate) fn llvm_error(error: downhaul_llvm::Error) -> Error {
    Error::new("llvm", error.to_string())
}
