//! Copies within a GPU, and to and from the host.

mod download;
mod endpoint;
mod pipeline;
mod staging;
mod stores;
mod upload;
mod workers;

pub use download::Download;
pub use endpoint::{CopySource, CopyTarget};
use endpoint::{End, Source, Target};
use stores::Stores;
pub(super) use upload::upload;
pub use workers::set_transfer_threads;

use crate::driver::{Doing, Pointer};
use crate::error::{Bytes, Error, Result};
use crate::memory::Element;
use crate::runtime::{Access, Operation, Region, Stream};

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
            let (from, to) = (source.of_name(), target.of_name());
            return Err(Error::invalid(format!(
                "cannot copy {len} elements{from} to a target of {room}{to}"
            )));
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
    Operation::new(stream, &mut [source.access(Access::Read), target.access(Access::Write)]).submit(|| {
        // SAFETY: this operation has both regions.
        unsafe { queue_copy(stream, target.pointer(), source.pointer(), source.bytes) }
    })
}

fn on_host(start: *const u8) -> Pointer {
    Pointer { address: start as u64, on_host: true }
}

/// The bare driver call. The stream's context is current.
///
/// # Safety
/// Both ranges must stay valid until the copy has run, and it must be ordered against their other uses.
#[inline]
pub(super) unsafe fn queue_copy(
    stream: &Stream,
    target: Pointer,
    source: Pointer,
    bytes: usize,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { stream.raw().copy(target, source, bytes) }
        .doing(|| format!("copy {} on {}", Bytes(bytes), stream.place()))
}
