//! Simplifies `while` loops.

use downhaul_dialects::downhaul::open_extents;
use downhaul_dialects::stablehlo::{self as hlo, While};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Block, Builder, Mapping, Op, OpId, Uses, Value, ValueId, Values};
use foldhash::HashSet;

use crate::analysis::is_sizing;
use crate::analysis::loops::trip_count;
use crate::rules::unrolled;

const MOST_HOISTED_TRIPS: i64 = 256;

/// A loop that runs once, or never, is no loop.
pub fn single_trip(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<While>()?;
    unrolled(op, trip_count(op).filter(|&trips| trips <= 1)?)
}

/// Stops carrying what never changes, and computes before the loop what depends on no carry.
pub fn hoist_invariants(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<While>()?;
    let body = op.body().entry();
    let changes = |carry| {
        ![body.arguments().at(carry), op.operand().at(carry)].contains(&body.yielded().at(carry))
    };
    let kept: Vec<bool> = (0..op.operand().len()).map(changes).collect();
    let has_invariant = |block: Block<'_>| {
        block.body().any(|op| is_invariant(op, |value| value.block() != Some(block)))
    };
    (kept.contains(&false) || has_invariant(body) || has_invariant(op.cond().entry()))
        .then(|| rebuild(op, kept))?
}

/// Stops carrying what neither a used result, the condition nor an effect depends on.
pub fn drop_dead_carries(op: Op<'_>, uses: &Uses) -> Option<Rewrite> {
    let op = op.get::<While>()?;
    let (cond, body) = (op.cond().entry(), op.body().entry());
    let is_used =
        |carry: &usize| uses.count(op.result(*carry)) + uses.count(cond.arguments().at(*carry)) > 0;
    let mut pending: Vec<Value<'_>> =
        (0..op.operand().len()).filter(is_used).map(|carry| body.arguments().at(carry)).collect();
    pending.extend(body.body().filter(|op| !op.is_pure()).flat_map(needs));
    let mut live = HashSet::default();
    while let Some(value) = pending.pop() {
        match value.op() {
            _ if value.block() != Some(body) || !live.insert(value.id) => {}
            Some(op) => pending.extend(needs(op)),
            None => pending.push(body.yielded().at(value.position())),
        }
    }
    let kept: Vec<bool> = body.arguments().ids.iter().map(|carry| live.contains(carry)).collect();
    kept.contains(&false).then(|| rebuild(op, kept))?
}

fn needs(op: Op<'_>) -> impl Iterator<Item = Value<'_>> {
    op.operands().iter().chain(op.captures())
}

/// A loop inside the loop stays there unless it is short: the outer one might never run it. So
/// does an op with open sizes, if its block binds or checks any.
fn is_invariant(op: Op<'_>, is_outside: impl Fn(Value<'_>) -> bool) -> bool {
    let (mut has_loop, mut is_open) = (false, false);
    op.operands().iter().all(&is_outside)
        && op.is_pure()
        && op.captures().into_iter().all(is_outside)
        && {
            op.walk(&mut |inner| {
                has_loop |= inner.get().is_some_and(|inner| {
                    trip_count(inner).is_none_or(|trips| trips > MOST_HOISTED_TRIPS)
                });
                is_open |= open_extents(inner).next().is_some();
            });
            let is_fenced = is_open && op.block().is_some_and(|block| block.ops().any(is_sizing));
            !has_loop && !is_fenced
        }
}

/// The same loop with only the `kept` carries; the others keep their initial values.
fn rebuild(op: While<'_>, kept: Vec<bool>) -> Option<Rewrite> {
    let (inits, blocks) = (op.operand().to_ids(), [op.cond().entry().id, op.body().entry().id]);
    Rewrite::with_all(move |b| {
        let only_kept = |all: &[ValueId]| -> Values {
            all.iter().zip(&kept).filter(|pair| *pair.1).map(|pair| *pair.0).collect()
        };
        let with_others = |some: &[ValueId]| -> Values {
            let mut some = some.iter();
            inits
                .iter()
                .zip(&kept)
                .map(|(init, &kept)| *kept.then(|| some.next()).flatten().unwrap_or(init))
                .collect()
        };
        let (carried, outside) = (only_kept(&inits), b.block);
        let [cond, body] = blocks.map(|old| {
            b.build_region(&b.types(&carried), |b, arguments| {
                let (inside, mut mapping) = (b.block, Mapping::default());
                mapping.insert_all(&b.arguments(old), &with_others(arguments));
                for op in b.block(old).body().map(|op| op.id).collect::<Vec<OpId>>() {
                    let is_outside = |value: Value<'_>| {
                        b.value(mapping.get(value.id)).block().is_none_or(|at| at.id != inside)
                    };
                    let place = if is_invariant(b.op(op), is_outside) { outside } else { inside };
                    Builder::new(b, place).duplicate(op, &mut mapping);
                }
                let yielded = mapping.get_all(b.block(old).yielded().ids);
                hlo::Return::build(
                    b,
                    &if old == blocks[0] { yielded } else { only_kept(&yielded) },
                );
            })
        });
        let rebuilt = While::build(b, &carried, cond, body);
        with_others(&b.results(rebuilt))
    })
}
