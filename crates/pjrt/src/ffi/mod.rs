//! XLA's foreign function interface, through which packages give JAX their compiled code.
//!
//! [`frame`] is what a handler is given, and [`api`] is what it may call in return.

mod api;
mod frame;

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Mutex, OnceLock};

use downhaul::xla::Attribute;

use self::api::{Context, States};
use self::frame::{Attributes, Buffers, Frame, Stage};
use crate::error::{Code, Error, Result};
use crate::host::Slots;
use crate::lock;

type Handler = unsafe extern "C" fn(*mut Frame) -> Option<Box<Error>>;
/// Takes the result or a list of them, a list of the operands, and a status to set on failure.
type UntypedHandler = unsafe extern "C" fn(*mut c_void, *const *mut u8, *mut c_void);
type Deleter = unsafe extern "C" fn(*mut c_void);

/// The addresses of a target's functions.
#[derive(Clone, Copy)]
pub enum Target {
    /// The first, if there is one, makes the state of a call before its first run.
    Typed { instantiate: Option<usize>, execute: usize },
    /// The older convention, which has no types and no attributes.
    Untyped(usize),
}

static TARGETS: Mutex<BTreeMap<String, Target>> = Mutex::new(BTreeMap::new());
/// By the number of a type of state.
static DELETERS: Mutex<BTreeMap<i64, Deleter>> = Mutex::new(BTreeMap::new());

/// # Safety
/// The functions must follow their convention, and stay loaded.
pub unsafe fn register_target(name: String, target: Target) {
    lock(&TARGETS).insert(name, target);
}

/// # Safety
/// These must point to an `XLA_FFI_TypeId` that has been assigned, and to its `XLA_FFI_TypeInfo`.
pub unsafe fn register_type(id: *const c_void, info: *const c_void) {
    // SAFETY: guaranteed by the caller.
    unsafe { api::note_type(*id.cast(), info.cast()) }
}

pub(crate) fn is_registered(name: &str) -> bool {
    lock(&TARGETS).contains_key(name)
}

/// A target, with the attributes and the state of one call of it.
pub(crate) struct Bound {
    target: Target,
    attributes: Attributes,
    states: States,
    instantiated: OnceLock<Result<()>>,
}

impl Bound {
    pub fn new(name: &str, attributes: Vec<(String, Attribute)>) -> Result<Self> {
        let missing =
            || Error::new(Code::NotFound, format!("no handler is registered for @{name}"));
        let (target, attributes) =
            (*lock(&TARGETS).get(name).ok_or_else(missing)?, Attributes::new(attributes)?);
        Ok(Self { target, attributes, states: States::default(), instantiated: OnceLock::new() })
    }

    pub fn call(&self, [operands, results]: &Slots<'_>, run: i64, threads: usize) -> Result<()> {
        let buffers = [Buffers::new(operands)?, Buffers::new(results)?];
        let invoke = |address: usize, stage| {
            let context = Context::new(&self.states, run, threads);
            let mut frame = Frame::new(&context, stage, &buffers, &self.attributes);
            // SAFETY: the address was registered as a handler's, and the frame describes live memory.
            let failure = unsafe { std::mem::transmute::<usize, Handler>(address)(&raw mut frame) };
            context.finish(failure.map_or(Ok(frame.future), Err))
        };
        match self.target {
            Target::Typed { instantiate, execute } => {
                let made = self.instantiated.get_or_init(|| {
                    instantiate.map_or(Ok(()), |first| invoke(first, Stage::Instantiate))
                });
                made.as_ref()
                    .map_err(|error| Error::numbered(error.code, error.message.clone()))?;
                invoke(execute, Stage::Execute)
            }
            // SAFETY: the address was registered as such a handler's.
            Target::Untyped(address) => unsafe {
                call_untyped(std::mem::transmute::<usize, UntypedHandler>(address), &buffers)
            },
        }
    }
}

/// # Safety
/// The handler must expect these buffers.
unsafe fn call_untyped(handler: UntypedHandler, buffers: &[Buffers; 2]) -> Result<()> {
    let [operands, mut results] = buffers.each_ref().map(Buffers::addresses);
    let out = if let [only] = results[..] { only.cast() } else { results.as_mut_ptr().cast() };
    // This is C++'s `optional<string>`, which is empty as zeros but has no layout that could be read.
    let mut status = [0usize; 8];
    // SAFETY: guaranteed by the caller.
    unsafe { handler(out, operands.as_ptr(), status.as_mut_ptr().cast()) };
    if status == [0; 8] {
        Ok(())
    } else {
        Err(Error::new(Code::Internal, "the handler has set its status to failure"))
    }
}
