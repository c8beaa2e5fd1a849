//! Buffers: tensors that the caller can delete, donate or view in place.
//!
//! A tensor's memory is written again only when nothing else shares it. Runs and views each hold a
//! share, so deleting a buffer under them is harmless.

use std::mem;
use std::sync::{Arc, Mutex};

use downhaul::{Tensor, TensorType};

use crate::abi::{Array, Out, Skip};
use crate::client::Client;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::event::{self, Event};
use crate::fork::Busy;
use crate::layout::Layout;
use crate::memory::{Kind, Memory};
use crate::{element, lock};

pub struct Buffer {
    client: Arc<Client>,
    /// The id of one of this process's.
    pub device: usize,
    /// This outlives the contents.
    ty: TensorType,
    pub place: Place,
    state: Mutex<State>,
}

/// How and where an array lies.
#[derive(Clone)]
pub struct Place {
    pub layout: Layout,
    pub memory: Kind,
}

struct State {
    contents: Contents,
    /// A share for each view that the caller holds.
    pins: Vec<Tensor>,
}

enum Contents {
    /// Its bytes are in the order of the layout.
    Stored(Tensor),
    /// Or donated.
    Deleted,
    /// The run that was to compute it has been stopped.
    Interrupted,
}

impl Buffer {
    pub fn new(device: &Device, tensor: Tensor, place: Place) -> Box<Self> {
        Self::holding(device, tensor.ty().clone(), place, Contents::Stored(tensor))
    }

    pub fn interrupted(device: &Device, ty: TensorType, place: Place) -> Box<Self> {
        Self::holding(device, ty, place, Contents::Interrupted)
    }

    fn holding(device: &Device, ty: TensorType, place: Place, contents: Contents) -> Box<Self> {
        Box::new(Self {
            client: device.client().share(),
            device: device.id,
            ty,
            place,
            state: Mutex::new(State { contents, pins: Vec::new() }),
        })
    }

    pub fn stored(&self) -> Result<Tensor> {
        lock(&self.state).contents.tensor().cloned()
    }

    pub fn row_major(&self) -> Result<Tensor> {
        Layout::row_major(self.ty.shape.len()).arrange(self.stored()?, &self.place.layout)
    }
}

impl Contents {
    fn tensor(&self) -> Result<&Tensor> {
        match self {
            Self::Stored(tensor) => Ok(tensor),
            Self::Deleted => Err(Error::invalid("Buffer has been deleted or donated.")),
            Self::Interrupted => Err(Error::interrupted()),
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        delete(self);
    }
}

pub fn delete(buffer: &Buffer) {
    let contents = mem::replace(&mut lock(&buffer.state).contents, Contents::Deleted);
    // Keeping the memory for the next array takes a lock.
    match Busy::new() {
        Ok(_busy) => drop(contents),
        Err(_) => mem::forget(contents),
    }
}

pub fn is_deleted(buffer: &Buffer, is_deleted: Out<bool>) {
    is_deleted.set(matches!(lock(&buffer.state).contents, Contents::Deleted));
}

pub fn element_type(buffer: &Buffer, number: Out<i32>) -> Result<()> {
    number.set(element::number_of(buffer.ty.element)?);
    Ok(())
}

/// PJRT reads the sizes as `int64_t`, which they fit.
pub fn dimensions(buffer: &Buffer, sizes: Out<Array<usize>>) {
    const { assert!(size_of::<usize>() == size_of::<i64>()) };
    sizes.lend(&buffer.ty.shape);
}

pub fn dynamic_dimensions(_: Skip, axes: Out<Array<usize>>) {
    axes.lend(&[]);
}

pub fn size(buffer: &Buffer, bytes: Out<usize>) {
    bytes.set(buffer.ty.byte_len().expect("a tensor of this type was made"));
}

pub fn device(buffer: &Buffer, device: Out<*const Device>) {
    device.set(&*buffer.client.devices[buffer.device]);
}

pub fn memory(buffer: &Buffer, memory: Out<*const Memory>) {
    memory.set(&*buffer.client.devices[buffer.device].memories[buffer.place.memory.0]);
}

pub fn layout(buffer: &Buffer, layout: Out<Box<Layout>>) {
    layout.set(Box::new(buffer.place.layout.clone()));
}

pub fn ready_event(buffer: &Buffer, event: Out<event::Shared>) {
    event.set(match lock(&buffer.state).contents {
        Contents::Interrupted => Event::interrupted(),
        _ => Event::past(),
    });
}

pub fn copy_to_device(buffer: &Buffer, target: &Device, copied: Out<Box<Buffer>>) -> Result<()> {
    copy(buffer, target.memory(Kind::default())?, copied)
}

/// The original may borrow a host array that its owner goes on to change, so nothing is shared.
pub fn copy(buffer: &Buffer, target: &Memory, copied: Out<Box<Buffer>>) -> Result<()> {
    let _busy = Busy::new()?;
    let (original, mut copy) = (buffer.stored()?, Tensor::recycled(buffer.ty.clone())?);
    copy.bytes_mut().copy_from_slice(original.bytes());
    let place = Place { memory: target.kind, ..buffer.place.clone() };
    copied.set(Buffer::new(target.device(), copy, place));
    Ok(())
}

pub fn address(buffer: &Buffer, address: Out<*const u8>) -> Result<()> {
    let state = lock(&buffer.state);
    let tensor = state.pins.last().map_or_else(|| state.contents.tensor(), Ok)?;
    address.set(tensor.bytes().as_ptr());
    Ok(())
}

pub fn pin(buffer: &Buffer) -> Result<()> {
    let tensor = buffer.stored()?;
    lock(&buffer.state).pins.push(tensor);
    Ok(())
}

pub fn unpin(buffer: &Buffer) -> Result<()> {
    let pinned = lock(&buffer.state).pins.pop();
    pinned.map(drop).ok_or_else(|| Error::invalid("the buffer has no external reference"))
}
