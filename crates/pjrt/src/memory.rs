//! The kinds of memory that JAX can place an array in. All are the host's, and differ only in name.

use std::ffi::c_void;
use std::ptr;
use std::sync::Mutex;

use crate::abi::{Array, Header, Out};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::lock;

/// The first is the default.
pub const KINDS: [&str; 3] = ["device", "pinned_host", "unpinned_host"];

/// A position in [`KINDS`].
#[derive(Clone, Copy, Default)]
pub struct Kind(pub usize);

#[repr(C)]
pub struct Memory {
    /// PJRT expects a memory to begin with this.
    methods: &'static Methods,
    pub kind: Kind,
    id: usize,
    devices: [*const Device; 1],
    description: String,
    attachments: Mutex<Vec<Attachment>>,
}

impl Kind {
    pub fn named(name: &str) -> Result<Self> {
        let position = KINDS.iter().position(|&kind| kind == name);
        position
            .map(Self)
            .ok_or_else(|| Error::invalid(format!("there is no memory of kind {name:?}")))
    }

    pub fn is_of_the_host(self) -> bool {
        self.0 > 0
    }

    pub fn name(self) -> &'static str {
        KINDS[self.0]
    }
}

impl Memory {
    pub fn new(device: &Device, kind: Kind) -> Box<Self> {
        let id = device.id * KINDS.len() + kind.0;
        let description = format!("DownhaulMemory(id={id}, kind={})", kind.name());
        Box::new(Self {
            methods: &METHODS,
            kind,
            id,
            devices: [device],
            description,
            attachments: Mutex::default(),
        })
    }

    pub fn device(&self) -> &Device {
        // SAFETY: a device owns its memories.
        unsafe { &*self.devices[0] }
    }
}

pub fn id(memory: &Memory, id: Out<i32>) {
    id.set(memory.id as i32);
}

pub fn kind_id(memory: &Memory, index: Out<i32>) {
    index.set(memory.kind.0 as i32);
}

pub fn kind(memory: &Memory, kind: Out<Array<u8>>) {
    kind.lend(memory.kind.name());
}

pub fn description(memory: &Memory, text: Out<Array<u8>>) {
    text.lend(&memory.description);
}

pub fn devices(memory: &Memory, devices: Out<Array<*const Device>>) {
    devices.lend(&memory.devices);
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
struct Methods {
    header: Header,
    instance_size: usize,
    attached: extern "C" fn(&Memory, *const c_void) -> *mut c_void,
    attach: extern "C" fn(&Memory, *const c_void, *mut c_void, Destructor),
}

const METHODS: Methods = {
    extern "C" fn attached(memory: &Memory, key: *const c_void) -> *mut c_void {
        let attachments = lock(&memory.attachments);
        attachments
            .iter()
            .find(|attachment| attachment.key == key)
            .map_or(ptr::null_mut(), |attachment| attachment.data)
    }
    extern "C" fn attach(memory: &Memory, key: *const c_void, data: *mut c_void, free: Destructor) {
        let mut attachments = lock(&memory.attachments);
        attachments.retain(|attachment| attachment.key != key);
        attachments.push(Attachment { key, data, destructor: free });
    }
    let header = Header::of::<Methods>();
    Methods { header, instance_size: size_of::<Memory>(), attached, attach }
};
