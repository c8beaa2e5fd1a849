//! Ops that rearrange elements in a way that shapes alone decide.

use downhaul_dialects::downhaul::Relation;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Extent, Extents, Type};

use super::axes::named;
use crate::Call;
use crate::emit::{Array, MAX_RANK};
use crate::error::{Outcome, ensure, refuse};
use crate::registry::Builtin::One;
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("Reshape", One(reshape)),
    ("Flatten", One(flatten)),
    ("Squeeze", One(squeeze)),
    ("Unsqueeze", One(unsqueeze)),
    ("Transpose", One(|c| c.x()?.permute(c.ints("perm")?))),
    ("Expand", One(expand)),
    ("Tile", One(tile)),
    ("Concat", One(|c| Array::concat(&c.operands_from(0)?, c.required("axis", Call::int)?))),
    ("Trilu", One(triangle)),
    ("DepthToSpace", One(depth_to_space)),
    ("SpaceToDepth", One(space_to_depth)),
];

/// An open size in the shape stands for itself, even in a run in which it is 0.
fn reshape(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, asked, copies) = (c.x()?, c.operand(1)?, !c.flag("allowzero", false)?);
    let mut shape = c.held(asked)?;
    for (size, axis) in shape.iter_mut().zip(0..) {
        match *size {
            Some(Extent::ZERO) if copies => *size = Some(x.extent(axis)?),
            Some(open @ Extent::Open(_)) => {
                x.e.expect(0, Relation::AtMost, open, || "a size in its shape is {1}".into())?;
            }
            _ => {}
        }
    }
    if let Some(shape) = shape.iter().copied().collect::<Option<Extents>>() {
        return x.reshape(&shape);
    }
    let mut sizes = asked.reshape(&[-1])?.cast(Type::I64)?;
    if copies {
        // There is nothing to copy beyond the rank, and a size of -2 fails.
        let own =
            (0..shape.len()).map(|axis| x.extents().get(axis).copied().unwrap_or((-2).into()));
        sizes = sizes.when(sizes.differs(0.0)?, x.e.sizes(&Extents::from_iter(own))?)?;
    }
    let is_stated = sizes.differs(-1.0)?;
    let others = sizes.when(is_stated, 1.0)?.reduce(hlo::Multiply::DEF, &[0])?;
    let sizes = sizes.when(is_stated, x.e.size(x.count(), Type::I64)?.over(others)?)?;
    let size = |(size, axis): (&Option<Extent>, i64)| match size {
        Some(size) => Ok(*size),
        None => sizes.pick(0, axis)?.measure("a size in its shape"),
    };
    x.reshape(&shape.iter().zip(0..).map(size).collect::<Outcome<Extents>>()?)
}

/// Gives `x` the shape that a vector holds.
fn reshape_to<'a>(x: Array<'a>, sizes: Array<'a>) -> Outcome<Array<'a>> {
    ensure!(
        sizes.count().is_at_most(MAX_RANK as i64),
        "a tensor would have more than {MAX_RANK} axes"
    );
    let each = (0..sizes.size(0)?).map(|axis| sizes.pick(0, axis)?.measure("a size of its result"));
    x.reshape(&each.collect::<Outcome<Extents>>()?)
}

fn stated_axes(c: Site<'_>) -> Outcome<Option<Vec<i64>>> {
    if c.version() < 13 { c.ints("axes") } else { c.known_ints(1) }
}

fn squeeze(c: Site<'_>) -> Outcome<Array<'_>> {
    let x = c.x()?;
    if !c.is_variable(1)? {
        return x.squeeze(stated_axes(c)?.as_deref());
    }
    let (axes, sizes) = (c.operand(1)?.with_rank(1)?, x.e.sizes(x.extents())?);
    let (is_kept, rank) = (named(axes, x.rank())?.inverted()?, x.rank() as i64 - axes.size(0)?);
    ensure!(rank >= 0, "it names more axes than {} has", x.ty);
    is_kept.or(sizes.equals(1.0)?)?.require("an axis that it drops does not have size 1")?;
    let places = places(is_kept)?.when(is_kept, rank as f64)?.unsqueeze(&[1])?;
    reshape_to(x, x.e.full(&[rank], 0.0, Type::I64)?.scatter(places, sizes, None)?)
}

fn unsqueeze(c: Site<'_>) -> Outcome<Array<'_>> {
    let x = c.x()?;
    if !c.is_variable(1)? {
        return x.unsqueeze(&c.required("axes", |c, _| stated_axes(c))?);
    }
    let axes = c.operand(1)?.with_rank(1)?;
    let is_old = named(axes, x.rank() + axes.size(0)? as usize)?.inverted()?;
    let sizes = x.e.sizes(&[x.extents(), &[Extent::ONE]].concat())?;
    reshape_to(x, sizes.take_within(0, places(is_old)?.when(is_old, x.rank() as f64)?)?)
}

/// For each Boolean that is true, how many before it are.
fn places(marks: Array<'_>) -> Outcome<Array<'_>> {
    marks.cast(Type::I64)?.running(hlo::Add::DEF, 0, false)?.minus(1.0)
}

fn expand(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, shape) = (c.x()?, c.given(1, Call::sizes)?);
    x.broadcast(&x.e.broadcast_shapes(&[x.extents(), &shape])?)
}

fn flatten(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, axis) = (c.x()?, c.int_or("axis", 1)?);
    let (rows, columns) =
        x.extents().split_at(if axis == x.rank() as i64 { x.rank() } else { x.axis(axis)? });
    x.reshape(&[rows, columns].map(|sizes| sizes.iter().product::<Extent>()))
}

fn tile(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, repeats) = (c.x()?, c.given(1, Call::sizes)?);
    ensure!(repeats.len() == x.rank(), "{repeats:?} is not a count for each axis of {}", x.ty);
    repeats.into_iter().enumerate().try_fold(x, |x, (axis, times)| x.tile(axis, times))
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
    moved.reshape(&[n, moved.extent(1)?, height * block, width * block])
}

fn space_to_depth(c: Site<'_>) -> Outcome<Array<'_>> {
    let ((block, is_channel_last), [_, _, height, width]) = (blocks(c)?, c.x()?.sizes()?);
    let order = if is_channel_last { [0, 3, 5, 1, 2, 4] } else { [0, 1, 3, 5, 2, 4] };
    let blocked = c.x()?.regroup(
        2..4,
        &[height.div_floor(block), block.into(), width.div_floor(block), block.into()],
    )?;
    blocked.transpose(&order)?.regroup(1..4, &[-1])
}
