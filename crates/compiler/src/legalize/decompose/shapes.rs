//! Ops that are others in disguise once shapes are static: CHLO's broadcasting ops and constants,
//! and StableHLO's older ways to move data.

use downhaul_builder::expr::{formula, ids};
use downhaul_builder::shorthands::part_type;
use downhaul_dialects::complex::Number;
use downhaul_dialects::{chlo, stablehlo as hlo, tensor};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Dense, Op, OpState, Type};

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
        let size = op.operand(0).shape()[op.get::<hlo::GetDimensionSize>()?.dimension() as usize];
        constant(Dense::from_ints(op.result(0).ty(), [size]))
    }),
    (tensor::Cast::DEF, |op| {
        Rewrite::to(Some(op.operand(0)).filter(|operand| operand.ty() == op.result(0).ty())?.id)
    }),
    (hlo::Broadcast::DEF, |op| {
        let shape = op.result(0).shape();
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
        let stretched = x.iter().zip(axes).map(|(x, axes)| x.broadcast(ty.shape(), &axes));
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

fn constant(dense: Dense) -> Option<Rewrite> {
    Rewrite::with(|b| build::constant(b, dense))
}

fn constant_like(op: Op<'_>) -> Option<Rewrite> {
    let (value, ty) = (op.get::<chlo::ConstantLike>()?.value(), op.result(0).ty());
    let Some(format) = part_type(ty.element()).float_format() else {
        return constant(Dense::from_ints(ty, [value.as_int()?]));
    };
    let parts = match value.get::<Number>() {
        Some(z) => vec![z.real.get(), z.imaginary.get()],
        None => vec![value.as_float()?],
    };
    constant(Dense::from_bits(ty, parts.into_iter().map(|part| format.encode(part))))
}

fn index_select(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::TorchIndexSelect>()?;
    let (sizes, chosen) = (op.operand().shape(), op.index().shape());
    let counted = |axis: i64, rank: usize| {
        usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok()
    };
    let (axis, batch) = (counted(op.dim(), sizes.len())?, counted(op.batch_dims(), chosen.len())?);
    let fits = batch <= axis
        && sizes.get(axis) > Some(&0)
        && chosen.starts_with(&sizes[..batch])
        && op.result().ty()
            == Type::tensor(
                &[&sizes[..axis], &chosen[batch..], &sizes[axis + 1..]].concat(),
                op.operand().ty().element(),
            );
    fits.then(|| formula(*op, move |x| x[0].take(axis, batch, x[1].to(Type::I64))))?
}
