//! Aligned byte buffers: [`BytesMut`] to fill one, [`Bytes`] to share it or a mapped file.

use std::hash::{Hash, Hasher};
use std::ops::{Bound, Deref, DerefMut, Range, RangeBounds};
use std::sync::Arc;
use std::{fmt, mem};

use memmap2::{Mmap, UncheckedAdvice};

use crate::{Claim, recycle};

/// The alignment of the buffers that we allocate: a cache line, and the widest vector.
const ALIGNMENT: usize = 64;
/// The least alignment at which a `Vec` is adopted. Common allocators always give this much.
const VEC_ALIGNMENT: usize = 16;

/// Immutable bytes that are cheap to clone and slice. They compare and hash by content.
///
/// Owned bytes start at a multiple of 16. A slice starts wherever its range does.
#[derive(Clone)]
pub struct Bytes {
    storage: Arc<Storage>,
    range: Range<usize>,
}

enum Storage {
    Owned {
        buffer: BytesMut,
        is_recycled: bool,
    },
    Mapped(Mmap),
    /// Other memory that we may only read.
    Borrowed(Box<dyn AsRef<[u8]> + Send + Sync>),
    /// Other memory that we may write too.
    Lent(&'static mut [u8]),
}

impl Drop for Storage {
    fn drop(&mut self) {
        if let Storage::Owned { buffer, is_recycled: true } = self {
            recycle::keep(mem::replace(buffer, BytesMut::adopt(Vec::new())));
        }
    }
}

impl Bytes {
    /// Shares the memory of `owner`, which is dropped with the last clone. Nothing is copied, and
    /// the memory is never written.
    pub fn from_owner(owner: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self {
            range: 0..owner.as_ref().len(),
            storage: Arc::new(Storage::Borrowed(Box::new(owner))),
        }
    }

    /// Works in `memory` itself for as long as no clone shares it.
    #[doc(hidden)]
    pub fn lent(memory: &'static mut [u8]) -> Self {
        Self { range: 0..memory.len(), storage: Arc::new(Storage::Lent(memory)) }
    }

    /// Shares a part of these bytes.
    ///
    /// # Panics
    /// If the range is out of bounds.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Self {
        let bounds = (range.start_bound().cloned(), range.end_bound().cloned());
        let len = self[bounds].len();
        let start = match bounds.0 {
            Bound::Included(offset) => self.range.start + offset,
            Bound::Excluded(offset) => self.range.start + offset + 1,
            Bound::Unbounded => self.range.start,
        };
        Self { storage: Arc::clone(&self.storage), range: start..start + len }
    }

    /// Says that these bytes will not be read again soon. If they are part of a mapped file, its
    /// pages stop counting as this process's memory until they are read. That goes for all of them,
    /// since reading one page may have brought in megabytes around it.
    #[doc(hidden)]
    pub fn release(&self) {
        /// Fewer are not worth a call to the system.
        const LEAST_BYTES: usize = 16 << 10;
        if self.len() >= LEAST_BYTES {
            self.release_file();
        }
    }

    #[allow(unsafe_code)]
    fn release_file(&self) {
        if let Storage::Mapped(file) = &*self.storage {
            // SAFETY: nothing writes to the mapping, so its pages come back from the file as they
            // were. This is advice: a refusal only costs memory.
            _ = unsafe { file.unchecked_advise(UncheckedAdvice::DontNeed) };
        }
    }

    /// The same bytes, to be kept for long. A small part of a mapped file is copied, so that it does
    /// not keep what lies around it in memory.
    #[doc(hidden)]
    pub fn settled(&self) -> Result<Self, AllocError> {
        const MOST_BYTES: usize = 1 << 20;
        let is_copied = matches!(*self.storage, Storage::Mapped(_)) && self.len() <= MOST_BYTES;
        let settled = if is_copied { BytesMut::copy_of(self)?.into() } else { self.clone() };
        self.release_file();
        Ok(settled)
    }

    /// A copy, for which a file's pages go back as it grows.
    pub(crate) fn moved(&self) -> Result<Self, AllocError> {
        const STRETCH: usize = 4 << 20;
        let mut copy = BytesMut::zeroed(self.len())?;
        for (to, start) in copy.chunks_mut(STRETCH).zip((0..).step_by(STRETCH)) {
            let from = self.slice(start..start + to.len());
            to.copy_from_slice(&from);
            from.release();
        }
        Ok(copy.into())
    }

    /// `len` bytes of any values, in a buffer of `capacity` that others have used or will use.
    pub(crate) fn recycled(len: usize, capacity: usize) -> Result<Self, AllocError> {
        let buffer = recycle::take(capacity).map_or_else(|| BytesMut::zeroed(capacity), Ok)?;
        let storage = Storage::Owned { buffer, is_recycled: recycle::suits(capacity) };
        Ok(Self { storage: Arc::new(storage), range: 0..len })
    }

    /// Makes these `len` bytes of any values that nothing shares, if possible in the same buffer.
    /// If they are that already, they stay as they are.
    pub(crate) fn resize(&mut self, len: usize) -> Result<(), AllocError> {
        match Arc::get_mut(&mut self.storage) {
            Some(Storage::Owned { .. } | Storage::Lent(_)) if len == self.range.len() => {}
            Some(Storage::Owned { buffer, .. }) if len <= buffer.len() => self.range = 0..len,
            _ => *self = Self::recycled(len, recycle::with_room(len))?,
        }
        Ok(())
    }

