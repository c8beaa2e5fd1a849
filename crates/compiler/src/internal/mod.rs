//! The compiler's own ops and attributes, where they come from a user's text.
//!
//! The stages trust what earlier stages wrote. A user may edit that, or write it by hand, so
//! [`verify`] checks what no declaration can say. From a module without a checkpoint, `specialize`
//! drops what nothing can check, and `legalize` refuses the ops that have no place in its input.

mod attributes;
mod contents;
mod fused;
mod memory;
mod placed;
mod routines;
mod signature;

use downhaul_dialects::downhaul::Checkpoint;
use downhaul_ir::{Diagnostic, Diagnostics, Module, Op, Verified};

use crate::{Stage, nests};

const PREFIX: &str = "downhaul.";

type Verdict = Result<(), Box<Diagnostic>>;

/// Checks the `downhaul.*` attributes of every op, the limits of the runtime's routines, and that
/// a module with a checkpoint is what that says.
pub fn verify(module: &Verified) -> Result<(), Diagnostics> {
    let Some(checkpoint) = Checkpoint::of(module) else { return check_ops(module) };
    let name = checkpoint.stage();
    let stage = Stage::named(name).ok_or_else(|| {
        let error = checkpoint.error("stage", format!("there is no stage `{name}`"));
        error.suggest(name, Stage::ALL.map(Stage::name))
    })?;
    let verdict = signature::check(checkpoint, stage);
    verdict.map_err(|problem| checkpoint.error("stage.signature", problem))?;
    verify_after(stage, module)
}

/// Checks that a valid module which `stage` has written is safe for the next stage.
pub(crate) fn verify_after(stage: Stage, module: &Module) -> Result<(), Diagnostics> {
    check_ops(module)?;
    Ok(contents::check(module, stage)?)
}

fn check_ops(module: &Module) -> Result<(), Diagnostics> {
    check_each(module, |op| {
        attributes::check(op)?;
        routines::check(op)?;
        op.get().map_or(Ok(()), nests::verify)
    })?;
    // This reads kernels, which have to be valid for that.
    check_each(module, routines::check_call)
}

fn check_each(module: &Module, check: impl Fn(Op<'_>) -> Verdict) -> Result<(), Diagnostics> {
    let mut found = Diagnostics::default();
    module.root().walk(&mut |op| found.0.extend(check(op).err().map(|error| *error)));
    found.into_result()
}

fn refusal(op: Op<'_>, problem: String) -> Box<Diagnostic> {
    op.error("stage.contents", format!("{} cannot be compiled: {problem}", op.name())).into()
}
