//! A compiled program: what it consists of, loading it, and the convention by which it is called.

use std::mem;
use std::ops::Range;
use std::sync::atomic::AtomicBool;

use downhaul_calls::Handlers;
use serde::{Deserialize, Serialize};

use crate::loader::Image;
use crate::{
    Caller, Context, Library, LoadError, Pool, Routine, RunError, Setting, Sizes, Subnormals,
    Target, run,
};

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
/// and the caller's buffers follow. If it has [`Sizes`], a pointer to their slots comes next, and
/// then the pointers of their places. On the entry's own thread, outside any callback, it may call:
///
/// - `downhaul_parallel(context, kernel, table, items: i64, grain: i64)`, which calls
///   `kernel(table, begin: i64, end: i64)` on ranges that cover `0..items`;
/// - `downhaul_routine(context, index: i64, table, callback, callback_table) -> i32`, which runs
///   `routines[index]` on the operands in `table`. Unless a custom call or an open routine gives 0,
///   the run has failed and the entry must return;
/// - `downhaul_section(context, index: i64) -> i32`, which enters a section, and so changes slots
///   and pointers in the table. Unless it gives 0, the entry must return.
///
/// The context starts with a pointer to a byte. Once that is not 0, the three skip their work, and
/// the entry should return.
pub struct Loaded {
    image: Image,
    entry: Entry,
    library: Library,
    sizes: Sizes,
    arena_bytes: usize,
    subnormals: Subnormals,
}

type Entry = unsafe extern "C" fn(context: *const Context, table: *const *mut u8);

impl Loaded {
    /// Links `program`, whose routines suit `target` and use `handlers`. None of its code runs yet.
    pub fn new(
        program: &Program,
        target: Target,
        handlers: &Handlers,
    ) -> Result<Loaded, LoadError> {
        let library = Library::new(&program.routines, target)?.bind(handlers)?;
        program.sizes.validate().map_err(LoadError::Sizes)?;
        let is_beyond = |routine: &Routine| routine.slots().last() >= Some(&program.sizes.slots);
        if let Some(index) = program.routines.iter().position(is_beyond) {
            return Err(LoadError::Routine { index, reason: "a slot is out of range" });
        }
        let image = Image::link(&program.objects, &run::callbacks())?;
        let Some(entry) = image.symbol(&program.entry) else {
            return Err(LoadError::UndefinedSymbol(program.entry.clone()));
        };
        // SAFETY: the address is not null; the caller of `run` vouches for the code behind it.
        let entry = unsafe { mem::transmute::<*const u8, Entry>(entry) };
        Ok(Loaded {
            image,
            entry,
            library,
            sizes: program.sizes.clone(),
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

    /// What the program learns at run time.
    pub fn sizes(&self) -> &Sizes {
        &self.sizes
    }

    /// Runs the entry on `buffers`, which have no shapes. The arena holds whatever an earlier run
    /// left there.
    ///
    /// # Safety
    /// This executes the program's native code, which must be sound for this processor and these
    /// buffers, and must follow the convention described on [`Loaded`].
    pub unsafe fn run(&self, pool: &Pool, buffers: &[*mut u8]) -> Result<(), RunError> {
        // SAFETY: guaranteed by the caller.
        unsafe {
            self.run_for(Setting::new(pool, &AtomicBool::new(false)), &mut Addresses(buffers))
        }
    }

    /// The same on the buffers of `caller`.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    pub unsafe fn run_for(
        &self,
        setting: Setting<'_>,
        caller: &mut impl Caller,
    ) -> Result<(), RunError> {
        let program = (&self.library, &self.sizes, self.arena_bytes);
        run::run(program, setting, caller, |context, table| {
            let _mode = self.subnormals.enter();
            // SAFETY: guaranteed by the caller.
            unsafe { (self.entry)(context, table) }
        })
    }
}

/// Buffers of which only the start is known.
struct Addresses<'a>(&'a [*mut u8]);

impl Caller for Addresses<'_> {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn outputs(&self) -> Range<usize> {
        0..0
    }

    fn list(&mut self, mut put: impl FnMut(usize, *mut [u8])) {
        for (number, &start) in self.0.iter().enumerate() {
            put(number, std::ptr::slice_from_raw_parts_mut(start, 1));
        }
    }

    fn input(&self, _: usize) -> Option<(&str, &[usize])> {
        None
    }

    fn allocate(&mut self, output: usize, _: &[usize]) -> Result<*mut [u8], RunError> {
        Err(RunError::Size(format!("output {output} is open, and the caller cannot size it")))
    }
}
