//! What a handler may call, in the order of version 0.6 of the interface. Its calls take their
//! arguments as PJRT's do.

use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use super::{DELETERS, Deleter};
use crate::abi::{Beyond, Call, Header, In, Out, Skip, Version, calls, destroy};
use crate::error::{Code, Error, Result};
use crate::lock;

#[repr(C)]
pub struct Api {
    header: Header,
    version: Version,
    /// For handlers that are built as parts of XLA.
    internal: *const c_void,
    calls: [Call; 21],
}

// SAFETY: the table is never written, and its only data pointers are null.
unsafe impl Sync for Api {}

pub static API: Api = Api {
    header: Header::of::<Api>(),
    version: Version::new(0, 6),
    internal: ptr::null(),
    calls: calls! { "XLA_FFI_":
        Error_Create = create_error,
        Error_GetDetails = error_details,
        Error_Destroy = destroy::<Error>,
        Handler_Register,
        Stream_Get,
        Type_Register,
        InvokeContext_Get,
        State_Set = set_state,
        State_Get = state,
        DeviceMemory_Allocate = allocate,
        DeviceMemory_Free = free,
        ThreadPool_Schedule = schedule,
        ThreadPool_NumThreads = threads,
        Future_Create = create_future,
        Future_SetAvailable = |future: &Future| future.settle(Ok(())),
        Future_SetError = |future: &Future, In(error): In<Option<Box<Error>>>| future.settle(error.map_or(Ok(()), Err)),
        RunId_Get = |context: &Context, id: Out<i64>| id.set(context.run),
        DeviceOrdinal_Get = |_: Skip, device: Out<i32>| device.set(0),
        InvokeContext_FindExtension = |_: Skip<2>, found: Out<*const c_void>| found.set(ptr::null()),
        CustomOptions_Get = |_: Skip, options: Out<*const c_void>| options.set(ptr::null()),
        LogicalDeviceInfo_Get = |_: Skip, ids_and_counts: Out<[i32; 4]>| ids_and_counts.set([0, 0, 1, 1]),
    },
};

/// One call of a handler.
pub struct Context<'a> {
    states: &'a States,
    run: i64,
    threads: usize,
    /// A task may wait for another, so each has a thread of its own.
    tasks: Mutex<Vec<JoinHandle<()>>>,
    allocations: Mutex<Vec<(usize, Layout)>>,
}

impl<'a> Context<'a> {
    pub fn new(states: &'a States, run: i64, threads: usize) -> Self {
        Self { states, run, threads, tasks: Mutex::default(), allocations: Mutex::default() }
    }

    /// Waits for all that the handler has started.
    pub fn finish(&self, returned: Result<Option<Box<Future>>>) -> Result<()> {
        let outcome = returned.and_then(|future| future.map_or(Ok(()), |future| future.wait()));
        let next = || lock(&self.tasks).pop();
        while let Some(task) = next() {
            task.join().expect("a task is C code, which does not unwind");
        }
        outcome
    }
}

impl Drop for Context<'_> {
    fn drop(&mut self) {
        for &(address, layout) in &*lock(&self.allocations) {
            // SAFETY: `allocate` made it, and the handler has ended.
            unsafe { alloc::dealloc(ptr::with_exposed_provenance_mut(address), layout) };
        }
    }
}

fn create_error(In(message): In<*const c_char>, In(code): In<i32>) -> Result<()> {
    // SAFETY: a handler gives a C string.
    let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
    Err(Error::numbered(code, message.into()))
}

/// The text is valid until this thread asks again.
fn error_details(error: &Error, message: Out<*const u8>, code: Option<Out<i32>>) {
    thread_local!(static TEXT: RefCell<String> = const { RefCell::new(String::new()) });
    TEXT.set(format!("{}\0", error.message));
    message.set(TEXT.with_borrow(|text| text.as_ptr()));
    code.into_iter().for_each(|code| code.set(error.code));
}

