//! Lets an update work in place, by seeing to it that nothing needs the old value afterwards.

use downhaul_builder::expr::with_exprs;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Builder, Extents, Mapping, Op, OpId, OpState, Type, Uses, Value, ValueId};
use foldhash::{HashMap, HashSet};

use crate::analysis::{holder, is_control_flow, is_sizing};
use crate::build;
use crate::cost::elements;
use crate::cost::fusion::is_better_in_place;
use crate::rules::{Matcher, Survey, planned};

/// How far a read may move, which keeps the search linear.
const MOST_OPS_PASSED: usize = 256;

/// The value that an op changes a part of, if that is large enough to mind a copy.
fn updated(op: Op<'_>) -> Option<Value<'_>> {
    let is_update = op.is::<hlo::DynamicUpdateSlice>() || op.is::<hlo::Scatter>();
    let old = op.operands().first().filter(|_| is_update && op.results().len() == 1)?;
    is_better_in_place(elements(old.ty()), 0, false).then_some(old)
}

/// Takes small parts of a value before it is updated, as in a swap. The reads are built again ahead
/// of the update, and the sweep finds that the later ones repeat them.
pub fn read_first(survey: &Survey<'_>) -> Option<Matcher> {
    let mut rewrites = HashMap::default();
    for block in survey.ops.iter().flat_map(|op| op.regions()).flat_map(|region| region.blocks()) {
        let ops: Vec<Op<'_>> = block.ops().collect();
        for (position, &update) in ops.iter().enumerate() {
            let Some(old) = updated(update).map(holder) else { continue };
            let later = &ops[position + 1..ops.len().min(position + MOST_OPS_PASSED)];
            let mut early = late_reads(update, old, later);
            if !early.is_empty() {
                early.push(update.id);
                rewrites.extend(
                    Rewrite::with_all(move |b| {
                        let mut mapping = Mapping::default();
                        let copies =
                            Vec::from_iter(early.iter().map(|&op| b.duplicate(op, &mut mapping)));
                        b.results(copies[copies.len() - 1])
                    })
                    .map(|rewrite| (update.id, rewrite)),
                );
            }
        }
    }
    planned(rewrites)
}

/// Those of the `later` ops that read a little of `old` and can do without the update, with the
/// ones that they need, in order.
fn late_reads(update: Op<'_>, old: Value<'_>, later: &[Op<'_>]) -> Vec<OpId> {
    let is_read = |op: Op<'_>| {
        op.operands().iter().any(|operand| holder(operand) == old)
            && op.results().iter().all(|result| elements(result.ty()) <= elements(old.ty()) / 2)
            && !op.results().is_empty()
    };
    let Some(last) = later.iter().rposition(|&op| is_read(op)) else { return Vec::new() };
    let (mut bound, mut free) = (HashSet::from_iter([update.id]), Vec::new());
    for &op in later[..=last].iter().take_while(|&&op| !is_sizing(op)) {
        let mut needs = op.operands().iter().chain(op.captures()).filter_map(Value::op);
        let stays = !op.is_pure() || is_control_flow(op) || updated(op).is_some();
        if stays || needs.any(|needed| bound.contains(&needed.id)) {
            bound.insert(op.id);
        } else {
            free.push(op);
        }
    }
    let (mut needed, mut early) = (HashSet::default(), Vec::new());
    for op in free.into_iter().rev() {
        if is_read(op) || needed.contains(&op.id) {
            needed.extend(
                op.operands().iter().chain(op.captures()).filter_map(Value::op).map(|op| op.id),
            );
            early.push(op.id);
        }
    }
    early.reverse();
    early
}

/// A choice between a value and its updated form becomes updates that may change nothing. A batched
/// loop makes such a choice for all that it carries, on every trip.
pub fn choose_updates(op: Op<'_>, uses: &Uses) -> Option<Rewrite> {
    let op = op.get::<hlo::Select>()?;
    let sides = [(op.on_true(), op.on_false(), true), (op.on_false(), op.on_true(), false)];
    let (chain, old, when) = sides.into_iter().find_map(|(mut new, old, when)| {
        let mut chain = Vec::new();
        while new != old {
            let update =
                new.op().filter(|&own| uses.count(new) == 1 && own.block() == op.block())?;
            new = updated(update).filter(|input| input.ty() == old.ty())?;
            chain.push(update);
        }
        Some((chain, old.id, when))
    })?;
    // The condition without the axes along which it only repeats, and where the rest lie.
    let (source, axes) = match op.pred().producer::<hlo::BroadcastInDim>() {
        Some(spread) => (spread.operand(), spread.broadcast_dimensions().to_vec()),
        None => (op.pred(), Vec::from_iter(0..op.pred().rank() as i64)),
    };
    let (sizes, axes): (Vec<_>, Vec<_>) =
        source.extents().iter().zip(axes).filter(|axis| *axis.0 != 1).unzip();
    let is_whole_batches = |scatter: hlo::Scatter<'_>| {
        let numbers = scatter.scatter_dimension_numbers();
        !numbers.scatter_dims_to_operand_dims.is_empty()
            && axes.iter().all(|axis| numbers.input_batching_dims.contains(axis))
    };
    if !chain.iter().filter_map(|update| update.get()).all(is_whole_batches) {
        return None;
    }
    let (source, chain) = (source.id, Vec::from_iter(chain.iter().map(|update| update.id)));
    Rewrite::with(move |b| {
        let source = build::reshape(b, source, &sizes);
        let applies = if when { source } else { hlo::Not::build(b, source) };
        chain.into_iter().rfold(old, |old, update| update_where(b, update, old, applies, &axes))
    })
}

/// Does to `old` what `update` does to its own operand, where `applies` holds, which has the `axes`.
fn update_where(
    b: &mut Builder<'_>,
    update: OpId,
    old: ValueId,
    applies: ValueId,
    axes: &[i64],
) -> ValueId {
    let mut state = OpState::like(b.op(update), b.op(update).operands().ids);
    state.operands[0] = old;
    let (changed, shape) = (state.operands[1], b.ty(old).extents());
    let Some(scatter) = b.op(update).get::<hlo::Scatter>() else {
        let everywhere = build::broadcast(b, applies, shape, axes);
        let sizes = Extents::from_iter(b.ty(changed).extents().iter().copied());
        let [applies, kept] = [everywhere, old]
            .map(|whole| hlo::DynamicSlice::build(b, whole, &state.operands[2..], sizes.clone()));
        state.operands[1] = hlo::Select::build(b, applies, changed, kept);
        return b.create_value(state);
    };
    let (numbers, body) = (scatter.scatter_dimension_numbers(), scatter.update_computation().id);
    let batches = numbers.input_batching_dims.iter().zip(&numbers.scatter_indices_batching_dims);
    let in_indices = |axis| batches.clone().find(|pair| pair.0 == axis).map(|pair| *pair.1);
    let axes = Vec::from_iter(axes.iter().filter_map(in_indices));
    state.operands[1] = with_exprs(b, &[changed, applies], |x| {
        // A window that starts before its axis by more than any length is dropped whole.
        let starts = x[0].to(Type::I64);
        vec![starts.except(!x[1].broadcast(starts.extents(), &axes), i64::MIN / 2)]
    })[0];
    state.regions.push(build::copy_region(b, body));
    b.create_value(state)
}
