//! The factors of the ops that only arrange elements.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::extent::gcd;
use downhaul_ir::{Op, Value};

use super::{Linear, Role, Rule};

pub fn describe<'m>(op: Op<'m>, rule: &mut Rule<'m>) -> Option<()> {
    if op.is::<hlo::Iota>() || op.is::<hlo::Constant>() {
        rule.alike(|_| true);
        return Some(());
    }
    let (from, to) = (op.operands().first()?.shape(), op.results().first()?.shape());
    if let Some(broadcast) = op.get::<hlo::BroadcastInDim>() {
        for (dimension, &size) in to.iter().enumerate() {
            let source =
                broadcast.broadcast_dimensions().iter().position(|&at| at == dimension as i64);
            let source = source.filter(|&source| from[source] == size).map(|source| (0, source));
            rule.add(size, Role::Free, source.into_iter().chain([(1, dimension)]));
        }
    } else if let Some(transpose) = op.get::<hlo::Transpose>() {
        for (dimension, &source) in transpose.permutation().iter().enumerate() {
            rule.add(to[dimension], Role::Free, [(0, source as usize), (1, dimension)]);
        }
    } else if op.is::<hlo::Reshape>() {
        (!from.contains(&0)).then(|| reshape([from, to], rule));
    } else if op.is::<hlo::BitcastConvert>() {
        let shared = to.iter().take(from.len()).enumerate();
        shared.for_each(|(at, &size)| rule.add(size, Role::Free, [(0, at), (1, at)]));
        return Some(());
    } else if let Some(reverse) = op.get::<hlo::Reverse>() {
        rule.alike(|dimension| !reverse.dimensions().contains(&(dimension as i64)));
    } else if op.is::<hlo::Slice>() {
        rule.alike(|dimension| from[dimension] == to[dimension]);
    } else if let Some(pad) = op.get::<hlo::Pad>() {
        let (low, high) = (pad.edge_padding_low(), pad.edge_padding_high());
        rule.alike(|at| low[at] == 0 && high[at] == 0 && pad.interior_padding()[at] == 0);
    } else if let Some((rolled, _)) = as_roll(op) {
        *rule = Rule::whole([rolled].into_iter(), op.results().iter());
        rule.alike(|_| true);
    } else {
        let joined = op.get::<hlo::Concatenate>()?.dimension() as usize;
        rule.alike(|dimension| dimension != joined);
    }
    rule.linear = Linear::Jointly((0..rule.operands).collect());
    Some(())
}

/// For a concatenation of a value's end and its start: that value, and the length of the start.
pub fn as_roll(op: Op<'_>) -> Option<(Value<'_>, i64)> {
    let along = op.get::<hlo::Concatenate>().filter(|_| op.operands().len() == 2)?.dimension();
    let [end, start] = [0, 1].map(|at| op.operand(at).producer::<hlo::Slice>());
    let (end, start, along) = (end?, start?, along as usize);
    let (rolled, length) = (end.operand(), start.result().shape()[along]);
    let is_plain = |slice: hlo::Slice<'_>| slice.strides().iter().all(|&stride| stride == 1);
    let is_roll = (start.operand(), op.result(0).ty()) == (rolled, rolled.ty())
        && (start.start_indices()[along] == 0 && end.start_indices()[along] == length)
        && (is_plain(start) && is_plain(end));
    (is_roll && !rolled.shape().contains(&0)).then_some((rolled, length))
}

/// Walks both shapes. Where they have covered equally many elements, they share a factor.
fn reshape(shapes: [&[i64]; 2], rule: &mut Rule<'_>) {
    let mut left = shapes.map(<[i64]>::to_vec);
    let mut covered = [1, 1];
    loop {
        let next = left.each_ref().map(|sizes| sizes.iter().position(|&size| size > 1));
        let common = match next {
            [None, None] => return,
            [Some(a), Some(b)] if covered[0] == covered[1] => gcd(left[0][a], left[1][b]),
            _ => 1,
        };
        let behind = usize::from(covered[1] < covered[0]);
        let sides = if common > 1 { 0..2 } else { behind..behind + 1 };
        let places = Vec::from_iter(sides.filter_map(|side| Some((side, next[side]?))));
        let (size, role) = match places[..] {
            [(side, dimension)] => (left[side][dimension], Role::Whole),
            _ => (common, Role::Free),
        };
        for &(side, dimension) in &places {
            left[side][dimension] /= size;
            covered[side] *= size;
        }
        rule.add(size, role, places);
    }
}
