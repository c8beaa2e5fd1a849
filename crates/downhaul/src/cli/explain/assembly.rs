//! The code that the built-in generator gives each kernel.

use std::collections::{BTreeMap, BTreeSet};

use downhaul_compiler::ENTRY;
use downhaul_compiler::explain::Row;

use crate::compile::codegen::with_lowered;
use crate::{CodeGenerator, Error, Module, Options, Result, cpu};

pub struct Assembly {
    /// Of each function by its name. With LLVM there is none.
    pub functions: BTreeMap<String, String>,
}

impl Assembly {
    pub fn of(module: &Module, options: &Options) -> Result<Self> {
        let (target, mut functions) = (cpu::default_target()?, BTreeMap::new());
        if options.generator_for(&target)? == CodeGenerator::Builtin {
            with_lowered(module, options.known(), target, options, |_, lowered| {
                let all = downhaul_codegen::assembly(&lowered.module, &target)?;
                functions.extend(all.into_iter().map(|(name, text)| (name.into(), text)));
                Ok(())
            })?;
        }
        Ok(Self { functions })
    }

    /// The function that holds the code of a row. A small kernel is part of the entry.
    pub fn function_of<'r>(&self, row: &'r Row) -> Option<&'r str> {
        let names = [row.kernel.as_deref()?, ENTRY];
        names.into_iter().find(|&name| self.functions.contains_key(name))
    }

    pub fn listing(&self, rows: &[Row]) -> Result<String> {
        if self.functions.is_empty() {
            let message = "`explain` shows only the assembly of the built-in code generator";
            return Err(Error::noted("codegen", message, "`compile --emit asm` writes LLVM's"));
        }
        let mut shown = BTreeSet::new();
        let names =
            rows.iter().filter_map(|row| self.function_of(row)).filter(|&name| shown.insert(name));
        Ok(names.map(|name| format!("\n{name}:\n{}", self.functions[name])).collect())
    }
}
