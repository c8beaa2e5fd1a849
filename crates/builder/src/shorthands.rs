//! Single ops, and the orders of axes that they take, for a caller that holds a plain builder.

use downhaul_dialects::downhaul::SizeValues;
use downhaul_dialects::quant::Quantized;
use downhaul_dialects::stablehlo::{self as hlo, ComparisonDirection};
use downhaul_ir::{
    Attr, Builder, Dense, Extent, Extents, Mapping, NamedAttr, OpDef, OpState, RegionId, Type,
    TypeKind, ValueId, Values,
};

/// The custom call that fails a run unless its first operand is true. Every runtime has it.
const REQUIRE: &str = "downhaul.require";

pub fn constant(b: &mut Builder<'_>, dense: Dense) -> ValueId {
    hlo::Constant::build(b, &dense.into())
}

/// The element of `splat` all over a tensor. One of an open size is the broadcast of a scalar.
pub fn full(b: &mut Builder<'_>, splat: Dense, ty: Type) -> ValueId {
    let stored = if ty.is_open() { Type::tensor(&[], ty.element()) } else { ty };
    let value = constant(b, splat.reshaped(stored).expect("a splat takes any shape"));
    if ty.is_open() { hlo::BroadcastInDim::build(b, value, &[], ty) } else { value }
}

/// A scalar of i64.
pub fn size(b: &mut Builder<'_>, extent: Extent) -> ValueId {
    let ty = Type::tensor(&[], Type::I64);
    match extent {
        Extent::Known(size) => constant(b, Dense::from_ints(ty, [size])),
        Extent::Open(_) => SizeValues::build(b, Extents::of(&[extent]), ty),
    }
}

/// From `starts` up to `limits`.
pub fn slice(b: &mut Builder<'_>, x: ValueId, starts: &[Extent], limits: &[Extent]) -> ValueId {
    hlo::Slice::build(b, x, Extents::of(starts), Extents::of(limits), &vec![1; starts.len()])
}

/// `number` in every element of a tensor like `like`.
pub fn splat(b: &mut Builder<'_>, number: f64, like: ValueId) -> ValueId {
    let ty = b.ty(like);
    full(b, Dense::splat(Type::tensor(&[], ty.element()), number), ty)
}

/// These bits in every element of a tensor like `like`.
pub fn splat_bits(b: &mut Builder<'_>, bits: u64, like: ValueId) -> ValueId {
    let ty = b.ty(like);
    full(b, Dense::from_bits(Type::tensor(&[], ty.element()), [bits]), ty)
}

pub fn scalar(b: &mut Builder<'_>, number: f64, element: Type) -> ValueId {
    let real = constant(b, Dense::splat(Type::tensor(&[], part_type(element)), number));
    convert(b, real, element)
}

pub fn reshape(b: &mut Builder<'_>, x: ValueId, shape: &[Extent]) -> ValueId {
    let ty = Type::sized(shape, b.ty(x).element());
    hlo::Reshape::build(b, x, ty)
}

/// Axis i of `x` becomes axis `axes[i]` of `shape`.
pub fn broadcast(b: &mut Builder<'_>, x: ValueId, shape: &[Extent], axes: &[i64]) -> ValueId {
    let ty = Type::sized(shape, b.ty(x).element());
    hlo::BroadcastInDim::build(b, x, axes, ty)
}

pub fn convert(b: &mut Builder<'_>, x: ValueId, element: Type) -> ValueId {
    let ty = b.ty(x).with_element(element);
    if ty == b.ty(x) { x } else { b.create_value(conversion(x, ty)) }
}

pub(crate) fn conversion(x: ValueId, ty: Type) -> OpState {
    match Quantized::of(ty) {
        Some(_) => hlo::UniformQuantize::state(x, ty),
        None => hlo::Convert::state(x, ty),
    }
}

pub fn compare(
    b: &mut Builder<'_>,
    lhs: ValueId,
    direction: ComparisonDirection,
    rhs: ValueId,
) -> ValueId {
    hlo::Compare::build(b, lhs, rhs, direction, None)
}

/// Reduces with a binary op.
pub fn reduce(
    b: &mut Builder<'_>,
    def: &'static OpDef,
    x: ValueId,
    init: ValueId,
    axes: &[i64],
) -> ValueId {
    reduce_each(b, def, &[x], &[init], axes)[0]
}

/// Reduces several tensors of one shape side by side, each by itself.
pub fn reduce_each(
    b: &mut Builder<'_>,
    def: &'static OpDef,
    inputs: &[ValueId],
    inits: &[ValueId],
    axes: &[i64],
) -> Values {
    let body = b.build_region(&b.types(inits).repeat(2), |b, arguments| {
        let (held, offered) = arguments.split_at(inits.len());
        let combined = held.iter().zip(offered).map(|(&held, &offered)| {
            b.create_value(OpState { operands: [held, offered][..].into(), ..OpState::new(def) })
        });
        let combined = Values::from_iter(combined);
        hlo::Return::build(b, &combined);
    });
    let op = hlo::Reduce::build(b, inputs, inits, axes, body);
    b.results(op)
}

/// A copy of a region, for a new op.
pub fn copy_region(b: &mut Builder<'_>, region: RegionId) -> RegionId {
    b.duplicate_region(region, &mut Mapping::default())
}

/// The order that moves `axis` to the end.
pub fn axis_last(rank: usize, axis: i64) -> Vec<i64> {
    (0..rank as i64).filter(|&other| other != axis).chain([axis]).collect()
}

pub fn inverse(permutation: &[i64]) -> Vec<i64> {
    let mut inverse = vec![0; permutation.len()];
    permutation.iter().zip(0..).for_each(|(&axis, position)| inverse[axis as usize] = position);
    inverse
}

/// The type of each half of a complex number; any other type itself.
pub fn part_type(element: Type) -> Type {
    if let TypeKind::Complex(part) = *element.kind() { part } else { element }
}

/// A call that fails the run unless `truth` is true. In `message`, `{0}`, `{1}`, ... stand for `shown`.
pub fn requirement(truth: ValueId, code: &str, message: &str, shown: &[ValueId]) -> OpState {
    let config = [("code", code), ("message", message)];
    let config = config.map(|(name, text)| NamedAttr { name, value: Attr::string(text) });
    let operands = [truth].iter().chain(shown).copied().collect();
    OpState { operands, ..OpState::new(hlo::CustomCall::DEF) }
        .with_attr("call_target_name", Attr::string(REQUIRE))
        .with_attr("has_side_effect", Attr::Bool(true))
        .with_attr("api_version", Attr::int(4, Type::I32))
        .with_attr("backend_config", Attr::dict(config.into()))
}
