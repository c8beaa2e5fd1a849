//! From a module to something that runs: on either engine now, or natively somewhere else.

mod choices;
pub(crate) mod codegen;
mod disabled;
pub(crate) mod generator;
mod lower;
mod polymorphic;

use downhaul_compiler::signature::Cache;
use downhaul_compiler::specialize::{Known, specialize};
use downhaul_target::Target;

pub use self::polymorphic::Polymorphic;
use crate::run::Interpreted;
use crate::saved::WeightsAt;
use crate::{CompiledProgram, Cpu, Engine, Error, Executable, Module, Options, Result, cpu};

/// How many threads' worth of objects LLVM cuts a saved program into, so that its bytes do not depend
/// on how many there were.
const SAVED_SHARES: usize = 4;

impl Module {
    /// Prepares the entry function to be run in this process. Without
    /// [`input_types`](Options::input_types), its dynamic dimensions stay open.
    ///
    /// Fails if a weight is missing, or the engine cannot run some op.
    pub fn compile(&self, options: &Options) -> Result<Executable> {
        if options.engine == Engine::Reference {
            let entry = specialize(&self.ir, options.known())?;
            let (signature, interpreted) = Interpreted::new(&entry, options.for_reference(self))?;
            return Ok(Executable::interpreted(signature, interpreted));
        }
        Ok(self.compile_natively(options.known(), options)?.0)
    }

    /// For the Python package. The signature is that of a program whose [`Cache`]s have room.
    #[doc(hidden)]
    pub fn compile_appending(&self, options: &Options) -> Result<(Executable, Vec<Cache>)> {
        self.compile_natively(Known { caches_have_room: true, ..options.known() }, options)
    }

    fn compile_natively(
        &self,
        known: Known<'_>,
        options: &Options,
    ) -> Result<(Executable, Vec<Cache>)> {
        let target = match options.cpu {
            Some(cpu) => cpu.require().map(|_| cpu.target())?,
            None => cpu::default_target()?,
        };
        codegen::with_lowered(self, known, target, options, |mut signature, lowered| {
            let caches = std::mem::take(&mut signature.caches);
            Ok((Executable::native(signature.into(), lowered.load(options)?)?, caches))
        })
    }

    /// Compiles the entry function to be saved. The same program and options give the same bytes.
    ///
    /// If the options have weights, the result holds them. Otherwise the weights that the program
    /// names stay outside, and [loading](CompiledProgram::load) binds them.
    pub fn precompile(&self, options: &Options) -> Result<CompiledProgram> {
        if options.engine != Engine::Native {
            return Err(Error::new("engine", "only the native engine has code that can be saved"));
        }
        let (cpu, known) = (options.cpu.map_or_else(Cpu::host, Ok)?, options.known_for_saving());
        // Any processor of the kind runs pairs, since the library widens them where it has to.
        let pairs_bf16 = options.cpu.is_none() && cpu::default_target()?.pairs_bf16;
        let target = Target { pairs_bf16, ..cpu.target() };
        codegen::with_lowered(self, known, target, options, |mut signature, lowered| {
            let weights = match known.deferred.is_some() {
                true => WeightsAt::Late(signature.weights.drain(..).map(Into::into).collect()),
                false => WeightsAt::inside(known.weights),
            };
            let code = lowered.emit(options, SAVED_SHARES)?;
            Ok(CompiledProgram { cpu, signature: signature.into(), weights, code, origin: None })
        })
    }
}
