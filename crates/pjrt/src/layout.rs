//! Layouts: the order in which an array's axes lie in memory. Programs work on row-major arrays,
//! so any other is rearranged on its way in and out.

use downhaul::{Tensor, TensorType};

use crate::abi::{Array, Field, Fields, Header, In, Malformed, Out, Serialized, Skip};
use crate::error::{Code, Error, Result};
use crate::walk::Walk;

#[derive(Clone)]
pub struct Layout {
    rank: usize,
    /// The axes, outermost first. Empty if the array is row-major.
    order: Vec<usize>,
}

impl Layout {
    pub fn row_major(rank: usize) -> Self {
        Self { rank, order: Vec::new() }
    }

    fn new(mut minor_to_major: Vec<usize>) -> Option<Self> {
        let rank = minor_to_major.len();
        minor_to_major.reverse();
        let is_permutation = (0..rank).all(|axis| minor_to_major.contains(&axis));
        let order = if minor_to_major.is_sorted() { Vec::new() } else { minor_to_major };
        is_permutation.then_some(Self { rank, order })
    }

    /// Reads what a module asks for, such as `{0,1}`.
    pub fn parse(text: Option<&str>, rank: usize) -> Result<Self> {
        let Some(text) = text.filter(|text| !["default", "auto"].contains(text)) else {
            return Ok(Self::row_major(rank));
        };
        let axes =
            text.strip_prefix('{').and_then(|text| text.strip_suffix('}')).and_then(|list| {
                list.split_terminator(',').map(|axis| axis.trim().parse().ok()).collect()
            });
        axes.and_then(Self::new).filter(|layout| layout.rank == rank).ok_or_else(|| {
            let message = format!(
                "the layout {text} is not an order of {rank} axes, and downhaul has no other"
            );
            Error::new(Code::Unimplemented, message)
        })
    }

    pub fn is_row_major(&self) -> bool {
        self.order.is_empty()
    }

    fn axes(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.rank).map(|position| self.order.get(position).copied().unwrap_or(position))
    }

    /// In bytes.
    pub fn strides(&self, ty: &TensorType) -> Vec<isize> {
        let (mut strides, mut stride) = (vec![0; self.rank], ty.element.size());
        for axis in self.axes().rev() {
            strides[axis] = stride as isize;
            stride = stride.saturating_mul(ty.shape[axis]);
        }
        strides
    }

    /// The walk that visits an array with these strides in this order. With none, it is as it lies.
    pub fn walk(&self, ty: &TensorType, strides: &[isize]) -> Walk {
        let axes = self.axes().filter_map(|axis| Some((ty.shape[axis], *strides.get(axis)?)));
        Walk::new(axes, ty.byte_len().unwrap_or(0), ty.element.size())
    }

    /// The same elements in this layout.
    pub fn arrange(&self, tensor: Tensor, from: &Self) -> Result<Tensor> {
        if self.order == from.order {
            return Ok(tensor);
        }
        let (ty, mut arranged) = (tensor.ty(), Tensor::recycled(tensor.ty().clone())?);
        // SAFETY: the walk visits each element of the tensor once.
        unsafe {
            self.walk(ty, &from.strides(ty)).gather(tensor.bytes().as_ptr(), arranged.bytes_mut())
        };
        Ok(arranged)
    }
}

pub fn default(_client: Skip, _element: In<i32>, shape: &[usize], layout: Out<Box<Layout>>) {
    layout.set(Box::new(Layout::row_major(shape.len())));
}

pub fn serialize(layout: &Layout, text: Out<Serialized>) {
    let axes = Vec::from_iter(layout.axes().rev().map(|axis| axis.to_string()));
    text.set(format!("{{{}}}", axes.join(",")).into_bytes().into());
}

/// A pointer to a layout, which may be null.
pub struct GivenLayout(Option<Layout>);

impl GivenLayout {
    pub fn or(self, default: &Layout) -> Result<Layout> {
        match self.0 {
            Some(layout) if layout.rank != default.rank => Err(Error::invalid(format!(
                "a layout has {} axes, not {}",
                layout.rank, default.rank
            ))),
            layout => Ok(layout.unwrap_or_else(|| default.clone())),
        }
    }
}

#[repr(C)]
struct Tiled {
    header: Header,
    tiled_header: Header,
    minor_to_major: Array<usize>,
    tile_sizes: [*const usize; 2],
    tile_count: usize,
    kind: i32,
}

impl Field for GivenLayout {
    unsafe fn read(fields: &mut Fields) -> Result<Self, Malformed> {
        const TILED: i32 = 0;
        // SAFETY: the field points to a layout. XLA leaves the sizes in its headers unset, so they
        // are not consulted, and nothing is read that the layout's kind leaves undefined.
        let axes = unsafe {
            let In(layout) = fields.next::<In<*const Tiled>>()?;
            if layout.is_null() {
                return Ok(Self(None));
            }
            if (*layout).kind != TILED || (*layout).tile_count != 0 {
                return Err("downhaul supports no layout but an order of the axes");
            }
            (*layout).minor_to_major.to_vec()
        };
        Ok(Self(Some(Layout::new(axes).ok_or("a layout does not name each axis once")?)))
    }
}
