//! Writes the llvm dialect as LLVM IR text.
//!
//! Text needs no `unsafe`, reads the same in every version of LLVM, and is what `--emit llvm-ir`
//! shows. Names from the module are always quoted and escaped.

mod body;
mod constant;
mod instruction;
mod spelling;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;

use downhaul_dialects::llvm::{self, Func, Global, Linkage, Signature, UnnamedAddr, Visibility};
use downhaul_ir::attr::{AttrKind, Str};
use downhaul_ir::{Attr, BlockId, IdMap, Module, Op, ValueId};

use self::spelling::{Name, Ty};
use crate::Error;
use crate::generator::Generator;
use crate::target::{Backend, Processor};

/// The functions and globals that the module defines. It must hold nothing but those and their
/// declarations.
pub fn definitions(module: &Module) -> Result<Vec<Op<'_>>, Error> {
    let mut defined = Vec::new();
    for op in module.body().ops() {
        if is_defined(op).ok_or_else(|| untranslatable(op))? {
            defined.push(op);
        }
    }
    Ok(defined)
}

fn is_defined(op: Op<'_>) -> Option<bool> {
    let function = op.get::<Func>().map(|function| !function.body().is_empty());
    function.or_else(|| op.get().map(Global::is_defined))
}

fn untranslatable(op: Op<'_>) -> Error {
    let message = format!("{} must be lowered to the llvm dialect first", op.name());
    Error::Untranslatable(op.error("untranslatable", message).into())
}

/// One LLVM module: some definitions, and declarations of what they refer to.
pub struct Unit<'a, 'm> {
    definitions: &'a [Op<'m>],
    /// Whether other units hold the rest of the module.
    is_part: bool,
    text: String,
    /// LLVM's number for each value and block of the current function.
    values: IdMap<ValueId, u32>,
    labels: IdMap<BlockId, u32>,
    symbols: BTreeMap<&'m str, Op<'m>>,
    intrinsics: BTreeSet<String>,
}

impl<'a, 'm> Unit<'a, 'm> {
    pub fn whole(definitions: &'a [Op<'m>]) -> Self {
        let (text, values, labels, symbols, intrinsics) = Default::default();
        Self { definitions, is_part: false, text, values, labels, symbols, intrinsics }
    }

    pub fn part(definitions: &'a [Op<'m>]) -> Self {
        Self { is_part: true, ..Self::whole(definitions) }
    }

    pub fn into_text(mut self, generator: &Generator) -> Result<String, Error> {
        let backend = Backend::of(&generator.target);
        writeln!(self, "target datalayout = \"{}\"", generator.data_layout());
        writeln!(self, "target triple = \"{}\"\n", backend.triple);
        self.definitions.iter().try_for_each(|&op| self.symbol(op, true))?;
        let defined: HashSet<Op> = self.definitions.iter().copied().collect();
        let referred = std::mem::take(&mut self.symbols).into_values();
        referred.filter(|op| !defined.contains(op)).try_for_each(|op| self.symbol(op, false))?;
        self.text.extend(std::mem::take(&mut self.intrinsics));
        write!(self, "\nattributes #0 = {{ nounwind {}", backend.attributes);
        let Processor { cpu, features, tuning } = &generator.processor;
        if let Some(tuning) = tuning {
            write!(self, " \"tune-cpu\"=\"{tuning}\"");
        }
        // The generator knows these already. They are for whoever else compiles the text.
        if !self.is_part {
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

    fn symbol(&mut self, op: Op<'m>, defines: bool) -> Result<(), Error> {
        match (op.get(), op.get()) {
            (Some(function), _) => return self.function(function, defines),
            (_, Some(global)) => self.global(global, defines),
            _ => return Err(untranslatable(op)),
        }
        Ok(())
    }

    fn linkage(&mut self, op: Op<'m>, linkage: Linkage, visibility: Visibility, defines: bool) {
        let is_ours = is_defined(op) == Some(true);
        let is_shared = self.is_part && linkage.is_local();
        let linkage = if is_shared || is_ours && !defines { Linkage::External } else { linkage };
        let is_implied = linkage == Linkage::External && (defines || op.is::<Func>());
        self.word_if(!is_implied, linkage.keyword());
        let is_near = self.is_part && is_ours || op.attr("dso_local").is_some();
        self.word_if(is_near, "dso_local");
        let visibility = if is_shared { Visibility::Hidden } else { visibility };
        self.word_if(visibility != Visibility::Default, visibility.keyword());
    }

    fn global(&mut self, op: Global<'m>, defines: bool) {
        write!(self, "{} = ", Name(op.sym_name()));
        self.linkage(*op, op.linkage(), op.visibility_(), defines);
        self.word_if(op.unnamed_addr() != UnnamedAddr::None, op.unnamed_addr().keyword());
        let kind = if op.constant() { "constant" } else { "global" };
        write!(self, "addrspace({}) {kind} ", op.addr_space());
        let mut alignment = op.alignment() as u64;
        match defines {
            true => self.content(op, &mut alignment),
            false => write!(self, "{}", Ty(op.global_type())),
        }
        self.alignment(alignment);
        self.put("\n");
    }

    fn alignment(&mut self, bytes: u64) {
        if bytes != 0 {
            write!(self, ", align {bytes}");
        }
    }

    fn function(&mut self, op: Func<'m>, defines: bool) -> Result<(), Error> {
        let Signature { inputs, result, is_variadic } = op.signature();
        self.put(if defines { "define " } else { "declare " });
        self.linkage(*op, op.linkage(), op.visibility_(), defines);
        self.word_if(op.CConv() != llvm::CallingConvention::C, op.CConv().keyword());
        self.parameter_attrs(op.res_attrs(), 0);
        write!(self, "{} {}(", spelling::Returned(*result), Name(op.sym_name()));
        for (index, &ty) in inputs.iter().enumerate() {
            self.word_if(index > 0, ",");
            write!(self, "{} ", Ty(ty));
            self.parameter_attrs(op.arg_attrs(), index);
            write!(self, "%{index}");
        }
        self.word_if(*is_variadic, if inputs.is_empty() { "..." } else { ", ..." });
        self.put(") ");
        self.word_if(op.unnamed_addr() != UnnamedAddr::None, op.unnamed_addr().keyword());
        self.word_if(op.optimize_none(), "optnone");
        self.word_if(op.no_inline(), "noinline");
        self.word_if(op.always_inline(), "alwaysinline");
        self.word_if(op.will_return(), "willreturn");
        op.passthrough().iter().filter_map(Str::read).for_each(|hint| self.word_if(true, hint));
        self.put("#0");
        if defines {
            self.body(op.body())?;
        }
        self.put("\n");
        Ok(())
    }

    fn parameter_attrs(&mut self, dicts: &[Attr], index: usize) {
        for (name, value) in llvm::parameter_attrs(dicts, index) {
            match value.as_int() {
                Some(number) => write!(self, "{name}({number}) "),
                None => write!(self, "{name} "),
            }
        }
    }
}
