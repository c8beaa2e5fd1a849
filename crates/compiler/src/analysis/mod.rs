//! Small facts about a program that several stages need.

pub mod compounds;
pub mod constants;
pub mod loops;
pub mod pointwise;
pub mod processes;
pub mod reductions;

use downhaul_dialects::downhaul::{
    CORE, Checkpoint, Core, Expect, Measure, Put, Section, Take, Transfer, open_extents,
};
use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::{Case, DotGeneral, If, Precision, Reshape, While};
use downhaul_ir::attr::{Array, AttrKind, Str};
use downhaul_ir::{Extent, Module, Op, Value};

/// The range `start..end` along each axis.
pub type Bounds = Vec<(Extent, Extent)>;

/// The one function of a module between `legalize` and `generate`.
pub fn entry_of(module: &Module) -> Func<'_> {
    module.body().ops().rev().find_map(|op| op.get()).expect("`legalize` leaves one function")
}

/// A copy of a module, without the mark of the stage that wrote it.
pub fn without_checkpoint(module: &Module) -> Module {
    let (mut copy, top) = (module.clone(), module.body().id);
    let contents = copy.take_ops(top).into_iter().filter(|&op| !module.op(op).is::<Checkpoint>());
    contents.for_each(|op| copy.append(top, op));
    copy
}

/// The value whose memory holds `value`: neither a reshape nor a transfer moves anything. Sharing
/// memory takes sizes that are spelled alike, so a reshape that respells one is a view like others.
pub fn holder(mut value: Value<'_>) -> Value<'_> {
    let keeps_memory = |op: &Op<'_>| {
        op.is::<Transfer>()
            || (op.is::<Reshape>() && op.operand(0).ty().count() == op.result(0).ty().count())
    };
    while let Some(op) = value.op().filter(keeps_memory) {
        value = op.operand(0);
    }
    value
}

/// The core that `classify` has stamped on a value. Any other is the vector core's.
pub fn core_of(value: Value<'_>) -> Core {
    let stamps = value.op().and_then(|op| Array::read(op.attr(CORE)?));
    let stamp = stamps.and_then(|stamps| Str::read(stamps.get(value.position())?));
    if stamp == Some(Core::Cube.keyword()) { Core::Cube } else { Core::Vector }
}

/// The axes below `rank` that none of `lists` names, in order.
pub fn other_axes(rank: usize, lists: &[&[i64]]) -> Vec<i64> {
    (0..rank as i64).filter(|axis| !lists.iter().any(|list| list.contains(axis))).collect()
}

/// Whether an op learns or checks a size, or uses a cell. No later op may move above it.
pub fn is_sizing(op: Op<'_>) -> bool {
    [Measure::DEF, Expect::DEF, Put::DEF, Take::DEF].contains(&op.def())
}

/// Whether any op of a module has to do with a size that is open.
pub fn has_open_sizes(module: &Module) -> bool {
    let mut found = false;
    module.root().walk(&mut |op| {
        found |= is_sizing(op) || op.is::<Section>() || open_extents(op).next().is_some()
    });
    found
}

/// Whether an op is one of StableHLO's loops or branches.
pub fn is_control_flow(op: Op<'_>) -> bool {
    op.is::<While>() || op.is::<If>() || op.is::<Case>()
}

/// Whether a dot must add up its very products, which Winograd's method does not.
pub fn asks_for_highest_precision(dot: DotGeneral<'_>) -> bool {
    dot.precision_config().contains(&Precision::Highest)
}

/// The value that `value` is made of, down the first operands of the ops that `passes` accepts.
pub fn beneath<'m>(mut value: Value<'m>, passes: impl Fn(Op<'m>) -> bool) -> Value<'m> {
    while let Some(op) = value.op().filter(|&op| passes(op)) {
        value = op.operand(0);
    }
    value
}
