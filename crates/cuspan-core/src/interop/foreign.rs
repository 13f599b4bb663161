//! Streams that another library owns.

use std::sync::Arc;

use cuspan_sys::driver::CUstream;

use crate::driver::{self, Doing};
use crate::error::{Error, Result};
use crate::runtime::{Context, Device, Kind, Owner, Partition, Queue, Stream};

/// The owner of another library's stream, for [`Device::wrap_stream`].
///
/// # Safety
/// [`as_raw`](Self::as_raw) must give a stream that, like its context or green context, stays valid while the owner lives.
#[doc(alias("__cuda_stream__", "IsStreamType"))]
pub unsafe trait ForeignStream: Send + Sync + 'static {
    /// The driver's handle. A `cudaStream_t` is one.
    fn as_raw(&self) -> CUstream;
}

// SAFETY: the `Arc` keeps the owner alive.
unsafe impl<S: ForeignStream + ?Sized> ForeignStream for Arc<S> {
    fn as_raw(&self) -> CUstream {
        S::as_raw(self)
    }
}

impl Device {
    /// Uses another library's stream of this GPU as a [`Stream`]. The owner is kept alive, and the handle is
    /// never destroyed. The null handle is the legacy default stream of this thread's [context](Self::context). A green
    /// context's stream belongs to the primary context, and has a [`Partition`].
    ///
    /// cuspan cannot see what the owner queues there, so it records an event after each of its own operations.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if the stream is of another GPU, or is the per-thread handle,
    /// which means another stream on each thread.
    #[doc(alias = "from_handle")]
    pub fn wrap_stream(self, owner: impl ForeignStream) -> Result<Stream> {
        // SAFETY: the owner vouches for the stream, and is kept for as long as that is used.
        let raw = unsafe { driver::Stream::foreign(owner.as_raw()) };
        if raw == driver::Stream::PER_THREAD {
            return Err(Error::invalid(
                "cannot wrap the per-thread default stream, which is another stream on each thread: \
                 give the other library a created stream, or use `Stream::borrow_from`",
            ));
        }
        let owner: Owner = Arc::new(owner);
        self.foreign_stream(raw, owner.clone(), Kind::Foreign(owner))
    }

    pub(super) fn foreign_stream(
        self,
        raw: driver::Stream,
        owner: Owner,
        kind: Kind,
    ) -> Result<Stream> {
        let is_default: bool = [driver::Stream::LEGACY, driver::Stream::PER_THREAD].contains(&raw);
        let partition = if is_default {
            None
        } else {
            Partition::of_foreign(raw, &owner)?
        };
        let context = match &partition {
            Some(partition) => partition.context().clone(),
            None if is_default => self.context()?,
            // The owner vouches for the stream's context too.
            None => Context::adopt(raw.context().doing(|| "wrap a foreign stream")?, owner)?,
        };
        if context.device() != self {
            return Err(Error::invalid(format!(
                "cannot wrap a stream of {} for {self}",
                context.device()
            )));
        }
        let resource = self.memory_resource()?;
        Ok(Stream::new(
            Queue::new(raw, &context, kind, partition),
            context,
            resource,
        ))
    }
}
