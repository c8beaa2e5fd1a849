//! Packs buffers into one arena, reusing the memory of those whose time has passed.

use std::collections::{BTreeMap, BTreeSet};

use downhaul_ir::IdMap;

use super::emit::INLINE_COPY_BYTES;
use super::{BufferId, Home, Placement, Step};
use crate::cost::{CACHE_LINE, PAGE};

/// Sets every arena offset, and returns the arena's size.
pub fn pack(plan: &mut Placement<'_>) -> i64 {
    let mut lives = Lives { plan, now: 0, spans: IdMap::default(), touched: Vec::new() };
    lives.steps(&plan.steps);
    let mut events = Vec::new();
    for buffer in plan.buffers.ids().filter(|&id| matches!(plan.buffers[id].home, Home::Arena(_))) {
        if let Some((first, last)) = lives.spans[buffer] {
            events.extend([(first, Event::Birth, buffer), (last, Event::Death, buffer)]);
        }
    }
    events.sort();
    let mut arena = Arena::default();
    for (_, event, buffer) in events {
        let buffer = &mut plan.buffers[buffer];
        match (event, buffer.home) {
            (Event::Death, Home::Arena(offset)) => arena.release(offset, footprint(buffer.bytes)),
            _ => buffer.home = Home::Arena(arena.reserve(footprint(buffer.bytes))),
        }
    }
    arena.peak
}

/// Pairs of an argument and a result that can be the same memory: one large copy between them is
/// the last use of the one and the first of the other, as before an update in place.
pub fn handovers(plan: &Placement<'_>, arguments: usize, results: usize) -> Vec<[i64; 2]> {
    let mut lives = Lives { plan, now: 0, spans: IdMap::default(), touched: Vec::new() };
    let mut copies = Vec::new();
    for step in &plan.steps {
        lives.steps(std::slice::from_ref(step));
        if let &Step::Copy { from, to } = step {
            copies.push((lives.now, plan.resolve(from), plan.resolve(to)));
        }
    }
    let position = |buffer: BufferId, first: usize, count: usize| match plan.buffers[buffer].home {
        Home::Slot(slot) => (slot as usize).checked_sub(first).filter(|&position| position < count),
        _ => None,
    };
    let pairs = copies.into_iter().filter_map(|(time, from, to)| {
        let is_handover = (lives.spans[from]?.1, lives.spans[to]?.0) == (time, time)
            && plan.buffers[from].bytes > INLINE_COPY_BYTES;
        let pair = [position(from, 1, arguments)?, position(to, 1 + arguments, results)?];
        is_handover.then_some(pair.map(|position| position as i64))
    });
    pairs.collect()
}

/// Whole cache lines. Sizes in whole pages get a little more, so that the streams of one kernel do
/// not all compete for the same cache sets.
fn footprint(bytes: i64) -> i64 {
    let lines = (bytes.max(1) + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    if lines % PAGE == 0 { lines + 5 * CACHE_LINE } else { lines }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Birth,
    Death,
}

/// Finds the first and the last step at which each buffer matters.
struct Lives<'a, 'm> {
    plan: &'a Placement<'m>,
    now: usize,
    spans: IdMap<BufferId, Option<(usize, usize)>>,
    /// Every access so far, in order.
    touched: Vec<BufferId>,
}

impl Lives<'_, '_> {
    fn steps(&mut self, steps: &[Step<'_>]) {
        for step in steps {
            self.now += 1;
            match step {
                Step::Launch { operands, results, .. } => {
                    operands.iter().chain(results).for_each(|&buffer| self.touch(buffer));
                }
                Step::Copy { from, to } => {
                    [*from, *to].into_iter().for_each(|buffer| self.touch(buffer))
                }
                Step::Branch { selector, branches, .. } => {
                    self.touch(*selector);
                    branches.iter().for_each(|branch| self.steps(branch));
                }
                Step::Loop(repeat) => {
                    let (start, first_access) = (self.now, self.touched.len());
                    repeat.alternating.as_flattened().iter().for_each(|&buffer| self.touch(buffer));
                    self.steps(&repeat.test);
                    self.touch(repeat.condition);
                    self.steps(&repeat.body);
                    // What was there before the loop must survive every trip.
                    for buffer in &self.touched[first_access..] {
                        let older = self.spans[*buffer].as_mut().filter(|span| span.0 <= start);
                        older.into_iter().for_each(|span| span.1 = self.now);
                    }
                }
            }
        }
    }

    fn touch(&mut self, buffer: BufferId) {
        let buffer = self.plan.resolve(buffer);
        self.spans[buffer].get_or_insert((self.now, self.now)).1 = self.now;
        self.touched.push(buffer);
    }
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
