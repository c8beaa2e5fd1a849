//! The client. It has one device with one memory, so one object serves as all three, and as the
//! device's description too.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, Mutex};

use crate::abi::{Array, Header, In, Keeper, Out, Skip};
use crate::compile::Programs;
use crate::error::{Code, Error, Result};
use crate::lock;
use crate::settings::Settings;

pub const MEMORY_KIND: &str = "device";

#[repr(C)]
pub struct Client {
    /// PJRT expects a memory to begin with this.
    methods: &'static MemoryMethods,
    /// The list of its devices, and of its memories.
    pub itself: [*const Client; 1],
    pub settings: Settings,
    pub programs: Programs,
    attachments: Mutex<Vec<Attachment>>,
}

// SAFETY: `itself` is only handed out, and PJRT lets attachments be used and freed on any thread.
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
    created.set(Arc::into_raw(Arc::new_cyclic(|client| Client {
        methods: &MEMORY_METHODS,
        itself: [client.as_ptr()],
        settings,
        programs: Programs::default(),
        attachments: Mutex::default(),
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

pub fn name(_: Skip, name: Out<Array<u8>>) {
    name.lend("downhaul");
}

pub fn version(_: Skip, version: Out<Array<u8>>) {
    version.lend(concat!("downhaul ", env!("CARGO_PKG_VERSION")));
}

pub fn description(_: Skip, text: Out<Array<u8>>) {
    text.lend("DownhaulDevice(id=0)");
}

pub fn short_description(_: Skip, text: Out<Array<u8>>) {
    text.lend("downhaul:0");
}

pub fn memory_kind(_: Skip, kind: Out<Array<u8>>) {
    kind.lend(MEMORY_KIND);
}

pub fn memory_description(_: Skip, text: Out<Array<u8>>) {
    text.lend("DownhaulMemory(id=0)");
}

/// The number of the process, the device, the memory or its kind.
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

/// A named value that is a list of integers.
#[repr(C)]
pub struct Attribute {
    header: Header,
    name: Array<u8>,
    kind: i32,
    values: Array<i64>,
}

impl Attribute {
    const fn integers(name: &'static str, values: &'static [i64]) -> Self {
        const INT64_LIST: i32 = 2;
        let (name, values) = (Array::of(name.as_bytes()), Array::of(values));
        Self { header: Header::of::<Self>(), name, kind: INT64_LIST, values }
    }
}

type Destructor = Option<unsafe extern "C" fn(*mut c_void)>;

/// Data that the caller has attached to the memory.
struct Attachment {
    key: *const c_void,
    data: *mut c_void,
    destructor: Destructor,
}

impl Drop for Attachment {
    fn drop(&mut self) {
        if let Some(destructor) = self.destructor {
            // SAFETY: the caller gave the two together, and nothing uses the data any more.
            unsafe { destructor(self.data) }
        }
    }
}

#[repr(C)]
struct MemoryMethods {
    header: Header,
    instance_size: usize,
    attached: extern "C" fn(&Client, *const c_void) -> *mut c_void,
    attach: extern "C" fn(&Client, *const c_void, *mut c_void, Destructor),
}

const MEMORY_METHODS: MemoryMethods = {
    extern "C" fn attached(client: &Client, key: *const c_void) -> *mut c_void {
        let attachments = lock(&client.attachments);
        attachments
            .iter()
            .find(|attachment| attachment.key == key)
            .map_or(ptr::null_mut(), |attachment| attachment.data)
    }
    extern "C" fn attach(client: &Client, key: *const c_void, data: *mut c_void, free: Destructor) {
        let mut attachments = lock(&client.attachments);
        attachments.retain(|attachment| attachment.key != key);
        attachments.push(Attachment { key, data, destructor: free });
    }
    let header = Header::of::<MemoryMethods>();
    MemoryMethods { header, instance_size: size_of::<Client>(), attached, attach }
};
