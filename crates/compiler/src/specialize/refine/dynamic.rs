//! Turns ops that take sizes as operands into their plain forms.
//!
//! One whose types are all static stays as it is while its operands depend on data: its result's
//! type decides, and the engines check the operands against that.

use downhaul_dialects::downhaul::{Relation, SizeValues};
use downhaul_dialects::stablehlo::*;
use downhaul_ir::attr::{AttrKind, Sizes};
use downhaul_ir::{Extent, Extents, Op, OpDef, OpState, Shape, Type};

use super::broadcasting::spread;
use super::ops::Becomes;
use super::output::{Array, Emitter, Refined};
use super::symbols::sizes_as;
use super::windows;

/// Each op, and the number of its first operand that holds sizes.
const TAKING_SIZES: &[(&OpDef, usize)] = &[
    (DynamicBroadcastInDim::DEF, 1),
    (DynamicConv::DEF, 2),
    (DynamicGather::DEF, 2),
    (DynamicIota::DEF, 0),
    (DynamicPad::DEF, 2),
    (DynamicReshape::DEF, 1),
    (RealDynamicSlice::DEF, 1),
    (SetDimensionSize::DEF, 1),
];

pub fn takes_sizes(op: Op<'_>) -> bool {
    // An open `rng` is plain if its operand says just what its type does.
    let is_unsure = op.get::<Rng>().is_some_and(|rng| {
        let stated = rng.shape().producer().map(SizeValues::extents);
        rng.result().ty().is_open()
            && stated.is_none_or(|sizes| sizes[..] != *rng.result().extents())
    });
    is_unsure || op.is::<GetDimensionSize>() || TAKING_SIZES.iter().any(|known| known.0 == op.def())
}

/// `state` is `op` on the new `operands`.
pub fn refine<'e>(
    e: Emitter<'e>,
    op: Op<'_>,
    operands: &[Array<'e>],
    state: OpState,
) -> Refined<Becomes<'e>> {
    if let Some(axis) = op.get().map(GetDimensionSize::dimension) {
        let size = operands[0].extent(axis)?;
        e.expect(size, Relation::AtMost, i64::from(i32::MAX), || {
            "the size {0} does not fit in i32".into()
        })?;
        return Ok(Becomes::Values(vec![sizes_as(e, Extents::of(&[size]), op.result(0).ty())?]));
    }
    let first = TAKING_SIZES.iter().find(|known| known.0 == op.def()).map(|known| known.1);
    let Some(first) = first.or(op.is::<Rng>().then_some(2)) else { return Ok(Becomes::Op(state)) };
    let (lists, stated) =
        (&operands[first..], state.results.iter().flatten().copied().next().unwrap_or(Type::NONE));
    let is_held = lists.iter().all(|&list| held(list).is_some());
    if let Some(slice) = (op.is::<RealDynamicSlice>() && !is_held)
        .then(|| moving_slice(operands))
        .transpose()?
        .flatten()
    {
        return Ok(Becomes::Op(slice.with_results(&[stated])));
    }
    if !is_held && stated.is_static() && operands.iter().all(|operand| operand.ty.is_static()) {
        return Ok(Becomes::Op(state));
    }
    let shape = || e.tensor_type(&measured(lists[0], "its result")?, stated.element());
    let made = match () {
        () if let Some(axes) = op.get().map(DynamicBroadcastInDim::broadcast_dimensions) => {
            return Ok(Becomes::Values(vec![spread(
                operands[0],
                axes,
                shape()?.extents(),
                stated.element(),
            )?]));
        }
        () if op.is::<DynamicReshape>() => {
            becomes(Reshape::DEF, &state, 1).with_results(&[shape()?])
        }
        () if op.is::<DynamicIota>() => becomes(Iota::DEF, &state, 0).with_results(&[shape()?]),
        () if op.is::<Rng>() => {
            let (ty, mut made) = (shape()?, state);
            made.operands[2] = e.sizes(ty.extents())?.id;
            made.with_results(&[ty])
        }
        () if op.is::<DynamicPad>() => {
            let (low, high) =
                (amounts(lists[0], "its padding")?, amounts(lists[1], "its padding")?);
            let interior = fixed(op, lists[2], "interior padding")?;
            Pad::state(operands[0].id, operands[1].id, low, high, &interior).with_results(&[stated])
        }
        () if op.is::<RealDynamicSlice>() => {
            let (starts, limits) =
                (measured(lists[0], "its start")?, measured(lists[1], "its limit")?);
            Slice::state(operands[0].id, starts, limits, &fixed(op, lists[2], "strides")?)
                .with_results(&[stated])
        }
        () if op.is::<DynamicGather>() => becomes(Gather::DEF, &state, 2)
            .with_attr("slice_sizes", Sizes::write(measured(lists[0], "its slices")?)),
        () if let Some(convolution) = op.get::<DynamicConv>() => {
            windows::convolution(convolution, operands, becomes(Convolution::DEF, &state, 2))?
        }
        () => {
            // Setting a size keeps the first positions.
            let (axis, rank) =
                (op.get().map_or(0, SetDimensionSize::dimension), operands[0].rank());
            let mut limits = Extents::of(operands[0].extents());
            limits[axis as usize] = lists[0].measure("the size that it sets")?;
            Slice::state(operands[0].id, Extents::filled(0, rank), limits, &vec![1; rank])
                .with_results(&[stated])
        }
    };
    Ok(Becomes::Op(made))
}

