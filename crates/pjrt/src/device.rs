//! Devices. One object serves as a device and as its description.

use std::ffi::c_void;
use std::ptr;

use crate::abi::{Array, Keeper, Out, Skip};
use crate::attribute::Attribute;
use crate::client::Client;
use crate::error::{Error, Result};
use crate::memory::{KINDS, Kind, Memory};
use crate::mpi::Address;

pub struct Device {
    pub client: *const Client,
    pub id: usize,
    process: usize,
    pub address: Address,
    /// One of each kind, if it is this process's.
    #[expect(clippy::vec_box, reason = "PJRT wants an array of pointers")]
    pub memories: Vec<Box<Memory>>,
    description: String,
    short_description: String,
}

impl Device {
    pub fn new(
        client: *const Client,
        id: usize,
        process: usize,
        address: Address,
        is_own: bool,
    ) -> Box<Self> {
        let (description, short_description) =
            (format!("DownhaulDevice(id={id})"), format!("downhaul:{id}"));
        let memories = Vec::new();
        let mut device = Box::new(Self {
            client,
            id,
            process,
            address,
            memories,
            description,
            short_description,
        });
        let kinds = (0..KINDS.len()).filter(|_| is_own);
        device.memories = kinds.map(|kind| Memory::new(&device, Kind(kind))).collect();
        device
    }

    pub fn client(&self) -> &Client {
        // SAFETY: the client owns its devices.
        unsafe { &*self.client }
    }

    pub fn is_own(&self) -> bool {
        !self.memories.is_empty()
    }

    pub fn memory(&self, kind: Kind) -> Result<&Memory> {
        let absent = || Error::invalid(format!("device {} belongs to another process", self.id));
        self.memories.get(kind.0).map(Box::as_ref).ok_or_else(absent)
    }
}

pub fn itself(device: &Device, itself: Out<*const Device>) {
    itself.set(device);
}

pub fn id(device: &Device, id: Out<i32>) {
    id.set(device.id as i32);
}

pub fn process(device: &Device, index: Out<i32>) {
    index.set(device.process as i32);
}

pub fn is_own(device: &Device, answer: Out<bool>) {
    answer.set(device.is_own());
}

/// Among this process's.
pub fn seat(device: &Device, seat: Out<i32>) {
    seat.set(if device.is_own() { device.address.seat as i32 } else { -1 });
}

pub fn description(device: &Device, text: Out<Array<u8>>) {
    text.lend(&device.description);
}

pub fn short_description(device: &Device, text: Out<Array<u8>>) {
    text.lend(&device.short_description);
}

pub fn memories(device: &Device, memories: Out<Array<Box<Memory>>>) {
    memories.lend(&device.memories);
}

pub fn default_memory(device: &Device, memory: Out<*const Memory>) -> Result<()> {
    memory.set(device.memory(Kind::default())?);
    Ok(())
}

/// Nothing is under way between calls, so there is nothing to track, which a null event says.
pub fn no_tracking_event(_device_and_description: Skip<3>, event: Out<*const c_void>) {
    event.set(ptr::null());
}

pub fn description_attributes(_: Skip, count: Out<usize>, attributes: Out<*const Attribute>) {
    count.set(0);
    attributes.set(ptr::dangling());
}

pub fn attributes(_: Skip, attributes: Out<Array<Attribute>>, keeper: Out<Keeper<()>>) {
    attributes.lend(&[]);
    keeper.set(Keeper::new(()));
}
