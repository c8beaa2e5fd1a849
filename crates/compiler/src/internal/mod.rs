//! The compiler's own ops and attributes, where they come from a user's text.
//!
//! The stages trust what earlier stages wrote. A user may edit that, or write it by hand, so
//! [`verify`] checks what no declaration can say, and `specialize` drops what nothing can
//! check. `legalize` then refuses the ops that have no place in its input.

mod attributes;
mod contents;
mod fused;
mod memory;
mod placed;
mod routines;

use downhaul_ir::{Diagnostic, Diagnostics, Module, Op, Verified};

pub(crate) use self::attributes::is_promise;
use crate::{Stage, nests};

const PREFIX: &str = "downhaul.";

type Verdict = Result<(), Box<Diagnostic>>;

/// Checks the `downhaul.*` attributes of every op, and the limits of the runtime's routines.
pub fn verify(module: &Verified) -> Result<(), Diagnostics> {
    check_ops(module)
}

/// The same for a valid module that `stage` has written, which must be safe for the next.
pub(crate) fn verify_after(stage: Stage, module: &Module) -> Result<(), Diagnostics> {
    check_ops(module)?;
    Ok(contents::check(module, stage)?)
}

fn check_ops(module: &Module) -> Result<(), Diagnostics> {
    let mut found = Diagnostics::default();
    module.root().walk(&mut |op| {
        let verdict = attributes::check(op).and_then(|()| routines::check(op));
        let verdict = verdict.and_then(|()| op.get().map_or(Ok(()), nests::verify));
        found.0.extend(verdict.err().map(|error| *error));
    });
    found.into_result()
}

fn refusal(op: Op<'_>, problem: String) -> Box<Diagnostic> {
    op.error("stage.contents", format!("{} cannot be compiled: {problem}", op.name())).into()
}
