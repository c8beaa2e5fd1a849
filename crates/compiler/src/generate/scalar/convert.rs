//! Conversions between element types, and between an element's forms in memory and in registers.

use std::cmp::Ordering;

use downhaul_dialects::arith::{self, CmpFPredicate, CmpIPredicate};
use downhaul_ir::{Builder, Type, ValueId};
use downhaul_tensor::FloatFormat;

use super::integers::{constant_then, is_signed};
use super::{float, int, sum_and_error};
use crate::scalars::cast;
use crate::scalars::narrow::{self, is_emulated, make_odd, round_to_odd};

pub fn storage_type(element: Type) -> Type {
    match element.float_format() {
        Some(FloatFormat::BF16) => Type::I16,
        Some(format) if !is_emulated(format) => element,
        _ => Type::int(width(element).max(8)),
    }
}

pub(super) fn register_type(element: Type) -> Type {
    match element.is_float() {
        true if width(element) < 32 => Type::F32,
        true => element,
        false => Type::int(width(element)),
    }
}

pub fn from_storage(b: &mut Builder<'_>, value: ValueId, element: Type) -> ValueId {
    match element.float_format() {
        Some(FloatFormat::F16) => cast(b, arith::ExtF::DEF, value, Type::F32),
        Some(FloatFormat::BF16) => {
            let wide = cast(b, arith::ExtUI::DEF, value, Type::I32);
            let half = int(b, 16, wide);
            let bits = arith::ShLI::build(b, wide, half);
            cast(b, arith::Bitcast::DEF, bits, Type::F32)
        }
        Some(format) if is_emulated(format) => {
            let bits = resize(b, value, Type::I32, false);
            narrow::decode(b, bits, format)
        }
        Some(_) => value,
        None if element == Type::I1 => is_nonzero(b, value),
        None => resize(b, value, register_type(element), false),
    }
}

/// For a value that `element` can represent.
pub fn to_storage(b: &mut Builder<'_>, value: ValueId, element: Type) -> ValueId {
    match element.float_format() {
        Some(FloatFormat::F16) => cast(b, arith::TruncF::DEF, value, element),
        Some(FloatFormat::BF16) => {
            let bits = cast(b, arith::Bitcast::DEF, value, Type::I32);
            let half = int(b, 16, bits);
            let high = arith::ShRUI::build(b, bits, half);
            cast(b, arith::TruncI::DEF, high, Type::I16)
        }
        Some(format) if is_emulated(format) => {
            let bits = narrow::encode(b, value, format);
            resize(b, bits, storage_type(element), false)
        }
        Some(_) => value,
        None => resize(b, value, storage_type(element), false),
    }
}

/// Rounds an f32 to the nearest value of a narrower float, ties to even. Other types need no rounding.
pub(super) fn round(b: &mut Builder<'_>, value: ValueId, element: Type) -> ValueId {
    match element.float_format() {
        Some(format) if format == FloatFormat::F16 || is_emulated(format) => {
            let stored = to_storage(b, value, element);
            from_storage(b, stored, element)
        }
        Some(FloatFormat::BF16) => {
            let bits = cast(b, arith::Bitcast::DEF, value, Type::I32);
            let half = int(b, 16, bits);
            let kept = arith::ShRUI::build(b, bits, half);
            let is_odd = constant_then(b, arith::AndI::DEF, 1, kept);
            let bias = constant_then(b, arith::AddI::DEF, 0x7FFF, is_odd);
            let (rounded, quiet) = (
                arith::AddI::build(b, bits, bias),
                constant_then(b, arith::OrI::DEF, 1 << 22, bits),
            );
            let is_nan = arith::CmpF::build(b, value, value, CmpFPredicate::Uno);
            let bits = arith::Select::build(b, is_nan, quiet, rounded);
            let bits = constant_then(b, arith::AndI::DEF, -1 << 16, bits);
            cast(b, arith::Bitcast::DEF, bits, Type::F32)
        }
        _ => value,
    }
}

pub fn convert(b: &mut Builder<'_>, value: ValueId, from: Type, to: Type) -> ValueId {
    let register = register_type(to);
    match (from.is_float(), to.is_float()) {
        _ if from == to => value,
        (false, false) if to == Type::I1 => is_nonzero(b, value),
        (false, false) => resize(b, value, register, is_signed(from)),
        (true, false) if to == Type::I1 => {
            let zero = float(b, 0.0, value);
            arith::CmpF::build(b, value, zero, CmpFPredicate::Une)
        }
        (true, false) => saturate(b, value, to),
        (false, true) => {
            let def = if is_signed(from) { arith::SIToFP::DEF } else { arith::UIToFP::DEF };
            // An f32 on the way to a narrower float would round twice.
            let between = if register != to && width(from) > 16 { Type::F64 } else { register };
            let exact = cast(b, def, value, between);
            convert(b, exact, between, to)
        }
        (true, true) if to == Type::F64 => cast(b, arith::ExtF::DEF, value, to),
        (true, true) if from != Type::F64 => round(b, value, to),
        (true, true) if to == Type::F32 => cast(b, arith::TruncF::DEF, value, to),
        (true, true) => {
            let sticky = round_to_odd(b, value);
            round(b, sticky, to)
        }
    }
}

