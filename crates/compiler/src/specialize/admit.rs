//! Refuses a module that is valid but has no sure meaning.

use std::sync::Arc;

use downhaul_dialects::downhaul::{Checkpoint, UNCONVERTED};
use downhaul_dialects::stablehlo::CustomCall;
use downhaul_ir::{Diagnostic, Diagnostics, Module, Severity, Verified, verify};

use super::without_promises;
use crate::analysis::without_checkpoint;

/// The module as an engine may take it.
pub fn admit(module: &Arc<Verified>) -> Result<Arc<Verified>, Diagnostics> {
    if let Some(checkpoint) = Checkpoint::of(module) {
        refuse_later_stages(checkpoint)?;
        return admit(&Arc::new(verify(without_checkpoint(module))?));
    }
    refuse_placeholders(module)?;
    refuse_misspelled_attributes(module)?;
    match without_promises(module) {
        Some(plain) => verify(plain).map(Arc::new),
        None => Ok(module.clone()),
    }
}

fn refuse_later_stages(checkpoint: Checkpoint<'_>) -> Result<(), Diagnostics> {
    let stage = checkpoint.stage();
    if stage == "specialize" {
        return Ok(());
    }
    let message = format!("the output of `{stage}` can only be compiled further, to native code");
    let error = checkpoint.error("stage", message);
    Err(error.note("the reference engine and `downhaul test` need the program's source").into())
}

fn refuse_placeholders(module: &Module) -> Result<(), Diagnostics> {
    let mut first = Ok(());
    module.root().walk(&mut |op| {
        let target = op.get().map(CustomCall::call_target_name);
        let unconverted = target.and_then(|target| target.strip_prefix(UNCONVERTED));
        if let (Ok(()), Some(name)) = (&first, unconverted) {
            let message = format!("this is a placeholder for `{name}`, which was not converted");
            let error = op.error("import", message).note("a lenient import is only for reading");
            first = Err(error.into());
        }
    });
    first
}

/// MLIR lets an op carry any attribute, but a run would drop what its writer meant.
pub(super) fn refuse_misspelled_attributes(module: &Verified) -> Result<(), Diagnostics> {
    let warnings = module.warnings().0.iter();
    let misspelled = warnings.filter(|warning| warning.code.ends_with(".attribute"));
    let errors =
        misspelled.map(|warning| Diagnostic { severity: Severity::Error, ..warning.clone() });
    Diagnostics(errors.collect()).into_result()
}
