//! Picks elements by a mask, so that the size of the result is read from the data.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::Type;

use crate::emit::Array;
use crate::error::{Outcome, ensure};

/// The row-major positions at which `mask` is true, as a vector of i64.
pub fn positions_of(mask: Array<'_>) -> Outcome<Array<'_>> {
    ensure!(mask.element() == Type::I1, "expected Booleans, found {}", mask.ty);
    let (flat, e) = (mask.reshape(&[mask.count()])?, mask.e);
    if let Some(known) = flat.known()? {
        let positions = (0..known.len()).filter(|&at| known.bits(at) != 0);
        return e.ints(&Vec::from_iter(positions.map(|at| at as i64)));
    }
    let ones = flat.cast(Type::I64)?;
    let count = ones.sum(&[0])?.measure("the number of elements that it picks")?;
    // A scatter skips the place after the end.
    let places = ones.running(hlo::Add::DEF, 0, false)?.minus(1.0)?.when(flat, count)?;
    let all = e.iota(flat.extents(), 0, Type::I64)?;
    e.full(&[count], 0.0, Type::I64)?.scatter(places.unsqueeze(&[1])?, all, None)
}

/// The coordinates at which `mask` is true, with a row for each axis.
pub fn coordinates_of(mask: Array<'_>) -> Outcome<Array<'_>> {
    let (mut rest, mut rows) = (positions_of(mask)?.unsqueeze(&[0])?, Vec::new());
    let Some((_, inner)) = mask.extents().split_first() else { return rest.narrow(0, 0, 0) };
    for &size in inner.iter().rev() {
        rows.insert(0, rest.modulo(size)?);
        rest = rest.over(size)?;
    }
    rows.insert(0, rest);
    Array::concat(&rows, 0)?.precomputed()
}
