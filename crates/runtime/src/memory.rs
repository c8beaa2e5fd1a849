//! Memory straight from the kernel, and the division of scratch memory into typed regions.
//!
//! Pages cost nothing until they are touched, so sizes can be upper bounds.

use std::marker::PhantomData;
use std::ops::Range;
use std::{io, ptr};

use downhaul_tensor::Claim;

use crate::Guard;

pub const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

/// Zeroed, page-aligned, writable memory.
pub struct Pages {
    mapping: *mut u8,
    mapped_bytes: usize,
    start: *mut u8,
    _claim: Claim,
}

// SAFETY: `Pages` owns its mapping and only hands out raw pointers to it.
unsafe impl Send for Pages {}
// SAFETY: as for `Send`.
unsafe impl Sync for Pages {}

impl Pages {
    pub fn new(bytes: usize) -> io::Result<Pages> {
        let mapped_bytes = bytes.max(1);
        let _claim = Claim::new(bytes).map_err(|refusal| match refusal.available {
            Some(bytes) => io::Error::other(format!("only {bytes} bytes are available")),
            None => io::ErrorKind::OutOfMemory.into(),
        })?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping aliases nothing.
        let mapping = unsafe { libc::mmap(ptr::null_mut(), mapped_bytes, access, flags, -1, 0) };
        if mapping == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Pages { mapping: mapping.cast(), mapped_bytes, start: mapping.cast(), _claim })
    }

    /// Memory for data. Large blocks get huge pages, which save TLB misses and page faults, and
    /// spread evenly over the sets of a physically indexed cache.
    pub fn for_data(bytes: usize) -> io::Result<Pages> {
        if let Some(guard) = Guard::chosen() {
            return guard.pages(bytes);
        }
        if bytes < HUGE_PAGE / 16 {
            return Pages::new(bytes);
        }
        let mut pages = Pages::new(bytes.saturating_add(2 * HUGE_PAGE))?;
        pages.start = pages.mapping.map_addr(|address| address.next_multiple_of(HUGE_PAGE));
        // SAFETY: the range lies in our mapping. This is advice: a refusal only costs speed.
        #[cfg(target_os = "linux")]
        unsafe {
            let length = bytes.next_multiple_of(HUGE_PAGE);
            libc::madvise(pages.start.cast(), length, libc::MADV_HUGEPAGE);
        }
        Ok(pages)
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    /// Moves the start this much further into the memory.
    pub fn skip(&mut self, bytes: usize) {
        self.start = self.start.wrapping_add(bytes);
    }

    /// Sets the access rights of `range`, which must begin on a page boundary.
    pub fn protect(&mut self, range: Range<usize>, access: libc::c_int) -> io::Result<()> {
        assert!(range.end <= self.mapped_bytes - (self.start.addr() - self.mapping.addr()));
        // SAFETY: the range lies in our mapping, to which no reference exists.
        match unsafe { libc::mprotect(self.start.add(range.start).cast(), range.len(), access) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made.
        unsafe { libc::munmap(self.mapping.cast(), self.mapped_bytes) };
    }
}

pub fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The scratch memory that a routine reserves while it is planned.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    /// For each thread.
    pub private: Layout,
    /// For all threads together.
    pub shared: Layout,
}

/// The scratch memory of one call, laid out as its [`Needs`] say.
#[derive(Clone, Copy)]
pub struct Scratch {
    pub shared: *mut u8,
    first_private: *mut u8,
    private_bytes: usize,
}

impl Scratch {
    /// The size of the block that [`Scratch::within`] divides.
    pub fn bytes(needs: Needs, threads: usize) -> usize {
        needs.private.bytes.saturating_mul(threads).saturating_add(needs.shared.bytes)
    }

    pub fn within(block: *mut u8, needs: Needs) -> Scratch {
        let first_private = block.wrapping_add(needs.shared.bytes);
        Scratch { shared: block, first_private, private_bytes: needs.private.bytes }
    }

    pub fn private(&self, thread: usize) -> *mut u8 {
        self.first_private.wrapping_add(thread * self.private_bytes)
    }
}

/// A sequence of regions, each aligned to a cache line.
#[derive(Clone, Copy, Default)]
pub struct Layout {
    bytes: usize,
}

impl Layout {
    /// Adds room for `count` values. An overflow saturates, so that the allocation fails.
    pub fn reserve<T>(&mut self, count: usize) -> Region<T> {
        let region = Region { offset: self.bytes, element: PhantomData };
        let lines = count.saturating_mul(size_of::<T>()).div_ceil(CACHE_LINE);
        self.bytes = self.bytes.saturating_add(lines.saturating_mul(CACHE_LINE));
        region
    }

    /// A layout that can stand in for either.
    pub fn max(self, other: Layout) -> Layout {
        Layout { bytes: self.bytes.max(other.bytes) }
    }
}

/// The place of an array in a [`Layout`].
#[derive(Clone, Copy)]
pub struct Region<T> {
    offset: usize,
    element: PhantomData<fn() -> T>,
}

impl<T> Region<T> {
    /// The array within a block of memory that has the layout.
    pub fn at(&self, block: *mut u8) -> *mut T {
        block.wrapping_add(self.offset).cast()
    }
}
