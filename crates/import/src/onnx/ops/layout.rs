//! Ops that rearrange elements in a way that shapes alone decide.

use downhaul_builder::product;
use downhaul_ir::{Extents, Type};

use super::moved_ints;
use crate::Call;
use crate::emit::{Array, MAX_TABLE};
use crate::error::{Outcome, ensure, refuse};
use crate::registry::Builtin::{Many, One};
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("Reshape", One(reshape)),
    ("Flatten", One(flatten)),
    ("Squeeze", One(|c| c.x()?.squeeze(moved_ints(c, "axes", 13, 1)?.as_deref()))),
    (
        "Unsqueeze",
        One(|c| c.x()?.unsqueeze(&c.required("axes", |c, it| moved_ints(c, it, 13, 1))?)),
    ),
    ("Transpose", One(|c| c.x()?.permute(c.ints("perm")?))),
    (
        "Expand",
        One(|c| {
            c.x()?.broadcast(&c.emitter().broadcast_shapes(&[
                c.x()?.extents(),
                &Extents::of(&c.given(1, Call::known_ints)?),
            ])?)
        }),
    ),
    ("Tile", One(tile)),
    ("Concat", One(|c| Array::concat(&c.operands_from(0)?, c.required("axis", Call::int)?))),
    ("Split", Many(split)),
    ("Slice", One(slice)),
    ("Pad", One(pad)),
    ("CenterCropPad", One(center)),
    ("Trilu", One(triangle)),
    ("DepthToSpace", One(depth_to_space)),
    ("SpaceToDepth", One(space_to_depth)),
];

fn reshape(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, mut shape) = (c.x()?, c.given(1, Call::known_wide_ints)?);
    if !c.flag("allowzero", false)? {
        for (size, axis) in shape.iter_mut().zip(0..).filter(|(size, _)| **size == 0) {
            *size = x.size(axis)?;
        }
    }
    x.reshape(&shape)
}

fn flatten(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, axis) = (c.x()?, c.int_or("axis", 1)?);
    let (rows, columns) =
        x.shape().split_at(if axis == x.rank() as i64 { x.rank() } else { x.axis(axis)? });
    x.reshape(&[product(rows), product(columns)])
}

fn tile(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, repeats) = (c.x()?, c.given(1, Call::known_ints)?);
    ensure!(repeats.len() == x.rank(), "{repeats:?} is not a count for each axis of {}", x.ty);
    repeats.into_iter().enumerate().try_fold(x, |x, (axis, times)| x.tile(axis, times))
}

fn split(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    let (x, axis, count) = (c.x()?, c.int_or("axis", 0)?, c.result_count() as i64);
    let (length, asked) = (x.size(axis)?, c.int_or("num_outputs", count)?);
    let count = if count == 0 { asked } else { count };
    ensure!(
        asked == count && (1..=MAX_TABLE).contains(&count),
        "`num_outputs` is {asked}, with {count} outputs"
    );
    let size = (length + count - 1) / count;
    let even = || (0..count).map(|piece| (length - piece * size).clamp(0, size)).collect();
    x.split(axis, &moved_ints(c, "split", 13, 1)?.unwrap_or_else(even))
}

/// The axes that an op names, which default to the first `count`.
fn named_axes(x: Array<'_>, axes: Option<Vec<i64>>, count: usize) -> Outcome<Vec<i64>> {
    let axes = axes.unwrap_or_else(|| (0..count as i64).collect());
    ensure!(axes.len() == count, "expected {count} axes, found {axes:?}");
    downhaul_builder::distinct_axes(&axes, x.rank())?;
    Ok(axes)
}

