//! Makes a function with open sizes safe to run, and spells its equal sizes alike.
//!
//! The first sweep learns from each check and respells what follows it. The second trusts none of
//! that: it derives again what the ops need as they now stand, and adds each check that the others
//! do not imply. The compiled code's accesses to memory rest on the second alone.

mod dead;
mod facts;
mod needs;
mod respell;
mod scopes;
mod sweep;

use downhaul_dialects::downhaul::{Expect, Measure, SizeValues, Stretch};
use downhaul_dialects::func::Func;
use downhaul_ir::{Diagnostic, Diagnostics, Location, Module, Op, OpId, rewrite};
use foldhash::HashSet;

pub(super) use self::facts::Facts;
pub(super) use self::needs::has_elements;
pub(super) use self::respell::{within, zeros};
pub(super) use self::scopes::{check as check_scopes, each_extent, has_open_sizes};
use super::Entry;
use super::refine::named_by;

/// The entry must have come through [`bind_sizes`](super::refine::bind_sizes).
pub fn settle(entry: Entry) -> Result<Entry, Diagnostics> {
    let function = entry.function();
    let Some(module) = settled(function)? else {
        return refuse_open_callees(function).map(|()| entry);
    };
    refuse_open_callees(function_in(&module, function.id))?;
    entry.within(module)
}

/// What could be inlined has been.
fn refuse_open_callees(entry: Func<'_>) -> Result<(), Diagnostics> {
    let (mut pending, mut seen) = (named_by(*entry, entry.module), HashSet::default());
    while let Some(callee) = pending.pop().map(|id| entry.module.op(id)) {
        if !seen.insert(callee.id) {
            continue;
        }
        if let Some(op) = first_with_sizes(callee) {
            let name = function_in(entry.module, callee.id).sym_name();
            let message = format!("@{name} needs fixed sizes, since it cannot be inlined");
            return Err(op.error("unsupported", message).into());
        }
        pending.extend(named_by(callee, entry.module));
    }
    Ok(())
}

/// A copy of the function's module, unless the function has nothing to do with open sizes.
pub(super) fn settled(function: Func<'_>) -> Result<Option<Module>, Box<Diagnostic>> {
    if first_with_sizes(*function).is_none() {
        return Ok(None);
    }
    function.only_block().map_err(|problem| function.error("unsupported", problem))?;
    scopes::check(function)?;
    let (id, mut module, mut measures) = (function.id, function.module.clone(), 0);
    function.walk(&mut |op| measures += usize::from(op.is::<Measure>()));
    if measures > 1 {
        // Merging equal ops shows which measures are of one value.
        rewrite::apply(&mut module, id, &mut |_| None);
    }
    for facts in [Facts::respelling(), Facts::default()] {
        dead::remove_dead_ops(&mut module, id);
        module = sweep::sweep(function_in(&module, id), facts)?;
    }
    Ok(Some(module))
}

fn function_in(module: &Module, id: OpId) -> Func<'_> {
    module.op(id).get().expect("only functions are asked for")
}

/// Whether an op has open sizes, or is one that only they need.
pub(super) fn has_sizes(op: Op<'_>) -> bool {
    op.is::<Expect>() || op.is::<SizeValues>() || op.is::<Stretch>() || has_open_sizes(op)
}

fn first_with_sizes(function: Op<'_>) -> Option<Op<'_>> {
    let mut first = None;
    function.walk(&mut |op| first = first.or_else(|| has_sizes(op).then_some(op)));
    first
}

/// The message for a `problem` with an op when the program runs, and its text may be gone.
pub(super) fn described(module: &Module, name: &str, place: Location, problem: &str) -> String {
    let line = place.offset.map(|offset| module.source().line_and_column(offset as usize).0);
    format!("{name}{}: {problem}", line.map_or(String::new(), |line| format!(" on line {line}")))
}
