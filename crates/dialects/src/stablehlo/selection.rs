//! Elementwise ops that compare and choose.

use downhaul_ir::decl::{Directive, one};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{Check, Op, OpDef, Type, op, require};

use super::rules::*;
use super::syntax::ONE_TYPE;
use super::types::*;
use super::{ComparisonDirection, ComparisonType};

pub(super) const OPS: &[&OpDef] = &[Compare::DEF, Select::DEF, Clamp::DEF];

op! {
    /// Compares the elements of two tensors.
    "stablehlo.compare" Compare(lhs: TENSOR, rhs: TENSOR) {
        comparison_direction: ComparisonDirection,
        compare_type: ComparisonType?,
    } -> (result: BOOLS)
    traits(PURE, ELEMENTWISE)
    syntax "$comparison_direction, $lhs, $rhs$(, $compare_type)? $attrs : $signature"
    infer(|op| shaped_like_operands(*op, Type::I1))
    requires {
        C1 "The operands have one element type, apart from quantization parameters."
            => |op| same_baselines(types_of(op.operands())),
        C3 "`compare_type` does not contradict the signedness of integers." => keeps_signedness,
        C3 warning "`compare_type` suits the element type." => suits_elements,
    }
    ensures { C2 "Operands and result have one shape." => |op| same_shapes(all_types(*op)), }

    /// Takes each element from `on_true` or `on_false`, as `pred` says.
    "stablehlo.select" Select(pred: BOOLS, on_true: TENSOR, on_false: TENSOR) -> (result: TENSOR)
    traits(PURE, ELEMENTWISE)
    syntax "$pred, $on_true, $on_false $attrs : $SELECT_TYPES"
    infer(|op| one(common_shape([op.on_true().ty(), op.on_false().ty()])?))
    requires {
        C1 "`pred` has rank 0, or the shape of `on_true`."
            => |op| scalar_or_like(op.pred().ty(), op.on_true().ty()),
    }
    ensures {
        C2 "Both choices and the result have one type, apart from quantization parameters." => |op| {
            same_baselines([op.on_true().ty(), op.on_false().ty()])?;
            inferred_types(*op)
        },
    }

    /// Limits each element to the range from `min` to `max`.
    "stablehlo.clamp" Clamp(min: TENSOR, operand: TENSOR, max: TENSOR) -> (result: TENSOR)
    traits(PURE, ELEMENTWISE)
    syntax "$min, $operand, $max $attrs : $ONE_TYPE"
    infer(|op| one(op.operand().ty()))
    requires {
        C1 "`min` has rank 0, or the operand's shape."
            => |op| scalar_or_like(op.min().ty(), op.operand().ty()),
        C2 "`max` has rank 0, or the operand's shape."
            => |op| scalar_or_like(op.max().ty(), op.operand().ty()),
        C3 "All operands have one element type, apart from quantization parameters."
            => |op| same_baselines(types_of(op.operands())),
    }
    ensures {
        C4 "The result has the operand's type, apart from quantization parameters."
            => |op| inferred_types(*op),
    }
}

fn scalar_or_like(ty: Type, other: Type) -> Check {
    if ty.rank() == 0 { Ok(()) } else { same_shapes([ty, other]) }
}

/// Elsewhere a type that does not suit can mean only one order. Here it could mean either.
fn keeps_signedness(op: Compare<'_>) -> Check {
    let element = op.lhs().ty().element();
    let claims =
        matches!(op.compare_type(), Some(ComparisonType::Signed | ComparisonType::Unsigned));
    if claims && element.is_integer() && element.bits() > Some(1) {
        suits_elements(op)
    } else {
        Ok(())
    }
}

fn suits_elements(op: Compare<'_>) -> Check {
    let Some(kind) = op.compare_type() else { return Ok(()) };
    let suited = match kind {
        ComparisonType::NoType => return Ok(()),
        ComparisonType::Signed => class::SIGNED,
        ComparisonType::Unsigned => class::UNSIGNED | class::BOOL,
        ComparisonType::Float => class::FLOAT | class::COMPLEX,
        ComparisonType::TotalOrder => class::FLOAT,
    };
    let element = op.lhs().ty().element();
    let suits = class_of(element) & (suited | class::QUANTIZED) != 0;
    require!(suits, "it compares {element} as {}", kind.keyword())
}

/// The predicate's type and the one type of the rest, or else the whole signature.
const SELECT_TYPES: Directive = Directive::new(parse_select_types, print_select_types);

fn parse_select_types<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    if p.peek("(") {
        return p.op_signature(draft);
    }
    let pred = p.ty()?;
    p.expect(",")?;
    let result = p.ty()?;
    draft.set_results(&[result]);
    p.type_operands(draft, None, &[pred, result, result])
}

fn print_select_types(op: Op<'_>, p: &mut Printer) {
    let result = op.result(0).ty();
    if types_of(op.operands()).skip(1).all(|ty| ty == result) {
        write!(p, "{}, {result}", op.operand(0).ty());
    } else {
        p.op_signature(op);
    }
}
