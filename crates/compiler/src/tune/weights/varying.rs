//! Along which axes a value may change, as far as the broadcasts that make it show.

use downhaul_dialects::downhaul::Windows;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Extent, Op, Value};

use crate::analysis::constants::splat_of;
use crate::formula::{is_pointwise, is_view};

/// A bit for each axis, of which the last stands for all later ones too. It is 0 only for a value
/// that is made of single numbers.
pub type Mask = u64;

/// Marks a view of several numbers, even if it takes just one of them.
const OF_SEVERAL: Mask = 1 << 63;

pub fn mask(axes: impl IntoIterator<Item = i64>) -> Mask {
    axes.into_iter().fold(0, |mask, axis| mask | 1 << axis.min(62))
}

pub fn of(value: Value<'_>) -> Mask {
    /// Bounds the search through formulas, which may share their operands.
    const MOST_STEPS: u32 = 6;
    within(value, MOST_STEPS)
}

fn within(value: Value<'_>, steps: u32) -> Mask {
    match value.op().filter(|_| steps > 0) {
        _ if splat_of(value).is_some() => 0,
        Some(op) if is_view(op) => through(op, within(op.operand(0), steps - 1)),
        Some(op) if is_pointwise(op) => {
            op.operands().iter().fold(0, |mask, operand| mask | within(operand, steps - 1))
        }
        _ => long(value.extents()),
    }
}

/// The mask of a view's result, given its operand's.
pub fn through(view: Op<'_>, given: Mask) -> Mask {
    let (from, to) = (view.operand(0).extents(), view.result(0).extents());
    let varies = |axis: usize| given & mask([axis as i64]) != 0;
    let axes = |test: &dyn Fn(usize) -> bool| {
        mask((0..to.len()).filter(|&axis| test(axis)).map(|axis| axis as i64))
    };
    let found = if let Some(op) = view.get::<hlo::Transpose>() {
        axes(&|axis| varies(op.permutation()[axis] as usize))
    } else if let Some(op) = view.get::<hlo::BroadcastInDim>() {
        mask(
            (0..from.len())
                .filter(|&axis| varies(axis))
                .map(|axis| op.broadcast_dimensions()[axis]),
        )
    } else if view.is::<Windows>() {
        axes(&|axis| varies(axis % from.len()))
    } else if view.is::<hlo::Reshape>() {
        let runs = matching_runs(from, to).into_iter().filter(|[own, _]| own.clone().any(varies));
        mask(runs.flat_map(|[_, theirs]| theirs).map(|axis| axis as i64))
    } else {
        given
    };
    found & long(to) | if given == 0 { 0 } else { OF_SEVERAL }
}

/// The shortest runs of axes, in each of two shapes, that hold the same elements.
pub fn matching_runs(from: &[Extent], to: &[Extent]) -> Vec<[std::ops::Range<usize>; 2]> {
    let (mut runs, mut starts) = (Vec::new(), [0, 0]);
    for end in 1..from.len() {
        let count: Extent = from[starts[0]..end].iter().product();
        let theirs = (starts[1]..=to.len())
            .find(|&end| to[starts[1]..end].iter().product::<Extent>() == count);
        if let Some(theirs) = theirs {
            runs.push([starts[0]..end, starts[1]..theirs]);
            starts = [end, theirs];
        }
    }
    runs.push([starts[0]..from.len(), starts[1]..to.len()]);
    runs
}

fn long(shape: &[Extent]) -> Mask {
    mask((0..).zip(shape).filter(|(_, size)| **size != 1).map(|(axis, _)| axis))
}
