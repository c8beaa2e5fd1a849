//! The native engine: the compiler's stages, LLVM and the runtime, joined end to end.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, mem, thread};

use downhaul_compiler::{self as compiler, Manifest, Stage, lower};
use downhaul_ir as ir;
use downhaul_ir::lower::Watch;
use downhaul_llvm::{Llvm, Target};
use downhaul_reference::Settings;
use downhaul_runtime::{self as runtime, Guard, Isa, Loaded, Pool, Routine, RunError, Subnormals};
use downhaul_tensor::Bytes;
use smallvec::SmallVec;

use crate::engine::Program;
use crate::entry::Entry;
use crate::{Error, Result, Tensor};

/// Caps the instruction set, of generated code and of the library alike.
const ISA_VARIABLE: &str = "DOWNHAUL_ISA";
/// With the value `off`, keeps matrix products and the vector work around them apart.
const PIPELINES_VARIABLE: &str = "DOWNHAUL_PIPELINES";

pub(crate) struct Native {
    code: Loaded,
    constants: Vec<Bytes>,
    handovers: Vec<[usize; 2]>,
    pool: Arc<Pool>,
    /// The text that a failed call points into. It may be huge, so it is kept only if one can fail.
    source: Option<Arc<ir::Source>>,
}

/// The processor to compile for.
pub(crate) struct Machine {
    isa: Isa,
    pub target: Target,
}

impl Native {
    pub fn compile(entry: &Entry, threads: Option<NonZeroUsize>) -> Result<Self> {
        let (machine, threads) =
            (Machine::chosen()?, threads.map_or_else(Pool::default_threads, NonZeroUsize::get));
        static IS_FIRST: AtomicBool = AtomicBool::new(true);
        let is_lowered = AtomicBool::new(false);
        thread::scope(|scope| {
            // Starting LLVM takes as long as all our own stages do on a small program. What fails
            // here fails again below, and is reported there.
            if threads > 1 && IS_FIRST.swap(false, Relaxed) {
                scope.spawn(|| match Llvm::load() {
                    Ok(llvm) if !is_lowered.load(Relaxed) => drop(llvm.warm_up(&machine.target)),
                    _ => {}
                });
            }
            let lowered = machine.lower(entry);
            is_lowered.store(true, Relaxed);
            let (module, manifest) = lowered?;
            Self::load(&module, manifest, &machine, threads, &entry.settings)
        })
    }

    /// Generates and links the code of a module of the llvm dialect.
    pub fn load(
        module: &ir::Verified,
        manifest: Manifest,
        machine: &Machine,
        threads: usize,
        settings: &Settings,
    ) -> Result<Self> {
        let may_fail = manifest.routines.iter().any(|it| matches!(it, Routine::Custom(_)));
        let program = runtime::Program {
            objects: llvm()?.objects(module, &machine.target, threads).map_err(llvm_error)?,
            entry: compiler::ENTRY.into(),
            routines: manifest.routines,
            arena_bytes: manifest.arena_bytes,
            subnormals: if settings.flush_subnormals {
                Subnormals::Flushed
            } else {
                Subnormals::Kept
            },
        };
        let code = Loaded::new(&program, machine.isa, &settings.handlers)
            .map_err(|it| Error::new("load", it.to_string()))?;
        let constants =
            manifest.constants.iter().map(|dense| Ok(dense.to_tensor()?.data().clone()));
        let constants =
            constants.collect::<Result<_, String>>().map_err(|it| Error::new("memory", it))?;
        Ok(Self {
            code,
            constants,
            handovers: manifest.handovers,
            pool: Pool::shared(threads),
            source: may_fail.then(|| module.source().clone()),
        })
    }

    fn explain(&self, failure: RunError) -> Error {
        let RunError::Call { offset, cause } = failure else {
            return Error::new("run", failure.to_string());
        };
        let error = ir::Diagnostic {
            notes: cause.notes,
            ..ir::Diagnostic::error(cause.code, cause.message)
        };
        match self.source.as_ref().zip(offset) {
            Some((source, offset)) => error.at(source, offset as usize).into(),
            None => error.into(),
        }
    }

    /// What the library's routines hold during a run, besides the arena.
    #[cfg(feature = "cli")]
    pub fn scratch_bytes(&self) -> usize {
        self.code.library().scratch_bytes(self.pool.threads())
    }
}

