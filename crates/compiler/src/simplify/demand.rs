//! Computes only the part of a value that slices go on to take. A language model that keeps the
//! logits of its last token need not run its last layer on the others.
//!
//! Going backwards, each value learns the box that holds all that is read of it. An op then works
//! on that box, and pads its result to the old shape. Every user slices the padding off again.

use downhaul_dialects::downhaul::Argsort;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::attr::{AttrKind, Size};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Extent, Extents, Op, OpId, OpState, Type, Value, ValueId};
use foldhash::HashMap;

use crate::analysis::{Bounds, is_sizing, other_axes};
use crate::build;
use crate::cost::{elements, guess};
use crate::formula::is_pointwise;
use crate::rules::{Matcher, Survey};

/// The part of its result that an op computes, and what that takes of each operand.
struct Narrowed {
    result: Bounds,
    operands: Vec<Bounds>,
}

/// The ops of which at most half is needed. There are none unless that spares a product, a
/// reduction or a sort, since other ops are computed where they are read anyway.
pub fn narrowed(survey: &Survey<'_>) -> Option<Matcher> {
    let mut found: HashMap<OpId, Narrowed> = HashMap::default();
    // `None` for a value that is needed whole.
    let mut demands: HashMap<ValueId, Option<Bounds>> = HashMap::default();
    let (mut pays, mut open) = (false, Vec::new());
    for &op in survey.ops.iter().rev() {
        // A box may hold only once its sizes have been bound and checked.
        if is_sizing(op) {
            let is_open = |bounds: &mut Bounds| {
                bounds.iter().any(|(start, end)| start.is_open() || end.is_open())
            };
            for value in open.drain(..) {
                demands.get_mut(&value).and_then(|demand| {
                    demand
                        .take_if(|bounds| op.module.value(value).ty().is_open() || is_open(bounds))
                });
            }
        }
        let wanted = match op.results().ids {
            [only] => demands.remove(only).flatten(),
            _ => None,
        };
        let plan = wanted.and_then(|wanted| narrow(op, wanted));
        let sliced = op.get::<hlo::Slice>().map(|slice| {
            Vec::from_iter(slice.start_indices().into_iter().zip(slice.limit_indices()))
        });
        for (position, &operand) in op.operands().ids.iter().enumerate() {
            let read = plan
                .as_ref()
                .map(|narrowed| narrowed.operands[position].clone())
                .or(sliced.clone());
            let all = match demands.remove(&operand) {
                None => read,
                Some(others) => others.zip(read).map(|(others, read)| {
                    others.iter().zip(read).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1))).collect()
                }),
            };
            open.extend(all.is_some().then_some(operand));
            demands.insert(operand, all);
        }
        pays |= plan.is_some()
            && [hlo::DotGeneral::DEF, hlo::Reduce::DEF, Argsort::DEF].contains(&op.def());
        found.extend(plan.map(|plan| (op.id, plan)));
    }
    pays.then(|| Box::new(move |op: Op<'_>| found.remove(&op.id)?.rewrite(op)) as Matcher)
}

fn narrow(op: Op<'_>, mut wanted: Bounds) -> Option<Narrowed> {
    let links = links(op)?;
    // An axis that no operand has can shrink, unless it is made of others or is a gather's window.
    if op.is::<hlo::Reshape>() || op.is::<hlo::Gather>() {
        let is_linked = |axis| links.iter().flatten().any(|&link| link == Some(axis));
        for axis in (0..wanted.len()).filter(|&axis| !is_linked(axis)) {
            wanted[axis] = (Extent::ZERO, op.result(0).extents()[axis]);
        }
    } else if op.is::<Argsort>() {
        wanted.last_mut()?.0 = Extent::ZERO;
    }
    let count = guess(wanted.iter().map(|&(start, end)| end - start).product());
    if count == 0 || 2 * count > elements(op.result(0).ty()) {
        return None;
    }
    let bounds = |(operand, links): (Value<'_>, Vec<Option<usize>>)| {
        let axes = links.into_iter().zip(operand.extents());
        axes.map(|(link, &size)| link.map_or((Extent::ZERO, size), |axis| wanted[axis])).collect()
    };
    let operands = op.operands().iter().zip(links).map(bounds).collect();
    Some(Narrowed { result: wanted, operands })
}

/// For each axis of each operand, the axis of the result that runs along with it.
fn links(op: Op<'_>) -> Option<Vec<Vec<Option<usize>>>> {
    let placed = |operand: Value<'_>, pairs: &mut dyn Iterator<Item = (i64, usize)>| {
        let mut links = vec![None; operand.rank()];
        pairs.for_each(|(axis, link)| links[axis as usize] = Some(link));
        links
    };
    let first = op.operands().first()?;
    Some(if is_pointwise(op) {
        op.operands().iter().map(|operand| (0..operand.rank()).map(Some).collect()).collect()
    } else if let Some(op) = op.get::<hlo::Transpose>() {
        vec![placed(first, &mut op.permutation().iter().copied().zip(0..))]
    } else if let Some(op) = op.get::<hlo::BroadcastInDim>() {
        let axes = op.broadcast_dimensions().iter().zip(first.extents());
        vec![axes.map(|(&axis, &size)| (size != 1).then_some(axis as usize)).collect()]
    } else if op.is::<hlo::Reshape>() {
        let (from, to) = (first.extents(), op.result(0).extents());
        let place =
            |shape: &[Extent], axis: usize| (shape[..axis].iter().product::<Extent>(), shape[axis]);
        let link =
            |axis| (0..to.len()).find(|&own| to[own] != 1 && place(to, own) == place(from, axis));
        vec![(0..from.len()).map(link).collect()]
    } else if op.is::<Argsort>() {
        vec![placed(first, &mut (0..first.rank() as i64 - 1).zip(0..))]
    } else if let Some(op) = op.get::<hlo::Gather>() {
        let (numbers, starts) = (op.dimension_numbers(), op.start_indices());
        let batch = other_axes(op.result().rank(), &[&numbers.offset_dims]);
        let own = other_axes(starts.rank(), &[&[numbers.index_vector_dim]]);
        let starts =
            placed(starts, &mut own.into_iter().zip(batch.into_iter().map(|axis| axis as usize)));
        let shared =
            numbers.start_indices_batching_dims.iter().flat_map(|&axis| starts[axis as usize]);
        vec![placed(first, &mut numbers.operand_batching_dims.iter().copied().zip(shared)), starts]
    } else if let Some(op) = op.get::<hlo::Reduce>() {
        let kept = other_axes(first.rank(), &[op.dimensions()]);
        vec![placed(first, &mut kept.into_iter().zip(0..)), Vec::new()]
    } else {
        let numbers = op.get::<hlo::DotGeneral>()?.dot_dimension_numbers();
        let (batches, depths) = (numbers.batches(), numbers.depths());
        let mut next = batches[0].len()..;
        let sides = op.operands().iter().zip(0..).map(|(operand, side): (_, usize)| {
            let free = other_axes(operand.rank(), &[batches[side], depths[side]]);
            let batch = batches[side].iter().copied().zip(0..);
            placed(operand, &mut batch.chain(free.into_iter().zip(&mut next)))
        });
        sides.collect()
    })
}

