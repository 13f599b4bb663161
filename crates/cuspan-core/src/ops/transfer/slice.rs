//! A slice as the host's side of a transfer.

use std::ops::Range;

use super::Stores;
use crate::memory::Rows;

/// Bytes from an address on, all of them or only some rows.
#[derive(Clone, Copy)]
pub(super) struct Slice {
    pub(super) start: usize,
    pub(super) rows: Option<Rows>,
}

impl Slice {
    pub(super) fn new(start: *const u8, rows: Option<Rows>) -> Self {
        Self {
            start: start as usize,
            rows: rows.filter(|rows| rows.bytes() < rows.extent()),
        }
    }

    /// Gives `visit` the address, the offset within `part` and the size of each run of bytes in that.
    #[inline]
    fn for_each_run(self, part: Range<usize>, mut visit: impl FnMut(*mut u8, usize, usize)) {
        let Some(rows) = self.rows else {
            return visit((self.start + part.start) as *mut u8, 0, part.len());
        };
        rows.locate(part).fold(0, |offset, run| {
            visit((self.start + run.start) as *mut u8, offset, run.len());
            offset + run.len()
        });
    }

    /// Copies the bytes `part`, counted without gaps, to `target`.
    ///
    /// # Safety
    /// They must be valid for reading, and `target` for writing as many.
    #[inline]
    pub(super) unsafe fn gather(self, part: Range<usize>, target: *mut u8, stores: Stores) {
        let stores = self.suitable(stores);
        // SAFETY: the caller's promise.
        self.for_each_run(part, |run, offset, len| unsafe {
            stores.copy(target.add(offset), run, len)
        });
    }

    /// Streaming ends each run with a fence, which is too slow for rows.
    #[inline]
    fn suitable(self, stores: Stores) -> Stores {
        match self.rows {
            Some(_) => Stores::Cached,
            None => stores,
        }
    }

    /// The reverse of [`gather`](Self::gather).
    ///
    /// # Safety
    /// They must be valid for writing, and `source` for reading as many.
    #[inline]
    pub(super) unsafe fn scatter(self, part: Range<usize>, source: *const u8, stores: Stores) {
        let stores = self.suitable(stores);
        // SAFETY: the caller's promise.
        self.for_each_run(part, |run, offset, len| unsafe {
            stores.copy(run, source.add(offset), len)
        });
    }
}
