//! Pieces of custom syntax that several ops share.

use downhaul_ir::decl::Directive;
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{Op, Type};

use super::rules::types_of;

/// The one type of all operands and the result, or else the whole signature.
pub const ONE_TYPE: Directive = Directive::new(
    |p, draft| parse_by_result(p, draft, |result| result),
    |op, p| print_by_result(op, p, |result| result),
);

/// Reads a signature, or a result type from which `operand` derives the type of every operand.
#[inline]
pub fn parse_by_result<'s>(
    p: &mut Parser<'s>,
    draft: &mut Draft<'s>,
    operand: fn(Type) -> Type,
) -> Parsed<()> {
    if p.peek("(") {
        return p.op_signature(draft);
    }
    let result = p.ty()?;
    draft.type_each(None, operand(result));
    draft.set_results(&[result]);
    Ok(())
}

pub fn print_by_result(op: Op<'_>, p: &mut Printer, operand: fn(Type) -> Type) {
    let result = op.result(0).ty();
    if types_of(op.operands()).all(|ty| ty == operand(result)) {
        write!(p, "{result}");
    } else {
        p.op_signature(op);
    }
}
