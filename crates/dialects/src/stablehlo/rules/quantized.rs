//! The rules for the element types of contractions, whose first two operands are `lhs` and `rhs`.

use downhaul_ir::{Check, Op, Type, require};

use crate::quant::Quantized;

/// The types of `lhs`, `rhs` and the result, and their quantizations.
fn parts(op: Op<'_>) -> ([Type; 3], [Option<&'static Quantized>; 3]) {
    let types = [op.operand(0), op.operand(1), op.result(0)].map(|value| value.ty().element());
    (types, types.map(Quantized::of))
}

fn holds(condition: bool, [lhs, rhs, result]: [Type; 3]) -> Check {
    require!(
        condition,
        "the elements are {lhs} for `lhs`, {rhs} for `rhs` and {result} for the result"
    )
}

pub fn unquantized_operands_match(op: Op<'_>) -> Check {
    let (types, quantized) = parts(op);
    holds(quantized != [None; 3] || types[0] == types[1], types)
}

pub fn unquantized_result_matches(op: Op<'_>) -> Check {
    let (types, quantized) = parts(op);
    holds(quantized != [None; 3] || types[0] == types[2], types)
}

pub fn quantized_together(op: Op<'_>) -> Check {
    let (types, [lhs, rhs, result]) = parts(op);
    holds(lhs.is_some() == result.is_some() && (rhs.is_some() || lhs.is_none()), types)
}

/// Applies a rule for the case that all three are quantized.
fn fully_quantized(op: Op<'_>, rule: fn([&Quantized; 3]) -> bool) -> Check {
    let (types, [Some(lhs), Some(rhs), Some(result)]) = parts(op) else { return Ok(()) };
    holds(rule([lhs, rhs, result]), types)
}

pub fn one_storage_type(op: Op<'_>) -> Check {
    fully_quantized(op, |[lhs, rhs, _]| lhs.storage == rhs.storage)
}

pub fn one_expressed_type(op: Op<'_>) -> Check {
    fully_quantized(op, |all| all.iter().all(|quantized| quantized.expressed == all[0].expressed))
}

pub fn stays_per_tensor(op: Op<'_>) -> Check {
    fully_quantized(op, |[_, rhs, result]| rhs.axis.is_some() || result.axis.is_none())
}

pub fn weights_express_elements(op: Op<'_>) -> Check {
    let (types, [None, Some(rhs), _]) = parts(op) else { return Ok(()) };
    holds(types[0] == rhs.expressed && types[2] == rhs.expressed, types)
}

pub fn quantized_along(ty: Type, expected: i64) -> Check {
    let axis = Quantized::axis_of(ty).unwrap_or(expected);
    require!(axis == expected, "{ty} is quantized along axis {axis} rather than {expected}")
}
