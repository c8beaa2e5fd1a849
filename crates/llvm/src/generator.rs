//! One code generator, used by one thread at a time: LLVM IR text goes in, and an object or assembly out.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::{CString, c_int};
use std::ptr::null_mut;
use std::slice;
use std::sync::OnceLock;

use downhaul_target::Target;

use crate::api::{Api, Ref};
use crate::target::{Backend, Processor};
use crate::{Error, fatal};

pub struct Generator {
    api: &'static Api,
    raw: Ref,
    pub target: Target,
    pub effort: Effort,
    pub processor: Processor,
}

// SAFETY: LLVM ties a target machine to no thread; it only must not be used by two at once.
unsafe impl Send for Generator {}

/// The numbers are those of `LLVMCodeGenOptLevel`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effort {
    /// FastISel and the fast register allocator.
    Least = 0,
    Full = 1,
}

/// The numbers are those of `LLVMCodeGenFileType`.
#[derive(Clone, Copy)]
pub enum Output {
    Assembly = 0,
    Object = 1,
}

const POSITION_INDEPENDENT: c_int = 2;
const SMALL_CODE_MODEL: c_int = 3;
const RETURN_STATUS: c_int = 2;
const SEVERITY_ERROR: c_int = 0;

impl Generator {
    pub fn new(api: &'static Api, target: Target, effort: Effort) -> Result<Self, Error> {
        let refused = |message| Error::Refused { step: "generate code for the target", message };
        let backend = Backend::of(&target);
        api.enable(backend).map_err(refused)?;
        let processor = if target.is_host { host(api, &target) } else { Processor::any(&target) };
        let [triple, cpu, features] = [backend.triple, &processor.cpu, &processor.features]
            .map(|text| CString::new(text).unwrap_or_default());
        let (mut found, mut message) = (null_mut(), null_mut());
        // SAFETY: the strings outlive the calls, and `found` is used only if the search succeeded.
        let raw = unsafe {
            if (api.find_target)(triple.as_ptr(), &mut found, &mut message) != 0 {
                return Err(refused(api.take(message)));
            }
            (api.create_machine)(
                found,
                triple.as_ptr(),
                cpu.as_ptr(),
                features.as_ptr(),
                effort as c_int,
                POSITION_INDEPENDENT,
                SMALL_CODE_MODEL,
            )
        };
        match raw.is_null() {
            true => Err(refused(format!("it has no machine for {}", backend.triple))),
            false => Ok(Self { api, raw, target, effort, processor }),
        }
    }

    pub fn data_layout(&self) -> String {
        // SAFETY: the machine is alive, and the layout is not used after it is disposed of.
        unsafe {
            let layout = (self.api.create_layout)(self.raw);
            let text = self.api.take((self.api.layout_text)(layout));
            (self.api.dispose_layout)(layout);
            text
        }
    }

    /// Runs LLVM's parser and verifier.
    pub fn verify(&self, text: String) -> Result<(), Error> {
        let api = self.api;
        fatal::survive(move || Parsed::new(api, text)?.verify())
    }

    /// The generator comes back only on success, since an error may leave it in any state.
    pub fn compile(self, text: String, output: Output) -> Result<(Self, Vec<u8>), Error> {
        fatal::survive(move || self.emit(text, output).map(|bytes| (self, bytes)))
    }

    fn emit(&self, text: String, output: Output) -> Result<Vec<u8>, Error> {
        let (api, parsed) = (self.api, Parsed::new(self.api, text)?);
        // The dialect's constraints cover all of this, and tests check that they do.
        if cfg!(debug_assertions) {
            parsed.verify()?;
        }
        let refused = |message| Error::Refused { step: "generate code", message };
        let (mut message, mut buffer) = (null_mut(), null_mut());
        // SAFETY: the module is valid, and the buffer is copied before it is disposed of.
        let bytes = unsafe {
            let failed =
                (api.emit)(self.raw, parsed.module, output as _, &mut message, &mut buffer);
            let bytes =
                slice::from_raw_parts((api.buffer_start)(buffer), (api.buffer_size)(buffer));
            let bytes = if failed == 0 { Ok(bytes.to_vec()) } else { Err(api.take(message)) };
            (api.dispose_buffer)(buffer);
            bytes.map_err(refused)?
        };
        let errors = parsed.log.errors.take();
        if errors.is_empty() { Ok(bytes) } else { Err(refused(errors.join("\n"))) }
    }
}

/// Asked once, since a virtual machine is slow to answer.
fn host(api: &Api, target: &Target) -> Processor {
    static HOST: OnceLock<Processor> = OnceLock::new();
    // SAFETY: each message is taken once.
    let detect = || unsafe {
        Processor::detected(target, api.take((api.host_cpu)()), api.take((api.host_features)()))
    };
    HOST.get_or_init(detect).clone()
}

impl Drop for Generator {
    fn drop(&mut self) {
        // SAFETY: the machine is ours, and nothing uses it any more.
        unsafe { (self.api.dispose_machine)(self.raw) }
    }
}

/// A module in a context of its own, which owns it.
struct Parsed<'a> {
    context: Ref,
    module: Ref,
    /// Boxed, because the context holds its address.
    log: Box<Log<'a>>,
}

/// The errors after which LLVM carries on, and then claims success.
struct Log<'a> {
    api: &'a Api,
    errors: RefCell<Vec<String>>,
}

impl<'a> Parsed<'a> {
    fn new(api: &'a Api, mut text: String) -> Result<Self, Error> {
        let length = text.len();
        text.push('\0');
        let log = Box::new(Log { api, errors: RefCell::default() });
        // SAFETY: the log outlives the context. The parser needs the terminating zero, consumes
        // the buffer, and keeps no reference to the text.
        unsafe {
            let mut parsed = Self { context: (api.create_context)(), module: null_mut(), log };
            (api.on_diagnostic)(parsed.context, record, (&raw const *parsed.log).cast_mut().cast());
            let buffer = (api.borrow_buffer)(text.as_ptr().cast(), length, c"module".as_ptr(), 1);
            let mut message = null_mut();
            match (api.parse_ir)(parsed.context, buffer, &mut parsed.module, &mut message) {
                0 => Ok(parsed),
                _ => Err(Error::Refused { step: "parse our LLVM IR", message: api.take(message) }),
            }
        }
    }

    fn verify(&self) -> Result<(), Error> {
        let (api, mut message) = (self.log.api, null_mut());
        // SAFETY: the module is alive, and the message is taken once.
        let (failed, message) =
            unsafe { ((api.verify)(self.module, RETURN_STATUS, &mut message), api.take(message)) };
        if failed == 0 {
            Ok(())
        } else {
            Err(Error::Refused { step: "verify our LLVM IR", message })
        }
    }
}

impl Drop for Parsed<'_> {
    fn drop(&mut self) {
        // SAFETY: the context is ours, and nothing uses it or its module any more.
        unsafe { (self.log.api.dispose_context)(self.context) }
    }
}

unsafe extern "C" fn record(diagnostic: Ref, log: Ref) {
    // SAFETY: `log` is the one that was registered, and the diagnostic lives through this call.
    unsafe {
        let Log { api, errors } = &*log.cast::<Log<'_>>();
        if (api.severity)(diagnostic) == SEVERITY_ERROR {
            errors.borrow_mut().push(api.take((api.description)(diagnostic)));
        }
    }
}
