//! Whether rounding explains the difference between two tensors.
//!
//! Runs with [noise](super::Noise) show how far rounding moves each element. A few runs say little
//! of any one element, so one that is further off than it has moved may be excused by another that
//! has moved as far. Each can excuse only one, and none that is far smaller.

use downhaul_tensor::{ElementType, FloatFormat, Tensor};

use super::noise::step;
use crate::difference::distance;
use crate::elements::Elements;
use crate::index::index_at;

/// How many times as far as the noise has moved it an element may be off.
const MARGIN: f64 = 4.0;
/// How many times as large as an element the one that excuses it may be.
const PEERS: f64 = 1024.0;

/// Our tensor, another of its shape, and what is known of the rounding in ours.
pub struct Spread {
    pub ours: Tensor,
    pub theirs: Tensor,
    /// For each element, the furthest that noise has moved it. Empty before the first run.
    moved: Vec<f64>,
}

/// What rounding does not explain.
pub struct Excess {
    /// Of the element that is furthest off.
    pub index: Vec<i64>,
    /// Ours and theirs, as text.
    pub values: [String; 2],
    pub distance: f64,
    /// The distance that rounding would explain there.
    pub explained: f64,
    /// How many elements are further off than that.
    pub count: usize,
    pub total: usize,
}

impl Spread {
    pub fn new(ours: Tensor, theirs: Tensor) -> Self {
        Self { ours, theirs, moved: Vec::new() }
    }

    /// Learns from what a run with noise has in the place of our tensor.
    pub fn widen(&mut self, noisy: &Tensor) {
        if noisy.ty() != self.ours.ty() {
            return;
        }
        self.moved.resize(noisy.count(), 0.0);
        for (at, moved) in self.moved.iter_mut().enumerate() {
            *moved = moved.max(distance(self.ours.get(at), noisy.get(at)));
        }
    }

    pub fn excess(&self) -> Option<Excess> {
        let Self { ours, theirs, moved } = self;
        if ours.ty() == theirs.ty() && ours.bytes() == theirs.bytes() {
            return None;
        }
        let (share, least) = last_digits(ours, theirs);
        let size = |at: usize| {
            let sizes = [ours, theirs].map(|tensor| tensor.get(at).complex().norm());
            sizes.into_iter().filter(|size| size.is_finite()).fold(0.0, f64::max)
        };
        let allowed = |at: usize| MARGIN * moved.get(at).unwrap_or(&0.0) + share * size(at) + least;
        let distances = (0..ours.count()).map(|at| (distance(ours.get(at), theirs.get(at)), at));
        let mut off = Vec::from_iter(distances.filter(|&(by, at)| by > 0.0 && by > allowed(at)));
        off.sort_by(|a, b| b.0.total_cmp(&a.0));
        let &(distance, worst) = off.first()?;

        let largest = PEERS * off.iter().map(|&(_, at)| size(at)).fold(0.0, f64::max);
        let peers = (0..moved.len()).filter(|&at| size(at) <= largest);
        let mut excuses = Vec::from_iter(peers.map(|at| MARGIN * moved[at]));
        excuses.sort_by(|a, b| b.total_cmp(a));
        if off.len() <= excuses.len() && off.iter().zip(excuses).all(|(off, by)| off.0 <= by) {
            return None;
        }
        Some(Excess {
            index: index_at(ours.shape(), worst).into_vec(),
            values: [ours, theirs].map(|x| x.get(worst).display(x.element_type()).to_string()),
            distance,
            explained: allowed(worst),
            count: off.len(),
            total: ours.count(),
        })
    }
}

/// Whether two tensors of one shape agree in less than half of their digits, for whatever reason.
pub fn is_gross(ours: &Tensor, theirs: &Tensor) -> bool {
    let share = coarser_format(ours, theirs).map_or(0.0, |format| step(format).sqrt());
    crate::Difference::between(ours, theirs)
        .is_some_and(|found| found.distance > share * found.scale + last_digits(ours, theirs).1)
}

/// What any number may be off by: a share of its size, and a least amount for an underflow.
fn last_digits(ours: &Tensor, theirs: &Tensor) -> (f64, f64) {
    match coarser_format(ours, theirs) {
        None => (0.0, 0.0),
        Some(FloatFormat::F64) => (32.0 * f64::EPSILON, 32.0 * f64::MIN_POSITIVE),
        Some(FloatFormat::F32) => {
            (32.0 * step(FloatFormat::F32), 32.0 * f64::from(f32::MIN_POSITIVE))
        }
        Some(narrow) => (step(narrow), narrow.decode(1).max(32.0 * f64::from(f32::MIN_POSITIVE))),
    }
}

fn coarser_format(ours: &Tensor, theirs: &Tensor) -> Option<FloatFormat> {
    let formats = [ours, theirs].map(|tensor| match tensor.element_type().part() {
        ElementType::Float(format) => Some(format),
        _ => None,
    });
    formats.into_iter().flatten().min_by_key(|format| format.mantissa_bits())
}
