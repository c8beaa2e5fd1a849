//! Shapes in which a size may be unknown, known only by an upper bound, or open.

use std::fmt;

use downhaul_ir::text::{Spelling, separated};
use downhaul_ir::{Attr, Check, DYNAMIC, Extent, Shape, Type, TypeKind, require};
use smallvec::SmallVec;

/// `#stablehlo.bounds<...>`: a tensor's encoding that limits its dynamic sizes.
#[derive(PartialEq, Eq, Hash)]
pub struct Bounds(pub Shape);

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "#stablehlo.bounds<{}>",
            separated(self.0.iter().map(|&bound| Spelling::Size(bound)))
        )
    }
}

/// Bounds have an entry for each dimension, and limit only dynamic ones.
pub(crate) fn check_bounds(shape: &[i64], encoding: &Attr) -> Check {
    let Some(Bounds(bounds)) = encoding.get() else { return Ok(()) };
    let (count, rank) = (bounds.len(), shape.len());
    require!(count == rank, "there are {count} bounds for rank {rank}")?;
    let mut bounded = shape.iter().zip(bounds).enumerate().filter(|(_, it)| *it.1 != DYNAMIC);
    bounded.try_for_each(|(axis, (&size, &bound))| {
        require!(
            size == DYNAMIC,
            "axis {axis} has the static size {size}, so its bound must be `?`"
        )?;
        require!(bound >= 0, "the bound {bound} is negative")
    })
}

/// What a type says about the size of one dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dim {
    Static(i64),
    AtMost(i64),
    Unknown,
    /// An expression in symbols. It agrees with no other, though a run may make them equal.
    Open(Extent),
}

pub type Dims = SmallVec<[Dim; 6]>;

impl Dim {
    /// From a size that may be [`DYNAMIC`].
    pub fn new(size: i64) -> Self {
        if size == DYNAMIC { Dim::Unknown } else { Dim::Static(size) }
    }

    pub fn size(self) -> i64 {
        if let Dim::Static(size) = self { size } else { DYNAMIC }
    }

    pub fn is_static(self) -> bool {
        matches!(self, Dim::Static(_))
    }

    /// The largest size that the dimension can have.
    pub fn limit(self) -> Option<i64> {
        match self {
            Dim::Static(limit) | Dim::AtMost(limit) => Some(limit),
            Dim::Unknown | Dim::Open(_) => None,
        }
    }

    pub fn extent(self) -> Extent {
        if let Dim::Open(extent) = self { extent } else { self.size().into() }
    }

    /// Applies a monotonic function, whose arithmetic is wide enough never to overflow, or its
    /// form for `open` sizes.
    pub fn map(
        self,
        function: impl Fn(i128) -> i128,
        open: impl FnOnce(Extent) -> Extent,
    ) -> Result<Self, String> {
        let apply = |size: i64| match function(size.into()) {
            mapped if mapped < 0 => Err(format!("a dimension would have the size {mapped}")),
            mapped => i64::try_from(mapped).map_err(|_| format!("the size {mapped} is too large")),
        };
        Ok(match self {
            Dim::Static(size) => Dim::Static(apply(size)?),
            Dim::AtMost(bound) => Dim::AtMost(apply(bound)?),
            Dim::Unknown => Dim::Unknown,
            Dim::Open(extent) => match open(extent) {
                Extent::Known(size @ ..0) => {
                    return Err(format!("a dimension would have the size {size}"));
                }
                mapped => mapped.into(),
            },
        })
    }

    /// What is known of a size that both describe, or `None` if there is no such size.
    pub fn meet(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Dim::Unknown, known) | (known, Dim::Unknown) => Some(known),
            (open @ Dim::Open(_), Dim::AtMost(_)) | (Dim::AtMost(_), open @ Dim::Open(_)) => {
                Some(open)
            }
            (Dim::Static(_) | Dim::Open(_), Dim::Static(_) | Dim::Open(_)) => {
                (self == other).then_some(self)
            }
            (Dim::AtMost(a), Dim::AtMost(b)) => Some(Dim::AtMost(a.min(b))),
            (Dim::Static(size), Dim::AtMost(bound)) | (Dim::AtMost(bound), Dim::Static(size)) => {
                (size <= bound).then_some(Dim::Static(size))
            }
        }
    }

    /// What is known of a size that either describes.
    pub fn join(self, other: Self) -> Self {
        match (self.limit(), other.limit()) {
            _ if self == other => self,
            (Some(a), Some(b)) => Dim::AtMost(a.max(b)),
            _ => Dim::Unknown,
        }
    }
}

