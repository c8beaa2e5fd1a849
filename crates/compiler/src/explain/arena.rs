//! Recovers from the placed function when each part of the arena holds a value: from a step that
//! writes it to the last step that reads it, or to the end of a loop that needs it on every trip.

use std::collections::BTreeMap;

use downhaul_dialects::downhaul::Buffer;
use downhaul_dialects::scf;
use downhaul_ir::{Op, OpId, Value};
use foldhash::HashMap;

use super::Lifetime;
use super::steps::Step;
use crate::cost::elements;

pub fn lifetimes(steps: &[Step<'_>]) -> Vec<Lifetime> {
    let mut loops: HashMap<OpId, [usize; 2]> = HashMap::default();
    for (now, step) in steps.iter().enumerate() {
        loops_around(step).for_each(|op| loops.entry(op.id).or_insert([now; 2])[1] = now);
    }
    let mut spans: BTreeMap<(i64, i64), Vec<[usize; 2]>> = BTreeMap::new();
    for (now, step) in steps.iter().enumerate() {
        let op = step.dispatch;
        let read = [op.inputs(), op.starts(), op.arguments()].into_iter().flatten();
        // A loop's own operands are the buffers that it alternates between.
        let alternating = loops_around(step).filter(|op| loops[&op.id][0] == now);
        let read = read.map(|buffer| (buffer, now));
        let held = alternating
            .flat_map(|op| op.operands().iter().zip(std::iter::repeat(loops[&op.id][1])));
        for (part, until) in
            read.chain(held).filter_map(|(buffer, until)| Some((part(buffer)?, until)))
        {
            let spans = spans.entry(part).or_default();
            let [first, last] = spans.pop().unwrap_or([now; 2]);
            let entered = loops_around(step).map(|op| loops[&op.id]).filter(|span| span[0] > first);
            spans.push([first, entered.map(|span| span[1]).fold(last.max(until), usize::max)]);
        }
        let written = op.outputs().iter().chain(op.kernel_outputs());
        for part in written.filter_map(part) {
            let spans = spans.entry(part).or_default();
            if spans.last().is_none_or(|&[_, last]| last < now) {
                spans.push([now; 2]);
            }
        }
    }
    let lifetimes = spans.into_iter().flat_map(|((offset, bytes), spans)| {
        spans.into_iter().map(move |[first, last]| Lifetime { offset, bytes, first, last })
    });
    lifetimes.collect()
}

fn loops_around<'m>(step: &Step<'m>) -> impl Iterator<Item = Op<'m>> {
    step.dispatch.ancestors().filter(|op| op.is::<scf::While>())
}

/// The offset and the size of memory in the arena.
fn part(memory: Value<'_>) -> Option<(i64, i64)> {
    let buffer = memory.producer::<Buffer>().filter(|buffer| buffer.slot() == 0)?;
    Some((buffer.offset().unwrap_or(0), elements(memory.ty())))
}
