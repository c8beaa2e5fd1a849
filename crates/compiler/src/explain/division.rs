//! How the work of each step is divided among some number of threads. Kernels and routines answer
//! by the same plans that run them, so the machine need not have that many cores.

use downhaul_runtime::{Library, Sharing};
use downhaul_target::Target;

use super::steps::Step;
use super::{Division, traffic};
use crate::cost::cycles;

/// Nothing is cut finer for more threads than this, and no count of tasks can overflow.
const MOST_THREADS: usize = 1 << 20;

pub fn of(step: &Step<'_>, threads: usize, target: Target) -> Division {
    let threads = threads.min(MOST_THREADS);
    let kernel_cycles = kernel_cycles(step, &target);
    let (sharing, cycles) = match (&step.routine, step.dispatch.grain()) {
        (Some(routine), _) => {
            let library = Library::new(std::slice::from_ref(routine), target);
            let library = library.expect("the routine is valid, and this processor is the target");
            // A kernel that is called back runs within the routine's tasks.
            (library.sharing(0, threads), library.sharing(0, 1).work + kernel_cycles)
        }
        (None, Some(grain)) => {
            let [items, grain] = [step.dispatch.items().unwrap_or(1.into()), grain]
                .map(|count| count.estimate() as usize);
            (Sharing::of_ranges(items, grain, kernel_cycles, threads), kernel_cycles)
        }
        (None, None) => (Sharing::alone(kernel_cycles), kernel_cycles),
    };
    let bytes = traffic::bytes(step) as f64;
    let cycles = cycles.max(cycles::moving(bytes, bytes, &target));
    Division { tasks: sharing.tasks, speed_up: sharing.speed_up(), cycles }
}

/// A vector's worth of operations in each cycle, unless its memory takes longer.
fn kernel_cycles(step: &Step<'_>, target: &Target) -> f64 {
    let Some(kernel) = step.launch.and_then(|launch| launch.definition()) else { return 0.0 };
    let bytes = traffic::kernel_bytes(kernel) as f64;
    let arithmetic = traffic::kernel_operations(kernel) / target.lanes() as f64;
    cycles::CALL + arithmetic.max(cycles::moving(bytes, bytes, target))
}
