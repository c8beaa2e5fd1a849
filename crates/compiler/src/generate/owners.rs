//! Shares a scatter of rows among threads, although its updates must stay in order. Each thread
//! owns a range of the rows, reads every index, and applies the updates that land in its range.

use super::plan::Scheduled;
use crate::cost::element_bytes;
use crate::formula::{Formulas, Index, LoopKind};

/// Reading an index and mispredicting whose it is costs about as much as updating this many bytes.
const ROW_BYTES_PER_OWNER: i64 = 256;
/// With fewer threads than owners, a thread reads the indices several times.
const MOST_OWNERS: i64 = 8;

pub struct Owners {
    pub count: i64,
    /// The coordinate of an update's destination that decides whose it is, with its extent.
    pub row: (Index, i64),
    /// The same coordinate of the update that the nest's prefetches are for.
    pub row_ahead: Option<Index>,
}

impl Owners {
    /// For a nest that is alone in its kernel.
    pub fn of(scheduled: &Scheduled, formulas: &Formulas<'_>) -> Option<Self> {
        let (nest, (along, _)) = (&scheduled.nest, scheduled.vector?);
        let [.., updates, columns] = &nest.loops[..] else { return None };
        let is_of_rows = along == nest.loops.len() - 1
            && (updates.kind, columns.kind) == (LoopKind::Ordered, LoopKind::Free);
        if !is_of_rows || scheduled.shared_loop().is_some() {
            return None;
        }
        let varies =
            |it: &&(Index, i64)| formulas.index_dependencies(&it.0) >> (along - 1) & 1 != 0;
        let row = scheduled.guards().iter().filter(varies).max_by_key(|it| it.1)?.clone();
        let size = |value| element_bytes(formulas.module.value(value).ty());
        let row_bytes = columns.extent * nest.writes().map(|it| size(it.value)).sum::<i64>();
        let count = (row_bytes / ROW_BYTES_PER_OWNER).min(MOST_OWNERS).min(row.1);
        // A power of two divides evenly among the usual numbers of threads.
        (count > 1).then(|| Self { count: 1 << count.ilog2(), row, row_ahead: None })
    }
}
