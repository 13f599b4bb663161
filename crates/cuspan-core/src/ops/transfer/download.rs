//! From the GPU to host slices and vectors.

use super::pipeline::Direction;
use super::staging::Room;
use super::{Slice, Stores, blocking, check_rows, on_host, queue_copy};
use crate::error::{Bytes, Error, ErrorKind, Result};
use crate::memory::{AsView, MemoryKind, Rows, View};
use crate::runtime::{Access, Operation, Region, Stream, capture};

/// Downloads up to this size arrive in pinned memory first, which is faster than the driver's own path.
const SMALL: usize = 4 << 10;

impl Stream {
    /// Waits for the stream, and gives the elements of a buffer or view in a new vector.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`] if the buffer is on another GPU, [`ErrorKind::OutOfMemory`] if the host has no room, and
    /// [`ErrorKind::Capture`] in a capture.
    #[doc(alias("cuMemcpyDtoH", "copy_to", "clone_dtoh", "memcpy_dtov"))]
    pub fn download<V: AsView>(&self, source: &V) -> Result<Vec<V::Element>> {
        let source = source.as_view();
        let mut elements = room_for::<V::Element>(source.len())?;
        // SAFETY: the vector has room for the elements, and a download that succeeds has written them all.
        unsafe {
            download(
                self,
                Slice::new(elements.as_mut_ptr().cast(), None),
                source.region(),
                Stores::Cached,
            )?;
            elements.set_len(source.len());
        }
        Ok(elements)
    }
}

/// Downloads memory without gaps to some rows of a slice, as [`Stream::copy`] downloads to a whole one.
///
/// # Errors
/// [`ErrorKind::InvalidInput`] if the rows do not lie in the slice, or the source is not of their size, and
/// [`ErrorKind::Capture`] in a capture.
pub fn download_rows<K: MemoryKind>(
    stream: &Stream,
    target: &mut [u8],
    rows: Rows,
    source: View<'_, u8, K>,
) -> Result<()> {
    check_rows(rows, target, source.region())?;
    // SAFETY: the rows lie in the slice, which is borrowed until this returns.
    unsafe {
        download(
            stream,
            Slice::new(target.as_mut_ptr(), Some(rows)),
            source.region(),
            Stores::Cached,
        )
    }
}

/// # Safety
/// `target` must be valid for writing as many bytes as `source` has.
pub(super) unsafe fn download(
    stream: &Stream,
    target: Slice,
    source: Region<'_>,
    stores: Stores,
) -> Result<()> {
    source.check_local(stream, "copy from")?;
    capture::refuse("download to a slice (copy to a PinnedBuffer instead)")?;
    if source.bytes == 0 {
        return Ok(());
    }
    stream.queue().check_usable()?;
    if source.bytes <= SMALL
        && let Some(room) = Room::reserve(stream, source.bytes)?
    {
        // A capture that began before the sync would leave the download unfinished.
        let busy = stream.queue().busy()?;
        Operation::new(stream, &[source.access(Access::Read)]).submit(|| {
            // SAFETY: this operation has the source, and the room is not reused until it is complete.
            unsafe { queue_copy(stream, on_host(room.start), source.pointer(), source.bytes) }
        })?;
        stream.queue().sync(&busy)?;
        source.check_not_spoiled()?;
        // SAFETY: the caller's promise, and the data has arrived in our room.
        unsafe { target.scatter(0..source.bytes, room.start, Stores::Cached) };
        return Ok(());
    }
    // SAFETY: the caller's promise.
    unsafe { blocking::transfer(stream, Direction::Down(stores), source, target) }?;
    source.check_not_spoiled()
}

/// An empty vector with room for `len` elements.
pub(super) fn room_for<T>(len: usize) -> Result<Vec<T>> {
    let (mut elements, bytes): (Vec<T>, usize) = (Vec::new(), len * size_of::<T>());
    elements.try_reserve_exact(len).map_err(|_| {
        Error::new(
            ErrorKind::OutOfMemory,
            format!("cannot allocate {} of host memory", Bytes(bytes)),
        )
    })?;
    // Faulting in small pages would take longer than the transfer.
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let start = elements.as_mut_ptr().cast::<u8>();
        let skipped = start.addr().wrapping_neg() % HUGE_PAGE;
        let whole_pages = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if whole_pages > 0 {
            // SAFETY: the range lies inside the vector's room, and the advice changes no contents.
            unsafe { libc::madvise(start.add(skipped).cast(), whole_pages, libc::MADV_HUGEPAGE) };
        }
    }
    Ok(elements)
}
