//! Comparing elements and choosing between them, and the other elementwise ops that need more
//! than the values of their operands.

use std::cmp::Ordering;

use downhaul_dialects::stablehlo::*;
use downhaul_tensor::{ElementType, Tensor, TensorType};

use super::{Rules, Step};
use crate::elements::{Elements, Output, from_positions};
use crate::fault::Outcome;
use crate::scalar::{Scalar, ones, sum_rounded_to_odd};

pub const RULES: Rules = rules! {
    Numeric Compare => |op: Compare, step: &Step| {
        let is_total = op.compare_type() == Some(ComparisonType::TotalOrder);
        compare(op.comparison_direction(), is_total, step.operands, step.result())
    },
    Numeric Select => |_: Select, step: &Step| select(step.operands, step.result()),
    Numeric Clamp => clamp,
    Numeric Fma => fma,
    Numeric ReducePrecision => reduce_precision,
};

pub fn compare(
    direction: ComparisonDirection,
    is_total: bool,
    operands: &[Tensor],
    ty: &TensorType,
) -> Outcome<Tensor> {
    let (lhs, rhs) = (&operands[0], &operands[1]);
    from_positions(ty, |position| {
        let order = if is_total {
            Some(total_order_key(lhs, position).cmp(&total_order_key(rhs, position)))
        } else {
            order(lhs.get(position), rhs.get(position))
        };
        Scalar::from(match direction {
            ComparisonDirection::Eq => order.is_some_and(Ordering::is_eq),
            ComparisonDirection::Ne => !order.is_some_and(Ordering::is_eq),
            ComparisonDirection::Ge => order.is_some_and(Ordering::is_ge),
            ComparisonDirection::Gt => order.is_some_and(Ordering::is_gt),
            ComparisonDirection::Le => order.is_some_and(Ordering::is_le),
            ComparisonDirection::Lt => order.is_some_and(Ordering::is_lt),
        })
    })
}

/// Complex numbers are ordered by real part, then by imaginary part. NaN has no order.
fn order(x: Scalar, y: Scalar) -> Option<Ordering> {
    if let (Scalar::Int(x), Scalar::Int(y)) = (x, y) {
        return Some(x.cmp(&y));
    }
    let (x, y) = (x.complex(), y.complex());
    (x.re, x.im).partial_cmp(&(y.re, y.im))
}

/// Sorts as IEEE 754's `totalOrder` does: -NaN, -inf, ..., -0, +0, ..., +inf, +NaN.
pub fn total_order_key(tensor: &Tensor, position: usize) -> i128 {
    match tensor.element_type() {
        ElementType::Float(format) => {
            let magnitude_mask = ones(format.bits() - u32::from(format.has_sign()));
            let bits = tensor.bits(position) as i128;
            let is_negative = bits > magnitude_mask;
            match (is_negative, bits & magnitude_mask) {
                // Such a format spends its negative zero on its only NaN.
                (true, 0) if !format.has_negative_zero() => i128::MIN,
                (true, magnitude) => !magnitude,
                (false, magnitude) => magnitude,
            }
        }
        _ => tensor.get(position).int(),
    }
}

pub fn maximum(x: Scalar, y: Scalar) -> Scalar {
    extreme(x, y, Ordering::Greater)
}

pub fn minimum(x: Scalar, y: Scalar) -> Scalar {
    extreme(x, y, Ordering::Less)
}

/// NaN wins over every number, and -0 is less than +0.
fn extreme(x: Scalar, y: Scalar, wanted: Ordering) -> Scalar {
    let takes_x = match (x, y, order(x, y)) {
        (_, _, None) => x.complex().is_nan(),
        (Scalar::Float(x), Scalar::Float(y), _) => x.total_cmp(&y) == wanted,
        (_, _, Some(order)) => order == wanted,
    };
    if takes_x { x } else { y }
}

pub fn select(operands: &[Tensor], ty: &TensorType) -> Outcome<Tensor> {
    let mut result = Output::new(ty)?;
    for position in 0..result.count() {
        let chosen = if or_scalar(&operands[0], position).is_true() { 1 } else { 2 };
        result.set_bits(position, operands[chosen].bits(position));
    }
    result.finish()
}

fn clamp(_: Clamp, step: &Step) -> Outcome<Tensor> {
    from_positions(step.result(), |position| {
        let [min, x, max] = [0, 1, 2].map(|number| or_scalar(step.operand(number), position));
        minimum(maximum(x, min), max)
    })
}

fn fma(_: Fma, step: &Step) -> Outcome<Tensor> {
    let is_narrow = step.result().element != ElementType::F64;
    from_positions(step.result(), |position| {
        let [a, b, c] = [0, 1, 2].map(|number| step.operand(number).get(position).real());
        Scalar::from(if is_narrow { sum_rounded_to_odd(a * b, c) } else { a.mul_add(b, c) })
    })
}

/// The element at `position`, or the only one of a tensor of rank 0.
fn or_scalar(tensor: &Tensor, position: usize) -> Scalar {
    tensor.get(if tensor.shape().is_empty() { 0 } else { position })
}

fn reduce_precision(op: ReducePrecision, step: &Step) -> Outcome<Tensor> {
    let ElementType::Float(format) = step.result().element else {
        return Err("it is defined only on floats".into());
    };
    let mantissa_bits = op.mantissa_bits().min(format.mantissa_bits().into()) as i32;
    let narrows_exponent = op.exponent_bits() < format.exponent_bits().into();
    from_positions(step.result(), |position| {
        let x = step.operand(0).get(position).real();
        if x.is_nan() && mantissa_bits == 0 {
            // A format without a mantissa has no NaN.
            return f64::INFINITY.into();
        }
        if !x.is_finite() || x == 0.0 {
            return x.into();
        }
        let exponent = libm::ilogb(x).max(1 - format.bias());
        let scaled = libm::scalbn(x, mantissa_bits - exponent);
        // Without a mantissa, a tie goes to the even exponent field.
        let is_tie_down =
            mantissa_bits == 0 && scaled.abs() == 1.5 && (exponent + format.bias()) % 2 == 0;
        let whole = if is_tie_down { scaled.trunc() } else { scaled.round_ties_even() };
        let rounded = libm::scalbn(whole, exponent - mantissa_bits);
        if !narrows_exponent {
            return rounded.into();
        }
        let bias = (1 << (op.exponent_bits() - 1)) - 1;
        Scalar::Float(match libm::ilogb(rounded) {
            exponent if exponent > bias => f64::INFINITY.copysign(x),
            exponent if exponent <= -bias => 0f64.copysign(x),
            _ => rounded,
        })
    })
}
