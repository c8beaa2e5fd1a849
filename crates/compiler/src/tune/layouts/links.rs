//! Which axes of an op's operand run along which axes of its result.

use downhaul_dialects::downhaul::Windows;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Extent, Op, Value};

use super::axes::Axes;
use crate::analysis::other_axes;
use crate::cost::guess;
use crate::formula::is_pointwise;

/// Pairs of sets of axes, which count through the same elements on either side of an op.
pub struct Links(Vec<[Axes; 2]>);

/// Ops whose tensors all have the same axes, although not always of the same size.
pub fn keeps_axes(op: Op<'_>) -> bool {
    let ops = [
        hlo::Pad::DEF,
        hlo::Slice::DEF,
        hlo::Reverse::DEF,
        hlo::Concatenate::DEF,
        hlo::DynamicSlice::DEF,
        hlo::DynamicUpdateSlice::DEF,
    ];
    ops.contains(&op.def()) || (is_pointwise(op) && op.regions().len() == 0)
}

impl Links {
    /// From one of its operands to each result. `None` if the op depends on their order.
    pub fn of(op: Op<'_>, operand: Value<'_>) -> Option<Self> {
        let (from, to) = (operand.extents(), op.results().first()?.extents());
        if from.len().max(to.len()) > Axes::MOST {
            return None;
        }
        let link = |own: usize, axis: usize| [Axes::among(from, [own]), Axes::among(to, [axis])];
        let paired = |own: &[i64], axes: &[i64]| {
            own.iter().zip(axes).map(|(&own, &axis)| link(own as usize, axis as usize)).collect()
        };
        let every = |shape: &[Extent]| Vec::from_iter(0..shape.len() as i64);
        Some(Self(if keeps_axes(op) {
            paired(&every(from), &every(to))
        } else if let Some(op) = op.get::<hlo::Transpose>() {
            paired(op.permutation(), &every(to))
        } else if let Some(op) = op.get::<hlo::BroadcastInDim>() {
            paired(&every(from), op.broadcast_dimensions())
        } else if let Some(op) = op.get::<hlo::Reduce>().filter(|_| !from.is_empty()) {
            paired(&other_axes(from.len(), &[op.dimensions()]), &every(to))
        } else if let Some(op) = op.get::<hlo::Gather>().filter(|op| op.operand() == operand) {
            paired(&sliced_axes(op), &op.dimension_numbers().offset_dims)
        } else if op.is::<Windows>() {
            let both = |own| [Axes::among(from, [own]), Axes::among(to, [own, from.len() + own])];
            (0..from.len()).map(both).collect()
        } else {
            op.get::<hlo::Reshape>()?;
            regrouped(from, to)
        }))
    }

    /// The same links, from the result to the operand.
    pub fn reversed(mut self) -> Self {
        self.0.iter_mut().for_each(|link| link.reverse());
        self
    }

    /// What `channels` become, unless they are joined there with other axes.
    pub fn carry(&self, channels: Axes) -> Option<Axes> {
        let mut touched = self.0.iter().filter(|&&[from, _]| !(from & channels).is_empty());
        touched.try_fold(Axes::default(), |carried, &[from, to]| {
            (from - channels).is_empty().then_some(carried | to)
        })
    }

    /// The axes on the far side that run along any on the near side.
    pub fn reach(&self) -> Axes {
        let whole = self.0.iter().filter(|[from, _]| !from.is_empty());
        whole.fold(Axes::default(), |reached, &[_, to]| reached | to)
    }
}

/// The axes of a gather's operand that are axes of its result too.
pub fn sliced_axes(op: hlo::Gather<'_>) -> Vec<i64> {
    let numbers = op.dimension_numbers();
    other_axes(
        op.operand().rank(),
        &[&numbers.collapsed_slice_dims, &numbers.operand_batching_dims],
    )
}

/// The shortest runs of axes that have equally many elements in two shapes.
fn regrouped(from: &[Extent], to: &[Extent]) -> Vec<[Axes; 2]> {
    let (shapes, mut links) = ([from, to], Vec::new());
    let (mut next, mut counts, mut link) = ([0; 2], [Extent::ONE; 2], [Axes::default(); 2]);
    loop {
        // The side that has a factor of the other goes on.
        let is_behind =
            |side: usize| counts[1 - side].div_exact(counts[side]).is_some_and(|rest| rest != 1);
        let side =
            usize::from(is_behind(1) || (!is_behind(0) && guess(counts[1]) < guess(counts[0])));
        let Some(&size) = shapes[side].get(next[side]) else {
            // Open counts may be equal without being spelled alike. All the rest then belongs together.
            let rest = [0, 1]
                .map(|side| link[side] | Axes::among(shapes[side], next[side]..shapes[side].len()));
            links.extend(rest.iter().all(|axes| !axes.is_empty()).then_some(rest));
            return links;
        };
        link[side] = link[side] | Axes::among(shapes[side], [next[side]]);
        (next[side], counts[side]) = (next[side] + 1, counts[side] * size);
        if counts[0] == counts[1] {
            links.push(std::mem::take(&mut link));
        }
    }
}
