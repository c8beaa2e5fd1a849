//! The `lapack_*_ffi` custom calls that JAX emits for the CPU. Internal to downhaul: there is no
//! stable API.
//!
//! Operands and results are batches of column-major matrices, and hold what LAPACK would leave in
//! them. Large ones are factorised in blocks, on the runtime's matrix products and its threads.
//! Small ones are taken several at a time, each in a lane of a vector.

#![allow(unsafe_code, clippy::needless_range_loop)]

mod band;
mod call;
mod condense;
mod direct;
mod householder;
mod item;
mod lanes;
mod matrix;
mod nonsymmetric;
mod parallel;
mod product;
mod range;
mod reflector;
mod scalar;
mod spectral;
mod vector;
mod workspace;

use std::ops::Range;
use std::slice;

use downhaul_calls::Threads;
use smallvec::SmallVec;

pub use self::call::{Element, Shape, Site};
use self::item::Item;
use self::scalar::{Scalar, c32, c64};

/// A call whose shapes and attributes have been checked.
pub struct Plan {
    batch: usize,
    /// How many of the operands have a part for each item.
    batched: usize,
    /// For one item, roughly, in multiplications.
    cost: usize,
    kernel: Kernel,
}

/// Computes the results for a part of a batch.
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
    pub fn run(&self, operands: &[&[u8]], results: &mut [&mut [u8]], threads: &dyn Threads) {
        /// Fewer items than this, if each has work for several threads, are taken in turn.
        const MANY: usize = 8;
        let Self { batch, batched, cost, ref kernel } = *self;
        let unit = parallel::TASK.div_ceil(cost).next_multiple_of(if cost < parallel::TASK {
            lanes::LANES
        } else {
            1
        });
        parallel::within(threads, || {
            if batch / 2 < unit || (batch < MANY && cost > 100 * parallel::TASK) {
                if batch > 0 {
                    kernel(&mut Item { operands, results, index: 0, batch });
                }
                return;
            }
            type Few<T> = SmallVec<[T; 6]>;
            let starts = Few::from_iter(
                results.iter_mut().map(|all| (all.as_mut_ptr().expose_provenance(), all.len())),
            );
            parallel::ranges(batch.div_ceil(unit), 1, &|units| {
                let items = units.start * unit..batch.min(units.end * unit);
                let part = |bytes: usize| -> Range<usize> {
                    bytes / batch * items.start..bytes / batch * items.end
                };
                // A scalar that all items share comes whole.
                let operands = Few::from_iter(operands.iter().enumerate().map(|(number, &all)| {
                    if number < batched { &all[part(all.len())] } else { all }
                }));
                let mut results = Few::from_iter(starts.iter().map(|&(start, bytes)| {
                    let start = std::ptr::with_exposed_provenance_mut(start + part(bytes).start);
                    // SAFETY: no other task has these items.
                    unsafe { slice::from_raw_parts_mut(start, part(bytes).len()) }
                }));
                kernel(&mut Item {
                    operands: &operands,
                    results: &mut results,
                    index: 0,
                    batch: items.len(),
                });
            });
        });
    }
}
