//! Copies within a GPU, and to and from the host.

mod arrays;
mod awaited;
mod blocking;
mod download;
mod endpoint;
mod files;
mod pipeline;
mod slice;
mod staging;
mod stores;
mod upload;
mod within;
mod workers;

pub use awaited::Download;
pub use download::download_rows;
pub use endpoint::{CopySource, CopyTarget, Side, source_bytes, target_bytes};
use endpoint::{End, Source, Target};
pub use files::{FileLoad, FileProgress, FileSave, FileUpdate};
use slice::Slice;
pub(crate) use staging::trim_staging;
use stores::Stores;
pub(super) use upload::upload;
pub use upload::upload_rows;
pub use workers::set_transfer_threads;

use crate::driver::{Doing, NodeWork, Pointer};
use crate::error::{Bytes, Error, Result};
use crate::memory::{Element, Rows};
use crate::runtime::capture::{NodeKind, NodeSpec};
use crate::runtime::graphed::{self, Deferral};
use crate::runtime::{Access, Operation, Region, Stream, Use};

impl Stream {
    /// Copies between any two of: host slices, pinned and managed memory, this GPU's buffers, and their views.
    ///
    /// Between buffers and views it only queues the copy. A host slice is no longer needed when this returns:
    /// an upload of up to 1 MiB is set aside without waiting for the GPU, and any other copy of a slice waits for
    /// the stream. So does such an upload once 48 MiB of them are pending on the stream, or 64 MiB on its GPU.
    ///
    /// # Errors
    /// - [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if the lengths differ, or a buffer is on another GPU, which
    ///   is the job of `cuspan_p2p::copy_peer_async`.
    /// - [`ErrorKind::InUse`](crate::ErrorKind::InUse) if a host guard holds a buffer.
    /// - [`ErrorKind::Capture`](crate::ErrorKind::Capture) for a download to a slice in a capture.
    #[doc(alias("cuMemcpy", "cuMemcpyAsync", "cuMemcpyHtoDAsync", "cuMemcpyDtoHAsync"))]
    #[doc(alias(
        "cuMemcpyDtoDAsync",
        "cudaMemcpy",
        "cudaMemcpyAsync",
        "copy_from",
        "copy_to"
    ))]
    #[doc(alias(
        "HOST_COPY_FN",
        "pack_host_copy_args",
        "memcpy_htod",
        "memcpy_dtoh",
        "memcpy_dtod"
    ))]
    pub fn copy<T: Element>(
        &self,
        target: &mut (impl CopyTarget<T> + ?Sized),
        source: &(impl CopySource<T> + ?Sized),
    ) -> Result<()> {
        let (Target(target), Source(source)) =
            (target.target(crate::Private), source.source(crate::Private));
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
            (End::Memory(target), End::Slice(source)) => upload(self, target, source),
            // SAFETY: the slice is as long as the region, and borrowed until this returns.
            (End::Slice(target), End::Memory(source)) => unsafe {
                download::download(
                    self,
                    Slice::new(target.as_mut_ptr(), None),
                    source,
                    Stores::Streaming,
                )
            },
            (End::Slice(target), End::Slice(source)) => {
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
    let uses = [source.access(Access::Read), target.access(Access::Write)];
    // SAFETY: the uses are those of the two regions.
    unsafe {
        copy_using(
            stream,
            &uses,
            || [target.pointer(), source.pointer()],
            source.bytes,
        )
    }
}

/// Submits one copy. `ends` gives its target and its source, which a capture may move as it admits it.
///
/// # Safety
/// The uses must cover both ranges, and the stream's GPU must be able to reach them.
#[inline]
pub(crate) unsafe fn copy_using(
    stream: &Stream,
    uses: &[Use<'_>],
    ends: impl Fn() -> [Pointer; 2],
    bytes: usize,
) -> Result<()> {
    let copy = || {
        let [target, source] = ends();
        NodeWork::Copy {
            target,
            source,
            bytes,
        }
    };
    if graphed::may_defer(stream) && Deferral::overwrite(stream, uses, copy())? {
        return Ok(());
    }
    Operation::new(stream, uses)
        .node(&|| NodeSpec::of(NodeKind::Copy))
        .submit_call(Some(&|calls| calls.add(copy())), || {
            let [target, source] = ends();
            // SAFETY: the caller's promise.
            unsafe { queue_copy(stream, target, source, bytes) }
        })
}

fn check_rows(rows: Rows, slice: &[u8], memory: Region<'_>) -> Result<()> {
    if rows.extent() <= slice.len() && rows.bytes() == memory.bytes {
        return Ok(());
    }
    let (bytes, extent, len) = (rows.bytes(), rows.extent(), slice.len());
    Err(Error::invalid(format!(
        "cannot copy rows of {bytes} bytes in all, which span {extent}, between a slice of {len} and memory of {}",
        memory.bytes
    )))
}

fn on_host(start: *const u8) -> Pointer {
    Pointer {
        address: start as u64,
        on_host: true,
    }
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
