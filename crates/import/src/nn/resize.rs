//! Resamples a tensor, one axis at a time. Which elements contribute to each result, and by how
//! much, depends on shapes alone, so it is worked out here and becomes constants.

use downhaul_ir::{Dense, Type};

use crate::emit::{Array, MAX_TABLE};
use crate::error::{Outcome, ensure};

#[derive(Clone, Copy)]
pub enum Kernel {
    /// With the function that rounds a position.
    Nearest(fn(f64) -> f64),
    Linear,
    /// Keys' kernel, with its coefficient.
    Cubic(f64),
}

#[derive(Clone, Copy)]
pub struct Filter {
    pub kernel: Kernel,
    /// How much the kernel is widened against aliasing; 1 leaves it as it is.
    pub stretch: f64,
    /// Whether taps beyond the edge are left out, instead of repeating the edge.
    pub excludes_outside: bool,
}

/// Where each of `count` results lies in the source.
pub fn positions(count: i64, place: impl Fn(f64) -> f64) -> Outcome<Vec<f64>> {
    ensure!((0..=MAX_TABLE).contains(&count), "cannot resize an axis to {count}");
    let positions: Vec<f64> = (0..count).map(|at| place(at as f64)).collect();
    ensure!(
        positions.iter().all(|position| position.abs() < 1e15),
        "the scale is not a positive number"
    );
    Ok(positions)
}

/// Samples `x` at `positions` along `axis`.
pub fn resample<'e>(
    x: Array<'e>,
    axis: i64,
    positions: &[f64],
    filter: Filter,
) -> Outcome<Array<'e>> {
    let last = x.size(axis)? - 1;
    ensure!(last >= 0, "cannot resize the empty axis {axis}");
    // A result that is empty, or too large to exist, is not worth the tables.
    let mut shape = x.shape().to_vec();
    shape[x.axis(axis)?] = positions.len() as i64;
    if x.e.tensor_type(&shape, x.element())?.element_count() == Some(0) {
        return x.e.full(&shape, 0.0, x.element());
    }
    let radius = match filter.kernel {
        Kernel::Nearest(round) => {
            return select(x, axis, positions.iter().map(|&position| round(position) as i64));
        }
        Kernel::Linear => filter.stretch.ceil(),
        Kernel::Cubic(_) => (2.0 * filter.stretch).ceil(),
    };
    ensure!(
        radius <= 1024.0 && radius * positions.len() as f64 <= MAX_TABLE as f64,
        "the filter is too wide"
    );
    let taps = 1 - radius as i64..=radius as i64;
    let source = |position: f64, tap: i64| position.floor() as i64 + tap;
    let weight = |position: f64, tap: i64| match source(position, tap) {
        at if filter.excludes_outside && !(0..=last).contains(&at) => 0.0,
        at => filter.kernel.weight((at as f64 - position).abs() / filter.stretch),
    };
    let total = |&position: &f64| taps.clone().map(|tap| weight(position, tap)).sum();
    let totals: Vec<f64> = positions.iter().map(total).collect();
    let mut sum = None;
    for tap in taps {
        let weights = Vec::from_iter(
            positions.iter().zip(&totals).map(|(&it, total)| weight(it, tap) / total),
        );
        if weights.iter().any(|&weight| weight != 0.0) || tap == 0 {
            let taken = select(x, axis, positions.iter().map(|&position| source(position, tap)))?;
            let weights = x.e.vector(&weights, x.element())?.lined_up(taken, axis)?;
            sum = Some(taken.times(weights)?.maybe(Array::plus, sum)?);
        }
    }
    Ok(sum.unwrap_or(x))
}

/// The elements at `sources` along `axis`, each clamped to the edge.
fn select(x: Array<'_>, axis: i64, sources: impl Iterator<Item = i64>) -> Outcome<Array<'_>> {
    let size = x.size(axis)?;
    ensure!(size > 0, "axis {axis} of {} is empty", x.ty);
    let sources: Vec<i64> = sources.map(|at| at.clamp(0, size - 1)).collect();
    let (count, times) = (sources.len() as i64, sources.len() as i64 / size);
    if count % size == 0 && sources.iter().zip(0..).all(|(&source, at)| source == at / times) {
        return x.stretch(x.axis(axis)?, times);
    }
    let ty = Type::tensor(&[count], if size < 1 << 31 { Type::I32 } else { Type::I64 });
    x.take_within(axis, x.e.dense(Dense::from_ints(ty, sources))?)
}

impl Kernel {
    fn weight(self, distance: f64) -> f64 {
        match self {
            Self::Cubic(a) if distance <= 1.0 => {
                ((a + 2.0) * distance - (a + 3.0)) * distance.powi(2) + 1.0
            }
            Self::Cubic(a) if distance < 2.0 => {
                a * (((distance - 5.0) * distance + 8.0) * distance - 4.0)
            }
            _ => (1.0 - distance).max(0.0),
        }
    }
}
