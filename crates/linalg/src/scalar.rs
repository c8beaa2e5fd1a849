//! The four types that LAPACK computes in, and the few things that the routines do with them.

use std::ops::Neg;

use bytemuck::Pod;
use faer::linalg::matmul::matmul_with_conj;
use faer::traits::ComplexField;
use faer::{Accum, ColMut, Conj, MatMut, MatRef, Par, c32, c64};
use num_traits::NumAssign;

use crate::Element;
use crate::range::{largest, power_of_two};

pub trait Scalar: ComplexField + Pod + NumAssign + Neg<Output = Self> {
    const ELEMENT: Element;
    const EPSILON: f64;
    /// The real type, and the complex type, of the same precision.
    type Part: Scalar;
    type Pair: Scalar;
    /// The type of the same kind in double precision.
    type Double: Scalar;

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

    fn times(self, factor: f64) -> Self {
        Self::narrow(self.widen() * factor)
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
        let scale = power_of_two(largest(&[divisor])).recip() / 4.0;
        Self::narrow((self.widen() * scale) / (divisor.widen() * scale))
    }
}

macro_rules! scalars {
    ($($ty:ty: $element:ident, $part:ty, $pair:ty, $double:ty, $widen:expr, $narrow:expr;)*) => {$(
        impl Scalar for $ty {
            const ELEMENT: Element = Element::$element;
            const EPSILON: f64 = <$part>::EPSILON as f64;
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

pub fn column_of<T>(column: ColMut<'_, T>) -> &mut [T] {
    column.try_as_col_major_mut().expect("it is part of a Mat").as_slice_mut()
}

pub fn as_column<T>(values: &[T]) -> MatRef<'_, T> {
    MatRef::from_column_major_slice(values, values.len(), 1)
}

pub fn as_column_mut<T>(values: &mut [T]) -> MatMut<'_, T> {
    let rows = values.len();
    MatMut::from_column_major_slice_mut(values, rows, 1)
}

/// A factor of a product.
pub type Factor<'a, T> = (MatRef<'a, T>, Conj);

/// The conjugate transpose of `matrix` if `adjoint` is set, and otherwise the matrix itself.
pub fn factor<T>(matrix: MatRef<'_, T>, adjoint: bool) -> Factor<'_, T> {
    if adjoint { (matrix.transpose(), Conj::Yes) } else { (matrix, Conj::No) }
}

pub fn product<T: Scalar>(lhs: Factor<'_, T>, rhs: Factor<'_, T>) -> faer::Mat<T> {
    let mut out = faer::Mat::zeros(lhs.0.nrows(), rhs.0.ncols());
    set_product(out.as_mut(), lhs, rhs, T::one());
    out
}

/// `out = scale * lhs * rhs`
pub fn set_product<T: Scalar>(
    out: MatMut<'_, T>,
    lhs: Factor<'_, T>,
    rhs: Factor<'_, T>,
    scale: T,
) {
    matmul_with_conj(out, Accum::Replace, lhs.0, lhs.1, rhs.0, rhs.1, scale, Par::Seq);
}

/// `from -= lhs * rhs`
pub fn subtract_product<T: Scalar>(from: MatMut<'_, T>, lhs: Factor<'_, T>, rhs: Factor<'_, T>) {
    matmul_with_conj(from, Accum::Add, lhs.0, lhs.1, rhs.0, rhs.1, -T::one(), Par::Seq);
}
