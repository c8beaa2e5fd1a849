//! The ops of object detectors, which work on boxes.

use downhaul_builder::Trip;
use downhaul_dialects::stablehlo::ComparisonDirection as Direction;
use downhaul_ir::{Extent, Type};

use crate::emit::Array;
use crate::error::{Outcome, ensure};
use crate::nn::selection::coordinates_of;
use crate::registry::Builtin::One;
use crate::registry::{Site, Table};

pub const OPS: Table = &[("NonMaxSuppression", One(suppress)), ("RoiAlign", One(align))];

/// For all classes at once, each trip picks the best box that is left, and drops those that
/// overlap it too much.
fn suppress<'a>(c: Site<'a>) -> Outcome<Array<'a>> {
    let (scores, e) = (c.operand(1)?.widened()?, c.emitter());
    let [batch, classes, count] = scores.sizes()?;
    let corners = corners(c, [batch, count])?;
    let scalar = |port, element| {
        c.optional(port).map_or_else(|| e.scalar(0.0, element), |given| given.only()?.cast(element))
    };
    let most = scalar(2, Type::I64)?.max(0.0)?.min(count)?.measure("the most boxes of a class")?;
    let threshold = scalar(3, corners.element())?;
    let is_sound = threshold.at_least(0.0)?.and(threshold.at_most(1.0)?)?;
    is_sound.require("its threshold of overlap is not between 0 and 1")?;
    let is_left = match c.optional(4) {
        Some(_) => scores.above(scalar(4, scores.element())?)?,
        None => scores.equals(scores)?,
    };
    if most == 0 {
        return e.full(&[0, 3], 0.0, Type::I64);
    }

    let all = corners.unsqueeze(&[1])?;
    let goes_on = |step: Array<'a>, state: &[Array<'a>]| {
        step.below(most)?.and(state[0].largest(&[0, 1, 2])?.only()?)
    };
    let none = e.full(&[batch, classes, most], -1.0, Type::I64)?;
    let done = e.iterate(None, &[is_left, none], goes_on, |step, state| {
        let (is_left, numbers) = (state[0], e.iota(scores.extents(), 2, Type::I32)?);
        let rivals = scores.when(is_left, f64::NEG_INFINITY)?;
        let is_best = is_left.and(rivals.equals(rivals.largest(&[2])?)?)?;
        let best = is_best.cast(Type::I32)?.position_of(Direction::Gt, 2)?.unsqueeze(&[2])?;
        let picked = best.cast(Type::I64)?.when(is_left.largest(&[2])?, -1.0)?;
        let overlap = overlap(all, corners.take_batched(1, 1, best)?)?;
        let stays = overlap.above(threshold)?.inverted()?.and(numbers.differs(best)?)?;
        let state = vec![is_left.and(stays)?, state[1].with_slice_at(2, step, picked)?];
        Ok(Trip { state, rows: Vec::new() })
    })?;
    let places = coordinates_of(done.state[1].at_least(0.0)?)?.transpose(&[1, 0])?;
    let boxes = done.state[1].gather_points(places)?.unsqueeze(&[1])?;
    Array::concat(&[places.narrow(1, 0, 2)?, boxes], 1)
}

