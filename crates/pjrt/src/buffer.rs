//! Buffers: tensors that the caller can delete, donate or view in place.
//!
//! A tensor's memory is written again only when nothing else shares it. Runs and views each hold a
//! share, so deleting a buffer under them is harmless.

use std::sync::{Arc, Mutex};

use downhaul::{Tensor, TensorType};

use crate::abi::{Array, Out, Skip};
use crate::client::Client;
use crate::error::{Error, Result};
use crate::event::{self, Event};
use crate::{element, lock};

pub struct Buffer {
    client: Arc<Client>,
    /// This outlives the contents.
    ty: TensorType,
    state: Mutex<State>,
}

struct State {
    /// `None` once the buffer is deleted or donated.
    contents: Option<Tensor>,
    /// A share for each view that the caller holds.
    pins: Vec<Tensor>,
}

impl Buffer {
    pub fn new(client: Arc<Client>, tensor: Tensor) -> Box<Self> {
        let ty = tensor.ty().clone();
        let state = Mutex::new(State { contents: Some(tensor), pins: Vec::new() });
        Box::new(Self { client, ty, state })
    }

    pub fn tensor(&self) -> Result<Tensor> {
        lock(&self.state).contents.clone().ok_or_else(deleted)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        delete(self);
    }
}

fn deleted() -> Box<Error> {
    Error::invalid("Buffer has been deleted or donated.")
}

pub fn delete(buffer: &Buffer) {
    let contents = lock(&buffer.state).contents.take();
    drop(contents);
}

pub fn is_deleted(buffer: &Buffer, is_deleted: Out<bool>) {
    is_deleted.set(lock(&buffer.state).contents.is_none());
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

pub fn device(buffer: &Buffer, device: Out<*const Client>) {
    device.set(buffer.client.itself[0]);
}

pub fn ready_event(_: Skip, event: Out<event::Shared>) {
    event.set(Event::past());
}

/// The original may borrow a host array that its owner goes on to change, so nothing is shared.
pub fn copy(buffer: &Buffer, target: &Client, copied: Out<Box<Buffer>>) -> Result<()> {
    let (original, mut copy) = (buffer.tensor()?, Tensor::recycled(buffer.ty.clone())?);
    copy.bytes_mut().copy_from_slice(original.bytes());
    copied.set(Buffer::new(target.share(), copy));
    Ok(())
}

pub fn address(buffer: &Buffer, address: Out<*const u8>) -> Result<()> {
    let state = lock(&buffer.state);
    let tensor = state.contents.as_ref().or(state.pins.last()).ok_or_else(deleted)?;
    address.set(tensor.bytes().as_ptr());
    Ok(())
}

pub fn pin(buffer: &Buffer) -> Result<()> {
    let tensor = buffer.tensor()?;
    lock(&buffer.state).pins.push(tensor);
    Ok(())
}

pub fn unpin(buffer: &Buffer) -> Result<()> {
    let pinned = lock(&buffer.state).pins.pop();
    pinned.map(drop).ok_or_else(|| Error::invalid("the buffer has no external reference"))
}
