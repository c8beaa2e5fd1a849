//! One run of a program: its tables, and the three functions that its code calls back into.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{ptr, slice};

use crate::library::Routines;
use crate::memory::CACHE_LINE;
use crate::sizes::{SectionMemory, Tables};
use crate::spares::Loan;
use crate::{Call, Device, Library, Pool, RunError, Sizes};

/// Whoever starts a run, and owns its buffers.
pub trait Caller {
    /// How many buffers there are.
    fn count(&self) -> usize;

    /// Which of them are the outputs.
    fn outputs(&self) -> Range<usize>;

    /// Calls `put` with each buffer and its number. The last word on a number counts.
    fn list(&mut self, put: impl FnMut(usize, *mut [u8]))
    where
        Self: Sized;

    /// The name and the shape of an input, if they are known.
    fn input(&self, index: usize) -> Option<(&str, &[usize])>;

    /// Memory for an output whose shape has become known. It replaces any that the output had.
    fn allocate(&mut self, output: usize, shape: &[usize]) -> Result<*mut [u8], RunError>;
}

/// What a run has besides its buffers.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub pool: &'a Pool,
    /// The one that it is, if the program has several.
    pub device: Option<&'a Device<'a>>,
    /// Setting it ends the run. It must then stay set.
    pub stop: &'a AtomicBool,
}

impl<'a> Setting<'a> {
    /// For a program of one device.
    pub fn new(pool: &'a Pool, stop: &'a AtomicBool) -> Self {
        Self { pool, device: None, stop }
    }
}

/// The state of one run. Generated code may read the first field, and nothing else.
#[repr(C)]
pub struct Context<'a> {
    /// Not zero once the run is to stop.
    stop: &'a AtomicBool,
    pool: &'a Pool,
    /// Only the entry's thread uses it, for one callback at a time.
    state: RefCell<State<'a>>,
}

struct State<'a> {
    routines: Routines<'a>,
    sizes: &'a Sizes,
    caller: &'a mut dyn Caller,
    /// Borrowed when a section first needs it.
    memory: Option<Loan<'a, SectionMemory>>,
    /// Parts of the run's tables, which the entry reads and writes between callbacks.
    slots: *mut [i64],
    outputs: *mut [*mut u8],
    places: *mut [*mut u8],
    failure: Option<RunError>,
}

type Kernel = unsafe extern "C" fn(table: *const *mut u8, begin: i64, end: i64);

