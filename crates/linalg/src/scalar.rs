//! The four types that LAPACK computes in, and the few things that the routines do with them.

use std::ops::Neg;

use bytemuck::Pod;
pub use num_complex::{Complex32 as c32, Complex64 as c64};
use num_traits::NumAssign;

use crate::Element;
use crate::range::{largest, power_of_two};

pub trait Scalar: Pod + NumAssign + Neg<Output = Self> + Send + Sync {
    const IS_REAL: bool = matches!(Self::ELEMENT, Element::F32 | Element::F64);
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
    /// The square root of the real part.
    fn root(self) -> Self;

    #[inline(always)]
    fn of(value: f64) -> Self {
        Self::narrow(value.into())
    }

    #[inline(always)]
    fn cast<T: Scalar>(self) -> T {
        T::narrow(self.widen())
    }

    #[inline(always)]
    fn conjugated(self) -> Self {
        if Self::IS_REAL { self } else { Self::narrow(self.widen().conj()) }
    }

    #[inline(always)]
    fn conjugated_if(self, condition: bool) -> Self {
        if !Self::IS_REAL && condition { self.conjugated() } else { self }
    }

    /// Times `i`, exactly.
    #[inline(always)]
    fn turned_if(self, condition: bool) -> Self {
        let z = self.widen();
        if condition { Self::narrow(c64::new(-z.im, z.re)) } else { self }
    }

    #[inline(always)]
    fn real(self) -> Self {
        Self::of(self.widen().re)
    }

    #[inline(always)]
    fn times(self, factor: f64) -> Self {
        Self::narrow(self.widen() * factor)
    }

    /// `|re| + |im|`, by which LAPACK chooses pivots.
    #[inline(always)]
    fn size(self) -> f64 {
        if Self::IS_REAL { self.widen().re.abs() } else { self.widen().l1_norm() }
    }

    /// A quotient that does not overflow where the square of a complex `divisor` would.
    #[inline(always)]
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

            #[inline(always)]
            fn widen(self) -> c64 {
                ($widen as fn(Self) -> c64)(self)
            }

            #[inline(always)]
            fn narrow(value: c64) -> Self {
                ($narrow as fn(c64) -> Self)(value)
            }

            #[inline(always)]
            fn root(self) -> Self {
                Self::of((self.widen().re as $part).sqrt().into())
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
