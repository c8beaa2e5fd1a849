//! `GridSample` and `AffineGrid`. A grid has a point for each result, with coordinates from -1 to
//! 1 that start with the innermost axis.

use downhaul_builder::product;
use downhaul_ir::Type;

use crate::Call;
use crate::emit::Array;
use crate::error::{Outcome, ensure};
use crate::nn::product::matmul_transposed;
use crate::nn::resize::positions;
use crate::nn::window::spatial;
use crate::registry::Builtin::One;
use crate::registry::{Site, Table};

pub const OPS: Table = &[("GridSample", One(sample)), ("AffineGrid", One(affine_grid))];

/// The coefficient of the cubic kernel.
const CUBIC: f64 = -0.75;

/// Each point is a weighted sum of the corners around it.
fn sample(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, grid, sizes) = (c.x()?, c.operand(1)?.widened()?, spatial(c.x()?)?);
    let fits = grid.rank() == x.rank() && grid.size(-1)? == sizes.len() as i64 && sizes.len() <= 3;
    let fits = fits && grid.size(0)? == x.size(0)?;
    ensure!(fits && !sizes.contains(&0), "the grid {} does not fit {}", grid.ty, x.ty);
    ensure!(x.element().is_float(), "sampling {} is not supported", x.ty);
    let mut corners = vec![(Vec::new(), grid.number(1.0)?)];
    for (&size, back) in sizes.iter().zip((0..sizes.len() as i64).rev()) {
        let (taps, mut extended) = (taps(c, grid.narrow(-1, back, 1)?, size as f64)?, Vec::new());
        for (indices, weight) in corners {
            for [index, factor] in &taps {
                extended.push(([&indices[..], &[*index]].concat(), weight.times(*factor)?));
            }
        }
        corners = extended;
    }
    let image = x.move_axis(1, -1)?.widened()?;
    let mut sum = image.number(0.0)?;
    for (indices, weight) in corners {
        let batch = x.e.iota(indices[0].shape(), 0, Type::I32)?;
        let values = image.gather_points(Array::concat(&[&[batch], &indices[..]].concat(), -1)?)?;
        let weight = weight.cast(image.element())?;
        sum = sum.plus(values.times(weight)?.when(weight.differs(0.0)?, 0.0)?)?;
    }
    sum.cast(x.element())?.move_axis(-1, 1)
}

/// The index and the weight of each neighbour of a coordinate along an axis of `size`.
fn taps<'a>(c: Site<'a>, coordinate: Array<'a>, size: f64) -> Outcome<Vec<[Array<'a>; 2]>> {
    let mode = c.choice("mode", &["linear", "bilinear", "nearest", "cubic", "bicubic"])?;
    let padding = c.choice("padding_mode", &["zeros", "border", "reflection"])?;
    let (low, span) =
        if c.flag("align_corners", false)? { (0.0, size - 1.0) } else { (-0.5, size) };
    let at = coordinate.plus(1.0)?.times(span / 2.0)?.plus(low)?;
    let inside = |at: Array<'a>| {
        let at = match padding == "reflection" && span > 0.0 {
            true => at
                .minus(low)?
                .abs()?
                .modulo(2.0 * span)?
                .minus(span)?
                .abs()?
                .negated()?
                .plus(span + low)?,
            false => at,
        };
        at.min(size - 1.0)?.max(0.0)
    };
    let is_cubic = mode.ends_with("cubic");
    let at = if padding == "zeros" || is_cubic { at } else { inside(at)? };
    let tap = |offset: i64| {
        let index =
            if mode == "nearest" { at.round()? } else { at.floor()?.plus(offset as f64)? };
        let distance = index.minus(at)?.abs()?;
        let weight = match offset {
            _ if mode == "nearest" => at.number(1.0)?,
            _ if !is_cubic => distance.negated()?.plus(1.0)?,
            0 | 1 => distance
                .times(CUBIC + 2.0)?
                .minus(CUBIC + 3.0)?
                .times(distance.squared()?)?
                .plus(1.0)?,
            _ => distance
                .minus(5.0)?
                .times(distance)?
                .plus(8.0)?
                .times(distance)?
                .minus(4.0)?
                .times(CUBIC)?,
        };
        let moved = inside(index)?;
        let weight =
            if padding == "zeros" { weight.when(moved.equals(index)?, 0.0)? } else { weight };
        Ok([moved.cast(Type::I32)?, weight])
    };
    if is_cubic { -1..=2 } else { 0..=i64::from(mode != "nearest") }.map(tap).collect()
}

fn affine_grid(c: Site<'_>) -> Outcome<Array<'_>> {
    let (theta, shape) = (c.x()?, c.given(1, Call::known_ints)?);
    let ([batch, rank, _], sizes) = (theta.sizes()?, shape.get(2..).unwrap_or_default());
    ensure!(
        sizes.len() as i64 == rank && shape.first() == Some(&batch),
        "{} does not fit {shape:?}",
        theta.ty
    );
    let inset = if c.flag("align_corners", false)? { 0.0 } else { 0.5 };
    let ones = theta.e.full(&[sizes, &[1]].concat(), 1.0, theta.element())?;
    let mut columns = vec![ones];
    for (&size, axis) in sizes.iter().zip(0..) {
        let span = (size as f64 - 1.0 + 2.0 * inset).max(1.0);
        let steps = theta
            .e
            .vector(&positions(size, |at| 2.0 * (at + inset) / span - 1.0)?, theta.element())?;
        columns.insert(0, steps.lined_up(ones, axis)?.broadcast(ones.shape())?);
    }
    let points = Array::concat(&columns, -1)?.reshape(&[product(sizes), rank + 1])?;
    matmul_transposed(points, theta)?.regroup(1..2, sizes)
}
