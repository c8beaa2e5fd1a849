//! When each buffer holds a value.

use downhaul_ir::{Id, IdMap};

use super::emit::INLINE_COPY_BYTES;
use super::{BufferId, Home, Placement, SectionId, Step};

/// The birth and the death of each buffer that is used, in order.
pub fn events(plan: &Placement<'_>) -> Vec<(Event, BufferId)> {
    let mut lives = Lives { plan, now: 0, spans: IdMap::default(), touched: Vec::new() };
    lives.touch(plan.sections[SectionId::new(0)].block);
    lives.steps(&plan.steps);
    let mut events = Vec::new();
    for buffer in plan.buffers.ids() {
        if let Some((first, last)) = lives.spans[buffer] {
            events.extend([(first, Event::Birth, buffer), (last, Event::Death, buffer)]);
        }
    }
    events.sort();
    events.into_iter().map(|(_, event, buffer)| (event, buffer)).collect()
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
            && plan.buffers[from].bytes.known().is_none_or(|bytes| bytes > INLINE_COPY_BYTES);
        let pair = [position(from, 1, arguments)?, position(to, 1 + arguments, results)?];
        is_handover.then_some(pair.map(|position| position as i64))
    });
    pairs.collect()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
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
                Step::Enter(section) => {
                    let section = &self.plan.sections[*section];
                    self.touch(section.block);
                    section.measures.iter().for_each(|&(_, number)| self.touch(number));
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
        if let Home::Section(section) = self.plan.buffers[buffer].home {
            self.touch(self.plan.sections[section].block);
        }
    }
}
