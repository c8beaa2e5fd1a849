//! Shorthands for building StableHLO.

pub mod arrays;
pub mod dot;
pub mod term;

use downhaul_dialects::quant::Quantized;
use downhaul_dialects::stablehlo::{self as hlo, ComparisonDirection};
use downhaul_ir::{
    Block, BlockId, Builder, Dense, Mapping, OpDef, OpId, OpState, RegionId, Traits, Type, ValueId,
    Values,
};

use self::term::part_type;
use crate::cost::elements;
use crate::formula::{is_pointwise, is_view};

pub fn constant(b: &mut Builder<'_>, dense: Dense) -> ValueId {
    hlo::Constant::build(b, &dense.into())
}

/// `number` in every element of a tensor like `like`.
pub fn splat(b: &mut Builder<'_>, number: f64, like: ValueId) -> ValueId {
    let ty = b.ty(like);
    constant(b, Dense::splat(ty, number))
}

/// These bits in every element of a tensor like `like`.
pub fn splat_bits(b: &mut Builder<'_>, bits: u64, like: ValueId) -> ValueId {
    let ty = b.ty(like);
    constant(b, Dense::from_bits(ty, [bits]))
}

pub fn scalar(b: &mut Builder<'_>, number: f64, element: Type) -> ValueId {
    let real = constant(b, Dense::splat(Type::tensor(&[], part_type(element)), number));
    convert(b, real, element)
}

pub fn reshape(b: &mut Builder<'_>, x: ValueId, shape: &[i64]) -> ValueId {
    let ty = Type::tensor(shape, b.ty(x).element());
    hlo::Reshape::build(b, x, ty)
}

/// Axis i of `x` becomes axis `axes[i]` of `shape`.
pub fn broadcast(b: &mut Builder<'_>, x: ValueId, shape: &[i64], axes: &[i64]) -> ValueId {
    let ty = Type::tensor(shape, b.ty(x).element());
    hlo::BroadcastInDim::build(b, x, axes, ty)
}

pub fn convert(b: &mut Builder<'_>, x: ValueId, element: Type) -> ValueId {
    let ty = b.ty(x).with_element(element);
    match Quantized::of(ty) {
        _ if ty == b.ty(x) => x,
        Some(_) => hlo::UniformQuantize::build(b, x, ty),
        None => hlo::Convert::build(b, x, ty),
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

/// Whether a block only computes with single elements.
pub fn is_scalar_block(block: Block<'_>) -> bool {
    block.body().all(|op| {
        let is_single =
            || op.operands().iter().chain(op.results()).all(|it| elements(it.ty()) == 1);
        (is_pointwise(op) || is_view(op) || op.has(Traits::CONSTANT)) && is_single()
    })
}

/// Applies a scalar block to each position of `arguments`, which have one shape, and returns what
/// the values `wanted` become.
pub fn lift(
    b: &mut Builder<'_>,
    block: BlockId,
    arguments: &[ValueId],
    wanted: &[ValueId],
) -> Values {
    let (shape, mut lifted) = (b.ty(arguments[0]).shape(), Mapping::default());
    lifted.insert_all(&b.arguments(block), arguments);
    let spread = |b: &mut Builder<'_>, lifted: &Mapping, value: ValueId| {
        if lifted.contains(value) {
            return lifted.get(value);
        }
        let outside = reshape(b, value, &[]);
        broadcast(b, outside, shape, &[])
    };
    let ops: Vec<OpId> = b.block(block).body().map(|op| op.id).collect();
    for op in ops {
        let (operands, result) = (b.op(op).operands().to_ids(), b.op(op).result(0).id);
        let operands: Values = operands.into_iter().map(|it| spread(b, &lifted, it)).collect();
        let value = if is_pointwise(b.op(op)) {
            let ty = Type::tensor(shape, b.ty(result).element());
            let state = OpState::like(b.op(op), &operands).with_results(&[ty]);
            b.create_value(state)
        } else if let Some(&viewed) = operands.first() {
            viewed
        } else {
            let copy = b.duplicate(op, &mut Mapping::default());
            let value = b.results(copy)[0];
            spread(b, &lifted, value)
        };
        lifted.insert(result, value);
    }
    wanted.iter().map(|&value| spread(b, &lifted, value)).collect()
}

/// Like [`lift`], for what the block yields.
pub fn lift_results(b: &mut Builder<'_>, block: BlockId, arguments: &[ValueId]) -> Values {
    let yielded = b.block(block).yielded().to_ids();
    lift(b, block, arguments, &yielded)
}
