//! Ops that make a tensor from nothing but attributes and sizes.

use downhaul_ir::attr::{AttrKind, Elements, I64};
use downhaul_ir::decl::{Directive, Inferred, one};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{Attr, Op, OpDef, op};

use super::rules::*;
use super::types::*;

pub(super) const OPS: &[&OpDef] = &[Constant::DEF, Iota::DEF];

op! {
    /// A tensor whose elements are written out.
    "stablehlo.constant" Constant() { value: Elements } -> (output: STATIC_TENSOR)
    traits(PURE, CONSTANT, MOVEMENT)
    syntax "$_$LITERAL"
    infer(|op| type_of_value(op.value()))
    ensures {
        C1 "The result has the value's type, or is quantized and stored in that type." => |op| {
            let output = op.output().ty();
            match crate::quant::Quantized::of(output) {
                Some(it) if op.value().ty() == Some(output.with_element(it.storage)) => Ok(()),
                _ => inferred_types(*op),
            }
        },
    }

    /// Counts up from zero along one axis.
    "stablehlo.iota" Iota() { iota_dimension: I64 } -> (output: STATIC_NUMBERS)
    traits(PURE)
    syntax "dim = $iota_dimension $attrs : $type(output)"
    ensures {
        C1 "`iota_dimension` is an axis of the result."
            => |op| in_rank("iota_dimension", &[op.iota_dimension()], op.output().rank()),
    }
}

pub(crate) fn type_of_value(value: &Attr) -> Inferred {
    one(value.ty().ok_or("the value has no type")?)
}

/// `{attributes} dense<...> : type`, or the generic form without quotes around the name.
pub(crate) const LITERAL: Directive = Directive::new(parse_literal, print_literal)
    .only_if(|op| op.attr("value").and_then(Attr::ty) == Some(op.result(0).ty()));

fn parse_literal<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    if p.peek("(") {
        return p.generic_op(draft);
    }
    p.op_attrs(draft)?;
    let (start, value) = (p.offset(), p.attribute()?);
    let ty = Elements::read(&value).and_then(Attr::ty);
    draft.set_results(&[ty.ok_or_else(|| p.error_at(start, "expected a dense constant"))?]);
    draft.set_attr("value", value);
    Ok(())
}

fn print_literal(op: Op<'_>, p: &mut Printer) {
    p.attrs_unless(op, "", |name| name == "value");
    op.attr("value").into_iter().for_each(|value| write!(p, " {value}"));
}
