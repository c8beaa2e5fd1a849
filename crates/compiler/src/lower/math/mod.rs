//! The two conversions of the `math` dialect.
//!
//! `math-expand` replaces the elementary functions with short, branch-free arithmetic that works
//! on scalars and vectors alike. `math-to-llvm` takes what is left to intrinsics and the C library.
//! `docs/maths.md` lists the errors, which the tests of `downhaul-llvm` hold the expansions to.

mod angles;
mod coefficients;
mod exponentials;
mod logarithms;
mod quantity;
mod remainder;
pub(super) mod to_llvm;

use downhaul_dialects::{arith, downhaul, llvm, math, scf, vector};
use downhaul_ir::lower::{Conversion, Ops, Pattern, Sweep};
use downhaul_ir::{Op, Type, ValueId, patterns};

use self::quantity::{Float, SweepWorkshop};

pub static EXPAND: Conversion = Conversion {
    name: "math-expand",
    patterns: &[EXPANSIONS],
    produces: &[
        // Not the whole of `arith`, which has the remainder.
        Ops::Op(arith::AddF::DEF),
        Ops::Op(arith::AddI::DEF),
        Ops::Op(arith::AndI::DEF),
        Ops::Op(arith::Bitcast::DEF),
        Ops::Op(arith::CmpF::DEF),
        Ops::Op(arith::CmpI::DEF),
        Ops::Op(arith::Constant::DEF),
        Ops::Op(arith::DivF::DEF),
        Ops::Op(arith::ExtF::DEF),
        Ops::Op(arith::FPToSI::DEF),
        Ops::Op(arith::MulF::DEF),
        Ops::Op(arith::NegF::DEF),
        Ops::Op(arith::OrI::DEF),
        Ops::Op(arith::SIToFP::DEF),
        Ops::Op(arith::Select::DEF),
        Ops::Op(arith::ShLI::DEF),
        Ops::Op(arith::ShRUI::DEF),
        Ops::Op(arith::SubF::DEF),
        Ops::Op(arith::SubI::DEF),
        Ops::Op(arith::TruncF::DEF),
        Ops::Op(math::AbsF::DEF),
        Ops::Op(math::CopySign::DEF),
        Ops::Op(math::Fma::DEF),
        Ops::Op(math::RoundEven::DEF),
        // The rest is for huge angles, which go to the C library.
        Ops::Op(scf::If::DEF),
        Ops::Op(scf::Yield::DEF),
        Ops::Op(vector::Reduction::DEF),
        Ops::Op(vector::ShapeCast::DEF),
        Ops::Dialect(&llvm::DIALECT),
    ],
    types: None,
};

const EXPANSIONS: &[Pattern] = patterns![
    math::Exp, if up_to_f64 => |op, x, cx| match op.attr(downhaul::NONPOSITIVE) {
        Some(_) => expand(x, cx, |[x]| exponentials::exp_nonpositive(x)),
        None => expand(x, cx, |[x]| exponentials::exp(x)),
    },
    arith::RemF, if up_to_f64 => |_, x, cx| expand(x, cx, |[x, y]| remainder::remainder(x, y)),
    math::Exp2, if up_to_f64 => |_, x, cx| expand(x, cx, |[x]| exponentials::exp2(x)),
    math::ExpM1, if up_to_f64 => |_, x, cx| expand(x, cx, |[x]| exponentials::expm1(x)),
    math::Tanh, if up_to_f64 => |_, x, cx| expand(x, cx, |[x]| exponentials::tanh(x)),
    math::Erf, if up_to_f32 => |_, x, cx| expand(x, cx, |[x]| exponentials::erf(x)),
    math::Erfc, if up_to_f32 => |_, x, cx| expand(x, cx, |[x]| exponentials::erfc(x)),
    math::Log, if up_to_f64 => |_, x, cx| expand(x, cx, |[x]| logarithms::log(x)),
    math::Log2, if up_to_f64 => |_, x, cx| expand(x, cx, |[x]| logarithms::log2(x)),
    math::Log1p, if up_to_f64 => |_, x, cx| expand(x, cx, |[x]| logarithms::log1p(x)),
    math::PowF, if up_to_f32 => |_, x, cx| expand(x, cx, |[x, y]| logarithms::power(x, y)),
    math::Cbrt, if up_to_f32 => |_, x, cx| expand(x, cx, |[x]| logarithms::cbrt(x)),
    math::Sin, if up_to_f64 => |_, x, cx| expand(x, cx, |[x]| angles::sin(x)),
    math::Cos, if up_to_f64 => |_, x, cx| expand(x, cx, |[x]| angles::cos(x)),
    math::Tan, if up_to_f32 => |_, x, cx| expand(x, cx, |[x]| angles::tan(x)),
    math::Atan2, if up_to_f32 => |_, x, cx| expand(x, cx, |[y, x]| angles::atan2(y, x)),
];

fn up_to_f64(op: Op<'_>) -> bool {
    let ty = op.result(0).ty();
    llvm::is_float(ty.element()) && (ty.is_vector() || ty.is_float())
}

fn up_to_f32(op: Op<'_>) -> bool {
    up_to_f64(op) && op.result(0).ty().element() != Type::F64
}

/// Computes `formula` on scalars or one-dimensional vectors of at least f32.
fn expand<const N: usize>(
    operands: &[ValueId],
    cx: &mut Sweep<'_>,
    formula: for<'t> fn([Float<'t>; N]) -> Float<'t>,
) -> ValueId {
    let ty = cx.ty(operands[0]);
    let element = if ty.element() == Type::F64 { Type::F64 } else { Type::F32 };
    let lanes = ty.element_count().filter(|_| ty.is_vector());
    let flat = lanes.map_or(ty, |lanes| Type::vector(&[lanes], ty.element()));
    let operands = std::array::from_fn(|index| reshape(cx, operands[index], flat));
    let result = {
        let workshop = SweepWorkshop::new(cx);
        formula(operands.map(|operand| Float::new(&workshop, operand).to(element)))
            .to(ty.element())
            .id
    };
    reshape(cx, result, ty)
}

fn reshape(cx: &mut Sweep<'_>, value: ValueId, ty: Type) -> ValueId {
    if cx.ty(value) == ty { value } else { vector::ShapeCast::build(cx, value, ty) }
}
