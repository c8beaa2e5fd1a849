//! The limits of the runtime's library, which a declaration cannot know.

use downhaul_dialects::downhaul::{Callees, Dispatch, Fourier, Launch};
use downhaul_dialects::routine::{self, IsRoutine};
use downhaul_ir::{Check, Op, require};
use downhaul_runtime::{self as runtime, Isa, Library, LoadError, Routine, Target};

use super::Verdict;
use crate::{nests, routines};

pub fn check(op: Op<'_>) -> Verdict {
    match op.get() {
        Some(transform) => blame(op, check_length(transform)),
        None if op.interface::<IsRoutine>().is_some() => blame(op, check_routine(op)),
        None => Ok(()),
    }
}

pub fn check_call(op: Op<'_>) -> Verdict {
    blame(op, check_spare(op))
}

fn blame(op: Op<'_>, check: Check) -> Verdict {
    check.map_err(|problem| op.error(format!("{}.attribute", op.name()), problem).into())
}

fn check_routine(op: Op<'_>) -> Check {
    require!(op.parent() == Some(op.module.root()), "a routine stands at the top of the module")?;
    // The library checks an open routine each time that it plans it.
    if routines::is_open(op) {
        return Ok(());
    }
    let described = [routines::read(op)];
    if let Err(LoadError::Routine { reason, .. }) =
        Library::new(&described, Target::any(Isa::Portable))
    {
        return Err(format!("the library has no such routine: {reason}"));
    }
    let [Routine::Pack(packed) | Routine::ContractPacked(packed)] = &described else {
        return Ok(());
    };
    let panels =
        op.get().map(routine::Pack::panels).or(op.get().and_then(routine::Contract::panels));
    let (given, needed) = (panels.map_or(0, |panels| panels.elements), packed.elements() as i64);
    require!(given == needed, "the panels have {needed} elements, not {given}")
}

/// A pipeline must lend its kernel the room for the temporaries of a row.
fn check_spare(op: Op<'_>) -> Check {
    let name = op.get().and_then(Launch::routine).or(op.get().and_then(Dispatch::routine));
    let Some(pipeline) = name.and_then(|name| op.symbol(name)?.get::<routine::Pipeline>()) else {
        return Ok(());
    };
    let needed = Callees::of(op).kernel.map(nests::spare_bytes).unwrap_or_default();
    require!(needed.is_at_most(pipeline.spare_bytes()), "its kernel needs {needed} spare bytes")
}

fn check_length(op: Fourier<'_>) -> Check {
    let signal = if op.inputs().len() == 1 { op.operand(0) } else { op.result(0) };
    let length = signal.shape()[op.axis() as usize];
    require!(
        runtime::Fourier::suits(length as usize),
        "no routine transforms {length} points along `axis`; `stablehlo.fft` takes any length"
    )
}
