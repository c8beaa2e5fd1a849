//! Ops that are defined on the bits of their elements.

use downhaul_builder::expr::{Expr, Operand, formula};
use downhaul_dialects::{chlo, stablehlo as hlo};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Op, Type};

use super::Rules;

pub const RULES: Rules = &[
    (hlo::BitcastConvert::DEF, bitcast),
    (hlo::ReducePrecision::DEF, reduce_precision),
    (chlo::NextAfter::DEF, |op| {
        let bits = unsigned(op.result(0).ty().element())?;
        formula(op, move |x| next_after(x[0], x[1], bits))
    }),
    (chlo::Mulhi::DEF, |op| formula(op, |x| high_product(x[0], x[1]))),
];

/// The unsigned integer type of the same width, if StableHLO has one.
pub fn unsigned(element: Type) -> Option<Type> {
    match element.bits()? {
        1 => Some(Type::I1),
        width => width.is_power_of_two().then(|| Type::unsigned(width)),
    }
}

fn bitcast(op: Op<'_>) -> Option<Rewrite> {
    let (from, to) = (op.operand(0).ty(), op.result(0).ty());
    if from.rank() == to.rank() || unsigned(from.element()).and(unsigned(to.element())).is_none() {
        return None;
    }
    formula(op, move |x| reinterpret(x[0], to))
}

/// The same bits as another plain tensor. The low bits of a wide element come first.
pub fn reinterpret(x: Expr<'_>, ty: Type) -> Expr<'_> {
    let (Some(from), Some(to)) = (unsigned(x.element()), unsigned(ty.element())) else {
        return x.build(|b| hlo::BitcastConvert::build(b, x.id, ty));
    };
    let [before, after] = [from, to].map(|ty| i64::from(ty.bits().unwrap_or(1)));
    let bits = x.bitcast(from).flatten();
    let (count, narrow) = (bits.extents()[0], before.min(after));
    let regrouped = if before > after {
        let copies = bits.broadcast(&[count, (before / after).into()], &[0]);
        copies >> (copies.iota(copies.extents(), 1, from) * narrow) & ((1i64 << narrow) - 1)
    } else if before < after {
        let pieces = bits.to(to).reshape(&[ty.count(), (after / before).into()]);
        (pieces << (pieces.iota(pieces.extents(), 1, to) * narrow)).reduce(hlo::Or::DEF, &[1])
    } else {
        bits
    };
    regrouped.to(to).reshape(ty.extents()).bitcast(ty.element())
}

fn reduce_precision(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::ReducePrecision>()?;
    let format = op.output().ty().element().float_format()?;
    let kept = op.mantissa_bits().min(format.mantissa_bits().into());
    let bias = (op.exponent_bits() < format.exponent_bits().into())
        .then(|| (1 << (op.exponent_bits() - 1)) - 1);
    formula(*op, move |x| {
        let x = x[0].widened(Type::F32);
        let (integer, mantissa, wide_bias) =
            if x.element() == Type::F64 { (Type::I64, 52, 1023) } else { (Type::I32, 23, 127) };
        let mut rounded = x;
        if kept < format.mantissa_bits().into() {
            // Scaled, a narrow float has its own exponent field, and its subnormals are subnormal.
            let (scale, dropped) = (2f64.powi(format.bias() - wide_bias), mantissa - kept);
            let bits = (x * scale).bitcast(integer);
            let nudged = bits + (bits >> dropped & 1) + ((1i64 << (dropped - 1)) - 1);
            rounded = (nudged & (-1i64 << dropped)).bitcast(x.element()) * (1.0 / scale);
        }
        if let Some(bias) = bias {
            let size = rounded.abs();
            let limited = size.except(size.ge(2f64.powi(bias + 1)), f64::INFINITY);
            rounded = limited.except(size.lt(2f64.powi(1 - bias)), 0.0).copysign(x);
        }
        // A format without a mantissa has no NaN.
        rounded.except(x.is_nan(), if kept == 0 { f64::INFINITY.like(x) } else { x })
    })
}

fn next_after<'t>(from: Expr<'t>, toward: Expr<'t>, bits: Type) -> Expr<'t> {
    let (x, y) = (from.widened(Type::F32), toward.widened(Type::F32));
    let (magnitude, is_zero) = (from.abs().bitcast(bits), x.eq(0.0));
    let grows = is_zero | x.lt(y).eq(x.gt(0.0));
    let next = (magnitude - 1).except(grows, magnitude + 1).bitcast(from.element());
    (next.to(x.element()).copysign(x.except(is_zero, y)))
        .except(x.eq(y), y)
        .except(x.is_nan() | y.is_nan(), f64::NAN)
}

fn high_product<'t>(x: Expr<'t>, y: Expr<'t>) -> Expr<'t> {
    let (width, is_signed) = (x.element().bits().unwrap_or(64), !x.element().is_unsigned());
    if width < 64 {
        let wide = Type::int(2 * width);
        return (x.to(wide) * y.to(wide)) >> i64::from(width);
    }
    let [[x0, x1], [y0, y1]] = [x, y].map(|factor| [factor & 0xFFFF_FFFF, factor >> 32]);
    let middle = x1 * y0 + ((x0 * y0) >> 32);
    let high = x1 * y1 + (middle >> 32) + ((x0 * y1 + (middle & 0xFFFF_FFFF)) >> 32);
    // Read as unsigned, a negative factor is 2^64 too great.
    let excess = |factor: Expr<'t>, other| 0.like(factor).except(factor.lt(0), other);
    if is_signed { high - excess(x, y) - excess(y, x) } else { high }
}
