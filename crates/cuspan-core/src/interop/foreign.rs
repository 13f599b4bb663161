//! Streams that another library owns.

use std::sync::Arc;

use cuspan_sys::driver::CUstream;

use crate::driver::{self, Doing};
use crate::error::{Error, Result};
use crate::runtime::{Context, Device, Kind, Owner, Partition, Queue, Stream};

/// The owner of another library's stream, for [`Device::wrap_stream`].
///
/// # Safety
/// [`as_raw`](Self::as_raw) must give a stream that, like its context, stays valid while the owner lives.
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
    /// If the stream is of another GPU, or is the per-thread handle, which means another stream on each thread.
    pub fn wrap_stream(self, owner: impl ForeignStream) -> Result<Stream> {
        // SAFETY: the owner vouches for the stream, and is kept for as long as that is used.
        let raw = unsafe { driver::Stream::from_raw(owner.as_raw()) };
        let raw = if raw.raw().is_null() { driver::Stream::LEGACY } else { raw };
        if raw == driver::Stream::PER_THREAD {
            return Err(Error::invalid(
                "cannot wrap the per-thread default stream, which is another stream on each thread: \
                 give the other library a created stream",
            ));
        }
        let owner: Owner = Arc::new(owner);
        let partition = if raw == driver::Stream::LEGACY { None } else { Partition::of_foreign(raw)? };
        let context = match &partition {
            Some(partition) => partition.context().clone(),
            None if raw == driver::Stream::LEGACY => self.context()?,
            // The owner vouches for the stream's context too.
            None => Context::adopt(raw.context().doing(|| "wrap a foreign stream")?, owner.clone())?,
        };
        if context.device() != self {
            return Err(Error::invalid(format!("cannot wrap a stream of {} for {self}", context.device())));
        }
        let resource = self.memory_resource()?;
        Ok(Stream::new(Queue::new(raw, &context, Kind::Foreign(owner), partition), context, resource))
    }
}
