//! The remainder of floats, which is exact.

use downhaul_dialects::arith::CmpFPredicate::{Oeq, Olt, Uge};

use super::quantity::Float;
use super::to_llvm::call_cold;

/// While a float holds the nearest whole quotient, what that leaves is a float too. Lanes with a
/// larger quotient, or none, take their result from the C library.
pub fn remainder<'t>(x: Float<'t>, y: Float<'t>) -> Float<'t> {
    let (dividend, divisor) = (x.abs(), y.abs());
    let quotient = dividend / divisor;
    let left = (-quotient.round()).fma(divisor, dividend);
    let left = left.unless(left.compare(Olt, 0.0), left + divisor).with_sign_of(x);
    let is_hard = quotient.compare(Uge, ((x.mantissa() - 1) as f64).exp2())
        | divisor.compare(Oeq, f64::INFINITY);
    left.unless_rarely(is_hard, |cx| call_cold(cx, "fmod", &[x.id, y.id]))
}
