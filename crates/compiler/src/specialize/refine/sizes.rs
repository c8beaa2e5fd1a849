//! Turns ops that take sizes as operands into their static forms, once those are constants.

use downhaul_dialects::stablehlo::shape::{Dim, dims};
use downhaul_dialects::stablehlo::*;
use downhaul_dialects::tensor::Cast;
use downhaul_ir::attr::{AttrKind, I64s};
use downhaul_ir::{Builder, Dense, Op, OpDef, OpState, Shape, Type, Value, ValueId, Values};
use smallvec::smallvec;

use super::Refined;
use super::ops::{cast_all, constant, is_static, narrowed};

/// Whether there is anything to refine about `op`.
pub(super) fn is_dynamic(op: Op<'_>) -> bool {
    let takes_sizes = [
        DynamicBroadcastInDim::DEF,
        DynamicConv::DEF,
        DynamicGather::DEF,
        DynamicIota::DEF,
        DynamicPad::DEF,
        DynamicReshape::DEF,
        GetDimensionSize::DEF,
        RealDynamicSlice::DEF,
        SetDimensionSize::DEF,
        Cast::DEF,
    ];
    let is_tensor = |ty: Type| !ty.is_memref();
    takes_sizes.contains(&op.def())
        || op.get().is_some_and(super::custom::takes_sizes)
        || op.results().iter().any(|result| !is_static(result.ty()) && is_tensor(result.ty()))
}

/// Changes `state` to a more static op, or returns the values that replace the op altogether.
pub(super) fn refine(
    builder: &mut Builder<'_>,
    op: Op<'_>,
    state: &mut OpState,
) -> Refined<Option<Values>> {
    if !is_dynamic(op) || state.operands.is_empty() {
        return Ok(None);
    }
    let first = state.operands[0];
    if let Some(size) = op.get::<GetDimensionSize>() {
        let Dim::Static(size) = dims(builder.ty(first))[size.dimension() as usize] else {
            return Ok(None);
        };
        if i32::try_from(size).is_err() {
            return Err(op
                .error("refine.limit", format!("the size {size} does not fit in i32"))
                .into());
        }
        return Ok(Some(smallvec![constant(builder, Dense::from_ints(op.result(0).ty(), [size]))]));
    }
    if op.is::<Cast>() {
        let ty = narrowed(op.result(0).ty(), builder.ty(first));
        return Ok(Some(cast_all(builder, &[first], &[ty])));
    }
    let is_shaped_by_last =
        op.is::<DynamicBroadcastInDim>() || op.is::<DynamicReshape>() || op.is::<DynamicIota>();
    let made = match () {
        () if is_shaped_by_last => shaped(builder, op, state)?,
        () if op.is::<DynamicPad>() => pad(builder, state),
        () if op.is::<RealDynamicSlice>() => {
            slice(builder, state).or_else(|| moving_slice(builder, state))
        }
        () if op.is::<DynamicGather>() => gather(builder, state),
        () if op.is::<DynamicConv>() => convolution(builder, state),
        () => op.get().and_then(|resize| truncate(builder, resize, state)),
    };
    if let Some(made) = made {
        *state = OpState { results: made.results.or(state.results.take()), ..made };
    }
    Ok(None)
}

pub(super) fn ints(builder: &Builder<'_>, value: ValueId) -> Option<Shape> {
    constant_ints(builder.value(value))
}

/// The same attributes and first operands, as an op of another kind.
fn becomes(def: &'static OpDef, state: &OpState, operands: usize) -> OpState {
    let mut made = OpState { def, ..state.clone() };
    made.operands.truncate(operands);
    made.attrs.retain(|attr| state.def.attr(attr.name).is_none() || def.attr(attr.name).is_some());
    made
}

/// An op whose last operand is the shape of its result.
fn shaped(builder: &mut Builder<'_>, op: Op<'_>, state: &OpState) -> Refined<Option<OpState>> {
    let (last, declared) = (state.operands.len() - 1, op.result(0).ty());
    let ty = match ints(builder, state.operands[last]) {
        Some(sizes) => {
            // The dynamic op has the constraints that judge the sizes.
            builder.try_create(state.clone())?;
            Type::tensor(&sizes, declared.element())
        }
        None => return Ok(None),
    };
    let def = match () {
        () if op.is::<DynamicBroadcastInDim>() => BroadcastInDim::DEF,
        () if op.is::<DynamicReshape>() => Reshape::DEF,
        () => Iota::DEF,
    };
    Ok(Some(becomes(def, state, last).with_results(&[ty])))
}