pub(super) fn bitcast(b: &mut Builder<'_>, value: ValueId, from: Type, to: Type) -> ValueId {
    let stored = to_storage(b, value, from);
    let reread = cast(b, arith::Bitcast::DEF, stored, storage_type(to));
    from_storage(b, reread, to)
}

/// The least and the greatest integer of a type.
pub fn integer_range(element: Type) -> [i128; 2] {
    let end = 1 << (width(element) - u32::from(is_signed(element)));
    [if is_signed(element) { -end } else { 0 }, end - 1]
}

/// An integer of type `element` as one of type `index`, clamped to those bounds that are given.
pub fn position(
    b: &mut Builder<'_>,
    value: ValueId,
    element: Type,
    bounds: [Option<ValueId>; 2],
    index: Type,
) -> ValueId {
    let wide = Type::int(width(element).max(width(index)));
    let [min, max] = bounds.map(|bound| match index == Type::INDEX {
        true => Some(arith::IndexCast::build(b, bound?, wide)),
        false => Some(resize(b, bound?, wide, true)),
    });
    let mut value = resize(b, value, wide, is_signed(element));
    if let Some(min) = min.filter(|_| is_signed(element)) {
        value = arith::MaxSI::build(b, value, min);
    }
    if let Some(max) = max {
        value = match is_signed(element) {
            true => arith::MinSI::build(b, value, max),
            false => arith::MinUI::build(b, value, max),
        };
    }
    match index == Type::INDEX {
        true => arith::IndexCast::build(b, value, index),
        false => resize(b, value, index, true),
    }
}

/// Truncates towards zero and saturates; NaN gives 0.
fn saturate(b: &mut Builder<'_>, x: ValueId, to: Type) -> ValueId {
    let magnitude_bits = width(to) - u32::from(is_signed(to));
    let limit = 2f64.powi(magnitude_bits as i32);
    let least = if is_signed(to) { -limit } else { 0.0 };
    let zero = float(b, 0.0, x);

    // A float holds both ends of a narrow type, so a maximum and a minimum do. The lower end is one
    // that truncates to the least, since LLVM makes two instructions of a maximum with zero.
    if width(to) <= 16 {
        let mut kept = x;
        if is_signed(to) {
            let is_number = arith::CmpF::build(b, x, x, CmpFPredicate::Ord);
            kept = arith::Select::build(b, is_number, x, zero);
        }
        for (end, is_inside) in
            [(least - 0.5, CmpFPredicate::Ogt), (limit - 1.0, CmpFPredicate::Olt)]
        {
            let end = float(b, end, x);
            let is_inside = arith::CmpF::build(b, kept, end, is_inside);
            kept = arith::Select::build(b, is_inside, kept, end);
        }
        let wide = cast(b, arith::FPToSI::DEF, kept, Type::I32);
        return resize(b, wide, register_type(to), false);
    }
    let [least, beyond] = [least, limit].map(|number| float(b, number, x));
    let is_low = arith::CmpF::build(b, x, least, CmpFPredicate::Olt);
    let fits = arith::CmpF::build(b, x, beyond, CmpFPredicate::Olt);
    let raised = arith::Select::build(b, is_low, least, x);
    let safe = arith::Select::build(b, fits, raised, zero);
    let truncation = if is_signed(to) { arith::FPToSI::DEF } else { arith::FPToUI::DEF };
    let truncated = cast(b, truncation, safe, register_type(to));
    let is_high = arith::CmpF::build(b, x, beyond, CmpFPredicate::Oge);
    let greatest = int(b, (u64::MAX >> (64 - magnitude_bits)) as i64, truncated);
    arith::Select::build(b, is_high, greatest, truncated)
}

/// `x * y + z` for floats narrower than f32, which an f32 in between would round twice. In f64 the
/// product is exact, and the error of the sum says which way it is rounded to odd.
pub(super) fn narrow_fma(b: &mut Builder<'_>, operands: [ValueId; 3], to: Type) -> ValueId {
    let [x, y, z] = operands.map(|operand| cast(b, arith::ExtF::DEF, operand, Type::F64));
    let product = arith::MulF::build(b, x, y);
    let (sum, error) = sum_and_error(b, product, z);
    let (lean, zero) = (arith::MulF::build(b, error, sum), float(b, 0.0, sum));
    let [went_outwards, is_inexact] = [CmpFPredicate::Olt, CmpFPredicate::One]
        .map(|predicate| arith::CmpF::build(b, lean, zero, predicate));
    let odd = make_odd(b, sum, went_outwards, is_inexact);
    convert(b, odd, Type::F64, to)
}

fn is_nonzero(b: &mut Builder<'_>, value: ValueId) -> ValueId {
    let zero = int(b, 0, value);
    arith::CmpI::build(b, value, zero, CmpIPredicate::Ne)
}

fn resize(b: &mut Builder<'_>, value: ValueId, to: Type, is_signed: bool) -> ValueId {
    let def = match width(b.ty(value).element()).cmp(&width(to)) {
        Ordering::Less if is_signed => arith::ExtSI::DEF,
        Ordering::Less => arith::ExtUI::DEF,
        Ordering::Equal | Ordering::Greater => arith::TruncI::DEF,
    };
    cast(b, def, value, to)
}

fn width(element: Type) -> u32 {
    element.bits().expect("elements are numbers")
}
