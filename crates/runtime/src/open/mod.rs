//! Open routines, which are planned when they are called, from the sizes that they then have.
//!
//! [`resolve`] reads the sizes, and [`reduce`] turns the result into a routine that could have been
//! static. From there on it takes the path that such a routine takes, and gives the same bits.

mod reduce;
mod resolve;
#[cfg(test)]
mod tests;

use self::reduce::{Reduced, Source};
use crate::library::{Job, RoutinePlan};
use crate::memory::Needs;
use crate::{Call, Library, Routine, RunError};

/// Callers often go back and forth between a few sizes, such as a prompt's and a token's.
const PLANS_KEPT: usize = 4;

/// The plans of one open routine.
pub(crate) struct OpenPlans {
    /// Each slot that the routine names, once.
    slots: Vec<usize>,
    /// The most recently used comes first.
    recent: Vec<SizedPlan>,
}

/// The plan for one set of sizes.
pub(crate) struct SizedPlan {
    values: Vec<i64>,
    /// None if there is nothing to do.
    plan: Option<Box<dyn RoutinePlan>>,
    /// The operands of the plan, unless they are those of the call.
    sources: Option<[Source; 4]>,
    pub needs: Needs,
}

impl OpenPlans {
    pub fn new(routine: &Routine) -> Self {
        Self { slots: routine.slots(), recent: Vec::new() }
    }

    /// The plan of `routine` for `sizes`, which is made unless it is a recent one.
    pub fn find(
        &mut self,
        (library, routine): (&Library, &Routine),
        threads: usize,
        sizes: &[i64],
    ) -> Result<&SizedPlan, RunError> {
        let values = || self.slots.iter().map(|&slot| sizes[slot]);
        match self.recent.iter().position(|known| values().eq(known.values.iter().copied())) {
            Some(position) => self.recent[..=position].rotate_right(1),
            None => {
                let (mut needs, mut plan, mut sources) = Default::default();
                if let Some(reduced) = Reduced::of(routine.resolved(sizes)) {
                    let invalid = |reason| RunError::Routine { name: routine.name(), reason };
                    reduced.routine.validate().map_err(invalid)?;
                    plan = Some(library.plan_one(&reduced.routine, threads, &mut needs));
                    sources = reduced.sources;
                }
                let fresh = SizedPlan { values: values().collect(), plan, sources, needs };
                self.recent.truncate(PLANS_KEPT - 1);
                self.recent.insert(0, fresh);
            }
        }
        Ok(&self.recent[0])
    }
}

impl SizedPlan {
    /// # Safety
    /// As for [`RoutinePlan::run`].
    pub unsafe fn run(&self, job: Job) -> Result<(), RunError> {
        static ZERO: u64 = 0;
        let Some(plan) = &self.plan else { return Ok(()) };
        let address = |source| match source {
            // SAFETY: the open routine has this operand.
            Source::Operand(index) => unsafe { job.call.operand(index) },
            Source::Zero => (&raw const ZERO).cast_mut().cast(),
        };
        let table = self.sources.map(|sources| sources.map(address));
        let operands = table.as_ref().map_or(job.call.operands, |table| table.as_ptr());
        // SAFETY: guaranteed by the caller. The zero is an input, and all its strides are 0.
        unsafe { plan.run(&Job { call: Call { operands, ..job.call }, ..job }) };
        plan.failure().map_or(Ok(()), Err)
    }
}
