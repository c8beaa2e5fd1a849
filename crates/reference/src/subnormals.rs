//! Flushing subnormal numbers to zero, as processors can.

use downhaul_tensor::{ElementType, FloatFormat, Tensor};
use num_complex::Complex64;

use crate::elements::{Elements, from_positions};
use crate::fault::Outcome;

pub fn flush(tensor: Tensor) -> Outcome<Tensor> {
    let element = tensor.element_type();
    if !matches!(element, ElementType::Float(_) | ElementType::Complex(_)) {
        return Ok(tensor);
    }
    from_positions(tensor.ty(), |position| flushed(tensor.get(position).complex(), element).into())
}

/// Formats narrower than `f32` are computed in it, so only what is subnormal there counts.
pub fn flushed(z: Complex64, element: ElementType) -> Complex64 {
    let least = match element {
        ElementType::F64 | ElementType::Complex(FloatFormat::F64) => f64::MIN_POSITIVE,
        _ => f32::MIN_POSITIVE.into(),
    };
    let part = |x: f64| if x.abs() < least { 0f64.copysign(x) } else { x };
    Complex64::new(part(z.re), part(z.im))
}
