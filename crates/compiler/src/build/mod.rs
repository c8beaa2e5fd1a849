//! What rewrites build with: the shorthands of `downhaul_builder`, and those that need the
//! compiler's analyses.

pub mod dot;

use downhaul_builder::expr::with_exprs;
pub use downhaul_builder::shorthands::*;
use downhaul_dialects::quant::Quantized;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{
    Block, BlockId, Builder, Dense, Extent, Extents, Mapping, OpId, OpState, Traits, Type, ValueId,
    Values,
};

use crate::analysis::processes::Grid;
use crate::cost::elements;
use crate::formula::{is_pointwise, is_view};

/// A token, or a tensor whose bits are all zero. It is empty along each `?`.
pub fn zeros(b: &mut Builder<'_>, ty: Type) -> ValueId {
    if !ty.is_tensor() {
        return hlo::CreateToken::build(b);
    }
    let stored = Quantized::of(ty).map_or(ty.element(), |quantized| quantized.storage);
    let parts = vec![0; 1 + usize::from(stored.is_complex())];
    let mut zero =
        hlo::Constant::build(b, &Dense::from_bits(Type::tensor(&[], stored), parts).into());
    let sizes =
        ty.extents().iter().map(|&size| if size == Extent::UNKNOWN { Extent::ZERO } else { size });
    let sized = Type::sized(&Extents::from_iter(sizes), stored);
    if ty.rank() > 0 {
        zero = hlo::BroadcastInDim::build(b, zero, &[], sized);
    }
    if stored != ty.element() {
        zero = hlo::BitcastConvert::build(b, zero, sized.with_element(ty.element()));
    }
    zero
}

/// The number of the device that runs the program, as an `i32`.
pub fn device_number(b: &mut Builder<'_>, grid: Grid) -> ValueId {
    let ids = [hlo::ReplicaId::build(b), hlo::PartitionId::build(b)];
    with_exprs(b, &ids, |x| vec![(x[0] * grid.partitions as i64 + x[1]).to(Type::I32)])[0]
}

/// Whether a block only computes with single elements.
pub fn is_scalar_block(block: Block<'_>) -> bool {
    block.body().all(|op| {
        let is_single =
            || op.operands().iter().chain(op.results()).all(|value| elements(value.ty()) == 1);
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
    let (shape, mut lifted) = (b.ty(arguments[0]).extents(), Mapping::default());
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
        let operands: Values =
            operands.into_iter().map(|operand| spread(b, &lifted, operand)).collect();
        let value = if is_pointwise(b.op(op)) {
            let ty = Type::sized(shape, b.ty(result).element());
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
