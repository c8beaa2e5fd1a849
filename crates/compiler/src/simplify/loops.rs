//! Simplifies `while` loops.

use downhaul_dialects::downhaul::open_extents;
use downhaul_dialects::stablehlo::{self as hlo, While};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Block, Builder, Mapping, Op, OpId, Uses, Value, ValueId, Values};
use foldhash::{HashMap, HashSet};

use crate::analysis::constants::int_of;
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
    let fates = Vec::from_iter((0..op.operand().len()).map(|carry| Fate::kept_if(changes(carry))));
    let has_invariant = |block: Block<'_>| {
        block.body().any(|op| is_invariant(op, |value| value.block() != Some(block)))
    };
    (drops_any(&fates) || has_invariant(body) || has_invariant(op.cond().entry()))
        .then(|| rebuild(op, fates))?
}

/// Counters that start alike and take the same step are one, as the two of JAX's `fori_loop` are.
pub fn merge_counters(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<While>()?;
    let body = op.body().entry();
    let counter = |carry: usize| {
        let next = body.yielded().at(carry).producer::<hlo::Add>()?;
        let (start, step) = (int_of(op.operand().at(carry))?, int_of(next.rhs())?);
        (next.lhs() == body.arguments().at(carry)).then_some((next.result().ty(), start, step))
    };
    let mut firsts = HashMap::default();
    let fates = Vec::from_iter((0..op.operand().len()).map(|carry| {
        match counter(carry).map(|counter| *firsts.entry(counter).or_insert(carry)) {
            Some(first) if first != carry => Fate::Follows(first),
            _ => Fate::Kept,
        }
    }));
    drops_any(&fates).then(|| rebuild(op, fates))?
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
    let fates = body.arguments().ids.iter().map(|carry| Fate::kept_if(live.contains(carry)));
    let fates = Vec::from_iter(fates);
    drops_any(&fates).then(|| rebuild(op, fates))?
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

/// What becomes of a carry.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Kept,
    /// It keeps its initial value.
    Fixed,
    /// It has the value of an earlier one.
    Follows(usize),
}

impl Fate {
    fn kept_if(is_needed: bool) -> Self {
        if is_needed { Self::Kept } else { Self::Fixed }
    }
}

fn drops_any(fates: &[Fate]) -> bool {
    fates.iter().any(|&fate| fate != Fate::Kept)
}

/// The same loop with only the carries that are kept.
fn rebuild(op: While<'_>, fates: Vec<Fate>) -> Option<Rewrite> {
    let (inits, blocks) = (op.operand().to_ids(), [op.cond().entry().id, op.body().entry().id]);
    Rewrite::with_all(move |b| {
        let only_kept = |all: &[ValueId]| -> Values {
            all.iter()
                .zip(&fates)
                .filter(|pair| *pair.1 == Fate::Kept)
                .map(|pair| *pair.0)
                .collect()
        };
        let with_others = |kept: &[ValueId]| {
            let (mut kept, mut all) = (kept.iter(), Values::new());
            for (&init, &fate) in inits.iter().zip(&fates) {
                all.push(match fate {
                    Fate::Kept => *kept.next().expect("there is a value for each"),
                    Fate::Fixed => init,
                    Fate::Follows(earlier) => all[earlier],
                });
            }
            all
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
