//! The floats that no processor has: between their bit patterns, in an i32, and the f32 of the same
//! value. Both ways follow from the format's layout, and agree with [`FloatFormat`]'s own.

use downhaul_dialects::arith::{self, CmpFPredicate, CmpIPredicate};
use downhaul_dialects::math;
use downhaul_ir::{Builder, OpDef, Type, ValueId};
use downhaul_tensor::FloatFormat;

use super::{cast, direct, float, int, test};

const F32_INFINITY: i64 = 0x7F80_0000;
const F32_NAN: i64 = 0x7FC0_0000;

pub fn is_emulated(format: FloatFormat) -> bool {
    format.bits() <= 8
}

pub fn decode(b: &mut Builder<'_>, bits: ValueId, format: FloatFormat) -> ValueId {
    let layout = Layout::of(format);
    let magnitude = with(b, arith::AndI::DEF, bits, layout.sign_bit - 1);
    let aligned = with(b, arith::ShLI::DEF, magnitude, layout.dropped);
    let mut wide = with(b, arith::AddI::DEF, aligned, layout.rebias << 23);
    if !format.has_zero() {
        // Its least power of two is subnormal as an f32.
        wide = with(b, arith::MaxSI::DEF, wide, 1 << 22);
    } else {
        let count = cast(b, arith::SIToFP::DEF, magnitude, Type::F32);
        let step = float(b, format.decode(1), count);
        let subnormal = arith::MulF::build(b, count, step);
        let subnormal = cast(b, arith::Bitcast::DEF, subnormal, Type::I32);
        wide = choose(b, (magnitude, CmpIPredicate::Slt, layout.least_normal), subnormal, wide);
    }
    let special = match format.has_infinity() {
        true => with(b, arith::OrI::DEF, aligned, F32_INFINITY),
        false => int(b, F32_NAN, bits),
    };
    wide = choose(b, (magnitude, CmpIPredicate::Sgt, layout.greatest), special, wide);
    if format.has_sign() {
        if !format.has_negative_zero() {
            wide = choose(b, (bits, CmpIPredicate::Eq, layout.sign_bit), special, wide);
        }
        let sign = arith::XOrI::build(b, bits, magnitude);
        let sign = with(b, arith::ShLI::DEF, sign, (32 - format.bits()).into());
        wide = arith::OrI::build(b, wide, sign);
    }
    cast(b, arith::Bitcast::DEF, wide, Type::F32)
}

/// Rounds to nearest, with ties to even.
pub fn encode(b: &mut Builder<'_>, x: ValueId, format: FloatFormat) -> ValueId {
    let layout = Layout::of(format);
    let bits = cast(b, arith::Bitcast::DEF, x, Type::I32);
    let wide = with(b, arith::AndI::DEF, bits, i32::MAX.into());
    let magnitude = rounded_magnitude(b, x, wide, format);
    // The pattern after the greatest is infinity or NaN, in a format that has either.
    let limit = layout.greatest + i64::from(format.has_nan());
    let magnitude = with(b, arith::MinSI::DEF, magnitude, limit);
    let is_nan = (wide, CmpIPredicate::Sgt, F32_INFINITY);
    if !format.has_sign() {
        let (zero, nan) = (float(b, 0.0, x), int(b, limit, bits));
        let is_outside = arith::CmpF::build(b, x, zero, CmpFPredicate::Ult);
        return arith::Select::build(b, is_outside, nan, magnitude);
    }
    let sign = with(b, arith::ShRUI::DEF, bits, (32 - format.bits()).into());
    let sign = with(b, arith::AndI::DEF, sign, layout.sign_bit);
    let signed = arith::OrI::build(b, sign, magnitude);
    if format.has_infinity() {
        let payload = with(b, arith::ShRUI::DEF, wide, layout.dropped);
        let payload = with(b, arith::AndI::DEF, payload, layout.least_normal - 1);
        let quiet = int(b, layout.least_normal / 2, bits);
        let payload = choose(b, (payload, CmpIPredicate::Eq, 0), quiet, payload);
        let nan = arith::OrI::build(b, signed, payload);
        choose(b, is_nan, nan, signed)
    } else if !format.has_nan() {
        let other_zero = with(b, arith::XOrI::DEF, sign, layout.sign_bit);
        choose(b, is_nan, other_zero, signed)
    } else if !format.has_negative_zero() {
        choose(b, (magnitude, CmpIPredicate::Eq, 0), magnitude, signed)
    } else {
        signed
    }
}

