//! The checks that the ops of several dialects share.

use downhaul_ir::text::separated;
use downhaul_ir::{Check, Op, OpDef, Type, require};

/// `what` leads into the list that was found, as "it returns" does.
pub fn same_types(what: &str, found: &[Type], expected: &[Type]) -> Check {
    require!(
        found == expected,
        "{what} ({}), but ({}) is expected",
        separated(found),
        separated(expected)
    )
}

/// The op stands directly inside one of `parents`.
pub fn inside(op: Op<'_>, parents: &[&OpDef]) -> Check {
    let fits = op.parent().is_some_and(|parent| parents.contains(&parent.def()));
    require!(fits, "it stands inside {}", op.parent().map_or("nothing", Op::name))
}
