//! Whether to add up padded pieces in place.

use downhaul_ir::Type;
use downhaul_target::Target;

use super::cycles::{CALL, moving};
use super::{bytes, element_bytes};

/// For a sum of type `whole`, whose pieces have so many elements.
pub fn pays_in_place(whole: Type, pieces: &[i64], target: &Target) -> bool {
    let (size, count) = (bytes(whole) as f64, pieces.len() as f64);
    // Each padded piece is written and then read, and all are alive at once.
    let padded = moving(2.0 * count * size, count * size, target);
    // The sum is cleared and then read. Each piece's place is read, and written through a copy.
    let touched: f64 =
        pieces.iter().map(|&elements| (elements * element_bytes(whole)) as f64).sum();
    let in_place = moving(2.0 * size + 4.0 * touched, size, target) + 2.0 * count * CALL;
    in_place < padded
}
