//! Ops that put the elements of windows back into an image.

use downhaul_dialects::downhaul::Relation;
use downhaul_dialects::stablehlo::{self as hlo, window_positions};
use downhaul_ir::{Extent, Extents, Type};

use super::window::slides;
use crate::Call;
use crate::emit::Array;
use crate::error::{Outcome, ensure};
use crate::nn::window::spatial;
use crate::registry::Builtin::One;
use crate::registry::{Site, Table};

pub const OPS: Table = &[("MaxUnpool", One(unpool)), ("Col2Im", One(fold))];

fn unpool(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, indices) = (c.x()?, c.operand(1)?);
    let slides = slides(c, &c.required("kernel_shape", Call::ints)?)?;
    ensure!(slides.len() == spatial(x)?.len(), "`kernel_shape` does not fit {}", x.ty);
    let mut shape = Extents::of(x.extents());
    for (size, slide) in shape[2..].iter_mut().zip(slides) {
        *size = (*size - 1) * slide.stride + slide.span() - slide.padding[0] - slide.padding[1];
    }
    let shape = c.sizes(2)?.unwrap_or(shape);
    for &size in &shape[..] {
        x.e.expect(0, Relation::AtMost, size, || "its result would have a size of {1}".into())?;
    }
    let count: Extent = shape.iter().product();
    let indices = indices.within(Extent::ZERO..count, "the index {0} lies outside its result")?;
    let (points, flat) = (indices.reshape(&[x.count(), Extent::ONE])?, x.reshape(&[x.count()])?);
    x.e.full(&[count], 0.0, x.element())?.scatter(points, flat, None)?.reshape(&shape)
}

/// Adds each element of each block to its place in the padded image, and then cuts the padding.
fn fold(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, e, image, block) =
        (c.x()?, c.emitter(), c.given(1, Call::sizes)?, c.given(2, Call::sizes)?);
    let ([batch, depth, _], rank) = (x.sizes()?, image.len());
    ensure!(block.len() == rank, "blocks of {block:?} do not fit an image of {image:?}");
    let slides = slides(c, &vec![1; rank])?;
    let (mut padded, mut shape) = (Extents::default(), block.clone());
    for ((slide, &length), &size) in slides.iter().zip(&image[..]).zip(&block[..]) {
        ensure!(!slide.padding.iter().any(|amount| amount.is_below(0)), "the padding is negative");
        padded.push(length + slide.padding[0] + slide.padding[1]);
        let span = (size - 1) * slide.dilation + 1;
        shape.push(window_positions(padded[padded.len() - 1], span, slide.stride));
    }
    let (area, blocks): (Extent, Extent) = (block.iter().product(), shape[rank..].iter().product());
    let channels = depth.div_floor(area);
    let problem =
        || format!("{} does not hold blocks of {block:?} for an image of {image:?}", x.ty);
    let x = x.of_size(1, channels * area, problem)?.of_size(2, blocks, problem)?;

    let column = [&shape[..], &[Extent::ONE]].concat();
    let mut points = Vec::new();
    for (slide, axis) in slides.iter().zip(0..) {
        let within = e.iota(&column, axis, Type::I64)?.times(slide.dilation as f64)?;
        let start = e.iota(&column, rank as i64 + axis, Type::I64)?.times(slide.stride as f64)?;
        points.push(start.plus(within)?);
    }
    let planes = batch * channels;
    let updates = x.reshape(&[&[planes], &shape[..]].concat())?.move_axis(0, -1)?;
    let zeros = e.full(&[&padded[..], &[planes]].concat(), 0.0, x.element())?;
    let mut sums = zeros.scatter(Array::concat(&points, -1)?, updates, Some(hlo::Add::DEF))?;
    for ((slide, &length), axis) in slides.iter().zip(&image[..]).zip(0..) {
        sums = sums.narrow(axis, slide.padding[0], length)?;
    }
    sums.move_axis(-1, 0)?.regroup(0..1, &[batch, channels])
}
