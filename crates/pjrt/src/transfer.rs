//! Moves arrays between the host's memory, where they may have any strides, and buffers.

use std::{ptr, slice};

use downhaul::{Bytes, Tensor, TensorType};

use crate::abi::{Array, Field, Fields, Header, In, Malformed, Out, Skip};
use crate::buffer::Buffer;
use crate::client::Client;
use crate::element;
use crate::error::{Code, Error, Result};
use crate::event::{self, Event, Trigger};

/// The first of the two kinds of transfer that let a buffer borrow the host's array.
const ZERO_COPY: i32 = 2;
/// XLA:CPU borrows at this alignment. At a lesser one, programs that get away with changing an
/// array after handing it over would break.
const BORROWED_ALIGNMENT: usize = 64;

/// An array of the caller's, valid until it is told otherwise.
pub struct HostArray<'a> {
    start: *const u8,
    element: i32,
    shape: &'a [usize],
    /// In bytes. With none, the array is in row-major order.
    strides: &'a [isize],
}

impl Field for HostArray<'_> {
    unsafe fn read(fields: &mut Fields) -> Result<Self, Malformed> {
        // SAFETY: guaranteed by the caller.
        let (In(start), In(element), shape, strides) = unsafe { fields.next()? };
        Ok(Self { start, element, shape, strides })
    }
}

/// The host's memory, which is given back when the last tensor on it is dropped.
struct Loan {
    bytes: &'static [u8],
    _returned: Trigger,
}

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        self.bytes
    }
}

pub fn from_host(
    client: &Client,
    host: HostArray,
    In(semantics): In<i32>,
    _device_and_memory: Skip<2>,
    layout: AxisOrder,
    returned: Out<event::Shared>,
    buffer: Out<Box<Buffer>>,
) -> Result<()> {
    if !layout.0.is_sorted() {
        return Err(Error::new(Code::Unimplemented, "downhaul's buffers are always row-major"));
    }
    let ty = TensorType::new(element::with_number(host.element)?, host.shape);
    let bytes = ty.byte_len().ok_or_else(|| Error::invalid(format!("{ty} is too large")))?;
    if ![0, host.shape.len()].contains(&host.strides.len()) {
        return Err(Error::invalid(format!("a {ty} cannot have the strides {:?}", host.strides)));
    }
    let axes = host.shape.iter().copied().zip(host.strides.iter().copied());
    let walk = Walk::new(axes, bytes, ty.element.size());
    let is_usable = walk.outer.is_empty() && bytes > 0 && ty.element.bits() >= 8;
    let may_borrow = semantics >= ZERO_COPY && host.start.addr().is_multiple_of(BORROWED_ALIGNMENT);
    let (tensor, event) = if is_usable && may_borrow {
        let (event, _returned) = Event::future();
        // SAFETY: the caller keeps the array as it is until the event, which dropping the loan fires.
        let bytes = unsafe { slice::from_raw_parts(host.start, bytes) };
        (Tensor::new(ty, Bytes::from_owner(Loan { bytes, _returned }))?, event)
    } else {
        let mut tensor = Tensor::recycled(ty.clone())?;
        // SAFETY: the walk covers the caller's array, and the tensor has room for all of it.
        unsafe { walk.gather(host.start, tensor.bytes_mut()) };
        element::clear_spare_bits(ty.element, tensor.bytes_mut());
        (tensor, Event::past())
    };
    returned.set(event);
    buffer.set(Buffer::new(client.share(), tensor));
    Ok(())
}

