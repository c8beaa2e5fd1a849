//! The `lapack_*_ffi` custom calls that JAX emits for the CPU. Internal to downhaul: there is no
//! stable API.
//!
//! Operands and results are batches of column-major matrices, and hold what LAPACK would leave in
//! them. Products and Cholesky are faer's, and the rest is written here: faer's eigenvalues and
//! singular values go wrong on matrices of low rank, and its factors are not packed as LAPACK's.
//!
//! Eigenvalues and singular values are computed in double precision whatever the type of the call.

mod band;
mod call;
mod condense;
mod direct;
mod householder;
mod item;
mod nonsymmetric;
mod range;
mod reflector;
mod scalar;
mod spectral;

use faer::{c32, c64};

pub use self::call::{Element, Shape, Site};
use self::item::Item;
use self::scalar::Scalar;

/// A call whose shapes and attributes have been checked.
pub struct Plan {
    batch: usize,
    kernel: Kernel,
}

/// Computes the results for one item of a batch.
type Kernel = Box<dyn Fn(&mut Item<'_, '_>) + Send + Sync>;
/// Checks a call, or says what is wrong with it.
pub type Planner = fn(&Site<'_>) -> Result<Plan, String>;

/// Each target's name, and how to plan a call of it.
pub fn targets() -> impl Iterator<Item = (String, Planner)> {
    let by_type = [routines::<f32>(), routines::<f64>(), routines::<c32>(), routines::<c64>()];
    by_type.into_iter().zip("sdcz".chars()).flat_map(|(routines, letter)| {
        routines.map(|(name, planner)| (format!("lapack_{letter}{name}_ffi"), planner))
    })
}

fn routines<T: Scalar>() -> [(&'static str, Planner); 15] {
    let named = |real, complex| if T::IS_REAL { real } else { complex };
    [
        ("getrf", direct::getrf::<T>),
        ("potrf", direct::potrf::<T>),
        ("trsm", direct::trsm::<T>),
        ("gtsv", direct::gtsv::<T>),
        ("geqrf", householder::geqrf::<T>),
        ("geqp3", householder::geqp3::<T>),
        (named("orgqr", "ungqr"), householder::orgqr::<T>),
        (named("ormqr", "unmqr"), householder::ormqr::<T>),
        (named("sytrd", "hetrd"), householder::sytrd::<T>),
        ("gehrd", householder::gehrd::<T>),
        (named("syevd", "heevd"), spectral::syevd::<T>),
        ("gesdd", spectral::gesdd::<T>),
        ("gesvd", spectral::gesdd::<T>),
        ("geev", nonsymmetric::geev::<T>),
        ("gees", nonsymmetric::gees::<T>),
    ]
}

impl Plan {
    /// Overwrites every element of `results`.
    ///
    /// # Panics
    /// Unless the buffers have the planned shapes and are aligned for their elements.
    pub fn run(&self, operands: &[&[u8]], results: &mut [&mut [u8]]) {
        for index in 0..self.batch {
            (self.kernel)(&mut Item { operands, results, index, batch: self.batch });
        }
    }
}
