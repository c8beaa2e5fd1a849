//! Guard pages: a way of running in which any access out of bounds ends the process. It tests the
//! compiler, and is slow, since every buffer is copied.

use std::ops::Range;
use std::sync::LazyLock;
use std::{env, io, ptr};

use crate::memory::{Pages, page_size};
use crate::{Loaded, Pool, RunError};

const VARIABLE: &str = "DOWNHAUL_GUARD";

/// The side of every buffer, of the arena and of scratch memory that touches an inaccessible page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    Start,
    End,
}

impl Guard {
    /// What the environment asks for: `start`, or with any other value the end.
    pub fn chosen() -> Option<Self> {
        static CHOSEN: LazyLock<Option<Guard>> = LazyLock::new(|| {
            env::var_os(VARIABLE)
                .filter(|side| !side.is_empty())
                .map(|side| if side == "start" { Guard::Start } else { Guard::End })
        });
        *CHOSEN
    }

    /// Memory between two inaccessible pages. It holds a pattern that no result should depend on.
    pub(crate) fn pages(self, bytes: usize) -> io::Result<Pages> {
        let page = page_size();
        let end = (bytes.div_ceil(page) + 1).saturating_mul(page);
        let mut pages = Pages::new(end.saturating_add(page))?;
        pages.protect(0..page, libc::PROT_NONE)?;
        pages.protect(end..end + page, libc::PROT_NONE)?;
        pages.skip(if self == Guard::End { end - bytes } else { page });
        // SAFETY: that many bytes lie between the two pages.
        unsafe { pages.start().write_bytes(0x7B, bytes) };
        Ok(pages)
    }

    /// Like [`Loaded::run`], on guarded copies of buffers of these `lengths`.
    ///
    /// # Safety
    /// As for that function, and the buffers at `outputs` must be writable.
    pub unsafe fn run(
        self,
        code: &Loaded,
        pool: &Pool,
        buffers: &[*mut u8],
        lengths: &[usize],
        outputs: Range<usize>,
    ) -> Result<(), RunError> {
        let guarded = lengths.iter().map(|&bytes| {
            self.pages(bytes).map_err(|cause| RunError::Allocation {
                bytes,
                purpose: "a buffer",
                cause,
            })
        });
        let guarded = guarded.collect::<Result<Vec<_>, _>>()?;
        let copies = Vec::from_iter(guarded.iter().map(Pages::start));
        // SAFETY: each copy is new memory of its buffer's length; the caller vouches for the rest.
        unsafe {
            for at in (0..buffers.len()).filter(|at| !outputs.contains(at)) {
                ptr::copy_nonoverlapping(buffers[at], copies[at], lengths[at]);
            }
            code.run(pool, &copies)?;
            outputs.for_each(|at| ptr::copy_nonoverlapping(copies[at], buffers[at], lengths[at]));
        }
        Ok(())
    }
}
