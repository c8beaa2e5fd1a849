//! Remembers recent arithmetic on open extents. The layers of a model ask the same few questions
//! thousands of times, and each answer takes allocations and a trip to the interner.

use std::cell::Cell;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::Extent;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Question {
    Sum,
    Product,
    ExactQuotient,
    Quotient,
    /// The answer is anything, or nothing.
    IsAtMost,
}

type Entry = ((Question, Extent, Extent), Option<Extent>);

const ENTRIES: usize = 1024;

thread_local! {
    static RECENT: Vec<Cell<Option<Entry>>> = vec![Cell::new(None); ENTRIES];
}

impl Question {
    /// `work_out` must depend on nothing but the question and the two extents.
    pub fn ask(
        self,
        a: Extent,
        b: Extent,
        work_out: impl FnOnce() -> Option<Extent>,
    ) -> Option<Extent> {
        let key = (self, a, b);
        RECENT.with(|recent| {
            let entry = &recent[FixedState::default().hash_one(key) as usize % ENTRIES];
            if let Some((_, answer)) = entry.get().filter(|known| known.0 == key) {
                return answer;
            }
            let answer = work_out();
            entry.set(Some((key, answer)));
            answer
        })
    }

    /// For a question that always has an answer.
    pub fn answer(self, a: Extent, b: Extent, work_out: impl FnOnce() -> Extent) -> Extent {
        self.ask(a, b, || Some(work_out())).expect("it was stored with one")
    }
}
