//! The kinds of memory that JAX can place an array in. All are the host's, and differ only in name.

use std::ffi::c_void;
use std::ptr;
use std::sync::Mutex;

use crate::abi::{Array, Header, Out};
use crate::client::Client;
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
    devices: [*const Client; 1],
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
    pub fn new(client: *const Client, kind: Kind) -> Box<Self> {
        let description = format!("DownhaulMemory(id={}, kind={})", kind.0, kind.name());
        Box::new(Self {
            methods: &METHODS,
            kind,
            devices: [client],
            description,
            attachments: Mutex::default(),
        })
    }

    pub fn client(&self) -> &Client {
        // SAFETY: the client owns its memories.
        unsafe { &*self.devices[0] }
    }
}

/// The number of the memory, or of its kind.
pub fn index(memory: &Memory, index: Out<i32>) {
    index.set(memory.kind.0 as i32);
}

pub fn kind(memory: &Memory, kind: Out<Array<u8>>) {
    kind.lend(memory.kind.name());
}

pub fn description(memory: &Memory, text: Out<Array<u8>>) {
    text.lend(&memory.description);
}

pub fn devices(memory: &Memory, devices: Out<Array<*const Client>>) {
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
