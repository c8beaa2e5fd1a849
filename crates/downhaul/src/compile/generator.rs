//! Which code generator is in use, and the objects that it makes.

use std::env;

use downhaul_ir::Verified;
use downhaul_llvm::Llvm;
use downhaul_target::Target;

use crate::{CodeGenerator, Error, Options, Result};

const VARIABLE: &str = "DOWNHAUL_CODEGEN";

impl Options {
    /// The one that the options or the environment ask for.
    pub(crate) fn chosen_generator(&self) -> Result<Option<CodeGenerator>> {
        let name = env::var_os(VARIABLE).unwrap_or_default();
        match &*name.to_string_lossy() {
            name if name.is_empty() || self.code_generator.is_some() => Ok(self.code_generator),
            "builtin" => Ok(Some(CodeGenerator::Builtin)),
            "llvm" => Ok(Some(CodeGenerator::Llvm)),
            name => {
                let message =
                    format!("{VARIABLE}: unknown generator `{name}`; expected builtin or llvm");
                Err(Error::new("codegen", message))
            }
        }
    }

    pub(crate) fn generator_for(&self, target: &Target) -> Result<CodeGenerator> {
        match (self.chosen_generator()?, downhaul_codegen::supports(target)) {
            (Some(CodeGenerator::Llvm), _) | (None, false) => Ok(CodeGenerator::Llvm),
            (_, true) => Ok(CodeGenerator::Builtin),
            (_, false) => {
                let message = "the built-in code generator needs x86-64 with AVX2 or AVX-512";
                Err(Error::noted("codegen", message, "other processors go through LLVM"))
            }
        }
    }
}

/// LLVM cuts the module as for `shares` threads. The built-in generator makes one object.
pub(crate) fn objects(
    module: &Verified,
    target: &Target,
    options: &Options,
    shares: usize,
) -> Result<Vec<Vec<u8>>> {
    let threads = options.thread_count();
    match options.generator_for(target)? {
        CodeGenerator::Builtin => Ok(vec![downhaul_codegen::object(module, target, threads)?]),
        CodeGenerator::Llvm => {
            llvm()?.objects_in(shares, module, target, threads).map_err(llvm_error)
        }
    }
}

pub(crate) fn llvm() -> Result<&'static Llvm> {
    Llvm::load().map_err(llvm_error)
}

pub(crate) fn llvm_error(error: downhaul_llvm::Error) -> Error {
    Error::new("llvm", error.to_string())
}
