//! Divides a kernel without rows into items, of which each thread takes a range.

use downhaul_dialects::kernel::Kernel;
use downhaul_ir::Extent;

use crate::cost::{element_bytes, guess, least, threads};
use crate::formula::{Formulas, Guard, LoopKind};
use crate::nests::{Owner, Scheduled};

/// The grain that gives each thread a single range, however many items there are.
pub const ONE_SHARE_EACH: i64 = 0;

/// An outer loop of this many trips is shared rather than a longer one inside it, whose pieces
/// would lie scattered.
const ENOUGH_TRIPS: i64 = 32;
/// A shorter piece of each row would bring the threads' prefetchers onto each other's lines.
const SCATTERED_COLUMNS: i64 = 1024;

/// An open loop is cut into as many parts, of which a short run leaves most empty.
const OPEN_PARTS: i64 = 1 << 12;

/// Chooses the loop of each nest that threads share, and returns the number of items.
pub fn by_loops(nests: &mut [Scheduled]) -> i64 {
    let mut items = 1;
    for nest in nests {
        if let Some((number, parts)) = shared_loop(nest) {
            (nest.shared, items) = (Some(number), parts.max(items));
        }
    }
    items.min(Kernel::MOST_ITEMS)
}

/// A loop, and into how many parts at most: the outermost loop that is long enough, or else the
/// longest. The threads of a scatter may each take some of every row.
fn shared_loop(scheduled: &Scheduled) -> Option<(usize, i64)> {
    let nest = &scheduled.nest;
    let outer = (0..nest.free_prefix())
        .rev()
        .max_by_key(|&number| sure_trips(scheduled, number).min(ENOUGH_TRIPS));
    let columns = scheduled.vector.map(|(number, _)| (number, nest.loops[number]));
    let columns = columns.filter(|(_, each)| each.kind == LoopKind::Free);
    let columns = columns.map(|(number, each)| (number, guess(each.extent) / SCATTERED_COLUMNS));
    outer
        .map(|number| (number, scheduled.trips(number).known().unwrap_or(OPEN_PARTS)))
        .or(columns.filter(|&(_, parts)| parts > 1))
}

/// An open loop that is the longest in a long run may make one trip in a short one.
fn sure_trips(scheduled: &Scheduled, number: usize) -> i64 {
    /// A loop of this many trips is shared rather than an open one inside it.
    const SEVERAL: i64 = 8;
    match scheduled.trips(number) {
        Extent::Known(trips) => trips,
        open => least(open).max(SEVERAL),
    }
}

/// Shares a scatter of rows by destination, since its updates must stay in order. Returns the most
/// threads that can usefully own some.
pub fn among_owners(nests: &mut [Scheduled], work: i64, formulas: &Formulas<'_>) -> Option<i64> {
    let [scheduled] = nests else { return None };
    let (nest, (along, _)) = (&scheduled.nest, scheduled.vector?);
    let [.., updates, columns] = &nest.loops[..] else { return None };
    let is_of_rows = along == nest.loops.len() - 1
        && (updates.kind, columns.kind) == (LoopKind::Ordered, LoopKind::Free);
    if !is_of_rows || nest.free_prefix() > 0 {
        return None;
    }
    let varies =
        |guard: &&Guard| formulas.index_dependencies(&guard.coordinate) >> (along - 1) & 1 != 0;
    let rows = nest.guards.iter().filter(varies).max_by_key(|guard| guess(guard.bound))?;
    let sizes = nest.writes().map(|write| element_bytes(formulas.module.value(write.value).ty()));
    let owners = threads::owners(guess(columns.extent) * sizes.sum::<i64>()).min(guess(rows.bound));
    let owners = owners.min(threads::tasks(work)).min(Kernel::MOST_ITEMS);
    let by_columns = shared_loop(scheduled).map_or(1, |(_, parts)| parts);
    (owners > by_columns).then(|| {
        scheduled.owner = Some(Owner { coordinate: rows.coordinate.clone(), ahead: None });
        owners
    })
}
