//! What the JAX backend needs of the library beyond its stable API, to stand in for XLA.

mod calls;
mod devices;
mod measure;

use downhaul_compiler::specialize::find_entry;
use downhaul_dialects::stablehlo::While;
use downhaul_ir::Attr;
use downhaul_ir::attr::{self, AttrKind, Dict, Str};
pub use downhaul_runtime::{MAX_DEVICES, Network, Team};
pub use downhaul_tensor::Tiling;

pub use self::calls::{Attribute, Call, number_calls, number_of};
pub use self::devices::{in_parts, partitioned, parts, run_shares, tiling};
pub use self::measure::{Cost, Span, Traced, cost};
pub use crate::cli::explain::{Inputs, Pages, Runs, pages};
use crate::compile::codegen;
use crate::run::Native;
pub use crate::run::Share;
use crate::saved::WeightsAt;
use crate::{CompiledProgram, Cpu, Executable, Module, Options, Result, Signature, cpu};

/// What a module says to XLA, and the compiler has no use for.
pub struct Interface {
    pub name: String,
    pub inputs: Vec<Placement>,
    pub outputs: Vec<Placement>,
    pub has_loop: bool,
}

/// Where and how an argument or a result is to lie, in XLA's spelling.
#[derive(Default)]
pub struct Placement {
    pub layout: Option<String>,
    pub memory: Option<String>,
}

impl Interface {
    pub fn of(module: &Module) -> Result<Self> {
        let (entry, mut has_loop) = (find_entry(&module.ir, None)?, false);
        module.ir.root().walk(&mut |op| has_loop |= op.is::<While>());
        let placement = |attrs: &Attr| {
            let text = |name| Str::read(attr::lookup(Dict::read(attrs)?, name)?).map(String::from);
            Placement { layout: text("mhlo.layout_mode"), memory: text("mhlo.memory_kind") }
        };
        let name = module.ir.root().attr("sym_name").and_then(Str::read);
        Ok(Self {
            name: name.unwrap_or(entry.sym_name()).into(),
            inputs: entry.arg_attrs().iter().map(placement).collect(),
            outputs: entry.res_attrs().iter().map(placement).collect(),
            has_loop,
        })
    }
}

/// [`Module::compile`] for this very processor, and the same code in the form that can be saved.
pub fn compile(module: &Module, options: &Options) -> Result<(Executable, CompiledProgram)> {
    let (cpu, target) = (Cpu::host()?, cpu::default_target()?);
    codegen::with_lowered(module, options.known(), target, options, |signature, lowered| {
        let (signature, source) = (Signature::from(signature), lowered.source_of_failures());
        let code = lowered.emit(options, options.thread_count())?;
        let mut native = Native::link(&code, Vec::new(), target, options)?;
        native.source = source;
        let (executable, weights) =
            (Executable::native(signature.clone(), native)?, WeightsAt::inside(&options.weights));
        Ok((executable, CompiledProgram { cpu, signature, weights, code, origin: None }))
    })
}

/// The memory that a run needs for its temporaries.
pub fn arena_bytes(program: &CompiledProgram) -> usize {
    program.code.program.arena_bytes
}
