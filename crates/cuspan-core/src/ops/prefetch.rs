//! Moving managed memory ahead of its use, and giving up its contents.

use crate::driver::{self, Doing};
use crate::error::{Error, Result};
use crate::memory::{AsView, AsViewMut, Location, ManagedMemory};
use crate::runtime::{Access, Operation, Stream, capture};

impl Stream {
    /// Moves managed memory ahead of its use, in stream order. It counts as a read, and cannot be captured.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) for a NUMA node that the machine lacks, and
    /// [`ErrorKind::Capture`](crate::ErrorKind::Capture) in a capture.
    #[doc(alias("cuMemPrefetchAsync", "cudaMemPrefetchAsync", "prefetch_batch"))]
    pub fn prefetch(&self, memory: &impl AsView<Kind = ManagedMemory>, to: Location) -> Result<()> {
        const ACTION: &str = "prefetch";
        let (region, site) = (memory.as_view().region(), to.site()?);
        if region.bytes == 0 {
            return capture::refuse(ACTION);
        }
        Operation::new(self, &[region.access(Access::Read)])
            .uncapturable(ACTION)
            .submit(|| {
                // SAFETY: the range is managed memory, and this operation has it.
                unsafe { self.raw().prefetch(region.address(), region.bytes, site) }
                    .doing(|| format!("prefetch to {to:?}"))
            })
    }

    /// Says, in stream order, that the contents of managed memory are no longer needed, so that they are not moved. With `then_to`, its
    /// pages are then made ready there. It counts as a write, and cannot be captured.
    ///
    /// # Errors
    /// [`ErrorKind::Unsupported`](crate::ErrorKind::Unsupported) on a driver before CUDA 13.0,
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) on the legacy default stream, and
    /// [`ErrorKind::Capture`](crate::ErrorKind::Capture) in a capture.
    ///
    /// # Safety
    /// Each element must be written by a copy or a kernel before it is read or a guard covers it.
    #[doc(alias(
        "cuMemDiscardBatchAsync",
        "cuMemDiscardAndPrefetchBatchAsync",
        "cudaMemDiscardBatchAsync"
    ))]
    #[doc(alias(
        "cudaMemDiscardAndPrefetchBatchAsync",
        "discard_prefetch",
        "discard_batch"
    ))]
    #[doc(alias = "discard_prefetch_batch")]
    pub unsafe fn discard(
        &self,
        memory: &mut impl AsViewMut<Kind = ManagedMemory>,
        then_to: Option<Location>,
    ) -> Result<()> {
        const ACTION: &str = "discard managed memory";
        let (region, site) = (
            memory.as_view().region(),
            then_to.map(Location::site).transpose()?,
        );
        if self.raw() == driver::Stream::LEGACY {
            return Err(Error::invalid(format!(
                "cannot {ACTION} on the legacy default stream: use a created stream"
            )));
        }
        if region.bytes == 0 {
            return capture::refuse(ACTION);
        }
        Operation::new(self, &[region.access(Access::Write)])
            .uncapturable(ACTION)
            .submit(|| {
                // SAFETY: the range is managed memory, and this operation has it for writing.
                unsafe { self.raw().discard(region.address(), region.bytes, site) }.doing(|| ACTION)
            })
    }
}
