//! Packs buffers into one arena, reusing the memory of those whose time has passed.

use std::collections::{BTreeMap, BTreeSet};

use super::lives::Event;
use super::{BufferId, Home, Placement};
use crate::cost::{CACHE_LINE, PAGE};

/// Sets every arena offset, and returns the arena's size.
pub fn pack(plan: &mut Placement<'_>, events: &[(Event, BufferId)]) -> i64 {
    let mut arena = Arena::default();
    for &(event, buffer) in events {
        let buffer = &mut plan.buffers[buffer];
        let (Home::Arena(offset), Some(bytes)) = (buffer.home, buffer.bytes.known()) else {
            continue;
        };
        match event {
            Event::Birth => buffer.home = Home::Arena(arena.reserve(footprint(bytes))),
            Event::Death => arena.release(offset, footprint(bytes)),
        }
    }
    arena.peak
}

/// Whole cache lines. Sizes in whole pages get a little more, so that the streams of one kernel do
/// not all compete for the same cache sets.
fn footprint(bytes: i64) -> i64 {
    let lines = (bytes.max(1) + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    if lines % PAGE == 0 { lines + 5 * CACHE_LINE } else { lines }
}

/// A best-fit allocator over a range that grows at its end.
#[derive(Default)]
struct Arena {
    gaps_by_offset: BTreeMap<i64, i64>,
    gaps_by_size: BTreeSet<(i64, i64)>,
    end: i64,
    peak: i64,
}

impl Arena {
    fn reserve(&mut self, size: i64) -> i64 {
        let Some(&(room, offset)) = self.gaps_by_size.range((size, 0)..).next() else {
            // Saturation leaves a size that the runtime refuses.
            let offset = self.end;
            self.end = offset.saturating_add(size);
            self.peak = self.peak.max(self.end);
            return offset;
        };
        self.close_gap(offset);
        self.open_gap(offset + size, room - size);
        offset
    }

    fn release(&mut self, mut offset: i64, size: i64) {
        let mut end = offset.saturating_add(size);
        end += self.close_gap(end);
        if let Some((&before, &room)) = self.gaps_by_offset.range(..offset).next_back()
            && before + room == offset
        {
            offset -= self.close_gap(before);
        }
        if end == self.end { self.end = offset } else { self.open_gap(offset, end - offset) }
    }

    fn open_gap(&mut self, offset: i64, size: i64) {
        if size > 0 {
            self.gaps_by_offset.insert(offset, size);
            self.gaps_by_size.insert((size, offset));
        }
    }

    /// Removes the gap at `offset`, if there is one, and returns its size.
    fn close_gap(&mut self, offset: i64) -> i64 {
        let size = self.gaps_by_offset.remove(&offset).unwrap_or(0);
        self.gaps_by_size.remove(&(size, offset));
        size
    }
}
