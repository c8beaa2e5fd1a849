//! A compiled program: loading it, running it, and the two functions it calls back into.
//!
//! Each run borrows from the pool an arena that no other run is using, and leaves it for the next.

use std::cell::Cell;
use std::{mem, slice};

use downhaul_calls::Handlers;
use serde::{Deserialize, Serialize};

use crate::library::Prepared;
use crate::loader::Image;
use crate::{Call, Library, LoadError, Pool, Routine, RunError, Sizes, Subnormals, Target};

/// What the compiler produces.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    /// Relocatable ELF objects for this architecture, position-independent, small code model.
    pub objects: Vec<Vec<u8>>,
    /// The name of the function that [`Loaded::run`] calls.
    pub entry: String,
    pub routines: Vec<Routine>,
    pub arena_bytes: usize,
    pub subnormals: Subnormals,
    pub sizes: Sizes,
}

/// A program linked into this process.
///
/// Its entry is `fn(context: *const Context, table: *const *mut u8)`, where `table[0]` is the arena
/// and the caller's buffers follow. On the entry's own thread, outside any callback, it may call:
///
/// - `downhaul_parallel(context, kernel, table, items: i64, grain: i64)`, which calls
///   `kernel(table, begin: i64, end: i64)` on ranges that cover `0..items`;
/// - `downhaul_routine(context, index: i64, table, callback, callback_table) -> i32`, which runs
///   `routines[index]` on the operands in `table`. Unless it gives 0, the run has failed and the
///   entry must return.
pub struct Loaded {
    image: Image,
    entry: Entry,
    library: Library,
    arena_bytes: usize,
    subnormals: Subnormals,
}

type Entry = unsafe extern "C" fn(context: *const Context, table: *const *mut u8);
type Kernel = unsafe extern "C" fn(table: *const *mut u8, begin: i64, end: i64);

/// The state of one run, opaque to generated code.
pub struct Context<'a> {
    pool: &'a Pool,
    routines: &'a Prepared,
    failure: Cell<Option<RunError>>,
}

impl Loaded {
    /// Links `program`, whose routines suit `target` and use `handlers`. None of its code runs yet.
    pub fn new(
        program: &Program,
        target: Target,
        handlers: &Handlers,
    ) -> Result<Loaded, LoadError> {
        let library = Library::new(&program.routines, target)?.bind(handlers)?;
        let callbacks =
            [("downhaul_parallel", parallel as *const ()), ("downhaul_routine", routine as _)];
        let image = Image::link(&program.objects, &callbacks)?;
        let Some(entry) = image.symbol(&program.entry) else {
            return Err(LoadError::UndefinedSymbol(program.entry.clone()));
        };
        // SAFETY: the address is not null; the caller of `run` vouches for the code behind it.
        let entry = unsafe { mem::transmute::<*const u8, Entry>(entry) };
        Ok(Loaded {
            image,
            entry,
            library,
            arena_bytes: program.arena_bytes,
            subnormals: program.subnormals,
        })
    }

    /// The address of a global symbol that the program defines, valid while `self` lives.
    pub fn symbol(&self, name: &str) -> Option<*const u8> {
        self.image.symbol(name)
    }

    /// The routines that the program calls.
    pub fn library(&self) -> &Library {
        &self.library
    }

    /// Runs the entry on `buffers`. The arena holds whatever an earlier run left there.
    ///
    /// # Safety
    /// This executes the program's native code, which must be sound for this processor and these
    /// buffers, and must follow the convention described on [`Loaded`].
    pub unsafe fn run(&self, pool: &Pool, buffers: &[*mut u8]) -> Result<(), RunError> {
        // SAFETY: guaranteed by the caller.
        unsafe { self.run_with(pool, buffers.len(), |table| table.copy_from_slice(buffers)) }
    }

    /// The same for `count` buffers, which `list` writes where the entry reads them.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    pub unsafe fn run_with(
        &self,
        pool: &Pool,
        count: usize,
        list: impl FnOnce(&mut [*mut u8]),
    ) -> Result<(), RunError> {
        let arena = pool.arenas.borrow(self.arena_bytes, "the arena")?;
        let table_bytes = (1 + count) * size_of::<*mut u8>();
        let table_memory = pool.tables.borrow(table_bytes, "the table of buffers")?;
        let table = table_memory.start().cast::<*mut u8>();
        // SAFETY: the memory is ours, and has room for that many pointers.
        unsafe {
            table.write(arena.start());
            list(slice::from_raw_parts_mut(table.add(1), count));
        }
        self.library.with_prepared(pool, |routines| {
            let context = Context { pool, routines, failure: Cell::new(None) };
            let _mode = self.subnormals.enter();
            // SAFETY: guaranteed by the caller.
            unsafe { (self.entry)(&context, table) };
            context.failure.into_inner().map_or(Ok(()), Err)
        })
    }
}

unsafe extern "C" fn parallel(
    context: &Context,
    kernel: Kernel,
    table: *const *mut u8,
    items: i64,
    grain: i64,
) {
    let table = table.expose_provenance();
    context.pool.for_ranges(items.max(0) as usize, grain.max(0) as usize, move |range| {
        let table = std::ptr::with_exposed_provenance(table);
        // SAFETY: generated code passes a kernel that may run on disjoint ranges at once.
        unsafe { kernel(table, range.start as i64, range.end as i64) }
    });
}

unsafe extern "C" fn routine(
    context: &Context,
    index: i64,
    operands: *const *mut u8,
    callback: *const (),
    callback_table: *const *mut u8,
) -> i32 {
    let call = Call { operands, callback, callback_table };
    // SAFETY: generated code passes what the routine's description asks for, one call at a time.
    let outcome = unsafe { context.routines.call(context.pool, index as usize, &call) };
    outcome.map_err(|failure| context.failure.set(Some(failure))).is_err().into()
}