impl Narrowed {
    fn rewrite(self, op: Op<'_>) -> Option<Rewrite> {
        let whole = op.result(0).ty();
        let shape = Vec::from_iter(self.result.iter().map(|&(start, end)| end - start));
        let mut state = OpState::like(op, op.operands().ids)
            .with_results(&[Type::sized(&shape, whole.element())]);
        if op.is::<Argsort>() {
            state = state.with_attr("keep", Size::write(*shape.last()?));
        }
        let body = op.regions().next().map(|region| region.id);
        Rewrite::with(move |b| {
            for (operand, bounds) in state.operands.iter_mut().zip(self.operands) {
                let (starts, limits): (Vec<Extent>, Vec<Extent>) = bounds.into_iter().unzip();
                *operand = build::slice(b, *operand, &starts, &limits);
            }
            state.regions.extend(body.map(|body| build::copy_region(b, body)));
            let (part, zero) = (b.create_value(state), build::scalar(b, 0.0, whole.element()));
            let margins = self
                .result
                .iter()
                .zip(whole.extents())
                .map(|(kept, &size)| (kept.0, size - kept.1));
            let (low, high): (Vec<Extent>, Vec<Extent>) = margins.unzip();
            hlo::Pad::build(
                b,
                part,
                zero,
                Extents::of(&low),
                Extents::of(&high),
                &vec![0; low.len()],
            )
        })
    }
}
