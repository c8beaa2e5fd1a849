//! CHLO's elementwise ops that first stretch their operands to the result's shape.

use downhaul_dialects::chlo::{self, *};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::OpDef;
use downhaul_tensor::Tensor;

use super::layout::broadcast_in_dim;
use super::selection::{compare, select};
use super::{Rule, Rules, Step, rule};
use crate::elements::dims;
use crate::fault::Outcome;

macro_rules! stretching {
    ($($view:ty => $plain:ty,)*) => {
        &[$((<$view>::DEF, Rule::Numeric(|step| elementwise(<$plain>::DEF, step)))),*]
    };
}

pub const BINARY_RULES: Rules = stretching! {
    BroadcastAdd => hlo::Add,
    BroadcastAnd => hlo::And,
    BroadcastAtan2 => hlo::Atan2,
    BroadcastComplex => hlo::Complex,
    BroadcastDivide => hlo::Divide,
    BroadcastMaximum => hlo::Maximum,
    BroadcastMinimum => hlo::Minimum,
    BroadcastMultiply => hlo::Multiply,
    BroadcastNextAfter => chlo::NextAfter,
    BroadcastOr => hlo::Or,
    BroadcastPolygamma => chlo::Polygamma,
    BroadcastPower => hlo::Power,
    BroadcastRemainder => hlo::Remainder,
    BroadcastShiftLeft => hlo::ShiftLeft,
    BroadcastShiftRightArithmetic => hlo::ShiftRightArithmetic,
    BroadcastShiftRightLogical => hlo::ShiftRightLogical,
    BroadcastSubtract => hlo::Subtract,
    BroadcastXor => hlo::Xor,
    BroadcastZeta => chlo::Zeta,
};

pub const RULES: Rules = rules! {
    Numeric BroadcastSelect => |_: BroadcastSelect, step| select(&stretched(step)?, step.result()),
    Numeric BroadcastCompare => broadcast_compare,
};

fn stretched(step: &Step) -> Outcome<Vec<Tensor>> {
    let stretch = |(number, operand)| {
        broadcast_in_dim(operand, &broadcast_axes(step.op, number), &dims(step.result()))
    };
    step.operands.iter().enumerate().map(stretch).collect()
}

fn elementwise(plain: &'static OpDef, step: &Step) -> Outcome<Vec<Tensor>> {
    if !plain.takes(&step.op.operands().types()) {
        let element = step.op.operand(0).ty().element();
        return Err(format!("{} is not defined on {element}", plain.name).into());
    }
    let Rule::Elementwise(kernel) = rule(plain)? else {
        return Err(format!("{} is not elementwise", plain.name).into());
    };
    Ok(vec![kernel.apply(&stretched(step)?, step.result())?])
}

fn broadcast_compare(op: BroadcastCompare, step: &Step) -> Outcome<Tensor> {
    let direction = match op.comparison_direction() {
        ComparisonDirection::Eq => hlo::ComparisonDirection::Eq,
        ComparisonDirection::Ne => hlo::ComparisonDirection::Ne,
        ComparisonDirection::Ge => hlo::ComparisonDirection::Ge,
        ComparisonDirection::Gt => hlo::ComparisonDirection::Gt,
        ComparisonDirection::Le => hlo::ComparisonDirection::Le,
        ComparisonDirection::Lt => hlo::ComparisonDirection::Lt,
    };
    let is_total = op.compare_type() == Some(ComparisonType::TotalOrder);
    compare(direction, is_total, &stretched(step)?, step.result())
}
