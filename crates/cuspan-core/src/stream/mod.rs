//! Streams and events.

mod callback;
mod event;
mod foreign;
mod future;
mod queue;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ptr;
use std::sync::Arc;

use cuspan_sys::driver::{CUstream, CUstream_flags};

pub use event::{Event, EventOptions};
pub use foreign::ForeignStream;
pub use future::Completion;
pub(crate) use queue::{Kind, Queue};

use crate::context::Context;
use crate::device::Device;
use crate::driver::{Doing, Owned, cu};
use crate::error::Result;
use crate::graph;
use crate::memory::MemoryResource;
use crate::order::{self, Slot};

/// The driver's name for a context's legacy default stream.
const LEGACY: CUstream = ptr::without_provenance_mut(1);

/// A queue of work on one GPU.
///
/// Work on one stream runs in order. Work on different streams is ordered by the buffers that it uses, so
/// events and waits are needed only for what cuspan cannot see.
///
/// A stream keeps the context and the memory resource that it was made with, whatever thread uses it. Clones
/// are the same stream. Dropping the last one does not wait for its work.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// let gpu = cuspan_core::Device::new(0)?;
/// let (first, second) = (gpu.create_stream()?, gpu.create_stream()?);
/// let mut numbers = first.upload(&[1u32, 2, 3])?;
/// second.fill(&mut numbers.slice_mut(1..)?, 7)?; // waits for the upload
/// assert_eq!(first.download(&numbers)?, [1, 7, 7]); // waits for the fill
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Stream {
    // Dropped before the context, which may be waiting to end.
    pub(crate) queue: Arc<Owned<Queue>>,
    pub(crate) resource: Arc<dyn MemoryResource>,
    pub(crate) context: Context,
}

/// How to make a [`Stream`]. The default is non-blocking, with priority 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct StreamOptions {
    priority: i32,
    blocking: bool,
}

impl StreamOptions {
    /// Lower numbers run first. The driver clamps it to the GPU's range, which ends at 0.
    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Whether it takes turns with the legacy default stream.
    pub fn blocking(self, blocking: bool) -> Self {
        Self { blocking, ..self }
    }
}

/// What a stream can [wait](Stream::wait) for: an [`Event`] or a [`Stream`].
pub trait Waitable: sealed::Waitable {}

mod sealed {
    pub trait Waitable {
        fn precede(&self, _: crate::Private, stream: &super::Stream) -> crate::Result<()>;
    }
}

impl Waitable for Stream {}

impl sealed::Waitable for Stream {
    fn precede(&self, _: crate::Private, stream: &Stream) -> Result<()> {
        order::follow_stream(&stream.queue, stream.slot()?, &self.queue, self.slot()?)
    }
}

impl Stream {
    pub(crate) fn create(
        context: &Context,
        options: StreamOptions,
        resource: Arc<dyn MemoryResource>,
    ) -> Result<Self> {
        Ok(Self { queue: Self::create_queue(context, options)?, resource, context: context.clone() })
    }

    pub(crate) fn create_queue(context: &Context, options: StreamOptions) -> Result<Arc<Owned<Queue>>> {
        let flags = if options.blocking {
            CUstream_flags::CU_STREAM_DEFAULT
        } else {
            CUstream_flags::CU_STREAM_NON_BLOCKING
        };
        let mut raw: CUstream = ptr::null_mut();
        let _current = context.enter()?;
        // SAFETY: `raw` is a valid place, and the context is current.
        unsafe { cu!(cuStreamCreateWithPriority_v5050(&mut raw, flags.0, options.priority)) }
            .doing(|| format!("create a stream on {}", context.device()))?;
        Ok(Queue::new(raw, context, Kind::Created { blocking: options.blocking }))
    }

    pub(crate) fn legacy(context: Context) -> Result<Self> {
        struct Legacy(Arc<Owned<Queue>>);
        let legacy = context.attachment(|context| Ok(Legacy(Queue::new(LEGACY, context, Kind::Legacy))))?;
        Ok(Self { queue: legacy.0.clone(), resource: context.device().memory_resource()?, context })
    }

    /// The same stream, allocating from another resource.
    #[must_use]
    pub fn with_memory_resource(&self, resource: Arc<dyn MemoryResource>) -> Self {
        Self { queue: self.queue.clone(), resource, context: self.context.clone() }
    }

    /// Its GPU.
    #[inline]
    pub fn device(&self) -> Device {
        self.context.device()
    }

    /// Its context.
    #[inline]
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// What its buffers are allocated from.
    pub fn memory_resource(&self) -> &Arc<dyn MemoryResource> {
        &self.resource
    }

    /// Its priority, after the driver's clamping.
    pub fn priority(&self) -> Result<i32> {
        let mut priority: i32 = 0;
        let _current = self.context.enter()?;
        // SAFETY: the stream is live, and `priority` is a valid place.
        unsafe { cu!(cuStreamGetPriority_v5050(self.as_raw(), &mut priority)) }
            .doing(|| "read a stream's priority")?;
        Ok(priority)
    }

    /// Whether it takes turns with the legacy default stream.
    pub fn is_blocking(&self) -> Result<bool> {
        let mut flags: u32 = 0;
        let _current = self.context.enter()?;
        // SAFETY: the stream is live, and `flags` is a valid place.
        unsafe { cu!(cuStreamGetFlags_v5050(self.as_raw(), &mut flags)) }
            .doing(|| "read a stream's flags")?;
        Ok(flags & CUstream_flags::CU_STREAM_NON_BLOCKING.0 == 0)
    }

    /// Waits for the work that is queued.
    pub fn sync(&self) -> Result<()> {
        order::Busy::start(&self.queue, self.queue.slot)?.sync(&self.queue)
    }

    /// Whether the work that is queued is complete. This does not wait.
    pub fn query(&self) -> Result<bool> {
        let _current = self.context.enter()?;
        order::query(&self.queue, || {
            // SAFETY: the stream is live.
            unsafe { cu!(cuStreamQuery_v2000(self.as_raw())) }
                .ready(|| format!("query a stream of {}", self.device()))
        })
    }

    /// Makes later work on this stream wait for an event as it is recorded now, or for what another stream has
    /// queued now. Either may be of any GPU. The host does not wait.
    pub fn wait(&self, other: &impl Waitable) -> Result<()> {
        other.precede(crate::Private, self)
    }

    /// The driver's handle, valid while this stream lives. Work that is queued through it is not ordered by
    /// buffer, unless that happens in an [`interop::Scope`](crate::interop::Scope).
    #[inline]
    pub fn as_raw(&self) -> CUstream {
        self.queue.raw()
    }

    #[inline]
    pub(crate) fn queue(&self) -> &Queue {
        &self.queue
    }

    /// Where this thread's work on the stream is ordered. In a capture, this makes the stream join it.
    pub(crate) fn slot(&self) -> Result<Slot> {
        if graph::is_capturing() { graph::join(self) } else { Ok(self.queue.slot) }
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.queue, &other.queue)
    }
}

impl Eq for Stream {}

impl Hash for Stream {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.queue).hash(state);
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("device", &self.device()).field("raw", &self.as_raw()).finish()
    }
}
