//! How far apart two tensors of one type are.

use downhaul_tensor::Tensor;

use crate::elements::Elements;
use crate::index::index_at;
use crate::scalar::Scalar;

/// The place where two tensors differ most.
pub struct Difference {
    pub index: Vec<i64>,
    /// The two elements there, as text.
    pub values: [String; 2],
    /// Infinite if one is finite and the other is not, or only one is NaN.
    pub distance: f64,
    /// The largest finite magnitude in the second tensor, to judge `distance` by.
    pub scale: f64,
    /// How many elements differ at all.
    pub count: usize,
}

impl Difference {
    /// `None` if the tensors are equal, counting NaN as equal to NaN and -0 to 0.
    pub fn between(first: &Tensor, second: &Tensor) -> Option<Self> {
        let distances = (0..first.count()).map(|at| (at, distance(first.get(at), second.get(at))));
        let differing = distances.filter(|&(_, distance)| distance > 0.0);
        let (position, distance) = differing.clone().rev().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let magnitudes = (0..second.count()).map(|at| second.get(at).complex().norm());
        Some(Self {
            index: index_at(first.shape(), position).into_vec(),
            values: [first, second].map(|x| x.get(position).display(x.element_type()).to_string()),
            distance,
            scale: magnitudes.filter(|magnitude| magnitude.is_finite()).fold(0.0, f64::max),
            count: differing.count(),
        })
    }
}

pub fn distance(a: Scalar, b: Scalar) -> f64 {
    if let (Scalar::Int(a), Scalar::Int(b)) = (a, b) {
        return a.abs_diff(b) as f64;
    }
    let part = |a: f64, b: f64| match (a.is_nan(), b.is_nan()) {
        (false, false) if a != b => (a - b).abs(),
        (true, false) | (false, true) => f64::INFINITY,
        _ => 0.0,
    };
    let (a, b) = (a.complex(), b.complex());
    part(a.re, b.re).hypot(part(a.im, b.im))
}
