//! Custom calls whose code is not ours: Python's callbacks, and the handlers that packages register.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::{ptr, slice};

use downhaul::xla::{self, Attribute, Call};
use downhaul::{CallResult, CustomCall};

use crate::abi::{In, Out};
use crate::error::{Error, Result};
use crate::host::{CallbackKind, Slots, host};
use crate::program::Program;
use crate::{element, ffi};

/// One custom call of a program.
pub struct Site {
    tokens: [Vec<bool>; 2],
    aliases: Vec<[usize; 2]>,
    callee: Callee,
}

enum Callee {
    /// The one at this position in a run's list.
    Python(CallbackKind, usize),
    Native(ffi::Bound),
}

/// JAX calls these targets, which XLA has built in.
fn callback_kind(target: &str) -> Option<CallbackKind> {
    match target {
        "xla_ffi_python_cpu_callback" | "xla_ffi_partitioned_python_cpu_callback" => {
            Some(CallbackKind::Values)
        }
        "xla_buffer_python_cpu_callback" => Some(CallbackKind::Buffers),
        _ => None,
    }
}

pub fn is_known(target: &str) -> bool {
    callback_kind(target).is_some() || ffi::is_registered(target)
}

impl Site {
    pub fn new(Call { target, attributes, tokens, aliases }: Call) -> Result<Self> {
        let callee = match (callback_kind(&target), &attributes[..]) {
            (None, _) => Callee::Native(ffi::Bound::new(&target, attributes)?),
            (Some(kind), [(_, Attribute::Scalar(index))])
                if let Some(&[index]) = index.as_slice::<u64>() =>
            {
                Callee::Python(kind, index as usize)
            }
            _ => return Err(Error::invalid(format!("@{target} needs the index of its callback"))),
        };
        Ok(Self { tokens, aliases, callee })
    }

    /// As in XLA, an operand that a result starts as is that result.
    fn slots<'a>(&self, call: &mut CustomCall<'_, 'a>) -> Slots<'a> {
        let results =
            call.results.iter_mut().map(|result| (result.ty(), result.bytes_mut().as_mut_ptr()));
        let operands =
            call.operands.iter().map(|operand| (operand.ty(), operand.bytes().as_ptr().cast_mut()));
        let (mut operands, results) = (Vec::from_iter(operands), Vec::from_iter(results));
        self.aliases.iter().for_each(|&[result, operand]| operands[operand] = results[result]);
        [(operands, &self.tokens[0]), (results, &self.tokens[1])].map(|(tensors, tokens)| {
            let mut tensors = tensors.into_iter();
            tokens.iter().map(|&is_token| if is_token { None } else { tensors.next() }).collect()
        })
    }
}

/// What the caller attaches to a run. JAX attaches only the list of the program's callbacks.
#[derive(Default)]
pub struct Context(Cell<Option<*const Callbacks>>);

#[repr(C)]
pub struct Callbacks {
    functions: *const *mut c_void,
    count: u32,
}

impl Context {
    /// # Safety
    /// What was attached must outlive the result.
    pub unsafe fn callbacks<'a>(&self) -> &'a [*mut c_void] {
        // SAFETY: guaranteed by the caller.
        unsafe {
            let list = self.0.get().and_then(|list| list.as_ref()).filter(|list| list.count > 0);
            list.map_or(&[], |list| slice::from_raw_parts(list.functions, list.count as usize))
        }
    }
}

pub fn create_context(context: Out<Box<Context>>) {
    context.set(Box::default());
}

pub fn attach(context: &Context, _type: In<usize>, In(data): In<*const Callbacks>) -> Result<()> {
    match context.0.replace(Some(data)) {
        None => Ok(()),
        Some(_) => Err(Error::invalid("downhaul takes no data for a run but its callbacks")),
    }
}

/// One run of a program, as its handlers see it.
pub struct Run<'a> {
    program: &'a Program,
    callbacks: &'a [*mut c_void],
    /// Given when a handler first needs it.
    id: OnceLock<i64>,
    is_nested: bool,
}

// SAFETY: the callbacks are Python's objects, which any thread may call.
unsafe impl Sync for Run<'_> {}

thread_local!(static RUN: Cell<*const Run<'static>> = const { Cell::new(ptr::null()) });

impl<'a> Run<'a> {
    pub fn new(program: &'a Program, callbacks: &'a [*mut c_void]) -> Self {
        Self { program, callbacks, id: OnceLock::new(), is_nested: !RUN.get().is_null() }
    }

    /// Lets [`handle`] find the program's calls on this thread, while `work` runs it.
    pub fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(*const Run<'static>);
        impl Drop for Restore {
            fn drop(&mut self) {
                RUN.set(self.0);
            }
        }
        let _outer = Restore(RUN.replace(ptr::from_ref(self).cast()));
        work()
    }
}

/// Whether a callback has started the current run.
pub fn is_nested() -> bool {
    // SAFETY: `during` withdraws the run before it ends.
    unsafe { RUN.get().as_ref() }.is_some_and(|run| run.is_nested)
}

pub fn handle(mut call: CustomCall<'_, '_>) -> CallResult {
    static RUNS: AtomicI64 = AtomicI64::new(0);
    // SAFETY: `during` withdraws the run before it ends.
    let run = unsafe { RUN.get().as_ref() }.ok_or("no run is under way on this thread")?;
    let site =
        xla::number_of(call.config).and_then(|number| run.program.sites.get(number)?.as_ref());
    let site = site.ok_or("the program has no such call")?;
    let slots = site.slots(&mut call);
    match site.callee {
        Callee::Python(kind, index) => {
            let function = *run
                .callbacks
                .get(index)
                .ok_or("its Python function did not come with the program")?;
            let host = host().ok_or("only the Python package can run callbacks")?;
            // SAFETY: JAX keeps the callbacks for as long as the executable.
            unsafe { host.call_back(function, kind, &slots) }?;
            for result in call.results {
                element::clear_spare_bits(result.ty().element, result.bytes_mut());
            }
            Ok(())
        }
        Callee::Native(ref handler) => {
            let id = *run.id.get_or_init(|| RUNS.fetch_add(1, Relaxed));
            let threads = run.program.client.settings.threads.get();
            Ok(handler.call(&slots, id, threads).map_err(|error| error.message)?)
        }
    }
}
