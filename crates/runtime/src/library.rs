//! The routines of a program, planned and given scratch memory.
//!
//! Routines are checked when they are loaded. They are planned on their first run with a given
//! number of threads, because that number shapes the tasks, though never the order of a sum. All
//! routines of a run share one block of scratch memory, since only one runs at a time.
//! An open routine is checked and planned when it is called, and that block grows to suit it.

use std::mem;
use std::sync::atomic::AtomicBool;

use downhaul_calls::Handlers;

use crate::memory::{Needs, Scratch};
use crate::open::OpenPlans;
use crate::processor::Processor;
use crate::spares::{Block, Loan, Spares};
use crate::{
    CompareCallback, Device, LoadError, Pool, Routine, RunError, Sharing, Target, TileCallback,
};
use crate::{bulk, contract, devices, fourier, sort, stopwatch, targets};

/// A list of routines that can be called without generated code.
pub struct Library {
    routines: Vec<Routine>,
    processor: Processor,
    handlers: Handlers,
    idle: Spares<Prepared>,
}

/// The arguments of one call of a routine.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// The operands, in the order that [`Routine`] lists.
    pub operands: *const *mut u8,
    /// A [`TileCallback`] or [`CompareCallback`], if the routine takes one.
    pub callback: *const (),
    /// The first argument of the callback.
    pub callback_table: *const *mut u8,
}

/// A planned routine.
pub(crate) trait RoutinePlan: Send {
    /// # Safety
    /// `call` must be as the routine's description says, `scratch` must meet the plan's needs and
    /// be otherwise unused, and `pool` must have the threads that were planned for.
    unsafe fn run(&self, job: &Job);

    /// How a run is divided.
    fn sharing(&self) -> Sharing;

    /// Why the last run failed, if it did.
    fn failure(&self) -> Option<RunError> {
        None
    }
}

/// What every thread working on a call needs to know.
pub(crate) struct Job<'a> {
    pub pool: &'a Pool,
    pub scratch: Scratch,
    pub call: Call,
    /// Only the caller's thread uses it.
    pub device: Option<&'a Device<'a>>,
    pub stop: &'a AtomicBool,
}

// SAFETY: routines only read their inputs, and give each thread its own part of what they write.
unsafe impl Sync for Job<'_> {}

/// Plans for one run at a time.
#[derive(Default)]
struct Prepared {
    /// Zero until it is planned.
    threads: usize,
    plans: Vec<Planned>,
    /// Enough for every static routine.
    needs: Needs,
}

enum Planned {
    Static(Box<dyn RoutinePlan>),
    Open(OpenPlans),
}

/// The routines of one run.
pub(crate) struct Routines<'a> {
    library: &'a Library,
    pool: &'a Pool,
    prepared: Loan<'a, Prepared>,
    scratch: Loan<'a, Block>,
    device: Option<&'a Device<'a>>,
    stop: &'a AtomicBool,
}

const SCRATCH: &str = "scratch memory";

impl Library {
    /// Checks `routines`, which will use the instructions of `target` and suit its caches.
    pub fn new(routines: &[Routine], target: Target) -> Result<Library, LoadError> {
        let processor = Processor::of(target).ok_or(LoadError::UnsupportedIsa(target.isa))?;
        Library::for_processor(routines, processor)
    }

    pub(crate) fn for_processor(
        routines: &[Routine],
        processor: Processor,
    ) -> Result<Library, LoadError> {
        for (index, routine) in routines.iter().enumerate() {
            routine.validate().map_err(|reason| LoadError::Routine { index, reason })?;
        }
        let (handlers, idle) = Default::default();
        Ok(Library { routines: routines.to_vec(), processor, handlers, idle })
    }

    /// Gives each custom call its handler, as a library that has any needs before it runs.
    pub fn bind(self, handlers: &Handlers) -> Result<Library, LoadError> {
        for routine in &self.routines {
            if let Routine::Custom(site) = routine.inner()
                && handlers.get(&site.target).is_none()
                && devices::validate(site).is_none()
            {
                return Err(LoadError::UnknownTarget(site.target.clone()));
            }
        }
        Ok(Library { handlers: handlers.clone(), ..self })
    }

    /// Runs routine number `index`, which is not open.
    ///
    /// # Safety
    /// The operands must hold every element that the routine describes, aligned to its type, and
    /// the output must overlap nothing else. The callback must be safe to call on several threads.
    pub unsafe fn call(&self, pool: &Pool, index: usize, call: &Call) -> Result<(), RunError> {
        // SAFETY: guaranteed by the caller.
        unsafe { self.start(pool, None, &AtomicBool::new(false))?.call(index, call, &[]) }
    }

