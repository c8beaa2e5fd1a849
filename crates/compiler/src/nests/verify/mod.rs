//! Checks what no single op of a kernel can: that every access is in bounds, that nothing is read
//! before it is written, and that the schedule fits the statements. A kernel that passes can be
//! generated and run safely, whoever wrote it, unless it has open sizes: its bounds then also
//! rest on checks elsewhere, and only what is out of them in every run is refused.

mod accesses;
mod ops;
mod statements;

use downhaul_dialects::kernel::Kernel;
use downhaul_ir::{Check, Diagnostic, Extent, Op, require};

use super::read::Reader;
use super::{MOST_STACK_BYTES, Registers, spare_bytes};
use crate::cost::exact_bytes;

type Verdict = Result<(), Box<Diagnostic>>;

/// For a kernel whose ops meet their declared constraints.
pub fn verify(kernel: Kernel<'_>) -> Verdict {
    ops::check(kernel)?;
    let mut reader = Reader::new(kernel);
    let nests = Vec::from_iter(kernel.nests().map(|nest| reader.nest(nest)));
    let registers = Registers::of(&nests, &reader.formulas);
    blame(*kernel, "role", statements::check_role(kernel, &nests, &reader.formulas))?;
    for (op, scheduled) in kernel.nests().zip(&nests) {
        blame(*op, "statements", statements::check(&scheduled.nest, &reader.formulas))?;
        blame(*op, "schedule", statements::check_schedule(scheduled, &reader.formulas))?;
        accesses::check(kernel, op, &scheduled.nest, &registers, &mut reader)?;
    }
    let rows = kernel.rows().unwrap_or(Extent::ONE);
    let spilled = registers.spilled(kernel).map(|tensor| exact_bytes(tensor.ty()).div_floor(rows));
    let stack = spilled.sum::<Extent>();
    let fits =
        stack.known().is_some_and(|stack| stack <= MOST_STACK_BYTES) || spare_bytes(kernel) != 0;
    let problem = "its temporaries need";
    blame(
        *kernel,
        "stack",
        require!(fits, "{problem} {stack} bytes of stack, of {MOST_STACK_BYTES}"),
    )
}

fn blame(op: Op<'_>, label: &str, check: Check) -> Verdict {
    check.map_err(|problem| op.error(format!("{}.{label}", op.name()), problem).into())
}