/// The functions that [`Loaded`](crate::Loaded) describes, by name.
pub(crate) fn callbacks() -> [(&'static str, *const ()); 3] {
    [
        ("downhaul_parallel", parallel as _),
        ("downhaul_routine", routine as _),
        ("downhaul_section", section as _),
    ]
}

/// Sets a run up, and has `entry` make it with the context and the table of pointers.
pub(crate) fn run(
    (library, sizes, arena_bytes): (&Library, &Sizes, usize),
    Setting { pool, device, stop }: Setting<'_>,
    caller: &mut impl Caller,
    entry: impl FnOnce(&Context, *const *mut u8),
) -> Result<(), RunError> {
    let (mut arena, mut tables) = (pool.arenas.borrow(), pool.tables.borrow());
    let (count, outputs) = (caller.count(), caller.outputs());
    let length = 1 + count + if sizes.is_static() { 0 } else { 1 + sizes.pointers };
    let arena = arena.fit(arena_bytes, "the arena")?;
    let bytes = (length + sizes.slots) * size_of::<i64>();
    let table = tables.fit(bytes, "the table of buffers")?.cast::<*mut u8>();
    // SAFETY: the memory is ours, and has room for the pointers and then the slots.
    let (pointers, slots) = unsafe {
        let slots = slice::from_raw_parts_mut(table.add(length).cast::<i64>(), sizes.slots);
        (slice::from_raw_parts_mut(table, length), slots)
    };
    pointers[0] = arena;
    caller.list(|number, buffer| pointers[1..=count][number] = start_of(buffer));
    let part = |start, length| ptr::slice_from_raw_parts_mut(table.wrapping_add(start), length);
    if !sizes.is_static() {
        pointers[1 + count] = table.wrapping_add(length).cast();
        pointers[2 + count..].fill(start_of(&mut []));
        for (output, pointer) in pointers[1..][outputs.clone()].iter_mut().enumerate() {
            if sizes.is_open(output) {
                *pointer = ptr::null_mut();
            }
        }
        slots.fill(0);
        sizes.read_inputs(caller, slots)?;
    }
    let mut state = State {
        routines: library.start(pool, device, stop)?,
        sizes,
        caller,
        memory: None,
        slots: ptr::slice_from_raw_parts_mut(table.wrapping_add(length).cast(), sizes.slots),
        outputs: part(1 + outputs.start, outputs.len()),
        places: part(length - sizes.pointers, sizes.pointers),
        failure: None,
    };
    if !sizes.sections.is_empty() {
        state.enter(0, pool)?;
    }
    let context = Context { stop, pool, state: RefCell::new(state) };
    entry(&context, table);
    if stop.load(Relaxed) {
        return Err(RunError::Interrupted);
    }
    context.state.into_inner().finish()
}

/// The address of `buffer`, which for an empty one is aligned for any element.
pub(crate) fn start_of(buffer: *mut [u8]) -> *mut u8 {
    if buffer.is_empty() { ptr::without_provenance_mut(CACHE_LINE) } else { buffer.cast() }
}

impl<'a> State<'a> {
    fn enter(&mut self, index: usize, pool: &'a Pool) -> Result<(), RunError> {
        let missing = || RunError::Size(format!("the program has no section {index}"));
        let section = self.sizes.sections.get(index).ok_or_else(missing)?;
        // SAFETY: these are disjoint parts of the run's tables, and no generated code is running.
        let tables = unsafe {
            Tables {
                slots: &mut *self.slots,
                outputs: &mut *self.outputs,
                places: &mut *self.places,
            }
        };
        let memory = self.memory.get_or_insert_with(|| pool.sections.borrow());
        self.sizes.enter(section, tables, memory, self.caller)
    }

    /// What a callback returns. The first failure is the cause of any others.
    fn status(&mut self, outcome: Result<(), RunError>) -> i32 {
        outcome.map_err(|failure| _ = self.failure.get_or_insert(failure)).is_err().into()
    }

    fn finish(self) -> Result<(), RunError> {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        if self.sizes.is_static() {
            return Ok(());
        }
        // SAFETY: the entry has returned, and the table is still borrowed.
        match unsafe { &*self.outputs }.iter().position(|output| output.is_null()) {
            Some(output) => Err(RunError::Size(format!("the program never sized output {output}"))),
            None => Ok(()),
        }
    }
}

unsafe extern "C" fn parallel(
    context: &Context,
    kernel: Kernel,
    table: *const *mut u8,
    items: i64,
    grain: i64,
) {
    let (table, stop) = (table.expose_provenance(), context.stop);
    context.pool.for_ranges(items.max(0) as usize, grain.max(0) as usize, move |range| {
        if !stop.load(Relaxed) {
            let table = ptr::with_exposed_provenance(table);
            // SAFETY: generated code passes a kernel that may run on disjoint ranges at once.
            unsafe { kernel(table, range.start as i64, range.end as i64) }
        }
    });
}

unsafe extern "C" fn routine(
    context: &Context,
    index: i64,
    operands: *const *mut u8,
    callback: *const (),
    callback_table: *const *mut u8,
) -> i32 {
    let state = &mut *context.state.borrow_mut();
    // What follows may read results that were never written, but clamps any that it takes for an index.
    if context.stop.load(Relaxed) {
        return state.status(Err(RunError::Interrupted));
    }
    let call = Call { operands, callback, callback_table };
    // SAFETY: generated code passes what the routine's description asks for, and writes no slot
    // during the call.
    let outcome = unsafe { state.routines.call(index as usize, &call, &*state.slots) };
    state.status(outcome)
}

pub(crate) extern "C" fn section(context: &Context, index: i64) -> i32 {
    let state = &mut *context.state.borrow_mut();
    let outcome = match context.stop.load(Relaxed) {
        true => Err(RunError::Interrupted),
        false => state.enter(index as usize, context.pool),
    };
    state.status(outcome)
}
