//! From host slices to the GPU.

use super::pipeline::{self, Direction};
use super::staging::{PAGE, Room};
use super::{copy_regions, on_host, queue_copy};
use crate::driver;
use crate::error::Result;
use crate::memory::{Buffer, Element};
use crate::runtime::{Access, Operation, Region, Stream};

/// Uploads up to this size are set aside in pinned memory. Past it, the driver's own path is faster.
const SMALL: usize = PAGE;

impl Stream {
    /// Allocates a buffer with a copy of `data`, as [`copy`](Self::copy) makes it.
    pub fn upload<T: Element>(&self, data: &[T]) -> Result<Buffer<T>> {
        // SAFETY: it is written before anything can read it.
        let mut buffer = unsafe { self.uninit(data.len()) }?;
        self.copy(&mut buffer, data)?;
        Ok(buffer)
    }
}

/// `data` is as long as `target`, and is no longer needed when this returns.
pub(in crate::ops) fn upload(stream: &Stream, target: Region<'_>, data: &[u8]) -> Result<()> {
    target.check_local(stream, "copy to")?;
    stream.queue().check_usable()?;
    if data.is_empty() {
        return Ok(());
    }
    let device = stream.device();
    if driver::is_capturing() {
        return copy_regions(
            stream,
            target,
            driver::outside_capture(|| device.pinned_pool().from_slice(data))?.region(),
        );
    }
    if data.len() <= SMALL
        && let Some(room) = Room::reserve(stream, data.len())?
    {
        // SAFETY: the room is ours alone, and no work is pending on it.
        unsafe { room.start.copy_from_nonoverlapping(data.as_ptr(), data.len()) };
        return Operation::new(stream, &mut [target.access(Access::Write)]).submit(|| {
            // SAFETY: this operation has the target, and the room is not reused until it is complete.
            unsafe { queue_copy(stream, target.pointer(), on_host(room.start), data.len()) }
        });
    }
    // SAFETY: the slice is as long as the region, borrowed until this returns, and only read.
    unsafe { pipeline::transfer(stream, Direction::Up, target, data.as_ptr().cast_mut()) }
}