    pub(crate) fn is_exclusive(&mut self) -> bool {
        matches!(Arc::get_mut(&mut self.storage), Some(Storage::Owned { .. } | Storage::Lent(_)))
    }

    /// The bytes for writing, copied first if they are shared or borrowed.
    pub(crate) fn make_mut(&mut self) -> &mut [u8] {
        if !self.is_exclusive() {
            *self = Self::from(&self[..]);
        }
        match Arc::get_mut(&mut self.storage) {
            Some(Storage::Owned { buffer, .. }) => &mut buffer[self.range.clone()],
            Some(Storage::Lent(memory)) => &mut memory[self.range.clone()],
            _ => unreachable!("a fresh copy is owned and not shared"),
        }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &*self.storage {
            Storage::Owned { buffer, .. } => &buffer[self.range.clone()],
            Storage::Mapped(file) => &file[self.range.clone()],
            Storage::Lent(memory) => &memory[self.range.clone()],
            Storage::Borrowed(owner) => &(**owner).as_ref()[self.range.clone()],
        }
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl From<BytesMut> for Bytes {
    fn from(buffer: BytesMut) -> Self {
        Self {
            range: 0..buffer.len(),
            storage: Arc::new(Storage::Owned { buffer, is_recycled: false }),
        }
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(buffer: Vec<u8>) -> Self {
        if !buffer.as_ptr().addr().is_multiple_of(VEC_ALIGNMENT) {
            return Self::from(&buffer[..]);
        }
        BytesMut::adopt(buffer).into()
    }
}

impl From<&[u8]> for Bytes {
    fn from(source: &[u8]) -> Self {
        let mut copy = BytesMut::aligned_within(vec![0; source.len() + ALIGNMENT]);
        copy.copy_from_slice(source);
        copy.into()
    }
}

impl From<Mmap> for Bytes {
    fn from(mapping: Mmap) -> Self {
        Self { range: 0..mapping.len(), storage: Arc::new(Storage::Mapped(mapping)) }
    }
}

impl PartialEq for Bytes {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq::<[u8]>(&**self, &**other) || **self == **other
    }
}

impl Eq for Bytes {}

impl Hash for Bytes {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// A writable buffer of fixed length that starts at a multiple of 64.
pub struct BytesMut {
    buffer: Vec<u8>,
    range: Range<usize>,
    _claim: Claim,
}

impl BytesMut {
    /// Allocates `len` zero bytes. The pages of a large buffer cost nothing until they are used.
    pub fn zeroed(len: usize) -> Result<Self, AllocError> {
        // Asking the allocator for the alignment would make it clear every page, in place of calloc.
        let buffer = bytemuck::allocation::try_zeroed_vec(len.saturating_add(ALIGNMENT));
        let mut buffer = buffer.map_err(|()| AllocError::of(len))?;
        let _claim = Claim::new(len)?;
        prefer_huge_pages(&mut buffer);
        Ok(Self { _claim, ..Self::aligned_within(buffer) })
    }

    /// Allocates a copy of `source`.
    pub fn copy_of(source: &[u8]) -> Result<Self, AllocError> {
        let mut copy = Self::zeroed(source.len())?;
        copy.copy_from_slice(source);
        Ok(copy)
    }

    fn adopt(buffer: Vec<u8>) -> Self {
        Self { range: 0..buffer.len(), buffer, _claim: Claim::default() }
    }

    /// Gives up `ALIGNMENT` bytes of `buffer`, split between its ends, to align the rest.
    fn aligned_within(buffer: Vec<u8>) -> Self {
        let start = buffer.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        Self { range: start..start + buffer.len() - ALIGNMENT, buffer, _claim: Claim::default() }
    }
}

/// Huge pages spare a large buffer most of its page faults and TLB misses.
#[allow(unsafe_code)]
#[doc(hidden)]
pub fn prefer_huge_pages<T>(buffer: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = buffer.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
    #[cfg(target_os = "linux")]
    if let rest @ HUGE_PAGE.. = size_of_val(buffer).saturating_sub(start) {
        // SAFETY: the range is ours, and this advice changes none of its bytes.
        unsafe {
            libc::madvise(buffer.as_mut_ptr().byte_add(start).cast(), rest, libc::MADV_HUGEPAGE)
        };
    }
}

impl Deref for BytesMut {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.buffer[self.range.clone()]
    }
}

impl DerefMut for BytesMut {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[self.range.clone()]
    }
}

impl fmt::Debug for BytesMut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// The system refused to allocate a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot allocate {size} bytes of memory{}",
    available.map(|bytes| format!(": only {bytes} are available")).unwrap_or_default())]
#[non_exhaustive]
pub struct AllocError {
    /// The size that was asked for, in bytes.
    pub size: usize,
    /// How many bytes the process could have had, if that is known.
    pub available: Option<usize>,
}

impl AllocError {
    pub(crate) fn of(size: usize) -> Self {
        Self { size, available: None }
    }
}
