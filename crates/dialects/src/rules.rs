//! The checks that the ops of several dialects share.

use downhaul_ir::text::separated;
use downhaul_ir::{Check, Type, require};

/// `what` leads into the list that was found, as "it returns" does.
pub fn same_types(what: &str, found: &[Type], expected: &[Type]) -> Check {
    require!(
        found == expected,
        "{what} ({}), but ({}) is expected",
        separated(found),
        separated(expected)
    )
}
