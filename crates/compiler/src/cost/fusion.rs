//! Whether a value is worth storing, and whether roots are worth a common kernel. Costs are in
//! additions of one element.

use super::threads;

/// Writing an element and reading it back. A formula that costs no more is computed again instead.
pub const STORE_AND_LOAD: i64 = 2;

/// With fewer elements, a row or a tile would leave most of a vector idle.
pub const FEWEST_IN_A_VECTOR: i64 = 8;

/// A row with one open size, as in a softmax, is guessed to take no more. One with several takes more.
pub const SHORT_OPEN_ROW_BYTES: i64 = 4 << 10;

/// Packing an operand takes about as long as this many products gain from it.
pub const TRIPS_THAT_REPAY_PACKING: i64 = 8;

/// Whether a root that writes so many elements in so many steps is better unrolled into scalars.
/// Inside a loop, latency matters more than the size of the code.
pub fn is_better_as_scalars(elements: i64, steps: i64, in_loop: bool) -> bool {
    let (most_elements, most_steps) = if in_loop { (16, 64) } else { (4, 8) };
    elements <= most_elements && steps <= most_steps
}

pub const MOST_WRITTEN_OUT: i64 = 9;

/// A fold over a few elements, such as a 3x3 window or three coordinates, is better written out: it
/// then fuses and vectorises like any elementwise work.
pub fn is_better_written_out(trips: i64, nodes: i64) -> bool {
    trips == 1 || (trips <= MOST_WRITTEN_OUT && trips * nodes <= 200)
}

/// An update of most of a tensor at a known place is better written beside it, with the border
/// copied: it is then free to read any of the old elements, as a stencil does. A tensor that fits a
/// register or two is copied for nothing.
pub fn is_better_in_place(elements: i64, changed: i64, is_known_place: bool) -> bool {
    elements > 2 * FEWEST_IN_A_VECTOR && !(is_known_place && changed > elements / 2)
}

/// A scatter of single elements takes them one at a time, and so would a formula inside it.
pub fn is_better_before_scatter(elements: i64, cost: i64) -> bool {
    elements >= 8 * FEWEST_IN_A_VECTOR && cost >= 2 * STORE_AND_LOAD
}

/// Whether reading an input once instead of twice is a reason to share a kernel.
pub fn repays_common_kernel(input_elements: i64) -> bool {
    input_elements >= 1 << 10
}

/// Whether a kernel that threads can share only by its rows has enough of them for its work.
pub fn has_rows_for_threads(rows: i64, work: i64) -> bool {
    rows >= 4 || threads::tasks(work) <= 6
}

/// Whether the work in rows that are too narrow for a vector leaves the rest its speed.
pub fn stays_vectorised(narrow_work: i64, work: i64) -> bool {
    narrow_work <= work / FEWEST_IN_A_VECTOR
}
