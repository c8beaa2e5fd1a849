//! Ops that make tensors, or rearrange their elements.

use downhaul_ir::Type;

use crate::emit::Array;
use crate::error::{Outcome, ensure, refuse};
use crate::json::{self, MAX_PORTS};
use crate::registry::Builtin::{Many, One};
use crate::registry::{Site, Table};
use crate::{Call, Fault};

pub const OPS: Table = &[
    ("weight", One(weight)),
    ("constant/splat/fill", One(constant)),
    ("zeros", One(|c| filled(c, 0.0))),
    ("ones", One(|c| filled(c, 1.0))),
    ("zerosLike", One(|c| c.x()?.number(0.0)?.broadcast(c.x()?.extents()))),
    ("onesLike", One(|c| c.x()?.number(1.0)?.broadcast(c.x()?.extents()))),
    ("transpose/permute", One(transpose)),
    ("reshape", One(|c| c.x()?.reshape(&shape(c)?))),
    ("flatten", One(flatten)),
    ("squeeze", One(squeeze)),
    ("unsqueeze", One(|c| c.x()?.unsqueeze(&c.required("dim/axes", Call::ints)?))),
    ("concat/concatenate/cat", One(concat)),
    ("slice", One(slice)),
    ("narrow", One(narrow)),
    ("split/chunk", Many(split)),
    ("tril", One(|c| c.x()?.triangle(true, c.emitter().ints(&[c.int_or("k/diagonal", 0)?])?))),
    ("gather/embedding/indexSelect", One(|c| c.x()?.take(axis(c)?, c.operand(1)?))),
];

fn axis(c: Site<'_>) -> Outcome<i64> {
    c.int_or("axis/dim", 0)
}

