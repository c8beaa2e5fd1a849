//! Memory that runs borrow in turn, so that many programs hold no more than the largest needs.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::memory::Pages;
use crate::{Guard, RunError};

/// At most one block for each run that has been going on at once.
#[derive(Default)]
pub struct Spares(Mutex<Vec<Block>>);

struct Block {
    pages: Pages,
    bytes: usize,
}

/// A block that goes back when this is dropped.
pub struct Loan<'a> {
    block: Option<Block>,
    owner: &'a Spares,
}

impl Spares {
    /// At least `bytes` that nothing else is using. They hold whatever was left there.
    pub fn borrow(&self, bytes: usize, purpose: &'static str) -> Result<Loan<'_>, RunError> {
        // A guard page must touch the end of what was asked for.
        let fits = |block: &Block| {
            block.bytes == bytes || block.bytes > bytes && Guard::chosen().is_none()
        };
        let idle = self.idle().pop();
        let fresh = || Pages::for_data(bytes).map(|pages| Block { pages, bytes });
        match idle.filter(fits).map_or_else(fresh, Ok) {
            Ok(block) => Ok(Loan { block: Some(block), owner: self }),
            Err(cause) => Err(RunError::Allocation { bytes, purpose, cause }),
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Block>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Loan<'_> {
    pub fn start(&self) -> *mut u8 {
        self.block.as_ref().expect("it is taken only by `drop`").pages.start()
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.owner.idle().extend(self.block.take());
    }
}
