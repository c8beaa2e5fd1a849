//! The built-in code generator: from the llvm dialect to an ELF object, with no LLVM. Internal to
//! downhaul: there is no stable API.
//!
//! It takes what the compiler's stages write, which is vectorised already, and refuses the rest of
//! the dialect by name. Each function goes its own way through the steps of [`compile`]. All that
//! they know of a processor is a [`Machine`].

mod allocate;
mod builder;
mod code;
mod elf;
mod flow;
mod fuse;
mod layout;
mod machine;
mod schedule;
mod select;
mod shape;
mod x86;

use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use downhaul_dialects::llvm::Func;
use downhaul_ir::{Diagnostics, Op, Verified};
use downhaul_target::Target;

use crate::flow::Flow;
use crate::machine::{Encoded, Machine};
use crate::x86::X86;

/// An op that the generator has no instructions for, and where it stands.
pub type Refusal = Diagnostics;

/// Whether it generates code for this processor.
pub fn supports(target: &Target) -> bool {
    X86::supports(target.isa)
}

/// A position-independent relocatable ELF object. It does not depend on the number of `threads`.
///
/// # Panics
/// Unless the generator [`supports`] the target.
pub fn object(module: &Verified, target: &Target, threads: usize) -> Result<Vec<u8>, Refusal> {
    Ok(elf::write::<X86>(&compile_all::<X86>(module, target, threads)?))
}

/// The name of each function, and the disassembly of the code that [`object`] gives it.
pub fn assembly<'m>(
    module: &'m Verified,
    target: &Target,
) -> Result<Vec<(&'m str, String)>, Refusal> {
    let functions = compile_all::<X86>(module, target, 1)?.into_iter();
    Ok(functions.map(|(function, code)| (function.sym_name(), X86::disassemble(&code))).collect())
}

fn compile<'m, M: Machine>(function: Func<'m>, target: &Target) -> Result<Encoded<'m>, Refusal> {
    let (flow, tasks) = Flow::of(function)?;
    let (mut code, symbols) = select::select(M::new(target.isa, flow), &tasks)?;
    let uses = fuse::fuse::<M>(&mut code, target.isa);
    schedule::schedule::<M>(&mut code, uses, target.isa);
    let allocated = allocate::allocate::<M>(&code, target.isa);
    let order = layout::arrange(&code, &allocated);
    Ok(M::encode(&code, &allocated, &order, &symbols))
}

fn compile_all<'m, M: Machine>(
    module: &'m Verified,
    target: &Target,
    threads: usize,
) -> Result<Vec<(Func<'m>, Encoded<'m>)>, Refusal> {
    /// Fewer are compiled before another thread has started.
    const OPS_FOR_A_THREAD: usize = 1500;
    assert!(supports(target), "there is no built-in generator for {}", target.isa);
    let mut functions = Vec::new();
    for op in module.body().ops() {
        let function: Func = op.get().ok_or_else(|| refuse(op, "it is no function"))?;
        let size: usize = function.body().blocks().map(|block| block.ops().len()).sum();
        functions.extend((size > 0).then_some((function, size)));
    }
    functions.sort_by_key(|&(_, size)| Reverse(size));
    let shareable: usize = functions.iter().skip(1).map(|&(_, size)| size).sum();
    let next = AtomicUsize::new(0);
    let work = || {
        let taken = std::iter::from_fn(|| functions.get(next.fetch_add(1, Ordering::Relaxed)));
        Vec::from_iter(taken.map(|&(function, _)| (function, compile::<M>(function, target))))
    };
    let mut compiled = thread::scope(|scope| {
        // If the system refuses a thread, the others take its functions.
        let helpers = (1..threads.min(shareable / OPS_FOR_A_THREAD + 1))
            .filter_map(|_| thread::Builder::new().spawn_scoped(scope, work).ok());
        let helpers = Vec::from_iter(helpers);
        let mut compiled = work();
        for helper in helpers {
            compiled.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        compiled
    });
    compiled.sort_by_key(|(function, _)| function.id);
    compiled.into_iter().map(|(function, code)| Ok((function, code?))).collect()
}

fn refuse(op: Op<'_>, reason: impl std::fmt::Display) -> Refusal {
    let message = format!("the built-in code generator cannot compile {}: {reason}", op.name());
    op.error("codegen", message).note("`--codegen llvm` compiles all of the llvm dialect").into()
}
