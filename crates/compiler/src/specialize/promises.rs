//! Drops what a stage has promised, since a user may have edited it or written it by hand.

use downhaul_dialects::downhaul::{ExpNonpositive, Greater, NAME};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::{self, Rewrite};
use downhaul_ir::{Module, Op};

/// The same program without the ops and marks that are right only if some fact about the data or
/// the plan holds. The compiler makes them again where it can prove it. `None` if there are none.
pub fn without_promises(module: &Module) -> Option<Module> {
    let (mut edits, mut has_shortcuts) = (Vec::new(), false);
    module.root().walk(&mut |op| {
        let promises = op.attrs().iter().filter(|attr| is_promise(attr.name));
        edits.extend(promises.map(|attr| (op.id, attr.name, None)));
        has_shortcuts |= op.is::<ExpNonpositive>() || op.is::<Greater>();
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
    if let Some(x) = op.get::<ExpNonpositive>().map(|exp| exp.operand().id) {
        return Rewrite::with(move |b| hlo::Exponential::build(b, x));
    }
    let (lhs, rhs) = op.get::<Greater>().map(|greater| (greater.lhs().id, greater.rhs().id))?;
    Rewrite::with(move |b| hlo::Maximum::build(b, lhs, rhs))
}

/// Whether an attribute holds what a stage has found, which an edit or a rewrite can make false.
fn is_promise(name: &str) -> bool {
    name.starts_with("downhaul.") && name != NAME
}
