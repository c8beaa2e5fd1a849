//! A call's operands, results and attributes, laid out as `xla/ffi/api/c_api.h` has them.

use std::any::Any;
use std::ffi::c_void;
use std::{mem, ptr};

use downhaul::xla::Attribute;
use downhaul::{Tensor, TensorType};

use super::api::{API, Api, Context, Future};
use crate::abi::{Array, Header};
use crate::element::number_for_handlers;
use crate::error::Result;

#[derive(Clone, Copy)]
#[repr(i32)]
pub enum Stage {
    Instantiate = 0,
    Execute = 3,
}

#[repr(C)]
pub struct Frame {
    header: Header,
    api: &'static Api,
    context: *const c_void,
    stage: Stage,
    buffers: [BufferList; 2],
    attributes: AttributeList,
    /// Set by a handler that goes on after it has returned.
    pub future: Option<Box<Future>>,
}

impl Frame {
    pub fn new(
        context: &Context<'_>,
        stage: Stage,
        buffers: &[Buffers; 2],
        attributes: &Attributes,
    ) -> Self {
        Self {
            header: Header::sized(mem::offset_of!(Self, future)),
            api: &API,
            context: ptr::from_ref(context).cast(),
            stage,
            buffers: buffers.each_ref().map(Buffers::list),
            attributes: attributes.list(),
            future: None,
        }
    }
}

#[repr(C)]
struct BufferList {
    header: Header,
    count: usize,
    kinds: *const i32,
    buffers: *const Box<Buffer>,
}

#[repr(C)]
struct Buffer {
    header: Header,
    element: i32,
    data: *mut u8,
    rank: usize,
    shape: *const usize,
}

/// The operands, or the results.
pub struct Buffers {
    kinds: Vec<i32>,
    #[expect(clippy::vec_box, reason = "a handler takes a list of pointers")]
    buffers: Vec<Box<Buffer>>,
}

impl Buffers {
    pub fn new(slots: &[Option<(&TensorType, *mut u8)>]) -> Result<Self> {
        const BUFFER: i32 = 1;
        const TOKEN: i32 = 17;
        let buffers = slots.iter().map(|&slot| {
            let (element, data, shape) = match slot {
                Some((ty, data)) => (number_for_handlers(ty.element)?, data, &ty.shape[..]),
                None => (TOKEN, ptr::null_mut(), &[][..]),
            };
            Ok(Box::new(Buffer {
                header: Header::of::<Buffer>(),
                element,
                data,
                rank: shape.len(),
                shape: shape.as_ptr(),
            }))
        });
        Ok(Self { kinds: vec![BUFFER; slots.len()], buffers: buffers.collect::<Result<_>>()? })
    }

    pub fn addresses(&self) -> Vec<*mut u8> {
        self.buffers.iter().map(|buffer| buffer.data).collect()
    }

    fn list(&self) -> BufferList {
        let Self { kinds, buffers } = self;
        BufferList {
            header: Header::of::<BufferList>(),
            count: kinds.len(),
            kinds: kinds.as_ptr(),
            buffers: buffers.as_ptr(),
        }
    }
}

#[repr(C)]
pub struct AttributeList {
    header: Header,
    count: usize,
    kinds: *const i32,
    names: *const *const c_void,
    values: *const *const c_void,
}

#[repr(C)]
struct Scalar(i32, *const u8);

/// The type, the count and the data.
#[repr(C)]
struct Numbers(i32, usize, *const u8);

#[derive(Default)]
pub struct Attributes {
    kinds: Vec<i32>,
    names: Vec<*const c_void>,
    values: Vec<*const c_void>,
    /// All that those point to.
    kept: Vec<Box<dyn Any>>,
}

// SAFETY: nothing in it changes once it is made.
unsafe impl Send for Attributes {}
// SAFETY: as for `Send`.
unsafe impl Sync for Attributes {}

impl Attributes {
    pub fn new(entries: Vec<(String, Attribute)>) -> Result<Self> {
        const ARRAY: i32 = 1;
        const DICTIONARY: i32 = 2;
        const SCALAR: i32 = 3;
        const STRING: i32 = 4;
        let (mut all, element) =
            (Self::default(), |of: &Tensor| number_for_handlers(of.element_type()));
        for (name, attribute) in entries {
            let (kind, value) = match attribute {
                Attribute::Scalar(x) => {
                    (SCALAR, all.keep(Scalar(element(&x)?, x.bytes().as_ptr()), x))
                }
                Attribute::Array(x) => {
                    let count = x.shape().iter().product();
                    (ARRAY, all.keep(Numbers(element(&x)?, count, x.bytes().as_ptr()), x))
                }
                Attribute::String(text) => (STRING, all.keep(Array::of(&text), text)),
                Attribute::Dictionary(entries) => {
                    let inner = Self::new(entries)?;
                    (DICTIONARY, all.keep(inner.list(), inner))
                }
            };
            let name = all.keep(Array::of(name.as_bytes()), name);
            all.kinds.push(kind);
            all.names.push(name);
            all.values.push(value);
        }
        Ok(all)
    }

    /// The address of `view`, which points into the heap memory of `owner`.
    fn keep(&mut self, view: impl Any, owner: impl Any) -> *const c_void {
        self.kept.extend([Box::new(owner) as Box<dyn Any>, Box::new(view)]);
        ptr::from_ref(&*self.kept[self.kept.len() - 1]).cast()
    }

    pub fn list(&self) -> AttributeList {
        AttributeList {
            header: Header::of::<AttributeList>(),
            count: self.kinds.len(),
            kinds: self.kinds.as_ptr(),
            names: self.names.as_ptr(),
            values: self.values.as_ptr(),
        }
    }
}
