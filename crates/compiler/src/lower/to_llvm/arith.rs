//! `arith-to-llvm`

use downhaul_dialects::arith;
use downhaul_dialects::llvm::{self, ICmpPredicate};
use downhaul_ir::attr::Wide;
use downhaul_ir::lower::{Conversion, Lowered, Pattern, Sweep};
use downhaul_ir::{Attr, Builder, Dense, Op, Type, ValueId, Values, patterns};
use smallvec::smallvec;

use super::{bitcast, constant, resize, twins};

pub static CONVERSION: Conversion = super::conversion("arith-to-llvm", &[TWINS, OTHERS]);

const TWINS: &[Pattern] = twins![
    arith::AddI => llvm::Add,
    arith::SubI => llvm::Sub,
    arith::MulI => llvm::Mul,
    arith::DivSI => llvm::SDiv,
    arith::DivUI => llvm::UDiv,
    arith::RemSI => llvm::SRem,
    arith::RemUI => llvm::URem,
    arith::ShLI => llvm::Shl,
    arith::ShRSI => llvm::AShr,
    arith::ShRUI => llvm::LShr,
    arith::AndI => llvm::And,
    arith::OrI => llvm::Or,
    arith::XOrI => llvm::XOr,
    arith::MaxSI => llvm::SMax,
    arith::MaxUI => llvm::UMax,
    arith::MinSI => llvm::SMin,
    arith::MinUI => llvm::UMin,
    arith::AddF => llvm::FAdd,
    arith::SubF => llvm::FSub,
    arith::MulF => llvm::FMul,
    arith::DivF => llvm::FDiv,
    arith::RemF => llvm::FRem,
    arith::NegF => llvm::FNeg,
    arith::MaximumF => llvm::Maximum,
    arith::MinimumF => llvm::Minimum,
    arith::MaxNumF => llvm::MaxNum,
    arith::MinNumF => llvm::MinNum,
    arith::CmpI => llvm::ICmp,
    arith::CmpF => llvm::FCmp,
    arith::ExtSI => llvm::SExt,
    arith::ExtUI => llvm::ZExt,
    arith::TruncI => llvm::Trunc,
    arith::ExtF => llvm::FPExt,
    arith::TruncF => llvm::FPTrunc,
    arith::SIToFP => llvm::SIToFP,
    arith::UIToFP => llvm::UIToFP,
    arith::FPToSI => llvm::FPToSI,
    arith::FPToUI => llvm::FPToUI,
];

const OTHERS: &[Pattern] = patterns![
    arith::Constant => |op, _, cx| literal(op, cx),
    arith::Select => |_, x, cx| llvm::Select::build(cx, x[0], x[1], x[2]),
    arith::Bitcast => |op, x, cx| bitcast(*op, x[0], cx),
    arith::IndexCast => |op, x, cx| index_cast(*op, x[0], true, cx),
    arith::IndexCastUI => |op, x, cx| index_cast(*op, x[0], false, cx),
    arith::CeilDivSI => |_, x, cx| signed_quotient(cx, x[0], x[1], true),
    arith::FloorDivSI => |_, x, cx| signed_quotient(cx, x[0], x[1], false),
    arith::CeilDivUI => |_, x, cx| unsigned_quotient_up(cx, x[0], x[1]),
    arith::AddUIExtended => |_, x, cx| sum_and_carry(cx, x[0], x[1]),
    arith::MulSIExtended => |_, x, cx| full_product(cx, x[0], x[1], true),
    arith::MulUIExtended => |_, x, cx| full_product(cx, x[0], x[1], false),
];

fn literal(op: arith::Constant<'_>, cx: &mut Sweep<'_>) -> Lowered {
    let ty = cx.convert(op.result().ty())?;
    match op.value() {
        &Attr::Float(bits, _) => Ok(constant(cx, bits, ty)),
        Attr::Wide(wide) => {
            let flat = Attr::Wide(Wide { ty, values: wide.values.clone() }.into());
            Ok(llvm::Constant::build(cx, &flat, ty))
        }
        value => match value.as_int() {
            Some(number) => Ok(constant(cx, number as u64, ty)),
            None => Ok(llvm::Constant::build(cx, &elements(*op, value, ty)?, ty)),
        },
    }
}

