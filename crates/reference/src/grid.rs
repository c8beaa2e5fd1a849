//! The grid of processes, and the queues through which they talk.
//!
//! Posting never blocks. When every process that is still running waits for a message, none can
//! come, and each wait ends in an error.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use downhaul_tensor::Tensor;
use foldhash::HashMap;

use crate::fault::Outcome;

pub struct Grid {
    pub replicas: usize,
    pub partitions: usize,
    state: Mutex<State>,
    changed: Condvar,
}

/// A process's view of its grid. Dropping it tells the others that it will post nothing more.
pub struct Process<'g> {
    pub grid: &'g Grid,
    /// `replica * partitions + partition`
    pub id: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Queue {
    Infeed,
    /// Sends and receives that name no processes.
    Channel(i64),
    /// Sends and receives between two processes.
    Transfer {
        channel: i64,
        from: usize,
        to: usize,
    },
    Collective {
        channel: i64,
        from: usize,
        to: usize,
    },
}

#[derive(Default)]
struct State {
    queues: HashMap<Queue, VecDeque<Vec<Tensor>>>,
    running: usize,
    /// How many messages have been posted, and how many processes have looked in vain since.
    posted: u64,
    waiting: usize,
    is_stuck: bool,
}

impl Grid {
    pub fn new(replicas: usize, partitions: usize, infeed: Vec<Vec<Tensor>>) -> Self {
        let mut state = State { running: replicas * partitions, ..State::default() };
        if !infeed.is_empty() {
            state.queues.insert(Queue::Infeed, infeed.into());
        }
        Self { replicas, partitions, state: Mutex::new(state), changed: Condvar::new() }
    }

    pub fn shape(&self) -> [usize; 2] {
        [self.replicas, self.partitions]
    }

    /// Each id must be claimed exactly once.
    pub fn process(&self, id: usize) -> Process<'_> {
        Process { grid: self, id }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Process<'_> {
    pub fn replica(&self) -> usize {
        self.id / self.grid.partitions
    }

    pub fn partition(&self) -> usize {
        self.id % self.grid.partitions
    }

    /// Whether the grid has come to a halt with processes still waiting.
    pub fn is_stuck(&self) -> bool {
        self.grid.lock().is_stuck
    }

    pub fn post(&self, queue: Queue, message: Vec<Tensor>) {
        let mut state = self.grid.lock();
        state.queues.entry(queue).or_default().push_back(message);
        (state.posted, state.waiting) = (state.posted + 1, 0);
        self.grid.changed.notify_all();
    }

    pub fn take(&self, queue: Queue) -> Outcome<Vec<Tensor>> {
        let (mut state, mut seen) = (self.grid.lock(), None);
        loop {
            if let Some(message) = state.queues.get_mut(&queue).and_then(VecDeque::pop_front) {
                return Ok(message);
            }
            if seen.replace(state.posted) != Some(state.posted) {
                state.waiting += 1;
            }
            if state.is_stuck || state.waiting == state.running {
                state.is_stuck = true;
                self.grid.changed.notify_all();
                return Err(format!("process {} waits for data that nothing sends", self.id).into());
            }
            state = self.grid.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }
}

impl Drop for Process<'_> {
    fn drop(&mut self) {
        let mut state = self.grid.lock();
        state.running -= 1;
        if state.running > 0 {
            self.grid.changed.notify_all();
        }
    }
}
