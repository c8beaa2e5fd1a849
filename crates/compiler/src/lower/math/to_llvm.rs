//! `math-to-llvm`: intrinsics where LLVM 19 has them, and otherwise the C library, lane by lane.

use downhaul_dialects::llvm::{self, Linkage};
use downhaul_dialects::math;
use downhaul_ir::attr::{Array, AttrKind};
use downhaul_ir::lower::{Conversion, Lowered, Pattern, Sweep};
use downhaul_ir::{Attr, Op, Type, ValueId, Values, patterns};

use crate::lower::to_llvm::number::Number;
use crate::lower::to_llvm::{computable, constant, conversion, lanes, libc, twin, twins};

pub static CONVERSION: Conversion = conversion("math-to-llvm", &[TWINS, OTHERS]);

const TWINS: &[Pattern] = twins![
    math::AbsF => llvm::FAbs,
    math::Sqrt => llvm::Sqrt,
    math::Floor => llvm::FFloor,
    math::Ceil => llvm::FCeil,
    math::Trunc => llvm::FTrunc,
    math::Round => llvm::Round,
    math::RoundEven => llvm::RoundEven,
    math::Exp => llvm::Exp,
    math::Log => llvm::Log,
    math::Sin => llvm::Sin,
    math::Cos => llvm::Cos,
    math::CopySign => llvm::CopySign,
    math::PowF => llvm::Pow,
    math::Fma => llvm::FMA,
    math::CtPop => llvm::CtPop,
];

const OTHERS: &[Pattern] = patterns![
    math::AbsI => |_, x, cx| llvm::Abs::build(cx, x[0], false),
    math::CountLeadingZeros => |_, x, cx| llvm::CountLeadingZeros::build(cx, x[0], false),
    math::CountTrailingZeros => |_, x, cx| llvm::CountTrailingZeros::build(cx, x[0], false),
    math::Rsqrt => |op, x, cx| reciprocal_root(*op, x, cx),
    math::FPowI => |op, x, cx| {
        // An f64 holds the parity of every power that gives more than 0, 1 or infinity.
        let (ty, wide) = (cx.ty(x[0]), cx.ty(x[0]).with_element(Type::F64));
        computable(*op)?;
        let base = if ty == wide { x[0] } else { llvm::FPExt::build(cx, x[0], wide) };
        let exponent = llvm::SIToFP::build(cx, x[1], wide);
        let power = llvm::Pow::build(cx, base, exponent);
        Lowered::Ok(if ty == wide { power } else { llvm::FPTrunc::build(cx, power, ty) })
    },
    // The masks are those of `llvm.is.fpclass`.
    math::IsNaN => |op, x, cx| is_in_classes(*op, x[0], 0b00_0000_0011, cx),
    math::IsInf => |op, x, cx| is_in_classes(*op, x[0], 0b10_0000_0100, cx),
    math::IsFinite => |op, x, cx| is_in_classes(*op, x[0], 0b01_1111_1000, cx),
    math::Cbrt => |op, x, cx| namesake(*op, x, cx),
    math::Exp2 => |op, x, cx| namesake(*op, x, cx),
    math::ExpM1 => |op, x, cx| namesake(*op, x, cx),
    math::Log2 => |op, x, cx| namesake(*op, x, cx),
    math::Log1p => |op, x, cx| namesake(*op, x, cx),
    math::Tanh => |op, x, cx| namesake(*op, x, cx),
    math::Tan => |op, x, cx| namesake(*op, x, cx),
    math::Log10 => |op, x, cx| namesake(*op, x, cx),
    math::Asin => |op, x, cx| namesake(*op, x, cx),
    math::Acos => |op, x, cx| namesake(*op, x, cx),
    math::Atan => |op, x, cx| namesake(*op, x, cx),
    math::Sinh => |op, x, cx| namesake(*op, x, cx),
    math::Cosh => |op, x, cx| namesake(*op, x, cx),
    math::Asinh => |op, x, cx| namesake(*op, x, cx),
    math::Acosh => |op, x, cx| namesake(*op, x, cx),
    math::Atanh => |op, x, cx| namesake(*op, x, cx),
    math::Erf => |op, x, cx| namesake(*op, x, cx),
    math::Erfc => |op, x, cx| namesake(*op, x, cx),
    math::Atan2 => |op, x, cx| namesake(*op, x, cx),
];

fn is_in_classes(op: Op<'_>, x: ValueId, mask: i64, cx: &mut Sweep<'_>) -> Lowered {
    computable(op)?;
    Ok(llvm::IsFPClass::build(cx, x, mask))
}

fn reciprocal_root(op: Op<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Lowered {
    let root = twin(op, operands, llvm::Sqrt::DEF, cx)?;
    let ty = cx.ty(root);
    let one = ty.element().float_format().expect("a root is a float").encode(1.0);
    let one = constant(cx, one, ty);
    Ok(llvm::FDiv::build(cx, one, root))
}

/// Calls the C function that has the op's name.
fn namesake(op: Op<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Lowered {
    match op.result(0).ty().element() {
        element if llvm::is_float(element) => {
            Ok(call(cx, op.name().trim_start_matches("math."), operands))
        }
        element => Err(format!("LLVM cannot compute with {element}").into()),
    }
}

/// Calls a C function, given the name of its `double` version, on each lane of the operands.
fn call(cx: &mut Sweep<'_>, name: &str, operands: &[ValueId]) -> ValueId {
    let ty = cx.ty(operands[0]);
    if ty.is_vector() {
        let results = (0..ty.shape()[0]).map(|lane| {
            let scalars =
                operands.iter().map(|&operand| lanes::get(cx, operand, Number::Known(lane)));
            let scalars: Values = scalars.collect();
            call(cx, name, &scalars)
        });
        let results: Values = results.collect();
        lanes::assemble(cx, &results, ty)
    } else if ty == Type::F32 || ty == Type::F64 {
        let name = format!("{name}{}", if ty == Type::F32 { "f" } else { "" });
        libc::call(cx, &name, operands, Some(ty)).expect("the call has a result")
    } else {
        let wide: Values =
            operands.iter().map(|&operand| llvm::FPExt::build(cx, operand, Type::F32)).collect();
        let result = call(cx, name, &wide);
        llvm::FPTrunc::build(cx, result, ty)
    }
}

/// Like [`call`], where that hardly ever happens. The calls go into one shared function, which
/// compiles quickly, and whose callers keep their registers for the usual path.
pub(super) fn call_cold(cx: &mut Sweep<'_>, name: &str, operands: &[ValueId]) -> ValueId {
    let (ty, types) = (cx.ty(operands[0]), cx.types(operands));
    let lanes = llvm::lanes(ty).map(|lanes| format!("v{lanes}")).unwrap_or_default();
    let helper = format!("math.{name}.{lanes}{}", ty.element());
    cx.declare(&helper, |cx| {
        let (body, entry) = cx.open_region(&types);
        let (outer, arguments) = (std::mem::replace(&mut cx.block, entry), cx.arguments(entry));
        let result = call(cx, name, &arguments);
        llvm::Return::build(cx, Some(result));
        cx.block = outer;
        let function = llvm::Func::state(&helper, llvm::function_type(&types, Some(ty)), body)
            .with_attr("linkage", Linkage::write(Linkage::Internal))
            .with_attr("passthrough", Array::write(&[Attr::string("cold")]))
            .with_attr("no_inline", Attr::Unit)
            .with_attr("optimize_none", Attr::Unit);
        cx.create(function);
    });
    let call = llvm::Call::direct(cx, &helper, operands, Some(ty));
    cx.results(call)[0]
}
