//! What a routine reads, writes and calls back.

use std::fmt;

use downhaul_ir::{Check, Extent, Op, Type, require};
use downhaul_tensor::ElementType;

use crate::kernel::Role;

/// Interface: the op is a routine, and this gives the signature of a valid one.
pub struct IsRoutine(pub fn(Op<'_>) -> Signature);

#[derive(Default)]
pub struct Signature {
    pub inputs: Vec<Operand>,
    pub outputs: Vec<Operand>,
    pub callback: Option<Callback>,
}

/// Memory that a routine or a kernel is given.
#[derive(Clone, Copy)]
pub struct Operand {
    /// Without one, any elements will do, and `count` is of bytes.
    pub element: Option<ElementType>,
    pub count: Extent,
    pub access: Access,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// To every element.
    Whole,
    /// By strides, to some of the first `count` elements of what may be more.
    Strided,
}

/// The kernel that a routine calls.
#[derive(Clone, Copy)]
pub enum Callback {
    /// For tiles of a matrix.
    Tiles { role: Role, rows: Extent, columns: Extent, element: Type },
    /// For pairs of positions below a count.
    Comparator { positions: Extent },
}

impl Signature {
    /// `None` unless the op is a routine, which must be valid.
    pub fn of(op: Op<'_>) -> Option<Self> {
        op.interface::<IsRoutine>().map(|routine| (routine.0)(op))
    }
}

impl Operand {
    pub(super) fn new(element: Type, count: impl Into<Extent>, access: Access) -> Self {
        Self { element: element.host_element(), count: count.into(), access }
    }

    pub(super) fn of_bytes(count: Extent) -> Self {
        Self { element: None, count, access: Access::Whole }
    }

    /// All of a tensor of numbers. A complex number counts as its two parts.
    pub fn whole(ty: Type) -> Option<Self> {
        let element = ty.element().host_element().filter(|_| ty.is_tensor() && ty.is_sized())?;
        let (element, count) = match element {
            ElementType::Complex(part) => (ElementType::Float(part), ty.count() * 2),
            _ => (element, ty.count()),
        };
        let whole = Self { element: Some(element), count, access: Access::Whole };
        (whole.bytes() != i64::MAX).then_some(whole)
    }

    pub fn element_bytes(self) -> i64 {
        self.element.map_or(1, |element| element.size() as i64)
    }

    pub fn bytes(self) -> Extent {
        self.count * self.element_bytes()
    }

    /// Whether a tensor, or the bytes of a memref, can be this operand. Open sizes may be equal in
    /// every run without being spelled alike.
    pub(crate) fn admits(self, ty: Type) -> Check {
        let bytes = match Self::whole(ty) {
            Some(given) if self.element.is_none() || self.element == given.element => {
                Some(given.bytes())
            }
            _ => ty.element_count().filter(|_| ty.is_memref()).map(Extent::from),
        };
        let fits = bytes.is_some_and(|bytes| match self.access {
            Access::Strided => !bytes.is_below(self.bytes()),
            Access::Whole => !bytes.always_differs(self.bytes()),
        });
        require!(fits, "must hold {self}, but is {ty}")
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let least = if self.access == Access::Strided { "at least " } else { "" };
        match self.element {
            Some(element) => write!(f, "{least}{} elements of {element}", self.count),
            None => write!(f, "{least}{} bytes", self.count),
        }
    }
}
