//! Which tensor ops have formulas.

use downhaul_dialects::downhaul::{Scan, SizeValues, Transfer};
use downhaul_dialects::stablehlo::{self as hlo, BitcastConvert};
use downhaul_ir::{Block, Op, Traits, Type};
use downhaul_tensor::FloatFormat;

/// Whether an op's results can be computed by loop nests.
pub fn has_nests(op: Op<'_>) -> bool {
    let pieced = [hlo::Concatenate::DEF, hlo::Pad::DEF, hlo::DynamicUpdateSlice::DEF];
    let looped = [hlo::Reduce::DEF, Scan::DEF, hlo::Scatter::DEF];
    can_inline(op) || pieced.contains(&op.def()) || looped.contains(&op.def())
}

/// Whether each element of this op's result is a formula of its operands' elements.
pub fn can_inline(op: Op<'_>) -> bool {
    let looked_up = [hlo::Iota::DEF, SizeValues::DEF, hlo::Gather::DEF, hlo::DynamicSlice::DEF];
    is_pointwise(op) || is_view(op) || looked_up.contains(&op.def())
}

/// Whether an op maps elements to elements, one for one.
pub fn is_pointwise(op: Op<'_>) -> bool {
    op.has(Traits::ELEMENTWISE)
        || (op.is::<BitcastConvert>() && op.operand(0).rank() == op.result(0).rank())
}

/// Whether an op's result consists of its only operand's elements, at places known beforehand.
pub fn is_view(op: Op<'_>) -> bool {
    op.is::<Transfer>()
        || (op.has(Traits::MOVEMENT)
            && op.operands().len() == 1
            && !is_pointwise(op)
            && !op.is::<hlo::DynamicSlice>())
}

/// The op of a body that does nothing but apply a commutative one to its two arguments. Every such
/// op of StableHLO is associative too, up to rounding.
pub fn commutative_op(body: Block<'_>) -> Option<Op<'_>> {
    let (&[a, b], &[_]) = (body.arguments().ids, body.yielded().ids) else { return None };
    let op = body.yielded().at(0).op().filter(|op| op.has(Traits::COMMUTATIVE))?;
    (op.operands().ids == [a, b] || op.operands().ids == [b, a]).then_some(op)
}

/// Whether formulas can compute on elements of this type.
pub fn is_native(element: Type) -> bool {
    element.host_element().is_some() && element.float_format() != Some(FloatFormat::TF32)
}
