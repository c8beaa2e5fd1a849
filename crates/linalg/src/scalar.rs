//! The four types that LAPACK computes in, and the few things that the routines do with them.

use std::ops::Neg;

use bytemuck::Pod;
use faer::linalg::matmul::matmul_with_conj;
use faer::traits::ComplexField;
use faer::traits::math_utils::from_real;
use faer::{Accum, ColRef, Conj, MatMut, MatRef, Par, c32, c64};
use num_traits::NumAssign;

use crate::Element;

pub trait Scalar: ComplexField + Pod + NumAssign + Neg<Output = Self> {
    const ELEMENT: Element;
    /// The real type, and the complex type, of the same precision.
    type Part: Scalar;
    type Pair: Scalar;
    /// The type of the same kind in double precision.
    type Double: Scalar + crate::spectral::Eigen;

    fn widen(self) -> c64;
    /// A real type drops the imaginary part.
    fn narrow(value: c64) -> Self;

    fn of(value: f64) -> Self {
        Self::narrow(value.into())
    }

    fn cast<T: Scalar>(self) -> T {
        T::narrow(self.widen())
    }

    fn conjugated(self) -> Self {
        Self::narrow(self.widen().conj())
    }

    /// `|re| + |im|`, by which LAPACK chooses pivots.
    fn size(self) -> f64 {
        self.widen().l1_norm()
    }

    /// A quotient that does not overflow where the square of a complex `divisor` would.
    fn over(self, divisor: Self) -> Self {
        if Self::IS_REAL {
            return self / divisor;
        }
        let scale = divisor.size();
        Self::narrow((self.widen() / scale) / (divisor.widen() / scale))
    }
}

macro_rules! scalars {
    ($($ty:ty: $element:ident, $part:ty, $pair:ty, $double:ty, $widen:expr, $narrow:expr;)*) => {$(
        impl Scalar for $ty {
            const ELEMENT: Element = Element::$element;
            type Part = $part;
            type Pair = $pair;
            type Double = $double;

            fn widen(self) -> c64 {
                ($widen as fn(Self) -> c64)(self)
            }

            fn narrow(value: c64) -> Self {
                ($narrow as fn(c64) -> Self)(value)
            }
        }
    )*};
}

scalars! {
    f32: F32, f32, c32, f64, (|x| f64::from(x).into()), (|z| z.re as f32);
    f64: F64, f64, c64, f64, (|x| x.into()), (|z| z.re);
    c32: C32, f32, c32, c64, (|z| c64::new(z.re.into(), z.im.into())),
        (|z| c32::new(z.re as f32, z.im as f32));
    c64: C64, f64, c64, c64, (|z| z), (|z| z);
}

/// The Euclidean norm.
pub fn norm<T: Scalar>(column: ColRef<'_, T>) -> f64 {
    from_real::<T>(&column.norm_l2()).widen().re
}

/// A factor of a product.
pub type Factor<'a, T> = (MatRef<'a, T>, Conj);

/// The conjugate transpose of `matrix` if `adjoint` is set, and otherwise the matrix itself.
pub fn factor<T>(matrix: MatRef<'_, T>, adjoint: bool) -> Factor<'_, T> {
    if adjoint { (matrix.transpose(), Conj::Yes) } else { (matrix, Conj::No) }
}

pub fn product<T: Scalar>(lhs: Factor<'_, T>, rhs: Factor<'_, T>) -> faer::Mat<T> {
    let mut out = faer::Mat::zeros(lhs.0.nrows(), rhs.0.ncols());
    matmul_with_conj(out.as_mut(), Accum::Replace, lhs.0, lhs.1, rhs.0, rhs.1, T::one(), Par::Seq);
    out
}

/// `from -= lhs * rhs`
pub fn subtract_product<T: Scalar>(from: MatMut<'_, T>, lhs: Factor<'_, T>, rhs: Factor<'_, T>) {
    matmul_with_conj(from, Accum::Add, lhs.0, lhs.1, rhs.0, rhs.1, -T::one(), Par::Seq);
}
