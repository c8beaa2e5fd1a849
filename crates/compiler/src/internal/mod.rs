//! The compiler's own ops and attributes, where they come from a user's text.
//!
//! The stages trust what earlier stages wrote. A user may edit that, or write it by hand, so
//! [`verify`] checks what no declaration can say, and [`without_promises`] drops what nothing can
//! check. `prepare` then refuses the ops that have no place in its input.

mod attributes;
mod routines;

use downhaul_dialects::downhaul::{Call, Decay, Greater};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::{self, Rewrite};
use downhaul_ir::{Diagnostics, Module, Op, Verified};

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

/// The same program without the ops and marks that are right only if some fact about the data or
/// the plan holds. The compiler makes them again where it can prove it. `None` if there are none.
pub fn without_promises(module: &Module) -> Option<Module> {
    let (mut edits, mut has_shortcuts) = (Vec::new(), false);
    module.root().walk(&mut |op| {
        let promises = op.attrs().iter().filter(|attr| attributes::is_promise(op, attr.name));
        edits.extend(promises.map(|attr| (op.id, attr.name, None)));
        edits.extend(op.get::<Call>().map(|it| (op.id, "routine", Some(routines::located(it)))));
        has_shortcuts |= op.is::<Decay>() || op.is::<Greater>();
    });
    if edits.is_empty() && !has_shortcuts {
        return None;
    }
    let mut plain = module.clone();
    edits.into_iter().for_each(|(op, name, value)| plain.set_attr(op, name, value));
    if has_shortcuts {
        rewrite::apply(&mut plain, module.root().id, &mut general_form);
    }
    Some(plain)
}

fn general_form(op: Op<'_>) -> Option<Rewrite> {
    if let Some(x) = op.get::<Decay>().map(|it| it.operand().id) {
        return Rewrite::with(move |b| hlo::Exponential::build(b, x));
    }
    let (lhs, rhs) = op.get::<Greater>().map(|it| (it.lhs().id, it.rhs().id))?;
    Rewrite::with(move |b| hlo::Maximum::build(b, lhs, rhs))
}
