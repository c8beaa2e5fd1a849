//! Elimination: LU, Cholesky, and triangular and tridiagonal systems. Each halves a large matrix
//! until the parts are small enough for [`lanes`](crate::lanes).

mod cholesky;
mod lu;
mod triangular;
mod tridiagonal;

pub use self::cholesky::potrf;
pub use self::lu::getrf;
pub use self::triangular::trsm;
pub use self::tridiagonal::gtsv;
use crate::Scalar;

/// Whether a batch fills enough lanes to repay the others. Complex numbers are pairs already.
fn fills_lanes<T: Scalar>(batch: usize) -> bool {
    T::IS_REAL && batch >= 3
}
