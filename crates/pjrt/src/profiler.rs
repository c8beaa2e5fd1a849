//! Shows our kernels in the traces of `jax.profiler`.
//!
//! While a trace is taken, each program is replaced by a copy that reads the clock after every step.

use std::collections::{BTreeMap, HashMap};
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Instant, SystemTime};

use downhaul::Tensor;
use downhaul::xla::Traced;
use prost::Message;

use crate::abi::Array;
use crate::error::Result;
use crate::lock;
use crate::program::{Parsed, Program};

/// A loop may take millions of steps in a second, and viewers show about this many.
const MOST_STEPS: usize = 1_000_000;

static IS_RECORDING: AtomicBool = AtomicBool::new(false);
static TRACE: Mutex<Option<Trace>> = Mutex::new(None);

struct Trace {
    start: Instant,
    /// The same moment, in nanoseconds since 1970.
    timestamp: i64,
    /// By the thread that started the runs.
    lines: BTreeMap<i64, Vec<Event>>,
    names: HashMap<String, i64>,
    steps: usize,
}

pub fn is_recording() -> bool {
    IS_RECORDING.load(Relaxed)
}

/// Runs the program, and adds its steps to the trace.
pub fn run(
    program: &Program,
    inputs: &mut [Tensor],
    outputs: &mut Vec<Tensor>,
    stop: &AtomicBool,
) -> Result<()> {
    let called = Instant::now();
    let (traced, is_new) = match program.traced.get() {
        Some(traced) => (traced, false),
        None => {
            let Parsed { module, options, .. } = program.parse()?;
            let traced = Traced::new(&module, &options)?;
            (program.traced.get_or_init(|| traced), true)
        }
    };
    let room = lock(&TRACE).as_ref().map_or(0, |trace| MOST_STEPS.saturating_sub(trace.steps));
    let start = Instant::now();
    let (outcome, spans) = traced.run(inputs, outputs, stop, room);
    let end = Instant::now();
    if let Some(trace) = &mut *lock(&TRACE) {
        if is_new {
            trace.add("compile with timers", called, start);
        }
        trace.add(&program.name, start, end);
        spans.iter().for_each(|span| trace.add(&traced.steps[span.step], span.start, span.end));
        trace.steps += spans.len();
    }
    Ok(outcome?)
}

impl Trace {
    fn add(&mut self, name: &str, start: Instant, end: Instant) {
        let next = self.names.len() as i64 + 1;
        let name = self
            .names
            .get(name)
            .copied()
            .unwrap_or_else(|| *self.names.entry(name.into()).or_insert(next));
        let picoseconds = |from: Instant, to: Instant| 1000 * (to - from).as_nanos() as i64;
        let event = Event {
            name,
            offset: Some(picoseconds(self.start, start)),
            duration: picoseconds(start, end),
        };
        thread_local! {
            // SAFETY: it takes nothing, and cannot fail. The wheel's glibc, 2.28, has no `gettid`.
            static THREAD: i64 = unsafe { libc::syscall(libc::SYS_gettid) };
        }
        self.lines.entry(THREAD.with(|&thread| thread)).or_default().push(event);
    }

    fn encode(self) -> Vec<u8> {
        let line = |(id, events)| Line {
            id,
            name: format!("downhaul/{id}"),
            timestamp: self.timestamp,
            events,
        };
        let plane = Plane {
            name: "/device:CUSTOM:0".into(),
            lines: self.lines.into_iter().map(line).collect(),
            names: self.names.into_iter().map(|(name, id)| (id, Name { id, name })).collect(),
        };
        Space { planes: Vec::from_iter((!plane.lines.is_empty()).then_some(plane)) }.encode_to_vec()
    }
}

/// The parts of the profiler's `XSpace` that we fill in.
#[derive(Message)]
struct Space {
    #[prost(message, repeated, tag = 1)]
    planes: Vec<Plane>,
}

#[derive(Message)]
struct Plane {
    #[prost(string, tag = 2)]
    name: String,
    #[prost(message, repeated, tag = 3)]
    lines: Vec<Line>,
    #[prost(map = "int64, message", tag = 4)]
    names: HashMap<i64, Name>,
}

#[derive(Message)]
struct Line {
    #[prost(int64, tag = 1)]
    id: i64,
    #[prost(string, tag = 2)]
    name: String,
    #[prost(int64, tag = 3)]
    timestamp: i64,
    #[prost(message, repeated, tag = 4)]
    events: Vec<Event>,
}

#[derive(Message)]
struct Event {
    #[prost(int64, tag = 1)]
    name: i64,
    #[prost(int64, optional, tag = 2)]
    offset: Option<i64>,
    #[prost(int64, tag = 3)]
    duration: i64,
}

#[derive(Message, PartialEq)]
struct Name {
    #[prost(int64, tag = 1)]
    id: i64,
    #[prost(string, tag = 2)]
    name: String,
}

/// The profiler's own table of calls. Their arguments have a size but no extension, and the caller
/// leaves even that unset. None of ours fails, so the three calls on errors are never made.
#[repr(C)]
pub struct Api {
    size: usize,
    private: usize,
    on_errors: [usize; 3],
    create: extern "C" fn(&mut Creation) -> *const c_void,
    destroy: extern "C" fn(&mut Arguments) -> *const c_void,
    start: extern "C" fn(&mut Arguments) -> *const c_void,
    stop: extern "C" fn(&mut Arguments) -> *const c_void,
    collect: extern "C" fn(&mut Collection) -> *const c_void,
}

/// Holds the encoded trace once it has stopped.
#[derive(Default)]
struct Profiler(Vec<u8>);

#[repr(C)]
struct Creation(MaybeUninit<[usize; 3]>, MaybeUninit<Box<Profiler>>);
#[repr(C)]
struct Arguments(MaybeUninit<usize>, Option<Box<Profiler>>);
#[repr(C)]
struct Collection(Arguments, MaybeUninit<Array<u8>>);

pub static API: Api = {
    extern "C" fn create(arguments: &mut Creation) -> *const c_void {
        arguments.1.write(Box::default());
        ptr::null()
    }
    extern "C" fn destroy(arguments: &mut Arguments) -> *const c_void {
        arguments.1 = None;
        ptr::null()
    }
    extern "C" fn start(_: &mut Arguments) -> *const c_void {
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let (start, timestamp) = (Instant::now(), since_1970.as_nanos() as i64);
        *lock(&TRACE) = Some(Trace {
            start,
            timestamp,
            lines: BTreeMap::new(),
            names: HashMap::new(),
            steps: 0,
        });
        IS_RECORDING.store(true, Relaxed);
        ptr::null()
    }
    extern "C" fn stop(arguments: &mut Arguments) -> *const c_void {
        IS_RECORDING.store(false, Relaxed);
        if let Some((profiler, trace)) = arguments.1.as_mut().zip(lock(&TRACE).take()) {
            profiler.0 = trace.encode();
        }
        ptr::null()
    }
    extern "C" fn collect(Collection(arguments, data): &mut Collection) -> *const c_void {
        data.write(Array::of(arguments.1.as_ref().map_or(&[], |profiler| &profiler.0)));
        ptr::null()
    }
    Api {
        size: size_of::<Api>(),
        private: 0,
        on_errors: [0; 3],
        create,
        destroy,
        start,
        stop,
        collect,
    }
};