/// The elements of a list, if none depends on data.
pub fn held(list: Array<'_>) -> Option<Extents> {
    match list.known().ok()? {
        Some(known) => Some(known.ints().collect()),
        None => list.held().ok()??.into_iter().collect(),
    }
}

/// The one element of a tensor, unless it depends on data.
pub fn only(value: Array<'_>) -> Option<Extent> {
    held(value).filter(|all| all.len() == 1).map(|all| all[0])
}

/// The elements of a list that must be constants.
pub fn fixed(op: Op<'_>, list: Array<'_>, what: &str) -> Refined<Shape> {
    held(list).and_then(|sizes| Extents::known(&sizes)).ok_or_else(|| {
        op.error("unsupported", format!("{}: with open sizes, its {what} must be fixed", op.name()))
            .into()
    })
}

/// The sizes in a list, with one for each axis of `what`.
pub fn measured(list: Array<'_>, what: &str) -> Refined<Extents> {
    each(list, |axis, size| size.measure(&format!("the size of axis {axis} of {what}")))
}

/// The numbers in a list, which may be negative.
pub fn amounts(list: Array<'_>, what: &str) -> Refined<Extents> {
    each(list, |_, amount| amount.measure_signed(what))
}

fn each<'e>(
    list: Array<'e>,
    measure: impl Fn(i64, Array<'e>) -> Refined<Extent>,
) -> Refined<Extents> {
    if let Some(all) = held(list) {
        return Ok(all);
    }
    let flat = list.reshape(&[list.count()])?;
    (0..flat.size(0)?).map(|at| measure(at, flat.pick(0, at)?)).collect()
}

/// The same attributes and first operands, as an op of another kind.
fn becomes(def: &'static OpDef, state: &OpState, operands: usize) -> OpState {
    let mut made = OpState { def, ..state.clone() };
    made.operands.truncate(operands);
    made.attrs.retain(|attr| state.def.attr(attr.name).is_none() || def.attr(attr.name).is_some());
    made
}

/// A slice whose limits are its computed starts plus sizes that need no data.
fn moving_slice(operands: &[Array<'_>]) -> Refined<Option<OpState>> {
    let &[operand, starts, limits, strides] = operands else { return Ok(None) };
    let added = operand.e.edit(|b| {
        let sum = b.value(limits.id).producer::<Add>()?;
        let other = |a: downhaul_ir::Value<'_>, b: downhaul_ir::Value<'_>| {
            (a.id == starts.id).then_some(b.id)
        };
        other(sum.lhs(), sum.rhs()).or_else(|| other(sum.rhs(), sum.lhs()))
    });
    let is_dense = held(strides).is_some_and(|strides| strides.iter().all(|&stride| stride == 1));
    let Some(sizes) = added.filter(|_| is_dense).and_then(|sizes| held(operand.e.array(sizes)))
    else {
        return Ok(None);
    };
    let starts = (0..sizes.len() as i64).map(|axis| Ok(starts.pick(0, axis)?.id));
    Ok(Some(DynamicSlice::state(operand.id, &starts.collect::<Refined<Vec<_>>>()?, sizes)))
}
