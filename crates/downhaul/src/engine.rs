//! From a module to something that runs: on either engine now, or natively somewhere else.

use downhaul_tensor::Tensor;

use crate::compiled::Weights;
use crate::entry::Entry;
use crate::executable::Backend;
use crate::machine::Machine;
use crate::{CompiledProgram, Cpu, Engine, Error, Executable, Module, Options, Result};
use crate::{Signature, weights};

/// How many threads' worth of objects a saved program is cut into, so that its bytes do not depend
/// on how many there were.
const SAVED_SHARES: usize = 4;

impl Module {
    /// Prepares the entry function to be run in this process.
    ///
    /// Fails if a weight is missing, a shape stays unknown, or the engine cannot run some op.
    pub fn compile(&self, options: &Options) -> Result<Executable> {
        let entry = Entry::prepare(self, options)?;
        let signature = Signature::of(entry.function())?;
        if options.engine == Engine::Reference {
            downhaul_reference::check_supported(entry.function(), &entry.settings.handlers)?;
            return Ok(Executable { signature, backend: Backend::Reference(entry) });
        }
        let machine = options.cpu.map_or_else(Machine::chosen, Machine::runnable)?;
        let native = machine
            .lower(&entry, options, |module, manifest| machine.load(module, manifest, options))?;
        Ok(Executable::native(signature, native))
    }

    /// Compiles the entry function to be saved. The same program and options give the same bytes.
    ///
    /// If the options have weights, the result holds them. Otherwise the weights that the program
    /// names stay outside, and [loading](CompiledProgram::load) binds them.
    pub fn precompile(&self, options: &Options) -> Result<CompiledProgram> {
        if options.engine != Engine::Native {
            return Err(Error::new("engine", "only the native engine has code that can be saved"));
        }
        let (entry, late) = Entry::prepare_to_save(self, options)?;
        let mut signature = Signature::of(entry.function())?;
        let weights = match options.weights.is_empty() {
            true => Weights::Late(signature.inputs.split_off(signature.inputs.len() - late)),
            false => Weights::Inside(weights::checksum(&options.weights)),
        };
        let cpu = options.cpu.map_or_else(Cpu::host, Ok)?;
        let machine = Machine::of(cpu);
        let code = machine.lower(&entry, options, |module, manifest| {
            machine.emit(module, manifest, options, SAVED_SHARES)
        })?;
        Ok(CompiledProgram { cpu, signature, weights, code, origin: None })
    }
}

/// Runs on the reference engine. The caller has checked both lists against the signature.
pub(crate) fn interpret<'a>(
    entry: &Entry,
    inputs: &[Tensor],
    outputs: impl Iterator<Item = &'a mut [u8]>,
) -> Result<()> {
    let results = downhaul_reference::run(entry.function(), inputs, &entry.settings)?;
    outputs.zip(results).for_each(|(output, result)| output.copy_from_slice(result.bytes()));
    Ok(())
}