/// Without a destination, says how large it must be.
pub fn to_host(
    buffer: &Buffer,
    AxisOrder(order): AxisOrder,
    In(destination): In<*mut u8>,
    room: Out<usize>,
    done: Out<event::Shared>,
) -> Result<()> {
    let tensor = buffer.tensor()?;
    let (shape, bytes, size) = (tensor.shape(), tensor.bytes(), tensor.element_type().size());
    if destination.is_null() {
        room.set(bytes.len());
        done.set(Event::past());
        return Ok(());
    }
    // SAFETY: with a destination, the caller has given its size.
    let room = unsafe { room.given() };
    if room < bytes.len() || ![0, shape.len()].contains(&order.len()) {
        return Err(Error::invalid(format!("a {} does not fit the host's array", tensor.ty())));
    }
    let stride = |axis: usize| (size * shape[axis + 1..].iter().product::<usize>()) as isize;
    let walk = Walk::new(order.iter().map(|&axis| (shape[axis], stride(axis))), bytes.len(), size);
    // SAFETY: the walk visits each element of the tensor once, and the destination has the room.
    unsafe { walk.gather(bytes.as_ptr(), slice::from_raw_parts_mut(destination, bytes.len())) };
    done.set(Event::past());
    Ok(())
}

/// A pointer to a layout, read as a permutation of the axes, outermost first. Null gives no axes.
pub struct AxisOrder(Vec<usize>);

#[repr(C)]
struct Layout {
    header: Header,
    tiled_header: Header,
    minor_to_major: Array<usize>,
    tile_sizes: [*const usize; 2],
    tile_count: usize,
    kind: i32,
}

impl Field for AxisOrder {
    unsafe fn read(fields: &mut Fields) -> Result<Self, Malformed> {
        const TILED: i32 = 0;
        // SAFETY: the field points to a layout. XLA leaves the sizes in its headers unset, so they
        // are not consulted, and nothing is read that the layout's kind leaves undefined.
        let mut order = unsafe {
            let In(layout) = fields.next::<In<*const Layout>>()?;
            if layout.is_null() {
                return Ok(Self(Vec::new()));
            }
            if (*layout).kind != TILED || (*layout).tile_count != 0 {
                return Err("downhaul supports no layout but an order of the axes");
            }
            (*layout).minor_to_major.to_vec()
        };
        order.reverse();
        let is_permutation = (0..order.len()).all(|axis| order.contains(&axis));
        if is_permutation { Ok(Self(order)) } else { Err("a layout does not name each axis once") }
    }
}

/// The runs of contiguous bytes in a strided array.
struct Walk {
    /// The size and stride of each axis that leads from run to run, outermost first.
    outer: Vec<(usize, isize)>,
    run_bytes: usize,
}

impl Walk {
    /// With no axes, all `bytes` are one run.
    fn new(axes: impl Iterator<Item = (usize, isize)>, bytes: usize, element: usize) -> Self {
        let mut outer: Vec<_> = axes.filter(|axis| axis.0 != 1 && bytes > 0).collect();
        let mut run_bytes = if outer.is_empty() { bytes } else { element };
        while let Some((size, _)) = outer.pop_if(|axis| axis.1 == run_bytes as isize) {
            run_bytes *= size;
        }
        Self { outer, run_bytes }
    }

    /// # Safety
    /// Every run must be readable from `source`, and `target` must be as long as all of them.
    unsafe fn gather(&self, source: *const u8, target: &mut [u8]) {
        // SAFETY: guaranteed by the caller.
        unsafe {
            // A constant size turns each copy into one move.
            match self.run_bytes {
                0 => {}
                1 => gather(&self.outer, source, target, &|| 1),
                2 => gather(&self.outer, source, target, &|| 2),
                4 => gather(&self.outer, source, target, &|| 4),
                8 => gather(&self.outer, source, target, &|| 8),
                bytes => gather(&self.outer, source, target, &|| bytes),
            }
        }
    }
}

/// # Safety
/// As for [`Walk::gather`].
unsafe fn gather(
    axes: &[(usize, isize)],
    source: *const u8,
    target: &mut [u8],
    run_bytes: &impl Fn() -> usize,
) {
    let (&(size, stride), inner) = axes.split_first().unwrap_or((&(1, 0), &[]));
    for (index, part) in target.chunks_exact_mut(target.len() / size).enumerate() {
        // SAFETY: guaranteed by the caller.
        unsafe {
            let source = source.offset(index as isize * stride);
            match inner {
                [] => ptr::copy_nonoverlapping(source, part.as_mut_ptr(), run_bytes()),
                _ => gather(inner, source, part, run_bytes),
            }
        }
    }
}
