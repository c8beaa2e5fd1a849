//! What an op asks of the runtime's routines. They trust their sizes, and a declaration cannot know
//! them.

use downhaul_calls::{BufferType, CallSite};
use downhaul_dialects::downhaul::{Call, Dispatch, Fourier, Launch};
use downhaul_ir::text::separated;
use downhaul_ir::{Attr, Check, Diagnostic, Op, Type, ValueList, require};
use downhaul_runtime::{self as runtime, Routine};

use crate::analysis::compounds::plain_type;
use crate::manifest::{self, ROUTINES};

pub fn check(op: Op<'_>) -> Result<(), Box<Diagnostic>> {
    let launched = || op.get().and_then(Launch::routine).or(op.get().and_then(Dispatch::routine));
    let verdict = if let Some(call) = op.get() {
        check_call(call)
    } else if let Some(transform) = op.get() {
        check_length(transform)
    } else if let Some(number) = launched() {
        let count = manifest::list(op.module, ROUTINES).len() as i64;
        require!((0..count).contains(&number), "`{ROUTINES}` has no routine {number}")
    } else {
        Ok(())
    };
    verdict.map_err(|problem| op.error(format!("{}.attribute", op.name()), problem).into())
}

/// The routine of a valid call, with the place that the call has in this text.
pub fn located(call: Call<'_>) -> Attr {
    let mut routine = manifest::decode(call.routine());
    if let Routine::Custom(site) = &mut routine {
        site.offset = call.location().offset;
    }
    manifest::encode(&routine)
}

fn check_call(call: Call<'_>) -> Check {
    let routine = manifest::try_decode(call.routine());
    let routine = routine.map_err(|problem| format!("`routine` is no routine: {problem}"))?;
    let Routine::Custom(CallSite { operands, results, aliases, .. }) = routine else {
        return Err("`routine` is not a custom call".into());
    };
    check_buffers("operands", &operands, call.inputs())?;
    check_buffers("results", &results, call.outputs())?;
    aliases.into_iter().try_for_each(|[result, operand]| {
        let pair = results.get(result).zip(operands.get(operand));
        let fits = pair.is_some_and(|(result, operand)| result.tensor == operand.tensor);
        require!(fits, "result {result} cannot start as operand {operand}")
    })
}

fn check_buffers(what: &str, buffers: &[BufferType], values: ValueList<'_>) -> Check {
    let held_as = |buffer: &BufferType| {
        let (mut axes, shape) = (buffer.layout.clone(), &buffer.tensor.shape);
        axes.sort_unstable();
        axes.into_iter().eq(0..shape.len()).then(|| plain_type(Type::from(&buffer.as_stored())))
    };
    let types = values.types();
    let fits = buffers.iter().map(held_as).eq(types.iter().copied().map(Some));
    require!(fits, "`routine` does not describe the {what} ({})", separated(&types))
}

fn check_length(op: Fourier<'_>) -> Check {
    let signal = if op.outputs().len() == 1 { op.result(0) } else { op.operand(0) };
    let length = signal.shape()[op.axis() as usize];
    require!(
        runtime::Fourier::suits(length as usize),
        "no routine transforms {length} points along `axis`; `stablehlo.fft` takes any length"
    )
}