/// As if the exponent field had no upper end. `wide` holds the bits of `|x|`.
fn rounded_magnitude(
    b: &mut Builder<'_>,
    x: ValueId,
    wide: ValueId,
    format: FloatFormat,
) -> ValueId {
    let layout = Layout::of(format);
    let finite = with(b, arith::MinSI::DEF, wide, F32_INFINITY);
    let kept = with(b, arith::ShRUI::DEF, finite, layout.dropped);
    // Without a mantissa, the last digit is the implicit one.
    let is_odd = match format.mantissa_bits() {
        0 => int(b, 1, kept),
        _ => with(b, arith::AndI::DEF, kept, 1),
    };
    let almost_half = with(b, arith::AddI::DEF, finite, (1 << (layout.dropped - 1)) - 1);
    let nudged = arith::AddI::build(b, almost_half, is_odd);
    let rounded = with(b, arith::ShRUI::DEF, nudged, layout.dropped);
    if !format.has_zero() {
        return choose(b, (wide, CmpIPredicate::Slt, 3 << 21), kept, rounded);
    }
    let normal = with(b, arith::SubI::DEF, rounded, layout.rebias << format.mantissa_bits());
    // In a sum with this number, the last place is one step between subnormals.
    let (anchor, size) = (format.decode(1) * f64::from(1 << 23), math::AbsF::build(b, x));
    let addend = float(b, anchor, x);
    let sum = arith::AddF::build(b, size, addend);
    let sum = cast(b, arith::Bitcast::DEF, sum, Type::I32);
    let subnormal = with(b, arith::SubI::DEF, sum, (anchor as f32).to_bits().into());
    choose(b, (wide, CmpIPredicate::Slt, (layout.rebias + 1) << 23), subnormal, normal)
}

/// An f64 as whichever neighbouring f32 is odd, if it is not exact. Rounding that again to a
/// narrower float gives what rounding once would.
pub fn round_to_odd(b: &mut Builder<'_>, x: ValueId) -> ValueId {
    let nearest = cast(b, arith::TruncF::DEF, x, Type::F32);
    let back = cast(b, arith::ExtF::DEF, nearest, Type::F64);
    let [exact, rounded] = [x, back].map(|value| direct(b, math::AbsF::DEF, &[value]));
    let [went_outwards, is_inexact] = [CmpFPredicate::Ogt, CmpFPredicate::One]
        .map(|predicate| arith::CmpF::build(b, rounded, exact, predicate));
    make_odd(b, nearest, went_outwards, is_inexact)
}

/// Turns a float that was rounded to nearest into the one that rounding to odd gives.
pub fn make_odd(
    b: &mut Builder<'_>,
    x: ValueId,
    went_outwards: ValueId,
    inexact: ValueId,
) -> ValueId {
    let element = b.ty(x).element();
    let integer = Type::int(element.bits().unwrap_or(0));
    let [step, sticky] =
        [went_outwards, inexact].map(|flag| cast(b, arith::ExtUI::DEF, flag, integer));
    let bits = cast(b, arith::Bitcast::DEF, x, integer);
    let truncated = arith::SubI::build(b, bits, step);
    let odd = arith::OrI::build(b, truncated, sticky);
    cast(b, arith::Bitcast::DEF, odd, element)
}

struct Layout {
    /// How many more bits the mantissa of an f32 has.
    dropped: i64,
    /// How much greater the exponent field of an f32 is.
    rebias: i64,
    /// These are bit patterns.
    sign_bit: i64,
    least_normal: i64,
    greatest: i64,
}

impl Layout {
    fn of(format: FloatFormat) -> Self {
        Self {
            dropped: (23 - format.mantissa_bits()).into(),
            rebias: (127 - format.bias()).into(),
            sign_bit: 1 << (format.exponent_bits() + format.mantissa_bits()),
            least_normal: 1 << format.mantissa_bits(),
            greatest: format.encode(format.max_finite()) as i64,
        }
    }
}

/// `x op constant`
fn with(b: &mut Builder<'_>, def: &'static OpDef, x: ValueId, constant: i64) -> ValueId {
    let constant = int(b, constant, x);
    direct(b, def, &[x, constant])
}

fn choose(
    b: &mut Builder<'_>,
    (x, predicate, constant): (ValueId, CmpIPredicate, i64),
    if_so: ValueId,
    otherwise: ValueId,
) -> ValueId {
    let holds = test(b, x, predicate, constant);
    arith::Select::build(b, holds, if_so, otherwise)
}
