//! Where a memref's elements lie.

use downhaul_ir::affine::AffineMap;
use downhaul_ir::{Attr, DYNAMIC, Shape, Type, TypeKind};

/// Counted in elements. Any number may be [`DYNAMIC`].
#[derive(Clone, PartialEq, Eq)]
pub struct Layout {
    pub offset: i64,
    pub strides: Shape,
}

impl Layout {
    /// `None` for an unranked memref, and for an affine map that is no sum of strides.
    pub fn of(memref: Type) -> Option<Self> {
        match memref.kind() {
            TypeKind::MemRef { layout: Some(Attr::Strided(numbers)), .. } => {
                Some(Self { offset: numbers[0], strides: numbers[1..].into() })
            }
            TypeKind::MemRef { layout: Some(map), .. } => {
                let map = map.get::<AffineMap>().filter(|map| map.results.len() == 1)?;
                let mut strides = map.results[0].linear(map.dims)?;
                Some(Self { offset: strides.pop()?, strides })
            }
            TypeKind::MemRef { layout: None, shape, .. } => Some(Self::row_major(shape)),
            _ => None,
        }
    }

    pub fn row_major(shape: &[i64]) -> Self {
        let mut strides = Shape::from_elem(1, shape.len());
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = product(strides[axis], shape[axis]);
        }
        Self { offset: 0, strides }
    }
}

/// Whether the type leaves its layout out, so that all its elements are consecutive.
pub fn is_plain(memref: Type) -> bool {
    !matches!(memref.kind(), TypeKind::MemRef { layout: Some(_), .. })
}

/// Unknown if either factor is, or if the product overflows.
pub(crate) fn product(a: i64, b: i64) -> i64 {
    match (a, b) {
        (DYNAMIC, _) | (_, DYNAMIC) => DYNAMIC,
        _ => a.checked_mul(b).unwrap_or(DYNAMIC),
    }
}

pub(crate) fn space(memref: Type) -> Option<&'static Attr> {
    match memref.kind() {
        TypeKind::MemRef { space, .. } | TypeKind::UnrankedMemRef { space, .. } => space.as_ref(),
        _ => None,
    }
}

/// The plain memref of this shape and element type, in the memory space of `other`.
pub(crate) fn beside(other: Type, shape: &[i64], element: Type) -> Type {
    Type::new(TypeKind::MemRef {
        shape: shape.into(),
        element,
        layout: None,
        space: space(other).cloned(),
    })
}
