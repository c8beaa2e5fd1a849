//! Constants.

use downhaul_ir::attr::{AnyAttr, Elements};
use downhaul_ir::decl::one;
use downhaul_ir::{Attr, OpDef, op};

use crate::complex::Number;
use crate::stablehlo::rules::*;
use crate::stablehlo::types::{STATIC_TENSOR, UNRANKED_TENSOR};
use crate::stablehlo::{LITERAL, type_of_value};

pub(super) const OPS: &[&OpDef] = &[Constant::DEF, ConstantLike::DEF];

op! {
    /// A tensor whose elements are written out.
    "chlo.constant" Constant() { value: Elements } -> (output: STATIC_TENSOR)
    traits(PURE, CONSTANT, MOVEMENT)
    syntax "$_$LITERAL"
    infer(|op| type_of_value(op.value()))
    ensures { types "The result has the value's type." => |op| inferred_exactly(*op), }

    /// A tensor of the operand's shape, in which every element is `value`.
    "chlo.constant_like" ConstantLike(operand: UNRANKED_TENSOR) { value: AnyAttr }
        -> (result: UNRANKED_TENSOR)
    traits(PURE)
    infer(|op| {
        let element = match op.value() {
            value @ (Attr::Bool(_) | Attr::Int(..) | Attr::Float(..)) => value.ty(),
            value => value.get().map(Number::ty),
        };
        one(op.operand().ty().with_element(element.ok_or("`value` is not a number")?))
    })
    ensures {
        types "The result has the operand's shape, and elements of the value's type."
            => |op| inferred_types(*op),
    }
}
