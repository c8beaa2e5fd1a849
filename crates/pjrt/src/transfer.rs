//! Moves arrays between the host's memory, where they may have any strides, and buffers.

use std::ffi::c_void;
use std::slice;

use downhaul::{Bytes, Tensor, TensorType};

use crate::abi::{Field, Fields, In, Malformed, Out, Skip};
use crate::buffer::{Buffer, Place};
use crate::client::Client;
use crate::device::Device;
use crate::element;
use crate::error::{Error, Result};
use crate::event::{self, Event};
use crate::fork::Busy;
use crate::layout::{GivenLayout, Layout};
use crate::memory::{Kind, Memory};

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
struct Loan<Receipt> {
    bytes: &'static [u8],
    _returned: Receipt,
}

impl<Receipt> AsRef<[u8]> for Loan<Receipt> {
    fn as_ref(&self) -> &[u8] {
        self.bytes
    }
}

/// Tells the owner of a view's memory when it is dropped.
struct Release(Releaser, *const u8, *mut c_void);

// SAFETY: PJRT lets the callback run on any thread.
unsafe impl Send for Release {}
// SAFETY: only dropping it uses it.
unsafe impl Sync for Release {}

impl Drop for Release {
    fn drop(&mut self) {
        if let Some(callback) = self.0 {
            // SAFETY: the callback came with these arguments, and is called once.
            unsafe { callback(self.1, self.2) }
        }
    }
}

pub fn from_host(
    client: &Client,
    host: HostArray,
    In(semantics): In<i32>,
    (In(device), In(memory)): (In<Option<&Device>>, In<Option<&Memory>>),
    layout: GivenLayout,
    returned: Out<event::Shared>,
    buffer: Out<Box<Buffer>>,
) -> Result<()> {
    let _busy = Busy::new()?;
    let memory = destination(client, device, memory)?;
    let (ty, bytes) = sized(host.element, host.shape)?;
    let row_major = Layout::row_major(ty.shape.len());
    let layout = layout.or(&row_major)?;
    let walk = match host.strides {
        [] if !layout.is_row_major() => layout.walk(&ty, &row_major.strides(&ty)),
        strides if [0, ty.shape.len()].contains(&strides.len()) => layout.walk(&ty, strides),
        strides => {
            return Err(Error::invalid(format!("a {ty} cannot have the strides {strides:?}")));
        }
    };
    let is_usable = walk.is_one_run() && bytes > 0 && ty.element.bits() >= 8;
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
    buffer.set(Buffer::new(memory.device(), tensor, Place { layout, memory: memory.kind }));
    Ok(())
}

type Releaser = Option<unsafe extern "C" fn(*const u8, *mut c_void)>;

/// A buffer on memory that stays another library's, as DLPack has it. One that is not aligned is
/// copied here, since jaxlib 0.10 cannot ask a plugin for a copy.
pub fn view(
    client: &Client,
    (In(start), shape, In(element)): (In<*const u8>, &[usize], In<i32>),
    layout: GivenLayout,
    (In(device), In(release), In(argument), _stream): (
        In<Option<&Device>>,
        In<Releaser>,
        In<*mut c_void>,
        Skip,
    ),
    buffer: Out<Box<Buffer>>,
    In(memory): In<Option<&Memory>>,
) -> Result<()> {
    let memory = destination(client, device, memory)?;
    let (ty, length) = sized(element, shape)?;
    let layout = layout.or(&Layout::row_major(shape.len()))?;
    // SAFETY: the owner keeps the array until it is released.
    let bytes = if length == 0 { &[] } else { unsafe { slice::from_raw_parts(start, length) } };
    let loan = Loan { bytes, _returned: Release(release, start, argument) };
    let is_aligned = start.addr().is_multiple_of(BORROWED_ALIGNMENT);
    let data = if is_aligned { Bytes::from_owner(loan) } else { bytes.into() };
    let place = Place { layout, memory: memory.kind };
    buffer.set(Buffer::new(memory.device(), Tensor::new(ty, data)?, place));
    Ok(())
}

fn destination<'a>(
    client: &'a Client,
    device: Option<&'a Device>,
    memory: Option<&'a Memory>,
) -> Result<&'a Memory> {
    memory.map_or_else(|| device.unwrap_or(client.first_device()).memory(Kind::default()), Ok)
}

fn sized(element: i32, shape: &[usize]) -> Result<(TensorType, usize)> {
    let ty = TensorType::new(element::with_number(element)?, shape);
    let bytes = ty.byte_len().ok_or_else(|| Error::invalid(format!("{ty} is too large")))?;
    Ok((ty, bytes))
}

/// Without a destination, says how large it must be.
pub fn to_host(
    buffer: &Buffer,
    layout: GivenLayout,
    In(destination): In<*mut u8>,
    room: Out<usize>,
    done: Out<event::Shared>,
) -> Result<()> {
    let (tensor, own) = (buffer.stored()?, &buffer.place.layout);
    let (ty, bytes) = (tensor.ty(), tensor.bytes());
    if destination.is_null() {
        room.set(bytes.len());
        done.set(Event::past());
        return Ok(());
    }
    // SAFETY: with a destination, the caller has given its size.
    if unsafe { room.given() } < bytes.len() {
        return Err(Error::invalid(format!("a {ty} does not fit the host's array")));
    }
    let walk = layout.or(own)?.walk(ty, &own.strides(ty));
    // SAFETY: the walk visits each element of the tensor once, and the destination has the room.
    unsafe { walk.gather(bytes.as_ptr(), slice::from_raw_parts_mut(destination, bytes.len())) };
    done.set(Event::past());
    Ok(())
}
