//! `cf-to-llvm`

use downhaul_dialects::{cf, llvm};
use downhaul_ir::lower::{Conversion, Sweep};
use downhaul_ir::{Attr, Op, OpDef, OpId, OpState, ValueId, patterns};

pub static CONVERSION: Conversion = super::conversion(
    "cf-to-llvm",
    &[patterns![
        cf::Branch => |op, operands, cx| branch(*op, operands, llvm::Br::DEF, cx),
        cf::CondBranch => |op, operands, cx| branch(*op, operands, llvm::CondBr::DEF, cx),
        cf::Switch => switch,
        cf::Assert => |op, operands, cx| super::libc::abort_unless(cx, operands[0], op.msg()),
    ]],
);

/// The branches of the two dialects have the same operands and attributes.
fn branch(op: Op<'_>, operands: &[ValueId], def: &'static OpDef, cx: &mut Sweep<'_>) -> OpId {
    let mut state = OpState { def, ..OpState::like(op, operands) };
    state.attrs.retain(|attr| def.attr(attr.name).is_some());
    state.successors = op.successors().map(|block| cx.target(block)).collect();
    cx.create(state)
}

/// The cases lose their signedness along with the flag.
fn switch(op: cf::Switch<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) {
    let switch = branch(*op, operands, llvm::Switch::DEF, cx);
    if let Some(Attr::Dense(cases)) = op.case_values() {
        let cases = cases.reshaped(cases.ty().with_element(cx.ty(operands[0])));
        cx.set_attr(switch, "case_values", cases.map(Attr::from));
    }
}
