//! Calls of the C library, each function declared once.

use downhaul_dialects::llvm::{self, Linkage, LlvmType, Signature};
use downhaul_ir::lower::Sweep;
use downhaul_ir::{Attr, Type, ValueId};

use super::constant;

pub fn call(
    cx: &mut Sweep<'_>,
    name: &str,
    arguments: &[ValueId],
    result: Option<Type>,
) -> Option<ValueId> {
    declare(cx, name, llvm::function_type(&cx.types(arguments), result));
    let call = llvm::Call::direct(cx, name, arguments, result);
    cx.results(call).first().copied()
}

/// Goes on if `condition` holds, and else writes `message` to standard error and aborts.
pub fn abort_unless(cx: &mut Sweep<'_>, condition: ValueId, message: &str) {
    let (failure, rest) = (cx.new_block(&[]), cx.new_block(&[]));
    llvm::CondBr::build(cx, condition, &[], &[], rest, failure);
    cx.enter(failure);
    print(cx, 2, &format!("{}\n", message.replace('%', "%%")), &[]);
    call(cx, "abort", &[], None);
    llvm::Unreachable::build(cx);
    cx.enter(rest);
}

/// Writes values to a file descriptor, by a format of `printf`'s.
pub fn print(cx: &mut Sweep<'_>, descriptor: u64, format: &str, values: &[ValueId]) {
    let fixed = [
        constant(cx, descriptor, Type::I32),
        string(cx, &format!("{}\0", format.replace('\0', ""))),
    ];
    let (inputs, result) = (cx.types(&fixed), Some(Type::I32));
    let ty = Type::dialect(LlvmType::Function(Signature { inputs, result, is_variadic: true }));
    declare(cx, "dprintf", ty);
    let print = llvm::Call::state(&[&fixed, values].concat(), &[], Some("dprintf"), &[], result);
    cx.create(print.with_attr("var_callee_type", Attr::Type(ty)));
}

fn declare(cx: &mut Sweep<'_>, name: &str, ty: Type) {
    cx.declare(name, |cx| {
        let body = cx.new_region();
        llvm::Func::build(cx, name, ty, body);
    });
}

fn string(cx: &mut Sweep<'_>, text: &str) -> ValueId {
    let name = cx.fresh_symbol("message");
    cx.declare(&name, |cx| {
        let (ty, value) = (llvm::array(text.len() as u64, Type::I8), Attr::string(text));
        let global =
            llvm::Global::state(&name, ty, Linkage::Private, Some(&value), cx.new_region());
        cx.create(global.with_attr("constant", Attr::Unit));
    });
    llvm::AddressOf::build(cx, &name)
}
