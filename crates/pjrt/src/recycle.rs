//! Keeps the memory of large tensors that have just died for the next of their type.
//!
//! Fresh pages cost more to fault in than most kernels take to fill them, and a loop in Python asks
//! for the same types on every trip. Memory waits here only until a request finds no match: then
//! as much as it needs goes back to the system, so waiting hardly raises the peak.

use std::collections::VecDeque;
use std::sync::Mutex;

use downhaul::{Tensor, TensorType};

use crate::error::Result;
use crate::lock;

/// The allocator reuses smaller blocks well enough by itself.
const LEAST_BYTES: usize = 16 << 10;
/// Bounds what an idle process holds on to.
const MOST_BYTES: usize = 1 << 30;
/// Bounds the search for a match.
const MOST_TENSORS: usize = 1024;

struct Spares {
    oldest_first: VecDeque<Tensor>,
    bytes: usize,
}

static SPARES: Mutex<Spares> = Mutex::new(Spares { oldest_first: VecDeque::new(), bytes: 0 });

/// A tensor that nothing shares, holding any values.
pub fn allocate(ty: &TensorType) -> Result<Tensor> {
    if let Some(bytes @ LEAST_BYTES..) = ty.byte_len()
        && let Some(spare) = lock(&SPARES).take(ty, bytes)
    {
        return Ok(spare);
    }
    Ok(Tensor::zeroed(ty.clone())?)
}

pub fn keep(mut tensor: Tensor) {
    let bytes = tensor.bytes().len();
    if (LEAST_BYTES..=MOST_BYTES).contains(&bytes) && tensor.is_exclusive() {
        let mut spares = lock(&SPARES);
        spares.shrink_to(MOST_BYTES - bytes, MOST_TENSORS - 1);
        spares.bytes += bytes;
        spares.oldest_first.push_back(tensor);
    }
}

impl Spares {
    /// The newest match is the likeliest to be in cache.
    fn take(&mut self, ty: &TensorType, bytes: usize) -> Option<Tensor> {
        /// A miss frees nothing below this, so that a loop over several types soon has them all.
        const SLACK_BYTES: usize = 64 << 20;
        let Some(position) = self.oldest_first.iter().rposition(|spare| spare.ty() == ty) else {
            self.shrink_to(self.bytes.saturating_sub(bytes).max(SLACK_BYTES), MOST_TENSORS);
            return None;
        };
        self.bytes -= bytes;
        self.oldest_first.remove(position)
    }

    fn shrink_to(&mut self, bytes: usize, count: usize) {
        while (self.bytes > bytes || self.oldest_first.len() > count)
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.bytes -= oldest.bytes().len();
        }
    }
}
