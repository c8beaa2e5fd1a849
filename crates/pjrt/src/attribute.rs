//! Named values, in which the caller and the plugin tell each other of their settings.

use std::slice;

use crate::abi::{Array, Header};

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
    integer: i64,
    text: *const u8,
}

// SAFETY: one of ours points only to constants.
unsafe impl Send for Attribute {}
// SAFETY: as for `Send`.
unsafe impl Sync for Attribute {}

impl Attribute {
    pub const fn integers(name: &'static str, values: &'static [i64]) -> Self {
        const INT64_LIST: i32 = 2;
        Self::new(name, INT64_LIST, Value { integers: values.as_ptr() }, values.len())
    }

    pub fn float(name: &'static str, float: f32) -> Self {
        const FLOAT: i32 = 3;
        Self::new(name, FLOAT, Value { float }, 1)
    }

    /// # Safety
    /// It must be as PJRT specifies.
    pub unsafe fn read(&self) -> (String, Given) {
        const STRING: i32 = 0;
        const INT64: i32 = 1;
        // SAFETY: the kind says which field is set.
        unsafe {
            let value = match self.kind {
                STRING if self.count > 0 => {
                    Given::Text(slice::from_raw_parts(self.value.text, self.count).into())
                }
                INT64 => Given::Integer(self.value.integer),
                _ => Given::Other,
            };
            (String::from_utf8_lossy(&self.name.to_vec()).into(), value)
        }
    }

    const fn new(name: &'static str, kind: i32, value: Value, count: usize) -> Self {
        Self { header: Header::of::<Self>(), name: Array::of(name.as_bytes()), kind, value, count }
    }
}

/// The value of one of the caller's.
pub enum Given {
    Integer(i64),
    Text(Vec<u8>),
    Other,
}
