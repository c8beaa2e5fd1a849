//! Recognises constants.

use downhaul_dialects::stablehlo::BroadcastInDim;
use downhaul_ir::{Attr, Dense, Traits, Value};

pub fn dense_of(value: Value<'_>) -> Option<&Dense> {
    match value.op().filter(|op| op.has(Traits::CONSTANT))?.attr("value")? {
        Attr::Dense(dense) => Some(dense),
        _ => None,
    }
}

/// A constant whose elements are all the same. Of a value with an open size, which is the broadcast
/// of a constant, it has only the element.
pub fn splat_of(value: Value<'_>) -> Option<&Dense> {
    let spread = value.producer::<BroadcastInDim>().filter(|_| value.ty().is_open());
    dense_of(spread.map_or(value, BroadcastInDim::operand)).filter(|dense| dense.is_splat())
}

/// The element of a splat of integers.
pub fn int_of(value: Value<'_>) -> Option<i64> {
    splat_of(value)?.scalar(0).as_int()
}

/// The element of a splat of integers or floats, rounded if it must be.
pub fn number_of(value: Value<'_>) -> Option<f64> {
    let scalar = splat_of(value)?.scalar(0);
    let widen =
        |int: i64| if value.ty().element().is_unsigned() { int as u64 as f64 } else { int as f64 };
    scalar.as_float().or(scalar.as_int().map(widen))
}
