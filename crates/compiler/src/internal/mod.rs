//! The compiler's own ops and attributes, where they come from a user's text.
//!
//! The stages trust what earlier stages wrote. A user may edit that, or write it by hand, so
//! [`verify`] checks what no declaration can say, and `specialize` drops what nothing can
//! check. `legalize` then refuses the ops that have no place in its input.

mod attributes;
mod routines;

use downhaul_ir::{Diagnostics, Verified};

pub(crate) use self::attributes::is_promise;
pub(crate) use self::routines::located;

const PREFIX: &str = "downhaul.";

/// Checks the `downhaul.*` attributes of every op, and all that concerns the runtime's routines.
pub fn verify(module: &Verified) -> Result<(), Diagnostics> {
    let mut found = Diagnostics::default();
    module.root().walk(&mut |op| {
        found
            .0
            .extend(attributes::check(op).and_then(|()| routines::check(op)).err().map(|it| *it));
    });
    found.into_result()
}
