//! The client. It has one device, so one object serves as both, and as the device's description too.

use std::ffi::c_void;
use std::sync::Arc;
use std::{array, ptr};

use crate::abi::{Array, Header, In, Keeper, Out, Skip};
use crate::compile::Programs;
use crate::error::{Code, Error, Result};
use crate::fork;
use crate::memory::{KINDS, Kind, Memory};
use crate::settings::Settings;

pub struct Client {
    /// The list of its devices.
    pub itself: [*const Client; 1],
    pub memories: [Box<Memory>; KINDS.len()],
    pub settings: Settings,
    pub programs: Programs,
}

// SAFETY: its pointers to itself are only read, and PJRT lets a memory's attachments be used and
// freed on any thread.
unsafe impl Send for Client {}
// SAFETY: as for `Send`.
unsafe impl Sync for Client {}

pub fn initialize_plugin(_: Skip<0>) {}

/// Tells the caller which versions of StableHLO it may send.
pub fn plugin_attributes(attributes: Out<Array<Attribute>>) {
    const NEWEST: [i64; 3] = {
        let [major, minor, patch] = downhaul::Module::STABLEHLO_VERSION;
        [major as i64, minor as i64, patch as i64]
    };
    const VERSIONS: &[Attribute] = &[
        Attribute::integers("stablehlo_current_version", &NEWEST),
        Attribute::integers("stablehlo_minimum_version", &[0, 9, 0]),
    ];
    attributes.lend(VERSIONS);
}

pub fn create(_options_and_store: Skip<6>, created: Out<*const Client>) -> Result<()> {
    let settings = Settings::from_environment()?;
    fork::watch();
    created.set(Arc::into_raw(Arc::new_cyclic(|client| Client {
        itself: [client.as_ptr()],
        settings,
        programs: Programs::default(),
        memories: array::from_fn(|kind| Memory::new(client.as_ptr(), Kind(kind))),
    })));
    Ok(())
}

pub fn destroy(In(client): In<*const Client>) {
    if !client.is_null() {
        // SAFETY: this is the count that `create` gave the caller.
        drop(unsafe { Arc::from_raw(client) });
    }
}

impl Client {
    /// A reference for a buffer or an executable, which may outlive the caller's own.
    pub fn share(&self) -> Arc<Self> {
        // SAFETY: every client lives in an `Arc`, which `self` shows to be alive.
        unsafe {
            Arc::increment_strong_count(self.itself[0]);
            Arc::from_raw(self.itself[0])
        }
    }
}

/// The name of the platform, and the kind of the device. JAX and its packages choose their lowering
/// rules and their handlers by it.
pub fn name(_: Skip, name: Out<Array<u8>>) {
    name.lend("cpu");
}

/// JAX's persistent cache tells builds and processors apart by this.
pub fn version(client: &Client, version: Out<Array<u8>>) {
    version.lend(&client.settings.version);
}

pub fn description(_: Skip, text: Out<Array<u8>>) {
    text.lend("DownhaulDevice(id=0)");
}

pub fn short_description(_: Skip, text: Out<Array<u8>>) {
    text.lend("downhaul:0");
}

pub fn memories(client: &Client, memories: Out<Array<Box<Memory>>>) {
    memories.lend(&client.memories);
}

pub fn default_memory(client: &Client, memory: Out<*const Memory>) {
    memory.set(&*client.memories[Kind::default().0]);
}

/// The number of the process, or of the device.
pub fn index(_: Skip, index: Out<i32>) {
    index.set(0);
}

pub fn yes(_: Skip, answer: Out<bool>) {
    answer.set(true);
}

pub fn itself(client: &Client, itself: Out<*const Client>) {
    itself.set(client.itself[0]);
}

pub fn list(client: &Client, list: Out<Array<*const Client>>) {
    list.lend(&client.itself);
}

pub fn look_up(client: &Client, In(id): In<i32>, device: Out<*const Client>) -> Result<()> {
    if id != 0 {
        return Err(Error::invalid(format!("downhaul has one device, so none has the id {id}")));
    }
    device.set(client.itself[0]);
    Ok(())
}

pub fn default_assignment(
    _client: Skip,
    In(replicas): In<i32>,
    In(partitions): In<i32>,
    In(room): In<usize>,
    In(assignment): In<*mut i32>,
) -> Result<()> {
    require_one_device(replicas as u64, partitions as u64)?;
    if room == 0 {
        return Err(Error::invalid("there is no room for the device assignment"));
    }
    // SAFETY: the caller's array has `room` elements.
    unsafe { assignment.write(0) };
    Ok(())
}

pub fn require_one_device(replicas: u64, partitions: u64) -> Result<()> {
    if replicas <= 1 && partitions <= 1 {
        return Ok(());
    }
    let wanted = format!("replicas: {replicas}, partitions: {partitions}");
    let message = format!("downhaul has one device, and the program needs several ({wanted})");
    Err(Error::new(Code::Unimplemented, message))
}

/// No program spans processes, so their health does not matter here.
pub fn note_other_processes(_: Skip) {}

/// Nothing is under way between calls, so there is nothing to track, which a null event says.
pub fn no_tracking_event(_device_and_description: Skip<3>, event: Out<*const c_void>) {
    event.set(ptr::null());
}

pub fn description_attributes(_: Skip, count: Out<usize>, attributes: Out<*const Attribute>) {
    count.set(0);
    attributes.set(ptr::dangling());
}

pub fn device_attributes(_: Skip, attributes: Out<Array<Attribute>>, keeper: Out<Keeper<()>>) {
    attributes.lend(&[]);
    keeper.set(Keeper::new(()));
}

/// A named value: a list of integers, or a float.
#[repr(C)]
pub struct Attribute {
    header: Header,
    name: Array<u8>,
    kind: i32,
    value: Value,
    count: usize,
}

#[repr(C)]
union Value {
    integers: *const i64,
    float: f32,
}

// SAFETY: it points only to constants.
unsafe impl Send for Attribute {}
// SAFETY: as for `Send`.
unsafe impl Sync for Attribute {}

impl Attribute {
    const fn integers(name: &'static str, values: &'static [i64]) -> Self {
        const INT64_LIST: i32 = 2;
        Self::new(name, INT64_LIST, Value { integers: values.as_ptr() }, values.len())
    }

    pub fn float(name: &'static str, float: f32) -> Self {
        const FLOAT: i32 = 3;
        Self::new(name, FLOAT, Value { float }, 1)
    }

    const fn new(name: &'static str, kind: i32, value: Value, count: usize) -> Self {
        Self { header: Header::of::<Self>(), name: Array::of(name.as_bytes()), kind, value, count }
    }
}
