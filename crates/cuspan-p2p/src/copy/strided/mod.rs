//! Copying rows and planes.

mod job;
mod shape;
mod slices;

use cuspan_core::interop::{self, Side};
use cuspan_core::{CopySource, CopyTarget, Element, Result};

pub(crate) use job::copy_by_kernel;
pub use shape::Strided;

use super::Via;

/// Queues a copy of rows and planes between any two of: buffers or views on any GPUs, pinned or managed memory, and host
/// slices. It is routed and ordered as [`copy_peer_async`](crate::copy_peer_async) is, and only the rows count as used.
///
/// A slice is no longer needed when this returns, as with [`Stream::copy`](cuspan_core::Stream::copy). To and from the host
/// it takes no GPU memory: narrow rows go through a kernel of at most 16 blocks, and wide ones to the copy engine.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// use cuspan_p2p::{Strided, copy_strided};
///
/// let stream = cuspan_core::Device::new(0)?.create_stream()?;
/// let matrix = [1, 2, 3, 4, 5, 6, 7, 8]; // two rows of four, on the host
/// let mut shard = stream.zeros::<i32>(4)?;
/// copy_strided(&mut shard, &matrix[2..], Strided::new(2, 2).source_row_pitch(4), &stream)?;
/// assert_eq!(stream.download(&shard)?, [3, 4, 7, 8]);
/// # Ok::<(), cuspan_core::Error>(())
/// ```
///
/// # Errors
/// [`ErrorKind::InvalidInput`](cuspan_core::ErrorKind::InvalidInput) if the shape does not fit in a side, or its rows or planes
/// overlap, and [`ErrorKind::Capture`](cuspan_core::ErrorKind::Capture) for a copy to a slice in a capture.
#[doc(alias(
    "cuMemcpy2DAsync",
    "cuMemcpy3DAsync",
    "cuMemcpy3DPeerAsync",
    "cudaMemcpy2D"
))]
#[doc(alias(
    "cudaMemcpy2DAsync",
    "cudaMemcpy3D",
    "cudaMemcpy3DAsync",
    "cudaMemcpy3DPeerAsync"
))]
pub fn copy_strided<'a, T: Element>(
    target: &mut (impl CopyTarget<T> + ?Sized),
    source: &(impl CopySource<T> + ?Sized),
    shape: Strided,
    via: impl Into<Via<'a>>,
) -> Result<()> {
    let (target, source, via) = (
        interop::target_bytes(target),
        interop::source_bytes(source),
        via.into(),
    );
    let room = match &target {
        Side::Slice(slice) => slice.len(),
        Side::Memory(view) => view.len(),
    };
    let held = match &source {
        Side::Slice(slice) => slice.len(),
        Side::Memory(view) => view.len(),
    };
    let Some(job) = shape.check(
        size_of::<T>(),
        [room, held].map(|bytes| bytes / size_of::<T>()),
    )?
    else {
        return Ok(());
    };
    let (to, from) = (..job.to.rows.extent(), ..job.from.rows.extent());
    match (target, source) {
        (Side::Memory(target), Side::Memory(source)) => {
            job.run(target.into_slice(to)?, source.slice(from)?, via)
        }
        (Side::Memory(target), Side::Slice(source)) => {
            job.upload(target.into_slice(to)?, source, via)
        }
        (Side::Slice(target), Side::Memory(source)) => {
            job.download(target, source.slice(from)?, via)
        }
        (Side::Slice(target), Side::Slice(source)) => {
            let rows = job
                .to
                .rows
                .locate(0..job.bytes())
                .zip(job.from.rows.locate(0..job.bytes()));
            rows.for_each(|(to, from)| target[to].copy_from_slice(&source[from]));
            Ok(())
        }
    }
}
