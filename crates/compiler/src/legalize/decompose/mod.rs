//! Ops that the later stages do not know, in terms of those that they do. Each family's file adds
//! its rows to one table, so that an op which needs none of them costs one lookup.

mod bits;
mod collectives;
mod compression;
mod dynamic;
mod elementary;
mod fourier;
mod gamma;
mod linalg;
mod normalization;
mod products;
mod random;
mod serial;
mod shapes;
mod special;

use std::sync::LazyLock;

use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Op, OpDef};
use foldhash::HashMap;

pub use self::bits::reinterpret;
pub use self::collectives::needs_other_processes;
pub use self::random::{number_the_draws, test_in_the_body};
pub use self::serial::rule as serially;

type Rule = fn(Op<'_>) -> Option<Rewrite>;
type Rules = &'static [(&'static OpDef, Rule)];

const FAMILIES: &[Rules] = &[
    bits::RULES,
    collectives::RULES,
    compression::RULES,
    dynamic::RULES,
    elementary::RULES,
    fourier::RULES,
    gamma::RULES,
    linalg::RULES,
    normalization::RULES,
    products::RULES,
    random::RULES,
    serial::RULES,
    shapes::BROADCASTING,
    shapes::RULES,
    special::RULES,
];

pub fn rule(op: Op<'_>) -> Option<Rewrite> {
    // Several families may know an op, as they do a custom call.
    static TABLE: LazyLock<HashMap<&OpDef, Vec<Rule>>> = LazyLock::new(|| {
        let mut table = HashMap::<_, Vec<_>>::default();
        for &(def, rule) in FAMILIES.iter().copied().flatten() {
            table.entry(def).or_default().push(rule);
        }
        table
    });
    TABLE.get(op.def())?.iter().find_map(|rule| rule(op))
}
