//! Shares work among the threads of the call that this thread is in. Work that has been shared is
//! not shared again, and no result depends on how it was divided.

use std::cell::Cell;
use std::mem;
use std::ops::Range;
use std::sync::Mutex;

use downhaul_calls::{OneThread, Threads};

use crate::Scalar;
use crate::matrix::MatMut;

/// The least work, in multiplications of vectors' elements, that repays handing it to a thread.
pub const TASK: usize = 40_000;
/// Columns are shared in multiples of this, which suits every tile of a product.
const COLUMNS: usize = 24;

thread_local!(static CURRENT: Cell<&'static dyn Threads> = const { Cell::new(&OneThread) });

pub fn within<R>(threads: &dyn Threads, work: impl FnOnce() -> R) -> R {
    struct Restore(&'static dyn Threads);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }
    // SAFETY: the reference is withdrawn before this function ends.
    let _outer = Restore(
        CURRENT.replace(unsafe { mem::transmute::<&dyn Threads, &'static dyn Threads>(threads) }),
    );
    work()
}

/// As [`Threads::share`].
pub fn ranges(items: usize, grain: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
    let threads = CURRENT.get();
    within(&OneThread, || threads.share(items, grain, work));
}

/// Calls `work` on each of `parts`, which threads take one at a time.
pub fn each<Part: Send>(parts: impl IntoIterator<Item = Part>, work: impl Fn(Part) + Sync) {
    let parts = Vec::from_iter(parts.into_iter().map(|part| Mutex::new(Some(part))));
    ranges(parts.len(), 1, &|taken| {
        let own = parts[taken].iter().filter_map(|part| part.lock().ok()?.take());
        own.for_each(&work);
    });
}

/// Calls `work` on parts of `matrix`, with the columns of each. One column takes `cost`.
pub fn columns<T: Scalar>(
    matrix: MatMut<'_, T>,
    cost: usize,
    work: impl Fn(Range<usize>, MatMut<'_, T>) + Sync,
) {
    let count = matrix.ncols();
    let unit = TASK.div_ceil(cost.max(1)).next_multiple_of(COLUMNS);
    let units = count / unit;
    if units < 2 {
        return work(0..count, matrix);
    }
    ranges(units, 0, &|taken| {
        let columns = taken.start * unit..if taken.end == units { count } else { taken.end * unit };
        // SAFETY: no two ranges overlap.
        work(columns.clone(), unsafe { MatMut::at(matrix.layout().part(.., columns)) });
    });
}
