//! The numbers that PJRT and XLA's handlers have for element types.

use downhaul::ElementType::{self, Bool, Complex, Float, Signed, Unsigned};
use downhaul::FloatFormat::*;

use crate::error::{Code, Error, Result};

/// Number 23 is a token, which JAX passes as an empty array of Booleans.
const NUMBERS: [(i32, ElementType); 31] = [
    (1, Bool),
    (2, Signed(8)),
    (3, Signed(16)),
    (4, Signed(32)),
    (5, Signed(64)),
    (6, Unsigned(8)),
    (7, Unsigned(16)),
    (8, Unsigned(32)),
    (9, Unsigned(64)),
    (10, Float(F16)),
    (11, Float(F32)),
    (12, Float(F64)),
    (13, Float(BF16)),
    (14, Complex(F32)),
    (15, Complex(F64)),
    (16, Float(F8E5M2)),
    (17, Float(F8E4M3FN)),
    (18, Float(F8E4M3B11FNUZ)),
    (19, Float(F8E5M2FNUZ)),
    (20, Float(F8E4M3FNUZ)),
    (21, Signed(4)),
    (22, Unsigned(4)),
    (24, Signed(2)),
    (25, Unsigned(2)),
    (26, Float(F8E4M3)),
    (27, Float(F8E3M4)),
    (28, Float(F8E8M0FNU)),
    (29, Float(F4E2M1FN)),
    (32, Float(F6E2M3FN)),
    (33, Float(F6E3M2FN)),
    (34, Float(F8E5M3FNU)),
];

pub fn with_number(number: i32) -> Result<ElementType> {
    NUMBERS.iter().find(|row| row.0 == number).map(|row| row.1).ok_or_else(|| {
        Error::new(Code::Unimplemented, format!("downhaul has no PJRT element type {number}"))
    })
}

pub fn number_of(element: ElementType) -> Result<i32> {
    NUMBERS.iter().find(|row| row.1 == element).map(|row| row.0).ok_or_else(|| {
        Error::new(Code::Unimplemented, format!("PJRT has no buffers of {element} elements"))
    })
}

/// Handlers expect narrower elements to be packed, as ours are not.
pub fn number_for_handlers(element: ElementType) -> Result<i32> {
    Ok(match element {
        Bool | Signed(8..) | Unsigned(8..) | Float(F16 | F32 | F64) => number_of(element)?,
        Complex(F32) => 15,
        Float(BF16) => 16,
        Complex(F64) => 18,
        Float(F8E5M2) => 19,
        Float(F8E4M3FN) => 20,
        Float(F8E4M3B11FNUZ) => 23,
        Float(F8E5M2FNUZ) => 24,
        Float(F8E4M3FNUZ) => 25,
        Float(F8E4M3) => 28,
        Float(F8E3M4) => 29,
        Float(F8E8M0FNU) => 33,
        Float(F8E5M3FNU) => 37,
        _ => {
            let message = format!("downhaul cannot pass {element} elements to a handler");
            return Err(Error::new(Code::Unimplemented, message));
        }
    })
}

/// Clears the bits that a narrow element does not use. NumPy leaves them as they come.
pub fn clear_spare_bits(element: ElementType, bytes: &mut [u8]) {
    match element.bits() {
        1 => bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0)),
        bits @ ..8 => bytes.iter_mut().for_each(|byte| *byte &= (1 << bits) - 1),
        _ => {}
    }
}
