//! Writes globals, aliases and the heads of functions.

use downhaul_dialects::llvm::metadata::{ConstantRange, TargetFeatures};
use downhaul_dialects::llvm::{
    self, Alias, CallingConvention, Constructors, Destructors, Func, Global, IFunc, Linkage,
    Passed, Signature, UnnamedAddr, UnwindTable, Visibility,
};
use downhaul_ir::attr::{Array, AttrKind, Str, SymbolRef};
use downhaul_ir::{Attr, Module, Op};

use super::spelling::{Name, Quoted, Returned, Ty};
use super::{Unit, is_defined, untranslatable};
use crate::Error;

impl<'m> Unit<'_, 'm> {
    pub(super) fn symbol(&mut self, op: Op<'m>, defines: bool) -> Result<(), Error> {
        if let Some(function) = op.get() {
            self.function(function, defines)?;
        } else if let Some(global) = op.get() {
            self.global(global, defines);
        } else if let Some(alias) = op.get::<Alias>() {
            self.head(op, alias.sym_name(), true);
            write!(self, "alias {}, ", Ty(alias.alias_type()));
            self.aliasee(alias.initializer().entry().yielded().at(0));
        } else if let Some(chosen) = op.get::<IFunc>() {
            self.head(op, chosen.sym_name(), true);
            write!(self, "ifunc {}, ptr ", Ty(chosen.i_func_type()));
            self.refer(op, chosen.resolver());
        } else {
            return Err(untranslatable(op));
        }
        self.put("\n");
        Ok(())
    }

    /// The lists of functions that run on loading and on unloading.
    pub(super) fn structors(&mut self, module: &'m Module) {
        for (def, name) in [(Constructors::DEF, "ctors"), (Destructors::DEF, "dtors")] {
            let entries = module.body().ops().filter(|op| op.def() == def).flat_map(|op| {
                let list = |name| op.attr(name).and_then(Array::read).unwrap_or_default();
                list(name).iter().zip(list("priorities")).zip(list("data")).map(move |it| (op, it))
            });
            let entries = Vec::from_iter(entries);
            for (index, &(op, ((function, priority), data))) in entries.iter().enumerate() {
                if index == 0 {
                    let count = entries.len();
                    write!(
                        self,
                        "@llvm.global_{name} = appending global [{count} x {{i32, ptr, ptr}}] ["
                    );
                }
                write!(self, "{{i32, ptr, ptr}} {{i32 {}", priority.as_int().unwrap_or(0));
                for symbol in [function, data] {
                    self.put(", ptr ");
                    match SymbolRef::read(symbol) {
                        Some(name) => self.refer(op, name),
                        None => self.put("null"),
                    }
                }
                self.put(if index + 1 == entries.len() { "}]\n" } else { "}, " });
            }
        }
    }

    fn linkage(&mut self, op: Op<'m>, defines: bool) {
        let linkage = op.attr("linkage").and_then(Linkage::read).unwrap_or(Linkage::External);
        let visibility =
            op.attr("visibility_").and_then(Visibility::read).unwrap_or(Visibility::Default);
        let (is_ours, is_part) = (is_defined(op) == Some(true), self.whole.is_none());
        let is_shared = is_part && linkage.is_local();
        let is_near = is_part && is_ours && linkage != Linkage::AvailableExternally;
        let linkage = if is_shared || is_ours && !defines { Linkage::External } else { linkage };
        let is_implied = linkage == Linkage::External && (defines || op.is::<Func>());
        self.word_if(!is_implied, linkage.keyword());
        self.word_if(is_near || op.attr("dso_local").is_some(), "dso_local");
        let visibility = if is_shared { Visibility::Hidden } else { visibility };
        self.word_if(visibility != Visibility::Default, visibility.keyword());
    }

    /// What every symbol but a function begins with.
    fn head(&mut self, op: Op<'m>, name: &str, defines: bool) {
        write!(self, "{} = ", Name(name));
        self.linkage(op, defines);
        self.word_if(op.attr("thread_local_").is_some(), "thread_local");
        let unnamed =
            op.attr("unnamed_addr").and_then(UnnamedAddr::read).unwrap_or(UnnamedAddr::None);
        self.word_if(unnamed != UnnamedAddr::None, unnamed.keyword());
    }

    fn global(&mut self, op: Global<'m>, defines: bool) {
        self.head(*op, op.sym_name(), defines);
        write!(self, "addrspace({}) ", op.addr_space());
        self.word_if(op.attr("externally_initialized").is_some(), "externally_initialized");
        self.put(if op.constant() { "constant " } else { "global " });
        let mut alignment = op.alignment() as u64;
        match defines {
            true => self.content(op, &mut alignment),
            false => write!(self, "{}", Ty(op.global_type())),
        }
        self.placement(*op, ",", defines);
        if alignment != 0 {
            write!(self, ", align {alignment}");
        }
    }

    /// Writes the section and the comdat, each after `separator`.
    fn placement(&mut self, op: Op<'m>, separator: &str, defines: bool) {
        if let Some(section) = op.attr("section").and_then(llvm::string_bytes) {
            write!(self, "{separator} section {}", Quoted(section));
        }
        if let Some(comdat) = llvm::comdat_of(op).filter(|_| defines) {
            let name = Quoted(comdat.sym_name().as_bytes());
            write!(self, "{separator} comdat(${name})");
            self.declarations.insert(format!("${name} = comdat {}\n", comdat.comdat().keyword()));
        }
    }

    fn function(&mut self, op: Func<'m>, defines: bool) -> Result<(), Error> {
        let Signature { inputs, result, is_variadic } = op.signature();
        self.put(if defines { "define " } else { "declare " });
        self.linkage(*op, defines);
        self.word_if(op.CConv() != CallingConvention::C, op.CConv().keyword());
        self.parameter_attrs(*op, "res_attrs", 0);
        write!(self, "{} {}(", Returned(*result), Name(op.sym_name()));
        for (index, &ty) in inputs.iter().enumerate() {
            self.word_if(index > 0, ",");
            write!(self, "{} ", Ty(ty));
            self.parameter_attrs(*op, "arg_attrs", index);
            write!(self, "%{index}");
        }
        self.word_if(*is_variadic, if inputs.is_empty() { "..." } else { ", ..." });
        self.put(") ");
        self.word_if(op.unnamed_addr() != UnnamedAddr::None, op.unnamed_addr().keyword());
        self.function_attrs(op);
        self.put("#0");
        self.placement(*op, "", defines);
        if let Some(bytes) = op.attr("alignment").and_then(Attr::as_int) {
            write!(self, " align {bytes}");
        }
        if let Some(collector) = op.attr("garbageCollector").and_then(llvm::string_bytes) {
            write!(self, " gc {}", Quoted(collector));
        }
        if let Some(name) = op.attr("personality").and_then(SymbolRef::read).filter(|_| defines) {
            self.put(" personality ptr ");
            self.refer(*op, name);
        }
        if defines { self.body(op.body()) } else { Ok(()) }
    }

    fn function_attrs(&mut self, op: Func<'m>) {
        const FLAGS: &[(&str, &str)] = &[
            ("optimize_none", "optnone"),
            ("no_inline", "noinline"),
            ("always_inline", "alwaysinline"),
            ("will_return", "willreturn"),
            ("convergent", "convergent"),
            ("arm_streaming", "\"aarch64_pstate_sm_enabled\""),
            ("arm_locally_streaming", "\"aarch64_pstate_sm_body\""),
            ("arm_streaming_compatible", "\"aarch64_pstate_sm_compatible\""),
            ("arm_new_za", "\"aarch64_new_za\""),
            ("arm_in_za", "\"aarch64_in_za\""),
            ("arm_out_za", "\"aarch64_out_za\""),
            ("arm_inout_za", "\"aarch64_inout_za\""),
            ("arm_preserves_za", "\"aarch64_preserves_za\""),
        ];
        FLAGS.iter().for_each(|(name, word)| self.word_if(op.attr(name).is_some(), word));
        self.word_if(self.unwinds && op.attr("no_unwind").is_some(), "nounwind");
        let table = op.attr("uwtable_kind").and_then(UnwindTable::read);
        self.word_if(table.is_some_and(|table| table != UnwindTable::None), "uwtable");
        let features = op.attr("target_features").and_then(TargetFeatures::read);
        let features = features.map(|it| Vec::from_iter(TargetFeatures::names(it)).join(","));
        let text = |name| op.attr(name).and_then(Str::read);
        let strings =
            [("target-features", features.as_deref()), ("target-cpu", text("target_cpu"))];
        let strings =
            strings.into_iter().filter_map(|(key, value)| Some(Passed::String(key, value?)));
        for passed in op.passthrough().iter().flat_map(Passed::of).chain(strings) {
            match passed {
                Passed::Flag(word) => self.word_if(true, word),
                Passed::Number("alignstack", bytes) => write!(self, "alignstack({bytes}) "),
                Passed::Number(..) | Passed::String("alloc-variant-zeroed", _) => {}
                Passed::String(key, value) => {
                    write!(self, "{}={} ", Quoted(key.as_bytes()), Quoted(value.as_bytes()));
                }
            }
        }
    }

    pub(super) fn parameter_attrs(&mut self, op: Op<'m>, list: &str, index: usize) {
        for (name, value) in llvm::parameter_attrs(op, list, index) {
            match (value, value.as_int(), ConstantRange::parts(value)) {
                (Attr::Type(ty), ..) => write!(self, "{name}({}) ", Ty(*ty)),
                (_, Some(number), _) => write!(self, "{name}({number}) "),
                (.., Some((ty, lower, upper))) => write!(self, "{name}({ty} {lower}, {upper}) "),
                _ => write!(self, "{name} "),
            }
        }
    }
}
