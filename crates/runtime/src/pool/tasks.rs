//! The shares of a job's tasks, and stealing from them.
//!
//! A thread takes tasks from the front of its own share, and from the back of others. From the last
//! share in which it found one, it looks 1, 2, 4, ... ranks further on, and stops when all of those
//! are empty. So it never visits every share, and yet none is missed: whoever empties a share goes
//! on to the next.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::board::Seat;

/// What a [`Share`] has room for.
pub const MOST_TASKS: usize = i32::MAX as usize;

/// How a job's tasks are dealt to its ranks.
#[derive(Clone, Copy, Default)]
pub struct Deal {
    /// Differs from that of every earlier job on these seats, and from 0.
    pub number: u64,
    pub tasks: u32,
    /// No more than the tasks.
    pub ranks: u32,
}

/// The tasks that a rank has left.
///
/// An empty share holds the number of the job that emptied it. Every job empties all of its shares,
/// so to the next job that number means "untouched", and nobody has to fill them.
#[derive(Default)]
pub struct Share(AtomicU64);

impl Share {
    /// Marks a share that holds its first task in the low half and its end in the high half.
    const STARTED: u64 = 1 << 63;

    /// A task, and whether it was the last.
    fn take(&self, deal: Deal, rank: usize, from_front: bool) -> Option<(usize, bool)> {
        let boundary = |rank: usize| rank as u64 * u64::from(deal.tasks) / u64::from(deal.ranks);
        let mut taken = (0, false);
        let take = |word: u64| {
            let mut left = match word & Share::STARTED {
                0 if word == deal.number => return None,
                0 => boundary(rank)..boundary(rank + 1),
                _ => word & u64::from(u32::MAX)..(word ^ Share::STARTED) >> 32,
            };
            let task = if from_front { left.next() } else { left.next_back() }?;
            taken = (task as usize, left.is_empty());
            let started = Share::STARTED | left.end << 32 | left.start;
            Some(if left.is_empty() { deal.number } else { started })
        };
        self.0.fetch_update(Relaxed, Relaxed, take).ok().map(|_| taken)
    }
}

/// The tasks of a job that fall to one thread.
pub(crate) struct Tasks<'a> {
    /// Distinguishes the threads of one job: it is their rank.
    pub thread: usize,
    alone: Range<usize>,
    deal: Deal,
    seats: &'a [Seat],
    /// The rank whose share gave the last task, and how far beyond it to look next.
    fruitful: usize,
    distance: usize,
}

impl<'a> Tasks<'a> {
    pub(super) fn alone(tasks: usize) -> Self {
        Tasks { alone: 0..tasks, ..Tasks::shared(Deal::default(), &[], 0) }
    }

    pub(super) fn shared(deal: Deal, seats: &'a [Seat], rank: usize) -> Self {
        let seats = &seats[..deal.ranks as usize];
        Tasks { thread: rank, alone: 0..0, deal, seats, fruitful: rank, distance: 0 }
    }
}

impl Iterator for Tasks<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        while self.distance < self.seats.len() {
            let rank = self.fruitful + self.distance;
            let rank = rank.checked_sub(self.seats.len()).unwrap_or(rank);
            let is_own = rank == self.thread;
            let has_emptied_it = is_own && self.distance > 0;
            if !has_emptied_it
                && let Some((task, was_last)) = self.seats[rank].share.take(self.deal, rank, is_own)
            {
                // Reading an empty share again would fetch it back from a thief that looked at it.
                (self.fruitful, self.distance) = (rank, usize::from(was_last));
                return Some(task);
            }
            self.distance = (2 * self.distance).max(1);
        }
        self.alone.next()
    }
}
