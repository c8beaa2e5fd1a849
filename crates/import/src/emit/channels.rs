//! Keeps images channels-last, where convolutions are fast, although graphs say channels-first.
//!
//! A convolution returns a transposition of its channels-last result. Ops that do not care about
//! layout work on what lies behind that transposition and return another one, so that the next
//! convolution finds its input as it wants it, and the transpositions in between are dead.

use super::Term;
use crate::error::{Outcome, ensure};

impl<'e> Term<'e> {
    /// From `[N, C, ...]` to `[N, ..., C]`.
    pub fn channels_last(self) -> Outcome<Self> {
        ensure!(self.rank() >= 2, "expected a batch and a channel axis, found {}", self.ty);
        let mut shape = self.shape().to_vec();
        shape[1..].rotate_left(1);
        match self.stored() {
            Some(stored) => Ok(stored),
            // Such as a bias, whose elements keep their order.
            None if self.shape()[2..].iter().all(|&size| size == 1) => self.reshape(&shape),
            None => self.move_axis(1, -1),
        }
    }

    /// From `[N, ..., C]` to `[N, C, ...]`.
    pub fn channels_first(self) -> Outcome<Self> {
        let view = self.move_axis(-1, 1)?;
        // A view that merged with an earlier transposition may be older than `self`.
        if view.id > self.id {
            self.e.stored.borrow_mut().insert(view.id, self.id);
        }
        Ok(view)
    }

    /// The channels-last value of which this is a view, if any.
    pub fn stored(self) -> Option<Self> {
        self.e.stored.borrow().get(&self.id).map(|&stored| self.e.term(stored))
    }

    /// Where a channels-first `axis` is in the channels-last form.
    pub fn stored_axis(self, axis: i64) -> Outcome<i64> {
        Ok(match self.axis(axis)? as i64 {
            0 => 0,
            1 => self.rank() as i64 - 1,
            spatial => spatial - 1,
        })
    }

    /// Applies `work`, which keeps the rank, along `axis` in whichever layout this is stored.
    pub fn along(
        self,
        axis: i64,
        work: impl FnOnce(Self, usize) -> Outcome<Self>,
    ) -> Outcome<Self> {
        match self.stored() {
            Some(stored) => work(stored, self.stored_axis(axis)? as usize)?.channels_first(),
            None => work(self, self.axis(axis)?),
        }
    }
}