fn slice(c: Site<'_>) -> Outcome<Array<'_>> {
    let list =
        |names, port| if c.version() < 10 { c.wide_ints(names) } else { c.known_wide_ints(port) };
    let (starts, ends) =
        (c.given(1, |_, it| list("starts", it))?, c.given(2, |_, it| list("ends", it))?);
    let (mut x, steps) = (c.x()?, c.known_wide_ints(4)?.unwrap_or(vec![1; starts.len()]));
    let fits = ends.len() == starts.len() && steps.len() == starts.len() && !steps.contains(&0);
    ensure!(fits, "{starts:?}, {ends:?} and {steps:?} are not starts, ends and steps");
    for (at, axis) in named_axes(x, list("axes", 3)?, starts.len())?.into_iter().enumerate() {
        let size = x.size(axis)?;
        let [start, end] =
            [starts[at], ends[at]].map(|bound| if bound < 0 { bound + size } else { bound });
        let (start, end) = if steps[at] > 0 || size == 0 {
            (start.clamp(0, size), end.clamp(0, size))
        } else {
            x = x.reverse(&[axis])?;
            (size - 1 - start.clamp(0, size - 1), size - 1 - end.clamp(-1, size - 1))
        };
        x = x.strided(axis, start, end.max(start), steps[at].saturating_abs())?;
    }
    Ok(x)
}

fn pad(c: Site<'_>) -> Outcome<Array<'_>> {
    let (mut x, pads) = (c.x()?, c.required("pads", |c, it| moved_ints(c, it, 11, 1))?);
    let mode = c.choice("mode", &["constant", "reflect", "edge", "wrap"])?;
    let fill = c.optional(2).map_or_else(|| x.number(c.float_or("value", 0.0)?), Ok)?;
    let axes = c.known_ints(3)?.unwrap_or_else(|| x.axes_from(0));
    ensure!(
        pads.len() == 2 * axes.len(),
        "{pads:?} is not a start and an end for each of {axes:?}"
    );
    for (at, axis) in named_axes(x, Some(axes), pads.len() / 2)?.into_iter().enumerate() {
        let amounts = [pads[at], pads[pads.len() / 2 + at]];
        if mode == "constant" || amounts.iter().all(|&amount| amount <= 0) {
            x = x.pad(axis, amounts, fill)?;
            continue;
        }
        x = x.pad(axis, amounts.map(|amount| amount.min(0)), fill)?;
        let (size, [before, after]) = (x.size(axis)?, amounts.map(|amount| amount.max(0)));
        ensure!(size > 0, "cannot extend axis {axis} of {}", x.ty);
        let mut parts = vec![x];
        if before > 0 {
            parts.insert(0, continuation(x, axis, mode, -before, before)?);
        }
        if after > 0 {
            parts.push(continuation(x, axis, mode, size, after)?);
        }
        x = Array::concat(&parts, axis)?;
    }
    Ok(x)
}

/// What a padding `mode` puts at `count` positions from `start` on, all of which lie outside `x`.
fn continuation<'e>(
    x: Array<'e>,
    axis: i64,
    mode: &str,
    start: i64,
    count: i64,
) -> Outcome<Array<'e>> {
    let last = x.size(axis)? - 1;
    if mode == "edge" || last == 0 {
        let edge = x.narrow(axis, start.clamp(0, last), 1)?;
        return edge.stretch(edge.axis(axis)?, count);
    }
    let period = if mode == "wrap" { last + 1 } else { 2 * last };
    let at = x.e.iota(&[count], 0, Type::I64)?.plus(start.rem_euclid(period) as f64)?;
    let mut at = at.modulo(period as f64)?;
    if mode == "reflect" {
        at = at.min(at.negated()?.plus(period as f64)?)?;
    }
    x.take_within(axis, at)
}

fn center(c: Site<'_>) -> Outcome<Array<'_>> {
    let (mut x, shape) = (c.x()?, c.given(1, Call::known_ints)?);
    for (axis, size) in named_axes(x, c.ints("axes")?, shape.len())?.into_iter().zip(shape) {
        let growth = size - x.size(axis)?;
        x = x.pad(axis, [growth / 2, growth - growth / 2], x.number(0.0)?)?;
    }
    Ok(x)
}

fn triangle(c: Site<'_>) -> Outcome<Array<'_>> {
    let offset = c.optional(1).map_or_else(|| c.emitter().ints(&[0]), Ok)?;
    c.x()?.triangle(!c.flag("upper", true)?, offset)
}

/// The block size, and whether the channel varies faster than the position within a block.
fn blocks(c: Site<'_>) -> Outcome<(i64, bool)> {
    match c.required("blocksize", Call::int)? {
        size @ 1..=0xFFFF => Ok((size, c.choice("mode", &["DCR", "CRD"])? == "DCR")),
        size => refuse!("{size} is not a block size"),
    }
}

fn depth_to_space(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, (block, is_channel_last), [n, _, height, width]) =
        (c.x()?, blocks(c)?, c.x()?.sizes()?);
    let moved = match is_channel_last {
        true => x.regroup(1..2, &[block, block, -1])?.transpose(&[0, 3, 4, 1, 5, 2])?,
        false => x.regroup(1..2, &[-1, block, block])?.transpose(&[0, 1, 4, 2, 5, 3])?,
    };
    moved.reshape(&[n, -1, height * block, width * block])
}

fn space_to_depth(c: Site<'_>) -> Outcome<Array<'_>> {
    let ((block, is_channel_last), [_, _, height, width]) = (blocks(c)?, c.x()?.sizes()?);
    let order = if is_channel_last { [0, 3, 5, 1, 2, 4] } else { [0, 1, 3, 5, 2, 4] };
    let blocked = c.x()?.regroup(2..4, &[height / block, block, width / block, block])?;
    blocked.transpose(&order)?.regroup(1..4, &[-1])
}