/// The bytes of a dense constant or a resource, as elements of the type `ty`.
pub(super) fn elements(op: Op<'_>, value: &Attr, ty: Type) -> Lowered<Attr> {
    let bytes = match value {
        Attr::Dense(dense) => Some(dense.data()),
        Attr::Resource(resource) => op.module.resources.get(&resource.0),
        _ => None,
    };
    let dense = bytes.and_then(|bytes| Dense::new(ty, bytes.clone()));
    Ok(dense.ok_or_else(|| format!("the module lacks the data of {}", value.abridged()))?.into())
}

fn index_cast(op: Op<'_>, input: ValueId, signed: bool, cx: &mut Sweep<'_>) -> Lowered {
    cx.convert(op.result(0).ty()).map(|to| resize(cx, input, to, signed))
}

/// Corrects a quotient that was rounded towards zero.
fn signed_quotient(b: &mut Builder<'_>, lhs: ValueId, rhs: ValueId, rounds_up: bool) -> ValueId {
    let (quotient, remainder) = (llvm::SDiv::build(b, lhs, rhs), llvm::SRem::build(b, lhs, rhs));
    let signs = llvm::XOr::build(b, remainder, rhs);
    let wrong_side = if rounds_up { ICmpPredicate::Sge } else { ICmpPredicate::Slt };
    let is_on_wrong_side = against_zero(b, signs, wrong_side);
    let is_inexact = against_zero(b, remainder, ICmpPredicate::Ne);
    let is_off = llvm::And::build(b, is_inexact, is_on_wrong_side);
    // `true` extends to 1 without its sign, and to -1 with it.
    let correction = resize(b, is_off, b.ty(lhs), !rounds_up);
    llvm::Add::build(b, quotient, correction)
}

fn unsigned_quotient_up(b: &mut Builder<'_>, lhs: ValueId, rhs: ValueId) -> ValueId {
    let (quotient, remainder) = (llvm::UDiv::build(b, lhs, rhs), llvm::URem::build(b, lhs, rhs));
    let is_inexact = against_zero(b, remainder, ICmpPredicate::Ne);
    let correction = resize(b, is_inexact, b.ty(lhs), false);
    llvm::Add::build(b, quotient, correction)
}

fn against_zero(b: &mut Builder<'_>, value: ValueId, predicate: ICmpPredicate) -> ValueId {
    let zero = llvm::Zero::build(b, b.ty(value));
    llvm::ICmp::build(b, value, zero, predicate)
}

fn sum_and_carry(b: &mut Builder<'_>, lhs: ValueId, rhs: ValueId) -> Values {
    let sum = llvm::Add::build(b, lhs, rhs);
    smallvec![sum, llvm::ICmp::build(b, sum, lhs, ICmpPredicate::Ult)]
}

fn full_product(b: &mut Builder<'_>, lhs: ValueId, rhs: ValueId, signed: bool) -> Values {
    let (ty, width) = (b.ty(lhs), b.ty(lhs).element().bits().unwrap_or(64));
    let wide = ty.with_element(Type::int(2 * width));
    let [lhs, rhs] = [lhs, rhs].map(|factor| resize(b, factor, wide, signed));
    let product = llvm::Mul::build(b, lhs, rhs);
    // A dense constant cannot hold the wide elements.
    let mut shift = constant(b, width.into(), wide.element());
    if ty.is_vector() {
        shift = super::lanes::repeat(b, shift, wide);
    }
    let high = llvm::LShr::build(b, product, shift);
    [product, high].into_iter().map(|half| resize(b, half, ty, false)).collect()
}
