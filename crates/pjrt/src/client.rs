//! The client, which knows the devices of every process.

use std::ffi::OsString;
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::sync::Arc;
use std::{ptr, slice};

use downhaul::xla::MAX_DEVICES;

use crate::abi::{Array, In, Out, Skip};
use crate::attribute::{Attribute, Given};
use crate::compile::Programs;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::fork;
use crate::memory::Memory;
use crate::mpi::{Address, Mpi};
use crate::settings::Settings;

pub struct Client {
    /// By their ids, which count through the processes in order.
    #[expect(clippy::vec_box, reason = "PJRT wants an array of pointers")]
    pub devices: Vec<Box<Device>>,
    own_devices: Vec<*const Device>,
    own_memories: Vec<*const Memory>,
    process: usize,
    /// If there are other processes.
    pub mpi: Option<&'static Mpi>,
    pub settings: Settings,
    pub programs: Programs,
}

// SAFETY: its pointers to its own parts are only read, and PJRT lets a memory's attachments be used
// and freed on any thread.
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

pub fn create(options: &[Attribute], _store: Skip<4>, created: Out<*const Client>) -> Result<()> {
    let settings = Settings::from_environment()?;
    let (mut count, mut process, mut processes, mut library) = (1, 0, 1, OsString::new());
    // SAFETY: the caller has made them.
    for (name, value) in options.iter().map(|option| unsafe { option.read() }) {
        match (&*name, value) {
            ("num_devices", Given::Integer(given)) => count = given as usize,
            ("node_id", Given::Integer(given)) => process = given as usize,
            ("num_nodes", Given::Integer(given)) => processes = given as usize,
            ("mpi_library", Given::Text(path)) => library = OsString::from_vec(path),
            _ => {}
        }
    }
    if !(1..=MAX_DEVICES).contains(&count) {
        return Err(Error::invalid(format!(
            "a process has 1 to {MAX_DEVICES} devices, not {}",
            count as i64
        )));
    }
    let mpi = (processes > 1).then(|| Mpi::start(&library)).transpose()?;
    let homes = match mpi {
        Some(mpi) => mpi.survey(process, processes, count)?,
        None => (0..count).map(|seat| (process, Address { rank: 0, seat })).collect(),
    };
    fork::watch();
    created.set(Arc::into_raw(Arc::new_cyclic(|client| {
        let device = |(id, (home, address))| {
            Device::new(client.as_ptr(), id, home, address, home == process)
        };
        let devices = Vec::from_iter(homes.into_iter().enumerate().map(device));
        let own = || devices.iter().filter(|device| device.is_own());
        Client {
            own_devices: own().map(|device| ptr::from_ref(&**device)).collect(),
            own_memories: own()
                .flat_map(|device| &device.memories)
                .map(|memory| &raw const **memory)
                .collect(),
            devices,
            process,
            mpi,
            settings,
            programs: Programs::default(),
        }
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
        let itself = self.devices[0].client;
        // SAFETY: every client lives in an `Arc`, which `self` shows to be alive.
        unsafe {
            Arc::increment_strong_count(itself);
            Arc::from_raw(itself)
        }
    }

    pub fn device(&self, id: i64) -> Result<&Device> {
        let found = usize::try_from(id).ok().and_then(|id| self.devices.get(id));
        let absent =
            || format!("there are {} devices, so none has the id {id}", self.devices.len());
        found.map(Box::as_ref).ok_or_else(|| Error::invalid(absent()))
    }

    /// This process's own devices, if they are enough.
    pub fn default_ids(&self, count: usize) -> Result<Range<usize>> {
        let first = if count <= self.own_devices.len() { self.first_device().id } else { 0 };
        self.device(first as i64 + count.min(i32::MAX as usize) as i64 - 1)?;
        Ok(first..first + count)
    }

    /// Where an array goes if nothing says.
    pub fn first_device(&self) -> &Device {
        // SAFETY: the client owns its devices.
        unsafe { &*self.own_devices[0] }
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

pub fn process(client: &Client, index: Out<i32>) {
    index.set(client.process as i32);
}

pub fn devices(client: &Client, list: Out<Array<Box<Device>>>) {
    list.lend(&client.devices);
}

pub fn own_devices(client: &Client, list: Out<Array<*const Device>>) {
    list.lend(&client.own_devices);
}

pub fn memories(client: &Client, memories: Out<Array<*const Memory>>) {
    memories.lend(&client.own_memories);
}

pub fn yes(_: Skip, answer: Out<bool>) {
    answer.set(true);
}

pub fn look_up(client: &Client, In(id): In<i32>, device: Out<*const Device>) -> Result<()> {
    device.set(client.device(id.into())?);
    Ok(())
}

pub fn look_up_own(client: &Client, In(seat): In<i32>, device: Out<*const Device>) -> Result<()> {
    let found = client.own_devices.get(seat as usize);
    device.set(*found.ok_or_else(|| Error::invalid(format!("this process has no device {seat}")))?);
    Ok(())
}

pub fn default_assignment(
    client: &Client,
    In(replicas): In<i32>,
    In(partitions): In<i32>,
    In(room): In<usize>,
    In(assignment): In<*mut i32>,
) -> Result<()> {
    let ids = client.default_ids((replicas as usize).saturating_mul(partitions as usize))?;
    if room < ids.len() {
        return Err(Error::invalid("there is no room for the device assignment"));
    }
    // SAFETY: the caller's array has `room` elements.
    let assignment = unsafe { slice::from_raw_parts_mut(assignment, ids.len()) };
    assignment.iter_mut().zip(ids).for_each(|(slot, id)| *slot = id as i32);
    Ok(())
}

/// MPI and its launcher see to a process that fails.
pub fn note_other_processes(_: Skip) {}
