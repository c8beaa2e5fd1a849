//! How work is shared among threads, as the plans that run it report.

use crate::Pool;
use crate::parts::Parts;

/// The division of a routine or a kernel among some number of threads.
///
/// Times are estimates in cycles. They leave out a routine's callback, which shares its tasks, and
/// what threads lose by competing for memory, so the speed-up that follows is a bound.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sharing {
    /// The pieces that threads claim. Work that is not shared is one.
    pub tasks: usize,
    /// All of the work.
    pub work: f64,
    /// The part of it that is not shared.
    pub serial: f64,
    /// The longest shared task; of several rounds, the sum of each one's longest.
    pub longest: f64,
    /// From start to end. This knows that little work gets fewer threads than there are.
    pub elapsed: f64,
}

impl Sharing {
    /// Of a kernel that takes `cycles` and goes through [`Pool::for_ranges`].
    pub fn of_ranges(items: usize, grain: usize, cycles: f64, threads: usize) -> Sharing {
        Sharing::of_parts(&[Pool::ranges(items, grain, threads)], cycles, threads)
    }

    /// Of work that stays on the caller's thread.
    pub fn alone(cycles: f64) -> Sharing {
        Sharing { tasks: 1, work: cycles, serial: cycles, longest: 0.0, elapsed: cycles }
    }

    /// Of one round, with a task for each choice of one part from every dimension.
    pub(crate) fn of_parts(dimensions: &[Parts], cycles: f64, threads: usize) -> Sharing {
        let tasks: usize = dimensions.iter().map(|parts| parts.count).product();
        if tasks.min(threads) <= 1 {
            return Sharing::alone(cycles);
        }
        let share = |parts: &Parts| parts.longest() as f64 / parts.total as f64;
        let longest = cycles * dimensions.iter().map(share).product::<f64>();
        let busiest = cycles / tasks as f64 * tasks.div_ceil(threads) as f64;
        Sharing { tasks, work: cycles, serial: 0.0, longest, elapsed: longest.max(busiest) }
    }

    /// This round, and when it has ended, the `next`.
    pub(crate) fn then(self, next: Sharing) -> Sharing {
        Sharing {
            tasks: self.tasks + next.tasks,
            work: self.work + next.work,
            serial: self.serial + next.serial,
            longest: self.longest + next.longest,
            elapsed: self.elapsed + next.elapsed,
        }
    }

    /// So many runs, one after another.
    pub(crate) fn repeated(self, runs: usize) -> Sharing {
        let [work, serial, longest, elapsed] =
            [self.work, self.serial, self.longest, self.elapsed].map(|cycles| cycles * runs as f64);
        Sharing { tasks: self.tasks * runs, work, serial, longest, elapsed }
    }

    /// The most by which the threads can beat one that does the same work.
    pub fn speed_up(&self) -> f64 {
        if self.elapsed > 0.0 { self.work / self.elapsed } else { 1.0 }
    }
}
