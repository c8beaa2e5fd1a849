//! Guard pages: a way of running in which any access out of bounds ends the process. It tests the
//! compiler, and is slow, since every buffer is copied.

use std::ops::Range;
use std::sync::LazyLock;
use std::{env, io, ptr};

use crate::memory::{Pages, page_size};
use crate::{Caller, Loaded, RunError, Setting};

const VARIABLE: &str = "DOWNHAUL_GUARD";

/// The side of every buffer, of the arena, of each place and of scratch memory that
/// touches an inaccessible page.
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

    pub(crate) fn buffer(self, bytes: usize, purpose: &'static str) -> Result<Pages, RunError> {
        self.pages(bytes).map_err(|cause| RunError::Allocation { bytes, purpose, cause })
    }

    /// Like [`Loaded::run_for`], on guarded copies of the buffers.
    ///
    /// # Safety
    /// As for that function.
    pub unsafe fn run(
        self,
        code: &Loaded,
        setting: Setting<'_>,
        caller: &mut impl Caller,
    ) -> Result<(), RunError> {
        let mut originals = vec![ptr::from_mut::<[u8]>(&mut []); caller.count()];
        caller.list(|number, buffer| originals[number] = buffer);
        let copies = originals.iter().map(|buffer| self.buffer(buffer.len(), "a buffer"));
        let (copies, outputs) = (copies.collect::<Result<_, _>>()?, caller.outputs());
        let mut guarded = Guarded { guard: self, caller, originals, copies };
        // SAFETY: each copy is new memory of its buffer's length; the caller vouches for the rest.
        unsafe {
            for at in (0..guarded.count()).filter(|at| !outputs.contains(at)) {
                let original = guarded.originals[at];
                guarded.copies[at]
                    .start()
                    .copy_from_nonoverlapping(original.cast(), original.len());
            }
            code.run_for(setting, &mut guarded)?;
            for at in outputs {
                let original = guarded.originals[at];
                guarded.copies[at].start().copy_to_nonoverlapping(original.cast(), original.len());
            }
        }
        Ok(())
    }
}

/// Stands between a run and its caller, with a copy of each buffer.
struct Guarded<'a> {
    guard: Guard,
    caller: &'a mut dyn Caller,
    originals: Vec<*mut [u8]>,
    copies: Vec<Pages>,
}

impl Guarded<'_> {
    fn copy(&self, number: usize) -> *mut [u8] {
        ptr::slice_from_raw_parts_mut(self.copies[number].start(), self.originals[number].len())
    }
}

impl Caller for Guarded<'_> {
    fn count(&self) -> usize {
        self.copies.len()
    }

    fn outputs(&self) -> Range<usize> {
        self.caller.outputs()
    }

    fn list(&mut self, mut put: impl FnMut(usize, *mut [u8])) {
        (0..self.count()).for_each(|number| put(number, self.copy(number)));
    }

    fn input(&self, index: usize) -> Option<(&str, &[usize])> {
        self.caller.input(index)
    }

    fn allocate(&mut self, output: usize, shape: &[usize]) -> Result<*mut [u8], RunError> {
        let (number, original) =
            (self.outputs().start + output, self.caller.allocate(output, shape)?);
        self.copies[number] = self.guard.buffer(original.len(), "a buffer")?;
        self.originals[number] = original;
        Ok(self.copy(number))
    }
}