/// What the stages of a call have kept: for each, the stage, the number of a type, and an address.
#[derive(Default)]
pub struct States(Mutex<Vec<(i32, i64, usize)>>);

impl Drop for States {
    fn drop(&mut self) {
        for &(_, ty, address) in &*lock(&self.0) {
            let deleter = lock(&DELETERS).get(&ty).copied();
            // SAFETY: the deleter was registered for this type, and no call is left to use the state.
            deleter
                .into_iter()
                .for_each(|deleter| unsafe { deleter(ptr::with_exposed_provenance_mut(address)) });
        }
    }
}

#[repr(C)]
pub struct TypeInfo(Header, Option<Deleter>);

/// # Safety
/// `info` must be null or valid.
pub unsafe fn note_type(id: i64, info: *const TypeInfo) {
    // SAFETY: guaranteed by the caller.
    lock(&DELETERS).extend(unsafe { info.as_ref() }.and_then(|info| Some((id, info.1?))));
}

fn set_state(context: &Context, In(stage): In<i32>, &ty: &i64, In(state): In<*mut c_void>) {
    lock(&context.states.0).push((stage, ty, state.expose_provenance()));
}

fn state(context: &Context, In(stage): In<i32>, &ty: &i64, state: Out<usize>) -> Result<()> {
    let found =
        lock(&context.states.0).iter().rfind(|kept| (kept.0, kept.1) == (stage, ty)).copied();
    state.set(
        found.ok_or_else(|| Error::new(Code::NotFound, "the call has no state of this type"))?.2,
    );
    Ok(())
}

fn allocate(
    context: &Context,
    In(bytes): In<usize>,
    In(alignment): In<usize>,
    data: Out<*mut u8>,
) -> Result<()> {
    let refusal = || {
        Error::new(Code::ResourceExhausted, format!("cannot allocate {bytes} bytes for a handler"))
    };
    let layout = Layout::from_size_align(bytes.max(1), alignment.max(1)).map_err(|_| refusal())?;
    // SAFETY: the size is not zero.
    let start = ptr::NonNull::new(unsafe { alloc::alloc(layout) }).ok_or_else(refusal)?.as_ptr();
    lock(&context.allocations).push((start.expose_provenance(), layout));
    data.set(start);
    Ok(())
}

fn free(context: &Context, _bytes: Skip, In(data): In<*mut u8>) {
    for (_, layout) in lock(&context.allocations).extract_if(.., |made| made.0 == data.addr()) {
        // SAFETY: `allocate` made it.
        unsafe { alloc::dealloc(data, layout) };
    }
}

fn schedule(context: &Context, In(task): In<Option<Deleter>>, In(data): In<usize>) -> Result<()> {
    let task = task.ok_or_else(|| Error::invalid("a task is null"))?;
    // SAFETY: the handler gave the task with this argument.
    let started = thread::Builder::new()
        .spawn(move || unsafe { task(ptr::with_exposed_provenance_mut(data)) });
    let refusal =
        |cause| Error::new(Code::ResourceExhausted, format!("cannot start a thread: {cause}"));
    let started = started.map_err(refusal)?;
    lock(&context.tasks).push(started);
    Ok(())
}

fn threads(context: &Context, In(count): In<*mut i64>) {
    // SAFETY: the handler gives a place for the count.
    unsafe { count.write(context.threads as i64) }
}

pub struct Future(Sender<Result<()>>, Receiver<Result<()>>);

impl Future {
    fn settle(&self, outcome: Result<()>) {
        // The waiter frees the future as soon as it has the outcome.
        _ = self.0.clone().send(outcome);
    }

    fn wait(&self) -> Result<()> {
        self.1.recv().expect("the future holds a sender")
    }
}

/// The interface states a size for these arguments that leaves the result out.
fn create_future(Beyond(future): Beyond<Box<Future>>) {
    let (sender, receiver) = mpsc::channel();
    future.set(Box::new(Future(sender, receiver)));
}
