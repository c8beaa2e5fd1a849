//! Reads the cores that a module is stamped with already, as a user's wishes. Any value can be
//! vector work; only contractions and movement can be cube work.

use downhaul_dialects::downhaul::{CORE, Core, Transfer};
use downhaul_dialects::stablehlo::DotGeneral;
use downhaul_ir::rewrite::{self, Rewrite};
use downhaul_ir::{Diagnostics, IdMap, Module, Op, OpId, Traits};

use super::flow::is_control_flow;
use crate::analysis::{core_of, entry_of};
use crate::build::dot::sum_of_products;

/// Turns each product that is stamped as vector work into loops. Returns the movement that is.
pub fn honour(module: &mut Module) -> Result<IdMap<OpId, bool>, Diagnostics> {
    let (mut pinned, mut refusals, mut has_products) =
        (IdMap::default(), Diagnostics::default(), false);
    module.root().walk(&mut |op| {
        let Some(wished) = wish(op) else { return };
        let is_possible = match wished {
            Core::Vector => !op.has(Traits::CONTRACTION) || op.is::<DotGeneral>(),
            Core::Cube => op.has(Traits::CONTRACTION) || op.has(Traits::MOVEMENT),
        };
        let message = || format!("{} cannot run on the {} core", op.name(), wished.keyword());
        refusals.0.extend((!is_possible).then(|| op.error("cores.stamp", message())));
        pinned[op.id] = wished == Core::Vector;
        has_products |= pinned[op.id] && op.is::<DotGeneral>();
    });
    refusals.into_result()?;
    if has_products {
        rewrite::apply(module, entry_of(module).id, &mut as_loops);
    }
    Ok(pinned)
}

/// Control flow and transfers only pass cores on, so their stamps follow from the others.
fn wish(op: Op<'_>) -> Option<Core> {
    let is_stamped = op.attr(CORE).is_some() && !is_control_flow(op) && !op.is::<Transfer>();
    op.results().first().filter(|_| is_stamped).map(core_of)
}

fn as_loops(op: Op<'_>) -> Option<Rewrite> {
    let dot = op.get::<DotGeneral>().filter(|_| wish(op) == Some(Core::Vector))?;
    let (operands, numbers) = ([dot.lhs().id, dot.rhs().id], dot.dot_dimension_numbers().clone());
    Rewrite::with(move |b| sum_of_products(b, operands, &numbers))
}
