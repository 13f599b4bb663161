//! Copies within a GPU, and to and from the host.

mod download;
mod endpoint;
mod pipeline;
mod staging;
mod stores;
mod upload;
mod workers;

use std::ffi::c_void;

pub use download::Download;
pub use endpoint::{CopySource, CopyTarget};
use endpoint::{End, Source, Target};
pub(crate) use staging::Staging;
use stores::Stores;
pub(crate) use upload::upload;
pub use workers::set_transfer_threads;

use crate::driver::{Doing, cu};
use crate::error::{Bytes, Error, Result};
use crate::memory::{Element, Place, Region};
use crate::order;
use crate::stream::Stream;

impl Stream {
    /// Copies between any two of: host slices, pinned and managed memory, this GPU's buffers, and their views.
    ///
    /// Between buffers and views it only queues the copy. A host slice is no longer needed when this returns:
    /// an upload of up to 64 KiB is set aside without waiting for the GPU, and any other copy of a slice waits for
    /// the stream.
    ///
    /// # Errors
    /// If the lengths differ, or a buffer is on another GPU, which is the job of `cuspan_p2p::copy_peer_async`.
    pub fn copy<T: Element>(
        &self,
        target: &mut (impl CopyTarget<T> + ?Sized),
        source: &(impl CopySource<T> + ?Sized),
    ) -> Result<()> {
        let (Target(target), Source(source)) = (target.target(crate::Private), source.source(crate::Private));
        let (room, bytes) = (target.bytes(), source.bytes());
        if room != bytes {
            let (room, len) = (room / size_of::<T>(), bytes / size_of::<T>());
            return Err(Error::invalid(format!("cannot copy {len} elements to a target of {room}")));
        }
        match (target, source) {
            (End::Memory(target), End::Memory(source)) => copy_regions(self, target, source),
            (End::Memory(target), End::Host(source)) => upload(self, target, source),
            // SAFETY: the slice is as long as the region, and borrowed until this returns.
            (End::Host(target), End::Memory(source)) => unsafe {
                download::download(self, target.as_mut_ptr(), source, Stores::Streaming)
            },
            (End::Host(target), End::Host(source)) => {
                target.copy_from_slice(source);
                Ok(())
            }
        }
    }
}

/// The regions are of one size.
pub(crate) fn copy_regions(stream: &Stream, target: Region<'_>, source: Region<'_>) -> Result<()> {
    target.check_local(stream, "copy to")?;
    source.check_local(stream, "copy from")?;
    if source.bytes == 0 {
        return Ok(());
    }
    order::queue_call(stream, &[source.access(false), target.access(true)], || {
        // SAFETY: this operation has both regions.
        unsafe { queue_copy(stream, Pointer::of(target), Pointer::of(source), source.bytes) }
    })
}

/// An address, and which side of the bus it is on.
#[derive(Clone, Copy)]
pub(crate) struct Pointer {
    address: u64,
    on_host: bool,
}

impl Pointer {
    #[inline]
    pub(crate) fn of(region: Region<'_>) -> Self {
        Self { address: region.address(), on_host: region.allocation.place == Place::Pinned }
    }

    fn host(start: *const u8) -> Self {
        Self { address: start as u64, on_host: true }
    }
}

/// The bare driver call. The stream's context is current.
///
/// # Safety
/// Both ranges must stay valid until the copy has run, and it must be ordered against their other uses.
#[inline]
pub(crate) unsafe fn queue_copy(
    stream: &Stream,
    target: Pointer,
    source: Pointer,
    bytes: usize,
) -> Result<()> {
    let (to, from, raw) = (target.address, source.address, stream.as_raw());
    // SAFETY: the caller's promise.
    unsafe {
        match (target.on_host, source.on_host) {
            (false, true) => cu!(cuMemcpyHtoDAsync_v3020(to, from as *const c_void, bytes, raw)),
            (true, false) => cu!(cuMemcpyDtoHAsync_v3020(to as *mut c_void, from, bytes, raw)),
            _ => cu!(cuMemcpyAsync_v4000(to, from, bytes, raw)),
        }
    }
    .doing(|| format!("copy {} on {}", Bytes(bytes), stream.device()))
}
