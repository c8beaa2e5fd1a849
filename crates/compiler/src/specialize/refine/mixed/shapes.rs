//! The `shape` dialect, and assertions. A shape becomes a vector of i64, and a witness a `true`.

use downhaul_dialects::shape::*;
use downhaul_ir::attr::{AttrKind, Str};
use downhaul_ir::{Attr, Extent, Extents, Op, Type};

use super::super::custom::relation;
use super::super::dynamic::{held, measured};
use super::super::output::{Array, Emitter, Fault, Refined};
use super::tensors::element_at;

pub fn translate<'e>(e: Emitter<'e>, op: Op<'_>, operands: &[Array<'e>]) -> Refined<Array<'e>> {
    let shapes = || {
        operands.iter().map(|&shape| measured(shape, "a shape")).collect::<Refined<Vec<Extents>>>()
    };
    let common = || e.broadcast_shapes(&Vec::from_iter(shapes()?.iter().map(|shape| &shape[..])));
    match *operands {
        [x] if op.is::<ShapeOf>() => return e.sizes(x.extents()),
        [x] if op.is::<ToExtentTensor>() || op.is::<IndexToSize>() || op.is::<SizeToIndex>() => {
            return Ok(x);
        }
        [shape] if op.is::<Rank>() => return e.size(shape.count(), Type::I64),
        [_] if op.is::<NumElements>() => {
            return e.size(shapes()?[0].iter().product::<Extent>(), Type::I64);
        }
        [x, axis] if op.is::<Dim>() => return size_of(x, axis),
        [shape, axis] if op.is::<GetExtent>() => return element_at(shape, &[axis]),
        [a, b] if op.is::<Add>() => return a.plus(b),
        [a, b] if op.is::<Mul>() => return a.times(b),
        _ if let Some(Attr::Dense(sizes)) = op.get().map(ConstShape::shape) => {
            return e.ints(&Vec::from_iter(sizes.ints()));
        }
        _ if let Some(size) = op.get().map(ConstSize::value) => return e.size(size, Type::I64),
        _ if op.is::<Broadcast>() => return e.sizes(&common()?),
        _ if op.is::<FromExtents>() || op.is::<Concat>() => return joined(e, operands, Type::I64),
        _ if op.is::<Broadcastable>() => drop(common()?),
        _ if op.is::<Equal>() => {
            for pair in shapes()?.windows(2) {
                let problem = || format!("the shapes {:?} and {:?} differ", pair[0], pair[1]);
                e.agree((pair[0].len() as i64).into(), (pair[1].len() as i64).into(), problem)?;
                pair[0]
                    .iter()
                    .zip(pair[1].iter())
                    .try_for_each(|(&a, &b)| e.agree(a, b, problem).map(drop))?;
            }
        }
        [condition] if op.is::<Require>() => require(condition, op)?,
        _ if op.get().is_some_and(|it: ConstWitness| !it.passing()) => {
            return Err(Fault::Unfit("this condition never holds".into()));
        }
        _ => {}
    }
    e.scalar(1.0, Type::I1)
}

/// The elements of all `parts`, in one vector.
pub fn joined<'e>(e: Emitter<'e>, parts: &[Array<'e>], element: Type) -> Refined<Array<'e>> {
    let parts =
        parts.iter().map(|part| part.reshape(&[part.count()])).collect::<Refined<Vec<_>>>()?;
    if parts.is_empty() { e.full(&[0], 0.0, element) } else { Array::concat(&parts, 0) }
}

pub fn size_of<'e>(x: Array<'e>, axis: Array<'e>) -> Refined<Array<'e>> {
    let sizes = x.e.sizes(x.extents())?;
    match held(axis).and_then(|held| held.first()?.known()).filter(|_| axis.rank() == 0) {
        Some(axis) if (0..x.rank() as i64).contains(&axis) => {
            x.e.size(x.extents()[axis as usize], Type::I64)
        }
        Some(axis) => Err(Fault::Unfit(format!("{} has no axis {axis}", x.ty))),
        None => element_at(sizes, &[axis]),
    }
}

/// Fails a run with the message of `op`, unless `condition` holds throughout. One about sizes
/// becomes a check that the rest of the program can rely on.
pub fn require(condition: Array<'_>, op: Op<'_>) -> Refined<()> {
    let message = op.attr("msg").and_then(Str::read).unwrap_or_default();
    match relation(condition) {
        Some((left, relation, right)) => {
            condition.e.expect(left, relation, right, || message.into())
        }
        None => condition.require(message),
    }
}