/// `[batch, boxes, 4]`, with the least two coordinates of each box and then the greatest.
fn corners(c: Site<'_>, [batch, count]: [Extent; 2]) -> Outcome<Array<'_>> {
    let mut boxes = c.x()?.widened()?;
    let ty = boxes.ty;
    let problem = || format!("expected {batch} times {count} boxes of 4 numbers, found {ty}");
    ensure!(boxes.rank() == 3, "{}", problem());
    for (size, axis) in [batch, count, 4.into()].into_iter().zip(0..) {
        boxes = boxes.of_size(axis, size, problem)?;
    }
    let (first, second) = (boxes.narrow(2, 0, 2)?, boxes.narrow(2, 2, 2)?);
    let half = second.times(0.5)?;
    match c.flag("center_point_box", false)? {
        true => Array::concat(&[first.minus(half)?, first.plus(half)?], 2),
        false => Array::concat(&[first.min(second)?, first.max(second)?], 2),
    }
}

/// The area that boxes share over that which they cover, or a NaN if they cover none.
fn overlap<'a>(one: Array<'a>, other: Array<'a>) -> Outcome<Array<'a>> {
    let area = |one: Array<'a>, other: Array<'a>| {
        let side = |axis: i64| {
            let low = one.pick(-1, axis)?.max(other.pick(-1, axis)?)?;
            one.pick(-1, axis + 2)?.min(other.pick(-1, axis + 2)?)?.minus(low)?.max(0.0)
        };
        side(0)?.times(side(1)?)
    };
    let shared = area(one, other)?;
    shared.over(area(one, one)?.plus(area(other, other)?)?.minus(shared)?)
}

/// Cuts each box into cells, and pools a grid of bilinear samples in each cell.
fn align<'a>(c: Site<'a>) -> Outcome<Array<'a>> {
    let (x, e, takes_mean) =
        (c.x()?.widened()?, c.emitter(), c.choice("mode", &["avg", "max"])? == "avg");
    let ([batch, channels, height, width], [count, _]) = (x.sizes()?, c.operand(1)?.sizes()?);
    let problem = || "expected a row of 4 numbers and a batch index for each box".into();
    let boxes = c.operand(1)?.of_size(1, 4.into(), problem)?.cast(x.element())?;
    let boxes = boxes.times(c.float_or("spatial_scale", 1.0)?)?;
    let entries = c.operand(2)?.reshape(&[count])?;
    let entries = entries.within(Extent::ZERO..batch, "the batch index {0} is out of range")?;
    let cells = [c.int_or("output_height", 1)?, c.int_or("output_width", 1)?];
    ensure!(cells.iter().all(|&count| count > 0), "its output must not be empty");
    let modes = ["half_pixel", "output_half_pixel"];
    let is_shifted =
        c.version() >= 16 && c.choice("coordinate_transformation_mode", &modes)? == modes[0];
    let ratio = c.int_or("sampling_ratio", 0)?;
    let is_filled = e.size(count.min(1), Type::I64)?.at_most((height * width).min(1))?;
    is_filled.require("the image is empty")?;

    let image = x.move_axis(1, -1)?;
    let done = e.repeat(count, &[], |step, _| {
        let (own, entry) = (boxes.row(step)?, entries.row(step)?.cast(Type::I64)?);
        let mut sides = Vec::new();
        for ((cells, size), at) in cells.into_iter().zip([height, width]).zip([1, 0]) {
            let ends = [own.pick(0, at)?, own.pick(0, at + 2)?];
            sides.push(samples(ends, size, cells, ratio, is_shifted)?);
        }
        let mut pooled: Option<Array<'a>> = None;
        for ([row, row_weight], [column, column_weight]) in
            sides[0].into_iter().flat_map(|row| sides[1].map(|column| (row, column)))
        {
            // Both have the axes `[rows, samples, columns, samples, 1]`.
            let weight = row_weight.unsqueeze(&[2, 3, 4])?.times(column_weight.unsqueeze(&[2])?)?;
            let parts = [entry, row.unsqueeze(&[2, 3, 4])?, column.unsqueeze(&[2])?];
            let [entry, row, column] = parts.map(|part| part.broadcast(weight.extents()));
            let corner = image.gather_points(Array::concat(&[entry?, row?, column?], -1)?)?;
            pooled = Some(
                corner
                    .times(weight)?
                    .maybe(if takes_mean { Array::plus } else { Array::max }, pooled)?,
            );
        }
        let pooled = pooled.expect("a sample has four corners");
        let samples = pooled.extent(1)? * pooled.extent(3)?;
        let pooled = match takes_mean {
            true => pooled.sum(&[1, 3])?.over(samples.max(1))?,
            false => pooled.largest(&[1, 3])?.when(e.size(samples, Type::I64)?.above(0.0)?, 0.0)?,
        };
        let pooled = pooled.reshape(&[cells[0].into(), cells[1].into(), channels])?;
        Ok(Trip { state: Vec::new(), rows: vec![pooled.move_axis(2, 0)?] })
    })?;
    done.rows[0].cast(c.x()?.element())
}

/// Along one axis, the index and the weight of both neighbours of each sample, `[cells, samples]`.
fn samples<'a>(
    [start, end]: [Array<'a>; 2],
    size: Extent,
    cells: i64,
    ratio: i64,
    is_shifted: bool,
) -> Outcome<[[Array<'a>; 2]; 2]> {
    let length = end.minus(start)?;
    let (start, length) =
        if is_shifted { (start.minus(0.5)?, length) } else { (start, length.max(1.0)?) };
    let cell = length.over(cells as f64)?;
    let count = match ratio {
        1.. => ratio.into(),
        _ => cell.ceil()?.cast(Type::I64)?.max(0.0)?.measure("the number of samples in a cell")?,
    };
    let steps = |axis| start.e.iota(&[cells.into(), count], axis, start.element());
    let at =
        steps(0)?.times(cell)?.plus(start)?.plus(steps(1)?.plus(0.5)?.times(cell)?.over(count)?)?;
    let is_inside = at.at_least(-1.0)?.and(at.at_most(size)?)?;
    let at = at.min(size - 1)?.when(at.above(0.0)?, 0.0)?;
    let (low, beyond) = (at.floor()?.cast(Type::I64)?, at.minus(at.floor()?)?);
    Ok([
        [low, beyond.negated()?.plus(1.0)?.when(is_inside, 0.0)?],
        [low.plus(1.0)?.min(size - 1)?, beyond.when(is_inside, 0.0)?],
    ])
}
