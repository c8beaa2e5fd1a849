//! `arith-expand`: the conversions between floats that LLVM has no instruction for. Those are to
//! and from floats of 8 bits or fewer, with a scale, or with a direction of rounding.

use downhaul_dialects::arith::{self, CmpFPredicate, Rounding};
use downhaul_dialects::math;
use downhaul_ir::lower::{Conversion, Lowered, Ops};
use downhaul_ir::{Builder, Op, Type, ValueId, patterns};
use downhaul_tensor::FloatFormat;

use crate::scalars::narrow::{self, is_emulated};
use crate::scalars::{cast, direct, float, int};

pub static CONVERSION: Conversion = Conversion {
    name: "arith-expand",
    patterns: &[patterns![
        arith::ExtF, if is_unusual => |op, x, cx| convert(cx, x[0], element(*op), Rounding::NearestEven),
        arith::TruncF, if is_unusual => |op, x, cx| convert(cx, x[0], element(*op), op.roundingmode()),
        arith::ScalingExtF => |op, x, cx| {
            let [value, scale] = with_scale(cx, x)?;
            let product = arith::MulF::build(cx, value, scale);
            convert(cx, product, element(*op), Rounding::NearestEven)
        },
        arith::ScalingTruncF => |op, x, cx| {
            let [value, scale] = with_scale(cx, x)?;
            let quotient = arith::DivF::build(cx, value, scale);
            convert(cx, quotient, element(*op), op.roundingmode())
        },
    ]],
    produces: &[
        Ops::Op(arith::AddF::DEF),
        Ops::Op(arith::AddI::DEF),
        Ops::Op(arith::AndI::DEF),
        Ops::Op(arith::Bitcast::DEF),
        Ops::Op(arith::CmpF::DEF),
        Ops::Op(arith::CmpI::DEF),
        Ops::Op(arith::Constant::DEF),
        Ops::Op(arith::DivF::DEF),
        Ops::Op(arith::ExtF::DEF),
        Ops::Op(arith::ExtUI::DEF),
        Ops::Op(arith::MaxSI::DEF),
        Ops::Op(arith::MinSI::DEF),
        Ops::Op(arith::MulF::DEF),
        Ops::Op(arith::OrI::DEF),
        Ops::Op(arith::SIToFP::DEF),
        Ops::Op(arith::Select::DEF),
        Ops::Op(arith::ShLI::DEF),
        Ops::Op(arith::ShRUI::DEF),
        Ops::Op(arith::SubI::DEF),
        Ops::Op(arith::TruncF::DEF),
        Ops::Op(arith::TruncI::DEF),
        Ops::Op(arith::XOrI::DEF),
        Ops::Op(math::AbsF::DEF),
    ],
    types: None,
};

fn element(op: Op<'_>) -> Type {
    op.result(0).ty().element()
}

fn emulated(ty: Type) -> Option<FloatFormat> {
    ty.element().float_format().filter(|&format| is_emulated(format))
}

fn is_unusual(op: Op<'_>) -> bool {
    let is_directed =
        op.get().is_some_and(|it: arith::TruncF| it.roundingmode() != Rounding::NearestEven);
    is_directed || emulated(op.operand(0).ty()).or(emulated(element(op))).is_some()
}

fn convert(b: &mut Builder<'_>, mut x: ValueId, to: Type, rounding: Rounding) -> Lowered {
    if let Some(format) = emulated(b.ty(x)) {
        let bits = cast(b, arith::Bitcast::DEF, x, Type::int(format.bits()));
        let bits = cast(b, arith::ExtUI::DEF, bits, Type::I32);
        x = narrow::decode(b, bits, format);
    }
    let from = b.ty(x).element();
    let Some(format) = emulated(to) else {
        return Ok(match (from.bits() < to.bits(), rounding) {
            (true, _) => cast(b, arith::ExtF::DEF, x, to),
            (false, Rounding::NearestEven) => cast(b, arith::TruncF::DEF, x, to),
            _ if from == to => x,
            _ => directed(b, x, to, rounding),
        });
    };
    if rounding != Rounding::NearestEven {
        return Err(format!("{to} can only be rounded to the nearest even value").into());
    }
    let x = if from == Type::F64 {
        narrow::round_to_odd(b, x)
    } else {
        cast(b, arith::ExtF::DEF, x, Type::F32)
    };
    let bits = narrow::encode(b, x, format);
    let bits = cast(b, arith::TruncI::DEF, bits, Type::int(format.bits()));
    Ok(cast(b, arith::Bitcast::DEF, bits, to))
}

/// The value, and the greatest power of two within the scale's size, both as f64.
fn with_scale(b: &mut Builder<'_>, operands: &[ValueId]) -> Lowered<[ValueId; 2]> {
    let scale = convert(b, operands[1], Type::F32, Rounding::TowardZero)?;
    let bits = cast(b, arith::Bitcast::DEF, scale, Type::I32);
    let (shift, mask) = (int(b, 23, bits), int(b, 0xFF, bits));
    let exponent = arith::ShRUI::build(b, bits, shift);
    let exponent = arith::AndI::build(b, exponent, mask);
    let power = narrow::decode(b, exponent, FloatFormat::F8E8M0FNU);
    let value = convert(b, operands[0], Type::F64, Rounding::NearestEven)?;
    Ok([value, cast(b, arith::ExtF::DEF, power, Type::F64)])
}

/// Chooses between the two neighbours of `x`, whose bit patterns are consecutive.
fn directed(b: &mut Builder<'_>, x: ValueId, to: Type, rounding: Rounding) -> ValueId {
    let (from, size) = (b.ty(x).element(), direct(b, math::AbsF::DEF, &[x]));
    let size_of = |b: &mut Builder<'_>, bits| {
        let narrow = cast(b, arith::Bitcast::DEF, bits, to);
        let wide = cast(b, arith::ExtF::DEF, narrow, from);
        direct(b, math::AbsF::DEF, &[wide])
    };
    let nearest = cast(b, arith::TruncF::DEF, x, to);
    let nearest = cast(b, arith::Bitcast::DEF, nearest, Type::int(to.bits().unwrap_or(0)));
    let (rounded, one) = (size_of(b, nearest), int(b, 1, nearest));
    let (went_out, before) = (
        arith::CmpF::build(b, rounded, size, CmpFPredicate::Ogt),
        arith::SubI::build(b, nearest, one),
    );
    let inner = arith::Select::build(b, went_out, before, nearest);
    let (outer, kept, zero) =
        (arith::AddI::build(b, inner, one), size_of(b, inner), float(b, 0.0, x));
    let (goes_out, otherwise) = match rounding {
        Rounding::Upward | Rounding::Downward => {
            let side =
                if rounding == Rounding::Upward { CmpFPredicate::Ogt } else { CmpFPredicate::Olt };
            let is_on_side = arith::CmpF::build(b, x, zero, side);
            let is_inexact = arith::CmpF::build(b, kept, size, CmpFPredicate::Olt);
            (arith::AndI::build(b, is_on_side, is_inexact), inner)
        }
        Rounding::NearestAway => {
            let (half, next) = (float(b, 0.5, x), size_of(b, outer));
            let halves = [kept, next].map(|it| arith::MulF::build(b, it, half));
            let middle = arith::AddF::build(b, halves[0], halves[1]);
            (arith::CmpF::build(b, size, middle, CmpFPredicate::Oeq), nearest)
        }
        _ => return cast(b, arith::Bitcast::DEF, inner, to),
    };
    let chosen = arith::Select::build(b, goes_out, outer, otherwise);
    cast(b, arith::Bitcast::DEF, chosen, to)
}
