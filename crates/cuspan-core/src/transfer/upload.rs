//! From host slices to the GPU.

use super::pipeline::{self, Direction};
use super::{Pointer, copy_regions, queue_copy};
use crate::error::Result;
use crate::graph;
use crate::memory::{Buffer, Element, Region};
use crate::order::{self, Span, Use};
use crate::stream::Stream;

/// Uploads up to this size are set aside in pinned memory. Past it, the driver's own path is faster.
const SMALL: usize = 64 << 10;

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
pub(crate) fn upload(stream: &Stream, target: Region<'_>, data: &[u8]) -> Result<()> {
    target.check_local(stream, "copy to")?;
    stream.queue().check_usable()?;
    if data.is_empty() {
        return Ok(());
    }
    let device = stream.device();
    if graph::is_capturing() {
        return copy_regions(
            stream,
            target,
            graph::outside_capture(|| device.pinned_pool().from_slice(data))?.region(),
        );
    }
    if data.len() <= SMALL
        && let Some((chunk, offset)) = device.gpu().staging.reserve(device, data.len())?
    {
        let start = (chunk.address() as usize + offset) as *mut u8;
        // SAFETY: this range of the chunk is ours alone, and no work is pending on it.
        unsafe { start.copy_from_nonoverlapping(data.as_ptr(), data.len()) };
        return order::queue_call(stream, &[Use::new(&chunk, Span::ALL, false), target.access(true)], || {
            // SAFETY: this operation has the target, and the chunk is not reused until it is complete.
            unsafe { queue_copy(stream, Pointer::of(target), Pointer::host(start), data.len()) }
        });
    }
    // SAFETY: the slice is as long as the region, borrowed until this returns, and only read.
    unsafe { pipeline::transfer(stream, Direction::Up, target, data.as_ptr().cast_mut()) }
}
