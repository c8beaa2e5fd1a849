//! Flushing subnormal numbers to zero, as processors can.

use downhaul_tensor::{ElementType, FloatFormat, Tensor};
use num_complex::Complex64;

use crate::elements::{Elements, from_bits};
use crate::fault::Outcome;
use crate::index::position;
use crate::scalar::Scalar;

/// Formats narrower than `f32` are computed in it, so only what is subnormal there counts.
pub fn flush(tensor: Tensor) -> Outcome<Tensor> {
    let element = tensor.element_type();
    let least = match element {
        ElementType::F64 | ElementType::Complex(FloatFormat::F64) => f64::MIN_POSITIVE,
        ElementType::Float(_) | ElementType::Complex(_) => f32::MIN_POSITIVE.into(),
        _ => return Ok(tensor),
    };
    let part = |x: f64| if x.abs() < least { 0f64.copysign(x) } else { x };
    from_bits(tensor.ty(), |index| {
        let z = tensor.get(position(tensor.shape(), index)).complex();
        Scalar::from(Complex64::new(part(z.re), part(z.im))).encode(element)
    })
}