    /// Plans and scratch memory that no other run is using.
    pub(crate) fn start<'a>(
        &'a self,
        pool: &'a Pool,
        device: Option<&'a Device<'a>>,
        stop: &'a AtomicBool,
    ) -> Result<Routines<'a>, RunError> {
        pool.check_started()?;
        let (mut prepared, mut scratch) = (self.idle.borrow(), pool.scratch.borrow());
        if prepared.threads != pool.threads() {
            *prepared = self.prepare(pool.threads());
        }
        scratch.fit(Scratch::bytes(prepared.needs, prepared.threads), SCRATCH)?;
        Ok(Routines { library: self, pool, prepared, scratch, device, stop })
    }

    /// The scratch memory that a run on `threads` reserves for the static routines.
    pub fn scratch_bytes(&self, threads: usize) -> usize {
        Scratch::bytes(self.prepare(threads).needs, threads)
    }

    /// How `threads` share routine number `index`. This needs no pool, memory or handlers.
    pub fn sharing(&self, index: usize, threads: usize) -> Sharing {
        match &self.routines[index] {
            Routine::Custom(_) | Routine::Open(_) => Sharing::alone(0.0),
            routine => self.plan_one(routine, threads.max(1), &mut Needs::default()).sharing(),
        }
    }

    fn prepare(&self, threads: usize) -> Prepared {
        let mut needs = Needs::default();
        let plan = |routine: &Routine| {
            if let Routine::Open(_) = routine {
                return Planned::Open(OpenPlans::new(routine));
            }
            let own = &mut Needs::default();
            let plan = self.plan_one(routine, threads, own);
            needs.private = needs.private.max(own.private);
            needs.shared = needs.shared.max(own.shared);
            Planned::Static(plan)
        };
        let plans = self.routines.iter().map(plan).collect();
        Prepared { threads, plans, needs }
    }

    pub(crate) fn plan_one(
        &self,
        routine: &Routine,
        threads: usize,
        needs: &mut Needs,
    ) -> Box<dyn RoutinePlan> {
        let processor = self.processor;
        match routine {
            Routine::Contract(product) => contract::plan(product, processor, threads, needs),
            Routine::Pack(product) => contract::plan_packing(product, processor, threads),
            Routine::ContractPacked(product) => {
                contract::plan_prepacked(product, processor, threads, needs)
            }
            Routine::Pipeline(pipeline) => {
                contract::plan_pipeline(pipeline, processor, threads, needs)
            }
            Routine::Argsort(sort) => sort::plan_argsort(sort, threads, needs),
            Routine::SortBy(sort) => sort::plan_sort_by(sort, threads, needs),
            Routine::Fourier(transform) => fourier::plan(transform, processor, threads, needs),
            &Routine::Copy { bytes } => Box::new(bulk::Copy { bytes, threads }),
            &Routine::Fill { bytes, pattern } => Box::new(bulk::Fill { bytes, pattern, threads }),
            &Routine::Lap { counter } => Box::new(stopwatch::Lap { counter }),
            Routine::Open(_) => unreachable!("an open routine is resolved first"),
            Routine::Custom(site) if let Some(plan) = devices::plan(site) => plan,
            Routine::Custom(site) => {
                let handler = self.handlers.get(&site.target).expect("the library was bound");
                Box::new(targets::Custom::plan(site, handler, needs))
            }
        }
    }
}

impl Routines<'_> {
    /// An open routine finds its sizes in `slots`.
    ///
    /// # Safety
    /// As for [`Library::call`].
    pub unsafe fn call(
        &mut self,
        index: usize,
        call: &Call,
        slots: &[i64],
    ) -> Result<(), RunError> {
        let Prepared { threads, ref mut plans, needs } = *self.prepared;
        let mut job = |needs| {
            let block = self.scratch.grow(Scratch::bytes(needs, threads), SCRATCH)?;
            let Self { pool, device, stop, .. } = *self;
            Ok(Job { pool, scratch: Scratch::within(block, needs), call: *call, device, stop })
        };
        // SAFETY: guaranteed by the caller, and the scratch memory meets the needs of the plan.
        unsafe {
            match &mut plans[index] {
                Planned::Static(plan) => {
                    plan.run(&job(needs)?);
                    plan.failure().map_or(Ok(()), Err)
                }
                Planned::Open(plans) => {
                    let routine = (self.library, &self.library.routines[index]);
                    let plan = plans.find(routine, threads, slots)?;
                    plan.run(job(plan.needs)?)
                }
            }
        }
    }
}

impl Call {
    /// # Safety
    /// The routine must have an operand `index`.
    pub(crate) unsafe fn operand<T>(&self, index: usize) -> *mut T {
        // SAFETY: guaranteed by the caller.
        unsafe { *self.operands.add(index) }.cast()
    }

    /// # Safety
    /// The routine must take a [`TileCallback`].
    pub(crate) unsafe fn tile_callback(&self) -> TileCallback {
        // SAFETY: guaranteed by the caller.
        unsafe { mem::transmute::<*const (), TileCallback>(self.callback) }
    }

    /// # Safety
    /// The routine must take a [`CompareCallback`].
    pub(crate) unsafe fn compare_callback(&self) -> CompareCallback {
        // SAFETY: guaranteed by the caller.
        unsafe { mem::transmute::<*const (), CompareCallback>(self.callback) }
    }
}
