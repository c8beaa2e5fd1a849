//! Memory that runs borrow in turn, so that many programs hold no more than the largest needs.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{mem, ptr};

use crate::memory::Pages;
use crate::{Guard, RunError};

/// At most one `T` for each run that has been going on at once.
#[derive(Default)]
pub struct Spares<T>(Mutex<Vec<T>>);

/// A `T` that goes back when this is dropped.
pub struct Loan<'a, T: Default> {
    item: T,
    owner: &'a Spares<T>,
}

/// Memory that holds whatever was left there, and loses that when it has to grow.
#[derive(Default)]
pub struct Block {
    pages: Option<Pages>,
    bytes: usize,
}

impl<T: Default> Spares<T> {
    /// One that nothing else is using.
    pub fn borrow(&self) -> Loan<'_, T> {
        Loan { item: self.idle().pop().unwrap_or_default(), owner: self }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Block {
    /// The start of at least `bytes`.
    pub fn fit(&mut self, bytes: usize, purpose: &'static str) -> Result<*mut u8, RunError> {
        if !self.holds(bytes) {
            self.pages = None;
            let pages = Pages::for_data(bytes);
            let pages = pages.map_err(|cause| RunError::Allocation { bytes, purpose, cause })?;
            *self = Block { pages: Some(pages), bytes };
        }
        Ok(self.pages.as_ref().map_or(ptr::null_mut(), Pages::start))
    }

    /// The same, with room to spare for a size that creeps up from call to call.
    pub fn grow(&mut self, bytes: usize, purpose: &'static str) -> Result<*mut u8, RunError> {
        let ample = self.bytes.saturating_mul(2);
        if bytes > self.bytes
            && bytes < ample
            && Guard::chosen().is_none()
            && let Ok(start) = self.fit(ample, purpose)
        {
            return Ok(start);
        }
        self.fit(bytes, purpose)
    }

    pub fn holds(&self, bytes: usize) -> bool {
        // A guard page must touch the end of what was asked for.
        let suits = self.bytes == bytes || self.bytes > bytes && Guard::chosen().is_none();
        suits && self.pages.is_some()
    }
}

impl<T: Default> Deref for Loan<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.item
    }
}

impl<T: Default> DerefMut for Loan<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.item
    }
}

impl<T: Default> Drop for Loan<'_, T> {
    fn drop(&mut self) {
        self.owner.idle().push(mem::take(&mut self.item));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_that_creeps_up_is_seldom_mapped_anew() {
        let mut block = Block::default();
        let mut sizes = Vec::from_iter((1000..16_000).map(|bytes| {
            block.grow(bytes, "a test").unwrap();
            block.bytes
        }));
        sizes.dedup();
        assert_eq!(sizes, [1000, 2000, 4000, 8000, 16_000]);
        assert!(block.grow(1 << 60, "a test").is_err());
        assert!(!block.grow(8, "a test").unwrap().is_null());
    }
}
