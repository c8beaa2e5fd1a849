//! Errors, as PJRT's callers read them: through calls, or through a table in the error itself.

use std::ffi::c_void;
use std::ptr;

use crate::abi::{Array, Out, Skip};

pub type Result<T, E = Box<Error>> = std::result::Result<T, E>;

#[repr(C)]
pub struct Error {
    methods: &'static Methods,
    /// A [`Code`], or any other number that a handler of a custom call has given.
    pub code: i32,
    pub message: String,
}

#[derive(Clone, Copy)]
#[repr(i32)]
pub enum Code {
    Cancelled = 1,
    InvalidArgument = 3,
    NotFound = 5,
    ResourceExhausted = 8,
    FailedPrecondition = 9,
    Unimplemented = 12,
    Internal = 13,
}

// SAFETY: its table is a constant, whose only data pointer is null.
unsafe impl Sync for Methods {}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Box<Self> {
        Self::numbered(code as i32, message.into())
    }

    pub fn numbered(code: i32, message: String) -> Box<Self> {
        Box::new(Self { methods: &METHODS, code, message })
    }

    pub fn interrupted() -> Box<Self> {
        Self::new(Code::Cancelled, "the call that was to compute this array was interrupted")
    }

    pub fn invalid(message: impl Into<String>) -> Box<Self> {
        Self::new(Code::InvalidArgument, message)
    }
}

impl From<downhaul::Error> for Box<Error> {
    fn from(error: downhaul::Error) -> Self {
        // Advice about the command line's options is of no use in Python.
        let text = error.to_string();
        let lines: Vec<&str> = text.lines().filter(|line| !line.contains("`--engine")).collect();
        let code = match error.diagnostics().first().map(downhaul::Diagnostic::code) {
            Some("memory") => Code::ResourceExhausted,
            Some("custom-call") => Code::Internal,
            _ => Code::InvalidArgument,
        };
        Error::new(code, lines.join("\n"))
    }
}

impl From<downhaul::TensorError> for Box<Error> {
    fn from(error: downhaul::TensorError) -> Self {
        use downhaul::TensorError::{Alloc, TooLarge};
        match error {
            Alloc(_) | TooLarge(_) => Error::new(Code::ResourceExhausted, error.to_string()),
            _ => Error::invalid(error.to_string()),
        }
    }
}

pub fn message(error: &Error, message: Out<Array<u8>>) {
    message.lend(&error.message);
}

pub fn code(error: &Error, code: Out<i32>) {
    code.set(error.code);
}

/// Visits an error's payloads, and ours have none.
pub fn payloads(_error: Skip) {}

#[repr(C)]
struct Methods {
    struct_size: usize,
    instance_size: usize,
    extension_start: *const c_void,
    destroy: extern "C" fn(Option<Box<Error>>),
    message: unsafe extern "C" fn(&Error, *mut *const u8, *mut usize),
    code: extern "C" fn(&Error) -> i32,
    payloads: extern "C" fn(&Error, *const c_void, *mut c_void),
}

const METHODS: Methods = {
    extern "C" fn destroy(_: Option<Box<Error>>) {}
    unsafe extern "C" fn message(error: &Error, start: *mut *const u8, size: *mut usize) {
        // SAFETY: the caller gives two places for the results.
        unsafe { (*start, *size) = (error.message.as_ptr(), error.message.len()) }
    }
    extern "C" fn code(error: &Error) -> i32 {
        error.code
    }
    extern "C" fn payloads(_: &Error, _visitor: *const c_void, _: *mut c_void) {}
    Methods {
        struct_size: size_of::<Methods>(),
        instance_size: size_of::<Error>(),
        extension_start: ptr::null(),
        destroy,
        message,
        code,
        payloads,
    }
};
