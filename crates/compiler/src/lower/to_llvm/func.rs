//! `func-to-llvm`. Several results travel in one struct.

use downhaul_dialects::func;
use downhaul_dialects::llvm::{self, Linkage};
use downhaul_ir::attr::AttrKind;
use downhaul_ir::lower::{Conversion, Lowered, Sweep};
use downhaul_ir::{Attr, Op, OpState, Type, ValueId, Values, patterns};

pub static CONVERSION: Conversion = super::conversion(
    "func-to-llvm",
    &[patterns![
        func::Func => |op, _, cx| function(op, cx),
        func::Return => |_, values, cx| {
            let value = if values.len() > 1 { Some(super::pack(cx, values)) } else { values.first().copied() };
            llvm::Return::build(cx, value)
        },
        func::Call => |op, operands, cx| call(*op, Some(op.callee()), operands, cx),
        func::CallIndirect => |op, operands, cx| call(*op, None, operands, cx),
        func::Constant => |op, _, cx| llvm::AddressOf::build(cx, op.value()),
    ]],
);

fn function(op: func::Func<'_>, cx: &mut Sweep<'_>) -> Lowered<()> {
    if op.attr("llvm.emit_c_interface").is_some() {
        return Err("`llvm.emit_c_interface` is not supported".into());
    }
    let ty = llvm::function_type(&cx.convert_all(op.inputs())?, result_type(op.outputs(), cx)?);
    let is_local = !op.is_public() && !op.body().is_empty();
    let linkage = op.attr("llvm.linkage").cloned().unwrap_or_else(|| {
        Linkage::write(if is_local { Linkage::Internal } else { Linkage::External })
    });
    let mut state = OpState { def: llvm::Func::DEF, ..OpState::like(*op, &[]) }
        .with_attr("function_type", Attr::Type(ty))
        .with_attr("linkage", linkage);
    state.attrs.retain(|attr| match attr.name {
        "sym_visibility" | "llvm.linkage" => false,
        "res_attrs" => op.outputs().len() == 1,
        _ => true,
    });
    state.regions.push(cx.convert_region(op.body())?);
    cx.create(state);
    Ok(())
}

fn call(
    op: Op<'_>,
    callee: Option<&str>,
    operands: &[ValueId],
    cx: &mut Sweep<'_>,
) -> Lowered<Values> {
    let result = result_type(&op.results().types(), cx)?;
    let call = llvm::Call::build(cx, operands, &[], callee, &[], result);
    let (results, count) = (cx.results(call), op.results().len() as i64);
    if count <= 1 {
        return Ok(results);
    }
    Ok((0..count).map(|index| llvm::ExtractValue::build(cx, results[0], &[index])).collect())
}

fn result_type(results: &[Type], cx: &mut Sweep<'_>) -> Lowered<Option<Type>> {
    let types = cx.convert_all(results)?;
    Ok(if types.len() > 1 { Some(llvm::structure(&types)) } else { types.first().copied() })
}
