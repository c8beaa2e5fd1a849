//! Writes the llvm dialect as LLVM IR text.
//!
//! Text needs no `unsafe`, reads the same in every version of LLVM, and is what `--emit llvm-ir`
//! shows. Names from the module are always quoted and escaped. No pass runs on the text, so what
//! only informs an optimiser or a debugger is left out of it.

mod body;
mod call;
mod constant;
mod instruction;
mod spelling;
mod symbol;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;

use downhaul_dialects::llvm::{
    self, Alias, BlockAddress, Comdat, Constructors, Destructors, Func, Global, IFunc,
    LinkerOptions, ModuleFlags,
};
use downhaul_ir::attr::{Array, AttrKind};
use downhaul_ir::{Attr, BlockId, IdMap, Module, Op, ValueId};

use self::body::Label;
use self::spelling::{Name, Quoted};
use crate::Error;
use crate::generator::Generator;
use crate::target::{Backend, Processor};

/// The symbols that the module defines. It must hold nothing but the llvm dialect's.
pub fn definitions(module: &Module) -> Result<Vec<Op<'_>>, Error> {
    let mut defined = Vec::new();
    for op in module.body().ops() {
        if is_defined(op).ok_or_else(|| untranslatable(op))? {
            defined.push(op);
        }
    }
    Ok(defined)
}

/// Whether some of the module's symbols must be compiled together with others.
pub fn is_indivisible(module: &Module) -> bool {
    let mut found = !assembly(module).is_empty();
    module
        .root()
        .walk(&mut |op| found |= op.is::<Alias>() || op.is::<IFunc>() || op.is::<BlockAddress>());
    found
}

/// Refuses what only the system's linker and loader would carry out.
pub fn check_loadable(module: &Module) -> Result<(), Error> {
    let needs_loader =
        |op: &Op| op.is::<Constructors>() || op.is::<Destructors>() || op.is::<IFunc>();
    let Some(op) = module.body().ops().find(needs_loader) else { return Ok(()) };
    let message = format!("{} takes effect only in a program that the system loads", op.name());
    Err(Error::Untranslatable(op.error("untranslatable", message).into()))
}

fn is_defined(op: Op<'_>) -> Option<bool> {
    if [Alias::DEF, IFunc::DEF].contains(&op.def()) {
        return Some(true);
    }
    let settings =
        [Comdat::DEF, ModuleFlags::DEF, LinkerOptions::DEF, Constructors::DEF, Destructors::DEF];
    let function = op.get::<Func>().map(|function| !function.body().is_empty());
    function
        .or_else(|| op.get().map(Global::is_defined))
        .or(settings.contains(&op.def()).then_some(false))
}

fn assembly(module: &Module) -> &[Attr] {
    module.root().attr("llvm.module_asm").and_then(Array::read).unwrap_or_default()
}

fn untranslatable(op: Op<'_>) -> Error {
    let message = format!("{} must be lowered to the llvm dialect first", op.name());
    Error::Untranslatable(op.error("untranslatable", message).into())
}

/// One LLVM module: some definitions, and declarations of what they refer to.
#[derive(Default)]
pub struct Unit<'a, 'm> {
    definitions: &'a [Op<'m>],
    /// The module, unless other units hold the rest of it.
    whole: Option<&'m Module>,
    /// Whether anything in the module expects exceptions to pass through.
    unwinds: bool,
    text: String,
    /// LLVM's number for each value and block of the current function.
    values: IdMap<ValueId, u32>,
    labels: IdMap<BlockId, Label>,
    symbols: BTreeMap<&'m str, Op<'m>>,
    /// The lines that declare intrinsics and comdats.
    declarations: BTreeSet<String>,
}

impl<'a, 'm> Unit<'a, 'm> {
    pub fn whole(module: &'m Module, definitions: &'a [Op<'m>]) -> Self {
        Self { whole: Some(module), ..Self::part(definitions) }
    }

    pub fn part(definitions: &'a [Op<'m>]) -> Self {
        let mut symbols = definitions.first().into_iter().flat_map(|op| op.module.body().ops());
        let unwinds =
            symbols.any(|op| op.attr("personality").or(op.attr("uwtable_kind")).is_some());
        Self { definitions, unwinds, ..Self::default() }
    }

    pub fn into_text(mut self, generator: &Generator) -> Result<String, Error> {
        let backend = Backend::of(&generator.target);
        writeln!(self, "target datalayout = \"{}\"", generator.data_layout());
        writeln!(self, "target triple = \"{}\"\n", backend.triple);
        if let Some(module) = self.whole {
            for line in assembly(module).iter().filter_map(llvm::string_bytes) {
                writeln!(self, "module asm {}", Quoted(line));
            }
            self.structors(module);
        }
        self.definitions.iter().try_for_each(|&op| self.symbol(op, true))?;
        let defined: HashSet<Op> = self.definitions.iter().copied().collect();
        let referred = std::mem::take(&mut self.symbols).into_values();
        referred.filter(|op| !defined.contains(op)).try_for_each(|op| self.symbol(op, false))?;
        self.text.extend(std::mem::take(&mut self.declarations));
        let unwinding = if self.unwinds { "" } else { "nounwind " };
        write!(self, "\nattributes #0 = {{ {unwinding}{}", backend.attributes);
        let Processor { cpu, features, tuning } = &generator.processor;
        if let Some(tuning) = tuning {
            write!(self, " \"tune-cpu\"=\"{tuning}\"");
        }
        // The generator knows these already. They are for whoever else compiles the text.
        if self.whole.is_some() {
            write!(self, " \"target-cpu\"=\"{cpu}\" \"target-features\"=\"{features}\"");
        }
        self.put(" }\n");
        Ok(self.text)
    }

    /// Makes `write!(self, ...)` work, with nothing to unwrap.
    fn write_fmt(&mut self, arguments: fmt::Arguments<'_>) {
        fmt::Write::write_fmt(&mut self.text, arguments).expect("writing to a string");
    }

    fn put(&mut self, text: &str) {
        self.text.push_str(text);
    }

    /// Writes a word and a space, if the condition holds.
    fn word_if(&mut self, condition: bool, word: &str) {
        if condition {
            self.put(word);
            self.put(" ");
        }
    }

    /// Writes the name of a symbol that `user` refers to, and remembers to declare it.
    fn refer(&mut self, user: Op<'m>, name: &'m str) {
        self.symbols.entry(name).or_insert_with(|| user.symbol(name).expect("a verified symbol"));
        write!(self, "{}", Name(name));
    }

    fn alignment(&mut self, op: Op<'m>) {
        if let Some(bytes @ 1..) = op.attr("alignment").and_then(Attr::as_int) {
            write!(self, ", align {bytes}");
        }
    }
}
