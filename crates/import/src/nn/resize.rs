//! Resamples a tensor, one axis at a time.
//!
//! Which elements contribute to each result, and by how much, is arithmetic on a vector of f64
//! positions. Where the sizes are fixed it is done during the import, and leaves only tables.

use downhaul_dialects::downhaul::Relation;
use downhaul_ir::{Extent, Type};

use crate::emit::Array;
use crate::error::Outcome;

/// A larger table is computed in each run.
const MOST_TABULATED: i64 = 1 << 20;

/// A filter with more taps on each side is a reduction, not a chain of sums.
const MOST_UNROLLED: i64 = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    HalfDown,
    HalfUp,
    Down,
    Up,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kernel {
    Nearest(Rounding),
    Linear,
    /// Keys' kernel, with its coefficient.
    Cubic(f64),
}

#[derive(Clone, Copy)]
pub struct Filter<'e> {
    pub kernel: Kernel,
    /// The scalar by which the kernel is widened against aliasing, if it is.
    pub stretch: Option<Array<'e>>,
    /// Whether taps beyond the edge are left out, instead of repeating the edge.
    pub excludes_outside: bool,
}

/// A constant in place of `table`, if it is known and small.
pub fn tabulated(table: Array<'_>) -> Outcome<Array<'_>> {
    if table.count().is_at_most(MOST_TABULATED) { table.precomputed() } else { Ok(table) }
}

/// Samples `x` at `positions` along `axis`.
pub fn resample<'e>(
    x: Array<'e>,
    axis: i64,
    positions: Array<'e>,
    filter: Filter<'e>,
) -> Outcome<Array<'e>> {
    let (size, count, at) = (x.extent(axis)?, positions.count(), x.axis(axis)?);
    let problem = || format!("cannot resize the empty axis {axis}");
    x.e.expect(count.min(1), Relation::AtMost, size, problem)?;
    // A result that is empty, or too large to exist, is not worth the tables.
    let mut shape = x.extents().to_vec();
    shape[at] = count;
    if x.e.tensor_type(&shape, x.element())?.count() == 0 {
        return x.e.full(&shape, 0.0, x.element());
    }
    let reach = match filter.kernel {
        Kernel::Nearest(rounding) => return select(x, axis, rounding.apply(positions)?),
        Kernel::Linear => 1.0,
        Kernel::Cubic(_) => 2.0,
    };
    let radius = positions.number(reach)?.maybe(Array::times, filter.stretch)?.ceil()?;
    let radius = radius.cast(Type::I64)?.measure("the radius of its filter")?;
    let taps = x.e.iota(&[radius * 2, Extent::ONE], 0, Type::F64)?.minus(radius - 1)?;
    let sources = positions.floor()?.plus(taps)?;
    let distances = sources.minus(positions)?.abs()?.maybe(Array::over, filter.stretch)?;
    let mut weights = filter.kernel.weights(distances)?;
    if filter.excludes_outside {
        weights = weights.when(sources.at_least(0.0)?.and(sources.below(size)?)?, 0.0)?;
    }
    if filter.excludes_outside || filter.stretch.is_some() {
        weights = weights.over(weights.sum(&[0])?)?;
    }
    let weights = weights.cast(x.element())?;

    let Some(radius) = radius.known().filter(|&radius| radius <= MOST_UNROLLED) else {
        let weights = weights.regroup(2..2, &vec![1; x.rank() - 1 - at])?;
        let taken = x.take_within(axis, indices(sources, size)?)?;
        return taken.times(tabulated(weights)?)?.sum(&[at as i64])?.squeeze(Some(&[at as i64]));
    };
    let mut sum = None;
    for tap in 0..2 * radius {
        let weights = tabulated(weights.pick(0, tap)?)?;
        if tap == radius - 1 || !is_all(weights.equals(0.0)?)? {
            let taken = select(x, axis, sources.pick(0, tap)?)?;
            sum = Some(taken.times(weights.lined_up(taken, axis)?)?.maybe(Array::plus, sum)?);
        }
    }
    Ok(sum.unwrap_or(x))
}

/// The elements at `sources` along `axis`, each clamped to the edge.
fn select<'e>(x: Array<'e>, axis: i64, sources: Array<'e>) -> Outcome<Array<'e>> {
    let size = x.extent(axis)?;
    let sources = indices(sources, size)?;
    if let Some(Extent::Known(times)) = sources.count().div_exact(size) {
        let repeating = x.e.iota(sources.extents(), 0, sources.element())?.over(times as f64)?;
        if is_all(sources.equals(repeating)?)? {
            return x.stretch(x.axis(axis)?, times);
        }
    }
    x.take_within(axis, sources)
}

fn indices(sources: Array<'_>, size: Extent) -> Outcome<Array<'_>> {
    let element = if size.is_at_most(i64::from(i32::MAX)) { Type::I32 } else { Type::I64 };
    tabulated(sources.min(size - 1)?.max(0.0)?.cast(element)?)
}

/// Whether these Booleans are few, and known to be true.
fn is_all(truths: Array<'_>) -> Outcome<bool> {
    let known = if truths.count().is_at_most(MOST_TABULATED) { truths.known()? } else { None };
    Ok(known.is_some_and(|known| known.ints().all(|truth| truth != 0)))
}

impl Rounding {
    fn apply(self, positions: Array<'_>) -> Outcome<Array<'_>> {
        match self {
            Self::HalfDown => positions.minus(0.5)?.ceil(),
            Self::HalfUp => positions.plus(0.5)?.floor(),
            Self::Down => positions.floor(),
            Self::Up => positions.ceil(),
        }
    }
}

impl Kernel {
    fn weights(self, distance: Array<'_>) -> Outcome<Array<'_>> {
        let Self::Cubic(a) = self else { return distance.negated()?.plus(1.0)?.max(0.0) };
        let outer = cubic_outer(distance, a)?.when(distance.below(2.0)?, 0.0)?;
        cubic_inner(distance, a)?.when(distance.at_most(1.0)?, outer)
    }
}

/// Keys' kernel with the coefficient `a`, up to a distance of 1.
pub fn cubic_inner(distance: Array<'_>, a: f64) -> Outcome<Array<'_>> {
    distance.times(a + 2.0)?.minus(a + 3.0)?.times(distance.squared()?)?.plus(1.0)
}

/// The same, from 1 to 2.
pub fn cubic_outer(distance: Array<'_>, a: f64) -> Outcome<Array<'_>> {
    distance.minus(5.0)?.times(distance)?.plus(8.0)?.times(distance)?.minus(4.0)?.times(a)
}
