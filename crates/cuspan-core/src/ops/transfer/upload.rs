//! From host slices to the GPU.

use super::pipeline::Direction;
use super::staging::Room;
use super::{Slice, Stores, blocking, check_rows, copy_regions, copy_using, on_host, queue_copy};
use crate::driver;
use crate::error::Result;
use crate::memory::{Buffer, Element, MemoryKind, Rows, ViewMut};
use crate::runtime::{Access, Operation, Region, Stream, graphed};

/// Uploads up to this size are set aside in pinned memory. That lets the host run ahead.
const SMALL: usize = 1 << 20;
/// They go in about four copies of at least this size, so that the GPU fetches one while the next is set aside.
const STEP: usize = 128 << 10;

impl Stream {
    /// Allocates a buffer with a copy of `data`, as [`copy`](Self::copy) makes it.
    ///
    /// # Errors
    /// As for [`uninit`](Self::uninit).
    #[doc(alias("cuMemcpyHtoD", "copy_from", "clone_htod", "memcpy_stod"))]
    pub fn upload<T: Element>(&self, data: &[T]) -> Result<Buffer<T>> {
        // SAFETY: it is written before anything can read it.
        let mut buffer = unsafe { self.uninit(data.len()) }?;
        self.copy(&mut buffer, data)?;
        Ok(buffer)
    }
}

/// `data` is as long as `target`, and is no longer needed when this returns.
pub(in crate::ops) fn upload(stream: &Stream, target: Region<'_>, data: &[u8]) -> Result<()> {
    // SAFETY: the slice is borrowed until this returns.
    unsafe {
        upload_slice(
            stream,
            target,
            Slice::new(data[..target.bytes].as_ptr(), None),
        )
    }
}

/// Uploads some rows of a slice to memory without gaps, as [`Stream::copy`] uploads a whole one.
///
/// # Errors
/// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if the rows do not lie in the slice, or the target is not of their
/// size.
pub fn upload_rows<K: MemoryKind>(
    stream: &Stream,
    target: ViewMut<'_, u8, K>,
    source: &[u8],
    rows: Rows,
) -> Result<()> {
    check_rows(rows, source, target.region())?;
    // SAFETY: the rows lie in the slice, which is borrowed until this returns.
    unsafe {
        upload_slice(
            stream,
            target.region(),
            Slice::new(source.as_ptr(), Some(rows)),
        )
    }
}

/// # Safety
/// `source` must be valid for reading as many bytes as `target` has.
#[inline]
unsafe fn upload_slice(stream: &Stream, target: Region<'_>, source: Slice) -> Result<()> {
    target.check_local(stream, "copy to")?;
    stream.queue().check_usable()?;
    let bytes = target.bytes;
    if bytes == 0 {
        return Ok(());
    }
    if driver::is_capturing() {
        crate::runtime::capture::refuse_if_joined("upload a slice")?;
        let snapshot = driver::outside_capture(|| {
            let mut snapshot = stream.device().pinned_pool().zeros::<u8>(bytes)?;
            snapshot
                .write()
                // SAFETY: the caller's promise, and the guard has that many bytes.
                .map(|mut guard| unsafe {
                    source.gather(0..bytes, guard.as_mut_ptr(), Stores::Cached)
                })?;
            Result::<_>::Ok(snapshot)
        });
        return copy_regions(stream, target, snapshot?.region());
    }
    if bytes <= SMALL
        && let Some(room) = Room::reserve(stream, bytes)?
    {
        let uses = [target.access(Access::Write)];
        if graphed::may_defer(stream) {
            // SAFETY: the caller's promise. The room is ours alone, has no work pending, and is not
            // reused until the copy is complete.
            return unsafe {
                source.gather(0..bytes, room.start, Stores::Cached);
                copy_using(
                    stream,
                    &uses,
                    || [target.pointer(), on_host(room.start)],
                    bytes,
                )
            };
        }
        let step = (bytes / 4).next_multiple_of(STEP).max(STEP);
        return Operation::new(stream, &uses).submit(|| {
            (0..bytes).step_by(step).try_for_each(|start| {
                let part = target.part(start, step.min(bytes - start));
                // SAFETY: the caller's promise, and this operation has the target. The room is ours alone, has no work pending, and
                // is not reused until the operation is complete.
                unsafe {
                    source.gather(
                        start..start + part.bytes,
                        room.start.add(start),
                        Stores::Cached,
                    );
                    queue_copy(
                        stream,
                        part.pointer(),
                        on_host(room.start.add(start)),
                        part.bytes,
                    )
                }
            })
        });
    }
    // SAFETY: the caller's promise.
    unsafe { blocking::transfer(stream, Direction::Up, target, source) }
}
