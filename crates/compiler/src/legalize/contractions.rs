//! Brings every dot to one of two forms: a `dot_general` of `f32` or `f64`, or a sum of products of
//! integers.

use downhaul_builder::expr::common_float;
use downhaul_dialects::stablehlo::{self as hlo};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Op, Type};

use crate::build;
use crate::build::dot::sum_of_products;

pub fn dot(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Dot>()?;
    let state = hlo::DotGeneral::plain(op.lhs().id, op.rhs().id, &op.dot_dimension_numbers())
        .with_results(&[op.result().ty()]);
    Rewrite::with(|b| b.create_value(state))
}

pub fn dot_general(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::DotGeneral>()?;
    let summed = sum_type(*op);
    let stays_a_dot = summed.is_float() && !op.lhs().shape().contains(&0);
    let mut values = op.operands().iter().chain(op.results());
    if stays_a_dot && values.all(|value| value.ty().element() == summed) {
        return None;
    }
    let (numbers, result) = (op.dot_dimension_numbers().clone(), op.result().ty());
    let operands = [op.lhs().id, op.rhs().id];
    Rewrite::with(move |b| {
        let [lhs, rhs] = operands.map(|operand| build::convert(b, operand, summed));
        let sums = match stays_a_dot {
            true => b.create_value(hlo::DotGeneral::plain(lhs, rhs, &numbers)),
            false => sum_of_products(b, [lhs, rhs], &numbers),
        };
        build::convert(b, sums, result.element())
    })
}

/// The type in which a contraction adds up its products.
pub fn sum_type(op: Op<'_>) -> Type {
    let elements = [op.operand(0), op.operand(1), op.result(0)].map(|value| value.ty().element());
    common_float(&elements).unwrap_or(elements[2])
}
