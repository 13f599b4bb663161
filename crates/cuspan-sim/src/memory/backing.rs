//! Host memory that stands in for a GPU's, full of junk from the start.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr;
use std::sync::LazyLock;

/// Every byte of fresh memory.
pub(crate) const JUNK: u8 = 0xDB;
const ALIGNMENT: usize = 512;
const MAX_FROM_HEAP: usize = 256 << 10;
const TILE: usize = 8 << 20;

/// Large blocks are private mappings of this file, so only the pages that are written cost memory.
static JUNK_TILE: LazyLock<io::Result<File>> = LazyLock::new(|| memory_file(&vec![JUNK; TILE]));

/// A file without a path that holds `bytes`.
pub(crate) fn memory_file(bytes: &[u8]) -> io::Result<File> {
    // SAFETY: the name ends in a zero.
    let descriptor = unsafe { libc::memfd_create(c"cuspan-sim".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(bytes)?;
    Ok(file)
}

fn anonymous(len: usize, access: i32, sharing: i32) -> Option<usize> {
    let flags = sharing | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new mapping, at an address that the system chooses.
    let base = unsafe { libc::mmap(ptr::null_mut(), len, access, flags, -1, 0) };
    (base != libc::MAP_FAILED).then_some(base as usize)
}

pub(super) struct Backing {
    pub(super) base: usize,
    len: usize,
}

impl Backing {
    pub(super) fn new(len: usize) -> Option<Self> {
        if len > MAX_FROM_HEAP {
            return Self::map(len);
        }
        let mut base = ptr::null_mut();
        // SAFETY: `base` is a valid place, and on success it points to `len` bytes.
        unsafe {
            (libc::posix_memalign(&mut base, ALIGNMENT, len) == 0).then_some(())?;
            base.cast::<u8>().write_bytes(JUNK, len);
        }
        Some(Self {
            base: base as usize,
            len,
        })
    }

    fn map(len: usize) -> Option<Self> {
        let tile = JUNK_TILE.as_ref().ok()?.as_raw_fd();
        let private = libc::MAP_PRIVATE | libc::MAP_NORESERVE;
        let backing = Self {
            base: anonymous(len, libc::PROT_NONE, libc::MAP_PRIVATE)?,
            len,
        };
        let lay_tile = |offset: usize| {
            let (access, size) = (libc::PROT_READ | libc::PROT_WRITE, TILE.min(len - offset));
            // SAFETY: this replaces a part of the mapping just made, which nothing uses yet.
            let at = unsafe {
                libc::mmap(
                    (backing.base + offset) as _,
                    size,
                    access,
                    private | libc::MAP_FIXED,
                    tile,
                    0,
                )
            };
            at != libc::MAP_FAILED
        };
        (0..len).step_by(TILE).all(lay_tile).then_some(backing)
    }

    /// Addresses with no memory. `len` and `alignment` are multiples of the page size, and too large for the heap.
    pub(super) fn addresses(len: usize, alignment: usize) -> Option<Self> {
        let all = anonymous(
            len.checked_add(alignment)?,
            libc::PROT_NONE,
            libc::MAP_PRIVATE,
        )?;
        let base = all.next_multiple_of(alignment);
        for (start, end) in [(all, base), (base + len, all + len + alignment)]
            .into_iter()
            .filter(|(start, end)| start < end)
        {
            // SAFETY: these are the ends of the mapping just made.
            unsafe { libc::munmap(start as _, end - start) };
        }
        Some(Self { base, len })
    }

    /// Memory that can be shown at further addresses. `len` is as for [`addresses`](Self::addresses).
    pub(super) fn shared(len: usize) -> Option<Self> {
        anonymous(len, libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED)
            .map(|base| Self { base, len })
    }

    /// # Safety
    /// It must be shared, and the caller must own as many addresses there.
    pub(super) unsafe fn show_at(&self, address: usize) -> bool {
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: the caller's promise. With an old size of 0, the mapping is duplicated.
        unsafe { libc::mremap(self.base as _, 0, self.len, flags, address) != libc::MAP_FAILED }
    }

    /// # Safety
    /// It must be shown there, and not be accessed there afterwards.
    pub(super) unsafe fn hide_at(&self, address: usize) {
        let flags = libc::MAP_PRIVATE | libc::MAP_FIXED | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the caller's promise.
        unsafe { libc::mmap(address as _, self.len, libc::PROT_NONE, flags, -1, 0) };
    }

    /// Gives a large block's pages back to the system, and keeps its addresses.
    pub(super) fn discard(&self) {
        if self.len > MAX_FROM_HEAP {
            // SAFETY: the mapping is ours, and stays readable.
            unsafe { libc::madvise(self.base as _, self.len, libc::MADV_DONTNEED) };
        }
    }
}

impl Drop for Backing {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and goes back the way it came.
        unsafe {
            if self.len > MAX_FROM_HEAP {
                libc::munmap(self.base as _, self.len);
            } else {
                libc::free(self.base as _);
            }
        }
    }
}