fn weight(c: Site<'_>) -> Outcome<Array<'_>> {
    let Some(ty) = c.declared(0) else { refuse!("a weight needs a `tensor_shape`") };
    c.weight(c.text("name")?.unwrap_or(c.id()), ty)
}

/// The element type that a parameter names, or else that of the declared result.
pub fn element_type(c: Site<'_>) -> Outcome<Option<Type>> {
    let Some(name) = c.text("dtype/to")? else { return Ok(c.declared(0).map(Type::element)) };
    let Some(element) = json::element_type(name) else {
        let (expected, found) = ("a type such as FP32".into(), format!("`{name}`"));
        return Err(Fault::BadParameter { name: "dtype".into(), expected, found });
    };
    Ok(Some(element.into()))
}

/// The shape that a parameter gives, or else that of the declared result.
fn shape(c: Site<'_>) -> Outcome<Vec<i64>> {
    let declared = c.declared(0).map(|ty| ty.shape().to_vec());
    c.required("shape/newShape", |c, names| Ok(c.ints(names)?.or(declared)))
}

/// The numbers in a parameter, as a vector. Integers must fit `element` exactly.
pub fn literal<'a>(c: Site<'a>, names: &'static str, element: Type) -> Outcome<Array<'a>> {
    if element == Type::I1
        && let Ok(truth) =
            c.required(names, |c, it| c.text(it)?.map(|_| c.flag(it, false)).transpose())
    {
        return c.emitter().full(&[1], f64::from(u8::from(truth)), element);
    }
    let reals = c.required(names, Call::floats)?;
    if element.is_float() {
        return c.emitter().vector(&reals, element);
    }
    let is_whole = |value: &f64| value.fract() == 0.0 && value.abs() < 2f64.powi(53);
    let whole = reals.iter().all(is_whole).then(|| reals.iter().map(|&real| real as i64).collect());
    let values: Vec<i64> = whole.map_or_else(|| c.required(names, Call::wide_ints), Ok)?;
    let vector = c.emitter().ints(&values)?.cast(element)?.precomputed()?;
    let kept = vector.cast(Type::I64)?.known()?;
    ensure!(kept.is_some_and(|kept| kept.ints().eq(values)), "`{names}` does not fit in {element}");
    Ok(vector)
}

fn constant(c: Site<'_>) -> Outcome<Array<'_>> {
    let values = literal(c, "value/values", element_type(c)?.unwrap_or(Type::F32))?;
    let has_shape = c.declared(0).is_some() || c.ints("shape/newShape")?.is_some();
    let shape = if has_shape { shape(c)? } else { values.squeeze(None)?.shape().to_vec() };
    if values.count() == 1 { values.only()?.broadcast(&shape) } else { values.reshape(&shape) }
}

fn filled(c: Site<'_>, value: f64) -> Outcome<Array<'_>> {
    c.emitter().full(&shape(c)?, value, element_type(c)?.unwrap_or(Type::F32))
}

/// Without a permutation, SKaiNET swaps the last two axes, but its converter has reversed them all.
fn transpose(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, given) = (c.x()?, c.ints("permutation/perm/axes")?);
    if given.is_some() || x.rank() <= 2 {
        return x.permute(given);
    }
    let (mut swapped, mut reversed) = (x.axes_from(0), x.axes_from(0));
    swapped.swap(x.rank() - 2, x.rank() - 1);
    reversed.reverse();
    let fits = |order: &[i64]| {
        let sizes = order.iter().map(|&axis| &x.shape()[axis as usize]);
        c.declared(0).is_some_and(|ty| sizes.eq(ty.shape()))
    };
    ensure!(
        fits(&swapped) != fits(&reversed),
        "give a `permutation`: the node's `tensor_shape` does not decide between {swapped:?} and \
         {reversed:?}"
    );
    x.permute(Some(if fits(&swapped) { swapped } else { reversed }))
}

/// SKaiNET writes `axes` of -1 for every axis of size 1.
fn squeeze(c: Site<'_>) -> Outcome<Array<'_>> {
    let is_every = c.ints("axes")?.is_some_and(|axes| axes == [-1]);
    c.x()?.squeeze(c.ints("dim/axes")?.filter(|_| !is_every).as_deref())
}

fn concat(c: Site<'_>) -> Outcome<Array<'_>> {
    let pieces = c.operands_from(0)?;
    let count = pieces.len() as i64;
    let noted = c.int_or("count", count)?;
    ensure!(noted == count, "`count` says {noted}, but there are {count} operands");
    Array::concat(&pieces, axis(c)?)
}

fn flatten(c: Site<'_>) -> Outcome<Array<'_>> {
    let x = c.x()?.with_rank(1)?;
    let (first, last) = (x.axis(c.int_or("start_dim", 0)?)?, x.axis(c.int_or("end_dim", -1)?)?);
    ensure!(first <= last, "`start_dim` is axis {first}, after `end_dim`, which is axis {last}");
    x.regroup(first..last + 1, &[-1])
}

/// The lists cover every axis, or only the one that `axis` names.
fn slice(c: Site<'_>) -> Outcome<Array<'_>> {
    let (starts, limits) = (c.required("starts", Call::ints)?, c.required("limits", Call::ints)?);
    let (mut x, strides) = (c.x()?, c.ints("strides")?.unwrap_or(vec![1; starts.len()]));
    let axes = if starts.len() == 1 { vec![axis(c)?] } else { x.axes_from(0) };
    let fits = [&starts, &limits, &strides].iter().all(|list| list.len() == axes.len());
    ensure!(fits, "`starts`, `limits` and `strides` need an entry for each axis of {}", x.ty);
    for (at, axis) in axes.into_iter().enumerate() {
        x = x.strided(axis, starts[at], limits[at], strides[at])?;
    }
    Ok(x)
}

fn narrow(c: Site<'_>) -> Outcome<Array<'_>> {
    c.x()?.narrow(axis(c)?, c.required("start", Call::int)?, c.required("length", Call::int)?)
}

/// The last piece is shorter if the size does not divide the axis.
fn split(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    let (x, axis, mut sizes) = (c.x()?, axis(c)?, c.required("splitSize", Call::ints)?);
    if let ([size], length) = (&sizes[..], x.size(axis)?) {
        let size = *size;
        let fits = size > 0 && length / size < MAX_PORTS as i64;
        ensure!(fits, "cannot split {length} elements into pieces of {size}");
        sizes = (0..length).step_by(size as usize).map(|start| size.min(length - start)).collect();
    }
    x.split(axis, &sizes)
}