impl Program for Native {
    fn run(&self, inputs: &[Tensor], outputs: &mut [Tensor]) -> Result<()> {
        self.call(inputs, outputs, &[])
    }

    fn run_reusing(&self, inputs: &mut [Tensor], outputs: &mut [Tensor]) -> Result<()> {
        let mut handovers = SmallVec::<[_; 64]>::from_slice(&self.handovers);
        handovers.retain(|&mut [input, output]| {
            inputs[input].is_exclusive() && inputs[input].ty() == outputs[output].ty()
        });
        for &[input, output] in &handovers {
            mem::swap(&mut inputs[input], &mut outputs[output]);
        }
        self.call(inputs, outputs, &handovers)
    }
}

impl Native {
    /// For each of `handovers`, the output already holds the input's value.
    #[allow(unsafe_code)]
    fn call(
        &self,
        inputs: &[Tensor],
        outputs: &mut [Tensor],
        handovers: &[[usize; 2]],
    ) -> Result<()> {
        let mut buffers: SmallVec<[*mut u8; 256]> =
            inputs.iter().map(|it| it.bytes().as_ptr().cast_mut()).collect();
        buffers.extend(outputs.iter_mut().map(|it| it.bytes_mut().as_mut_ptr()));
        buffers.extend(self.constants.iter().map(|it| it.as_ptr().cast_mut()));
        for &[input, output] in handovers {
            buffers[input] = buffers[inputs.len() + output];
        }
        // SAFETY: the code was compiled for buffers of these types in this order, and writes only
        // to the outputs, which are borrowed exclusively.
        unsafe {
            match Guard::chosen() {
                None => self.code.run(&self.pool, &buffers),
                Some(guard) => {
                    let data =
                        inputs.iter().chain(&*outputs).map(Tensor::data).chain(&self.constants);
                    let lengths = Vec::from_iter(data.map(|it| it.len()));
                    let written = inputs.len()..inputs.len() + outputs.len();
                    guard.run(&self.code, &self.pool, &buffers, &lengths, written)
                }
            }
        }
        .map_err(|it| self.explain(it))
    }
}

impl Machine {
    /// This processor, within any cap that the environment sets.
    pub fn chosen() -> Result<Self> {
        let Some(name) = env::var_os(ISA_VARIABLE) else {
            return Ok(Self { isa: Isa::host(), target: Target::Host });
        };
        let isa = name.to_string_lossy().parse::<Isa>();
        let isa = isa.map_err(|problem| Error::new("isa", format!("{ISA_VARIABLE}: {problem}")))?;
        let target = match isa {
            Isa::Portable => Target::baseline(),
            Isa::Neon => Target::Neon,
            Isa::Avx2 => Target::Avx2,
            Isa::Avx512 => Target::Avx512,
        };
        Ok(Self { isa, target })
    }

    pub fn options(&self, entry: &Entry) -> compiler::Options {
        let pipelines = env::var_os(PIPELINES_VARIABLE).is_none_or(|value| value != "off");
        compiler::Options {
            vector_bytes: self.isa.vector_bytes(),
            pipelines,
            lists_sources: false,
            whole_windows: entry.settings.whole_windows,
            targets: entry.settings.handlers.targets().map(String::from).collect(),
        }
    }

    /// Runs the compiler's stages up to `last`.
    pub fn compile(&self, entry: &Entry, last: Stage, watch: Watch<'_>) -> Result<ir::Module> {
        Ok(compiler::compile(entry.function(), last, &self.options(entry), watch)?)
    }

    /// The entry function as a verified module of the llvm dialect.
    pub fn lower(&self, entry: &Entry) -> Result<(ir::Verified, Manifest)> {
        // Builds with assertions hold every stage to its contract.
        let watch = Watch { verify_each: cfg!(debug_assertions), after: None };
        let mut module = self.compile(entry, Stage::Generate, watch)?;
        let manifest = Manifest::take(&mut module);
        Ok((ir::verify(lower::to(&module, &["llvm"])?)?, manifest))
    }
}

pub(crate) fn llvm() -> Result<&'static Llvm> {
    Llvm::load().map_err(llvm_error)
}

pub(crate) fn llvm_error(error: downhaul_llvm::Error) -> Error {
    Error::new("llvm", error.to_string())
}
