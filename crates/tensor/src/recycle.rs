//! Keeps the memory of large results that have just died for the next of their size.
//!
//! Fresh pages cost more to fault in than most kernels take to fill them, and a caller's loop asks
//! for the same sizes on every trip. Memory waits here only until a request finds no match: then
//! as much as it needs goes back to the system, so waiting hardly raises the peak.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::BytesMut;

/// The allocator reuses smaller blocks well enough by itself.
const LEAST_BYTES: usize = 16 << 10;
/// Bounds what an idle process holds on to.
const MOST_BYTES: usize = 1 << 30;
/// Bounds the search for a match.
const MOST_BUFFERS: usize = 1024;

struct Spares {
    oldest_first: VecDeque<BytesMut>,
    bytes: usize,
}

fn spares() -> MutexGuard<'static, Spares> {
    static SPARES: Mutex<Spares> = Mutex::new(Spares { oldest_first: VecDeque::new(), bytes: 0 });
    SPARES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn suits(bytes: usize) -> bool {
    (LEAST_BYTES..=MOST_BYTES).contains(&bytes)
}

/// A size of at least `bytes` that many others round to as well, so that a tensor which grows a
/// little with each call finds the memory of its predecessors.
pub fn with_room(bytes: usize) -> usize {
    /// From here on, the room to spare is at most an eighth.
    const LARGE: usize = 1 << 20;
    match bytes {
        ..LARGE => bytes.next_power_of_two(),
        _ if suits(bytes) => bytes.next_multiple_of(1 << (bytes.ilog2() - 3)),
        _ => bytes,
    }
}

/// A buffer of this length. The newest match is the likeliest to be in cache.
pub fn take(bytes: usize) -> Option<BytesMut> {
    /// A miss frees nothing below this, so that a loop over several sizes soon has them all.
    const SLACK_BYTES: usize = 64 << 20;
    if bytes < LEAST_BYTES {
        return None;
    }
    let mut spares = spares();
    let Some(position) = spares.oldest_first.iter().rposition(|spare| spare.len() == bytes) else {
        let kept = spares.bytes.saturating_sub(bytes).max(SLACK_BYTES);
        spares.shrink_to(kept, MOST_BUFFERS);
        return None;
    };
    spares.bytes -= bytes;
    spares.oldest_first.remove(position)
}

/// Its length must [suit](suits).
pub fn keep(buffer: BytesMut) {
    let mut spares = spares();
    spares.shrink_to(MOST_BYTES - buffer.len(), MOST_BUFFERS - 1);
    spares.bytes += buffer.len();
    spares.oldest_first.push_back(buffer);
}

/// Gives everything back to the system, and says whether there was anything.
pub fn release() -> bool {
    let mut spares = spares();
    let had_any = spares.bytes > 0;
    spares.shrink_to(0, 0);
    had_any
}

impl Spares {
    fn shrink_to(&mut self, bytes: usize, count: usize) {
        while (self.bytes > bytes || self.oldest_first.len() > count)
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.bytes -= oldest.len();
        }
    }
}
