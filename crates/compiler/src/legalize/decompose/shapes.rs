//! Ops that are others in disguise once shapes are static: CHLO's broadcasting ops and constants,
//! and StableHLO's older ways to move data.

use downhaul_builder::expr::{formula, ids};
use downhaul_builder::shorthands::part_type;
use downhaul_dialects::complex::Number;
use downhaul_dialects::downhaul::SizeValues;
use downhaul_dialects::{chlo, stablehlo as hlo, tensor};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Dense, Extents, Op, OpState, Type};

use super::Rules;
use crate::build;
use crate::legalize::constants;

macro_rules! stretching {
    ($($view:ident => $plain:ty,)*) => {
        &[$((chlo::$view::DEF, |op| stretched(op, OpState::new(<$plain>::DEF)))),*]
    };
}

pub const BROADCASTING: Rules = stretching! {
    BroadcastAdd => hlo::Add, BroadcastSubtract => hlo::Subtract,
    BroadcastMultiply => hlo::Multiply, BroadcastDivide => hlo::Divide,
    BroadcastRemainder => hlo::Remainder, BroadcastPower => hlo::Power,
    BroadcastMaximum => hlo::Maximum, BroadcastMinimum => hlo::Minimum,
    BroadcastAnd => hlo::And, BroadcastOr => hlo::Or, BroadcastXor => hlo::Xor,
    BroadcastShiftLeft => hlo::ShiftLeft, BroadcastShiftRightLogical => hlo::ShiftRightLogical,
    BroadcastShiftRightArithmetic => hlo::ShiftRightArithmetic,
    BroadcastAtan2 => hlo::Atan2, BroadcastComplex => hlo::Complex, BroadcastSelect => hlo::Select,
    BroadcastNextAfter => chlo::NextAfter, BroadcastPolygamma => chlo::Polygamma,
    BroadcastZeta => chlo::Zeta,
};

pub const RULES: Rules = &[
    (chlo::BroadcastCompare::DEF, broadcast_compare),
    (chlo::Constant::DEF, |op| constant(constants::data_of(op)?)),
    (chlo::ConstantLike::DEF, constant_like),
    (hlo::GetDimensionSize::DEF, |op| {
        let size = op.operand(0).extents()[op.get::<hlo::GetDimensionSize>()?.dimension() as usize];
        let ty = op.result(0).ty();
        Rewrite::with(move |b| SizeValues::build(b, Extents::of(&[size]), ty))
    }),
    (SizeValues::DEF, size_values),
    (tensor::Cast::DEF, |op| {
        Rewrite::to(Some(op.operand(0)).filter(|operand| operand.ty() == op.result(0).ty())?.id)
    }),
    (hlo::Broadcast::DEF, |op| {
        let shape = op.result(0).extents();
        let kept = Vec::from_iter((shape.len() - op.operand(0).rank()) as i64..shape.len() as i64);
        formula(op, move |x| x[0].broadcast(shape, &kept))
    }),
    (hlo::TorchIndexSelect::DEF, index_select),
];

fn stretched(op: Op<'_>, plain: OpState) -> Option<Rewrite> {
    // CHLO lets these ops have any element type, whatever they mean.
    if !plain.def.takes(&op.operands().types()) {
        return None;
    }
    let axes =
        Vec::from_iter((0..op.operands().len()).map(|position| chlo::broadcast_axes(op, position)));
    let ty = op.result(0).ty();
    formula(op, move |x| {
        let stretched = x.iter().zip(axes).map(|(x, axes)| x.broadcast(ty.extents(), &axes));
        let operands = ids(&Vec::from_iter(stretched));
        x[0].build(|b| b.create_value(OpState { operands, ..plain }.with_results(&[ty])))
    })
}

fn broadcast_compare(op: Op<'_>) -> Option<Rewrite> {
    use chlo::ComparisonDirection as Given;
    use hlo::ComparisonDirection as Plain;
    let op = op.get::<chlo::BroadcastCompare>()?;
    let direction = match op.comparison_direction() {
        Given::Eq => Plain::Eq,
        Given::Ne => Plain::Ne,
        Given::Ge => Plain::Ge,
        Given::Gt => Plain::Gt,
        Given::Le => Plain::Le,
        Given::Lt => Plain::Lt,
    };
    let is_total = op.compare_type() == Some(chlo::ComparisonType::TotalOrder);
    let order = is_total.then_some(hlo::ComparisonType::TotalOrder);
    stretched(*op, hlo::Compare::state(op.lhs().id, op.rhs().id, direction, order))
}

/// Only a scalar that is open stays.
fn size_values(op: Op<'_>) -> Option<Rewrite> {
    let (extents, ty) = (op.get::<SizeValues>()?.extents(), op.result(0).ty());
    if let Some(known) = Extents::known(&extents) {
        return constant(Dense::from_ints(ty, known));
    }
    (ty != Type::tensor(&[], Type::I64)).then_some(())?;
    Rewrite::with(move |b| {
        let each = extents.iter().map(|&extent| {
            let scalar = build::size(b, extent);
            build::reshape(b, scalar, &[1.into()])
        });
        let each = Vec::from_iter(each);
        let all = hlo::Concatenate::build(b, &each, 0);
        let all = build::reshape(b, all, ty.extents());
        build::convert(b, all, ty.element())
    })
}

fn constant(dense: Dense) -> Option<Rewrite> {
    Rewrite::with(|b| build::constant(b, dense))
}

fn constant_like(op: Op<'_>) -> Option<Rewrite> {
    let (value, ty) = (op.get::<chlo::ConstantLike>()?.value(), op.result(0).ty());
    let scalar = Type::tensor(&[], ty.element());
    let splat = match (part_type(ty.element()).float_format(), value.get::<Number>()) {
        (None, _) => Dense::from_ints(scalar, [value.as_int()?]),
        (Some(format), Some(z)) => {
            Dense::from_bits(scalar, [z.real, z.imaginary].map(|part| format.encode(part.get())))
        }
        (Some(format), None) => Dense::from_bits(scalar, [format.encode(value.as_float()?)]),
    };
    Rewrite::with(move |b| build::full(b, splat, ty))
}

fn index_select(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::TorchIndexSelect>()?;
    let (sizes, chosen) = (op.operand().extents(), op.index().extents());
    let counted = |axis: i64, rank: usize| {
        usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok()
    };
    let (axis, batch) = (counted(op.dim(), sizes.len())?, counted(op.batch_dims(), chosen.len())?);
    let fits = batch <= axis
        && sizes.get(axis).is_some_and(|size| size.is_at_least(1))
        && chosen.starts_with(&sizes[..batch])
        && op.result().ty()
            == Type::sized(
                &[&sizes[..axis], &chosen[batch..], &sizes[axis + 1..]].concat(),
                op.operand().ty().element(),
            );
    fits.then(|| formula(*op, move |x| x[0].take(axis, batch, x[1].to(Type::I64))))?
}
