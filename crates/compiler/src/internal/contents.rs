//! What a module may hold after each stage. From `fuse` on, a stage takes only the forms that the
//! one before it writes.

use downhaul_dialects::downhaul::{Checkpoint, Section, Table};
use downhaul_dialects::func::Func;
use downhaul_dialects::kernel::Kernel;
use downhaul_dialects::routine::IsRoutine;
use downhaul_ir::{Check, Module, Op, require};

use super::{Verdict, fused, placed, refusal};
use crate::Stage;

pub fn check(module: &Module, stage: Stage) -> Verdict {
    if !(Stage::Fuse..=Stage::Place).contains(&stage) {
        return Ok(());
    }
    let (mut function, mut table) = (None, None);
    for op in module.body().ops() {
        let is_known = match op.get::<Func>() {
            Some(found) => !found.body().is_empty() && function.replace(found).is_none(),
            None if op.is::<Section>() => stage == Stage::Place,
            None if op.is::<Table>() => stage == Stage::Place && table.replace(op).is_none(),
            None => {
                op.is::<Kernel>() || op.is::<Checkpoint>() || op.interface::<IsRoutine>().is_some()
            }
        };
        require!(is_known, "the module has no place for it")
            .and_then(|()| check_name(op))
            .map_err(|problem| refusal(op, problem))?;
    }
    let lacks = |what| refusal(module.root(), format!("it has no {what}"));
    let function = function.ok_or_else(|| lacks("function"))?;
    match stage {
        Stage::Place => placed::check(
            function,
            table.and_then(Op::get).ok_or_else(|| lacks("`downhaul.table`"))?,
        ),
        _ => fused::check(function),
    }
}

/// A kernel becomes a global function, which must not take the place of one that the code calls.
fn check_name(op: Op<'_>) -> Check {
    let name = op.get().map_or("kernel", Kernel::sym_name);
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    require!(
        name.starts_with("kernel") && is_plain,
        "its name is not a word that starts with `kernel`"
    )
}