fn three_lists(builder: &Builder<'_>, values: &[ValueId]) -> Option<[Shape; 3]> {
    Some([ints(builder, values[0])?, ints(builder, values[1])?, ints(builder, values[2])?])
}

fn pad(builder: &Builder<'_>, state: &OpState) -> Option<OpState> {
    let [low, high, interior] = three_lists(builder, &state.operands[2..])?;
    Some(Pad::state(
        state.operands[0],
        state.operands[1],
        downhaul_ir::Extents::of(&low),
        downhaul_ir::Extents::of(&high),
        &interior,
    ))
}

fn slice(builder: &Builder<'_>, state: &OpState) -> Option<OpState> {
    let [starts, limits, strides] = three_lists(builder, &state.operands[1..])?;
    Some(Slice::state(
        state.operands[0],
        downhaul_ir::Extents::of(&starts),
        downhaul_ir::Extents::of(&limits),
        &strides,
    ))
}

/// A slice whose limits are its computed starts plus constants.
fn moving_slice(builder: &mut Builder<'_>, state: &OpState) -> Option<OpState> {
    let [operand, starts, limits, strides] = state.operands[..] else { return None };
    let sum = builder.value(limits).producer::<Add>()?;
    let other = |a: Value<'_>, b| (a.id == starts).then(|| constant_ints(b)).flatten();
    let sizes = other(sum.lhs(), sum.rhs()).or_else(|| other(sum.rhs(), sum.lhs()))?;
    ints(builder, strides).filter(|strides| strides.iter().all(|&stride| stride == 1))?;
    let scalar = Type::tensor(&[], builder.ty(starts).element());
    let mut start = |axis| {
        let one = Slice::build(
            builder,
            starts,
            downhaul_ir::Extents::of(&[axis]),
            downhaul_ir::Extents::of(&[axis + 1]),
            &[1],
        );
        Reshape::build(builder, one, scalar)
    };
    let starts: Values = (0..sizes.len() as i64).map(&mut start).collect();
    Some(DynamicSlice::state(operand, &starts, downhaul_ir::Extents::of(&sizes)))
}

fn gather(builder: &Builder<'_>, state: &OpState) -> Option<OpState> {
    let sizes = I64s::write(&ints(builder, state.operands[2])?);
    Some(becomes(Gather::DEF, state, 2).with_attr("slice_sizes", sizes))
}

pub(super) fn pairs(builder: &Builder<'_>, value: ValueId) -> Option<Vec<[i64; 2]>> {
    Some(ints(builder, value)?.as_chunks().0.to_vec())
}

fn convolution(builder: &Builder<'_>, state: &OpState) -> Option<OpState> {
    let padding = pairs(builder, state.operands[2])?;
    let strides = downhaul_ir::attr::lookup(&state.attrs, "window_strides").and_then(I64s::read);
    let mut made = becomes(Convolution::DEF, state, 2);
    // Only the dynamic op tolerates strides beyond the spatial axes.
    if let Some(strides) = strides.and_then(|strides| strides.get(..padding.len())) {
        made = made.with_attr("window_strides", I64s::write(strides));
    }
    Some(made.with_attr("padding", Padding::write(padding)))
}

/// Setting a static dimension to a constant size keeps its first positions.
fn truncate(builder: &Builder<'_>, op: SetDimensionSize<'_>, state: &OpState) -> Option<OpState> {
    let (ty, size) = (builder.ty(state.operands[0]), ints(builder, state.operands[1])?);
    let mut limits = Shape::from_slice(ty.is_static().then_some(ty.shape())?);
    limits[op.dimension() as usize] = size[0];
    Some(Slice::state(
        state.operands[0],
        downhaul_ir::Extents::of(&vec![0; ty.rank()]),
        downhaul_ir::Extents::of(&limits),
        &vec![1; ty.rank()],
    ))
}