impl From<Extent> for Dim {
    fn from(extent: Extent) -> Self {
        extent.known().map_or(Dim::Open(extent), Dim::new)
    }
}

pub fn dims(ty: Type) -> Dims {
    let mut dims: Dims = ty.extents().iter().map(|&extent| extent.into()).collect();
    if let TypeKind::Tensor { encoding: Some(encoding), .. } = ty.kind()
        && let Some(Bounds(bounds)) = encoding.get()
    {
        for (dim, &bound) in dims.iter_mut().zip(bounds).filter(|(_, bound)| **bound != DYNAMIC) {
            *dim = Dim::AtMost(bound);
        }
    }
    dims
}

/// The tensor type with these dimensions, which has bounds only if one of them does and none is open.
pub fn tensor_of(dims: &[Dim], element: Type) -> Type {
    if dims.iter().any(|dim| matches!(dim, Dim::Open(_))) {
        return Type::sized(&Vec::from_iter(dims.iter().map(|dim| dim.extent())), element);
    }
    let bound = |dim: &Dim| if let Dim::AtMost(bound) = *dim { bound } else { DYNAMIC };
    let is_bounded = dims.iter().any(|dim| bound(dim) != DYNAMIC);
    let encoding = is_bounded.then(|| Attr::dialect(Bounds(dims.iter().map(bound).collect())));
    let shape = dims.iter().map(|dim| dim.size()).collect();
    Type::new(TypeKind::Tensor { shape, element, encoding })
}

pub fn is_unranked(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::UnrankedTensor(_) | TypeKind::UnrankedMemRef { .. })
}

/// The most specific type with `a`'s elements whose shape both describe, if there is one.
#[inline]
pub fn meet(a: Type, b: Type) -> Option<Type> {
    if a == b || is_unranked(b) {
        return Some(a);
    }
    if is_unranked(a) {
        return Some(b.with_element(a.element()));
    }
    let met = meet_dims(&dims(a), &dims(b))?;
    Some(if a.is_tensor() { tensor_of(&met, a.element()) } else { a })
}

pub fn meet_dims(a: &[Dim], b: &[Dim]) -> Option<Dims> {
    (a.len() == b.len()).then(|| a.iter().zip(b).map(|(a, b)| a.meet(*b)).collect())?
}

/// The most specific type with `a`'s elements that describes both, which have the same rank.
pub fn join(a: Type, b: Type) -> Type {
    if a == b || !a.is_tensor() {
        return a;
    }
    let joined: Dims = dims(a).into_iter().zip(dims(b)).map(|(a, b)| a.join(b)).collect();
    tensor_of(&joined, a.element())
}

/// Whether one shape could satisfy both types.
#[inline]
pub fn shapes_agree(a: Type, b: Type) -> bool {
    a.extents() == b.extents()
        || is_unranked(a)
        || is_unranked(b)
        || meet_dims(&dims(a), &dims(b)).is_some()
}

#[inline]
pub fn sizes_agree(a: impl Into<Extent>, b: impl Into<Extent>) -> bool {
    let (a, b) = (a.into(), b.into());
    a == b || a == DYNAMIC || b == DYNAMIC
}

/// The dimensions of `ty` other than those in `removed`.
pub fn dims_without(ty: Type, removed: &[&[i64]]) -> Dims {
    let is_kept = |axis: &i64| !removed.iter().any(|list| list.contains(axis));
    dims(ty).into_iter().zip(0..).filter(|(_, axis)| is_kept(axis)).map(|(dim, _)| dim).collect()
}
