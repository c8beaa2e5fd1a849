//! `GridSample` and `AffineGrid`. A grid has a point for each result, with coordinates from -1 to
//! 1 that start with the innermost axis.

use downhaul_dialects::downhaul::Relation;
use downhaul_ir::{Extent, Type};

use crate::Call;
use crate::emit::Array;
use crate::error::{Outcome, ensure};
use crate::nn::product::matmul_transposed;
use crate::nn::resize::{cubic_inner, cubic_outer, tabulated};
use crate::nn::window::spatial;
use crate::registry::Builtin::One;
use crate::registry::{Site, Table};

pub const OPS: Table = &[("GridSample", One(sample)), ("AffineGrid", One(affine_grid))];

/// The coefficient of the cubic kernel.
const CUBIC: f64 = -0.75;

/// Each point is a weighted sum of the corners around it.
fn sample(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, grid, sizes) = (c.x()?, c.operand(1)?.widened()?, spatial(c.x()?)?);
    let problem = || format!("the grid {} does not fit {}", grid.ty, x.ty);
    ensure!(grid.rank() == x.rank() && sizes.len() <= 3, "{}", problem());
    x.e.agree(grid.extent(-1)?, (sizes.len() as i64).into(), problem)?;
    x.e.agree(grid.extent(0)?, x.extent(0)?, problem)?;
    for &size in sizes {
        x.e.expect(grid.count().min(1), Relation::AtMost, size, problem)?;
    }
    ensure!(x.element().is_float(), "sampling {} is not supported", x.ty);
    let mut corners = vec![(Vec::new(), grid.number(1.0)?)];
    for (&size, back) in sizes.iter().zip((0..sizes.len() as i64).rev()) {
        let (taps, mut extended) = (taps(c, grid.narrow(-1, back, 1)?, size)?, Vec::new());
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
        let batch = x.e.iota(indices[0].extents(), 0, Type::I32)?;
        let values = image.gather_points(Array::concat(&[&[batch], &indices[..]].concat(), -1)?)?;
        let weight = weight.cast(image.element())?;
        sum = sum.plus(values.times(weight)?.when(weight.differs(0.0)?, 0.0)?)?;
    }
    sum.cast(x.element())?.move_axis(-1, 1)
}

/// The index and the weight of each neighbour of a coordinate along an axis of `size`.
fn taps<'a>(c: Site<'a>, coordinate: Array<'a>, size: Extent) -> Outcome<Vec<[Array<'a>; 2]>> {
    let mode = c.choice("mode", &["linear", "bilinear", "nearest", "cubic", "bicubic"])?;
    let padding = c.choice("padding_mode", &["zeros", "border", "reflection"])?;
    let (low, span) = if c.flag("align_corners", false)? { (0.0, size - 1) } else { (-0.5, size) };
    let span = coordinate.e.size(span, coordinate.element())?;
    let at = coordinate.plus(1.0)?.times(span.times(0.5)?.precomputed()?)?.plus(low)?;
    let inside = |mut at: Array<'a>| {
        if padding == "reflection" {
            // An axis of one element has no span to reflect in.
            let span = span.max(1.0)?.precomputed()?;
            let folded = at.minus(low)?.abs()?.modulo(span.times(2.0)?.precomputed()?)?;
            at = folded.minus(span)?.abs()?.negated()?.plus(span.plus(low)?.precomputed()?)?;
        }
        at.min(size - 1)?.max(0.0)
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
            0 | 1 => cubic_inner(distance, CUBIC)?,
            _ => cubic_outer(distance, CUBIC)?,
        };
        let moved = inside(index)?;
        let weight =
            if padding == "zeros" { weight.when(moved.equals(index)?, 0.0)? } else { weight };
        Ok([moved.cast(Type::I32)?, weight])
    };
    if is_cubic { -1..=2 } else { 0..=i64::from(mode != "nearest") }.map(tap).collect()
}

fn affine_grid(c: Site<'_>) -> Outcome<Array<'_>> {
    let (theta, shape, e) = (c.x()?, c.given(1, Call::sizes)?, c.emitter());
    let ([batch, rank, _], sizes) = (theta.sizes()?, shape.get(2..).unwrap_or_default());
    let problem = || format!("{} does not fit {shape:?}", theta.ty);
    ensure!(!sizes.is_empty(), "{}", problem());
    e.agree(rank, (sizes.len() as i64).into(), problem)?;
    e.agree(batch, shape[0], problem)?;
    let aligns_corners = c.flag("align_corners", false)?;
    let ones = e.full(&[sizes, &[Extent::ONE]].concat(), 1.0, theta.element())?;
    let mut columns = vec![ones];
    for (&size, axis) in sizes.iter().zip(0..) {
        let (inset, span) = if aligns_corners { (0.0, size - 1) } else { (0.5, size) };
        let steps = e.iota(&[size], 0, Type::F64)?.plus(inset)?.times(2.0)?.over(span.max(1))?;
        let steps = tabulated(steps.minus(1.0)?.cast(theta.element())?)?;
        columns.insert(0, steps.lined_up(ones, axis)?.broadcast(ones.extents())?);
    }
    let points = Array::concat(&columns, -1)?.regroup(0..sizes.len(), &[-1])?;
    matmul_transposed(points, theta)?.regroup(1..2, sizes)
}
