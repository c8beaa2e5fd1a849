//! Custom calls: the routine that runs a handler, and the targets that every program may call.
//!
//! A built-in target is an ordinary handler in a file of this folder, so both engines have it.

mod require;

use std::cell::Cell;
use std::slice;

use downhaul_calls::{BoundCall, Buffer, BufferType, CallError, CallSite, Handler, Handlers};

pub use self::require::REQUIRE;
use crate::library::{Job, RoutinePlan};
use crate::memory::{Needs, Region};
use crate::{RunError, Sharing, Subnormals};

/// The handlers that need no registration.
pub fn builtin_targets() -> Handlers {
    let mut handlers = Handlers::default();
    handlers.insert(REQUIRE, require::require);
    handlers
}

/// The views that a handler is given are built in scratch memory, so a call allocates nothing.
pub(crate) struct Custom {
    call: BoundCall,
    operands: Region<Buffer<'static, &'static [u8]>>,
    results: Region<Buffer<'static, &'static mut [u8]>>,
    failure: Cell<Option<Box<CallError>>>,
}

impl Custom {
    pub fn plan(site: &CallSite, handler: &Handler, needs: &mut Needs) -> Self {
        Self {
            call: BoundCall::new(site.clone(), handler),
            operands: needs.shared.reserve(site.operands.len()),
            results: needs.shared.reserve(site.results.len()),
            failure: Cell::new(None),
        }
    }
}

impl RoutinePlan for Custom {
    unsafe fn run(&self, job: &Job) {
        let CallSite { operands, results, .. } = &self.call.site;
        let length = |ty: &BufferType| ty.tensor.byte_len().unwrap_or(0);
        let _kept = Subnormals::Kept.enter();
        // SAFETY: each operand holds its type's bytes, a result overlaps nothing, and the scratch
        // memory has room for the views, none of which outlives this call.
        let outcome = unsafe {
            let inputs = views(self.operands.at(job.scratch.shared).cast(), operands, |at, ty| {
                slice::from_raw_parts(job.call.operand::<u8>(at), length(ty))
            });
            let outputs = views(self.results.at(job.scratch.shared).cast(), results, |at, ty| {
                slice::from_raw_parts_mut(job.call.operand::<u8>(operands.len() + at), length(ty))
            });
            let mut invoke = || self.call.invoke(inputs, outputs, job.pool);
            match job.device {
                Some(device) => device.off_its_stack(invoke),
                None => invoke(),
            }
        };
        self.failure.set(outcome.err());
    }

    fn failure(&self) -> Option<RunError> {
        Some(RunError::Call { offset: self.call.site.offset, cause: self.failure.take()? })
    }

    fn sharing(&self) -> Sharing {
        Sharing::alone(0.0)
    }
}

/// # Safety
/// `room` must be free for a buffer of each of `types`, for as long as the result is used.
unsafe fn views<'a, Data>(
    room: *mut Buffer<'a, Data>,
    types: &'a [BufferType],
    data: impl Fn(usize, &BufferType) -> Data,
) -> &'a mut [Buffer<'a, Data>] {
    // SAFETY: guaranteed by the caller.
    unsafe {
        for (at, ty) in types.iter().enumerate() {
            room.add(at).write(ty.holding(data(at, ty)));
        }
        slice::from_raw_parts_mut(room, types.len())
    }
}
