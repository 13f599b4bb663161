//! Allocating and freeing device memory in stream order.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Allocation, Backing, Block, MemoryPool, MemoryResource, Place};
use crate::context::Context;
use crate::device::Device;
use crate::driver::{Owned, twice};
use crate::error::{Bytes, Error, ErrorKind, Result};
use crate::order::{self, Tracked, Use};
use crate::stream::{Queue, Stream, StreamOptions};
use crate::{graph, peers};

/// Frees on the stream that used the memory last if that follows every other use. Else a stream of the context's
/// own does the waiting, so that none of the user's is held up.
pub(super) fn free_in_order(
    address: u64,
    bytes: usize,
    tracked: &Tracked,
    context: Context,
    resource: Arc<dyn MemoryResource>,
) -> Result<()> {
    let spare = |context: &Context| {
        struct Spare(Arc<Owned<Queue>>);
        let make = |context: &Context| Stream::create_queue(context, StreamOptions::default()).map(Spare);
        twice(|| context.attachment(make)).map(|spare| spare.0.clone())
    };
    let (last_user, whole) = (order::last_user(tracked, &context), [Use::exclusive(tracked, bytes)]);
    // The last user has nothing to wait for, and no later use can come.
    let uses: &[Use<'_>] = if last_user.is_some() { &[] } else { &whole };
    let queue = last_user.map_or_else(|| spare(&context), Ok)?;
    let mut stream = Stream { queue, resource, context };
    let free_on = |stream: &Stream, uses: &[Use<'_>]| {
        let mut called = false;
        let result = stream.queue_for_resource(uses, || {
            called = true;
            // SAFETY: the memory came from this resource, and the stream follows every use of it.
            unsafe { stream.resource.deallocate(address, bytes, stream) }
        });
        (called, result)
    };
    match free_on(&stream, uses) {
        (true, result) => result,
        // A capture may have taken the stream meanwhile.
        (false, _) => {
            stream.queue = spare(&stream.context)?;
            free_on(&stream, &whole).1
        }
    }
}

impl Stream {
    /// Our pool only calls the driver. Any other resource may wait, or use the stream.
    #[inline]
    fn queue_for_resource(&self, uses: &[Use<'_>], work: impl FnOnce() -> Result<()>) -> Result<()> {
        if (&*self.resource as &dyn Any).is::<MemoryPool>() {
            order::queue_call(self, uses, work)
        } else {
            order::queue_on(self, uses, work)
        }
    }

    /// Device memory that is not initialised.
    #[inline]
    pub(crate) fn allocate(&self, bytes: usize) -> Result<Arc<Allocation>> {
        if bytes == 0 {
            return Ok(Block::new(0, 0, Place::Device, self.context.clone(), Backing::None).share());
        }
        if graph::is_capturing() {
            return graph::temporary(self, bytes);
        }
        self.allocate_once(bytes).or_else(|error| self.allocate_again(bytes, error))
    }

    #[inline]
    fn allocate_once(&self, bytes: usize) -> Result<Arc<Allocation>> {
        let (backing, peer_mapped) =
            (Backing::Resource(self.resource.clone()), self.resource.follows_peer_access());
        let allocation =
            Block { peer_mapped, ..Block::new(0, bytes, Place::Device, self.context.clone(), backing) }
                .share();
        self.queue_for_resource(&[Use::exclusive(&allocation.tracked, bytes)], || {
            // SAFETY: the size is not 0, the context is current, and the stream is not being captured.
            allocation.address.store(unsafe { self.resource.allocate(bytes, self) }?, Ordering::Relaxed);
            Ok(())
        })?;
        Ok(allocation)
    }

    /// Out of memory is reported only after the pools have given back what they keep, and pending frees have run.
    #[cold]
    fn allocate_again(&self, bytes: usize, mut error: Error) -> Result<Arc<Allocation>> {
        let device = self.device();
        for wait in [false, true] {
            // A resource's own limit is no shortage of the GPU's.
            if error.kind() != ErrorKind::OutOfMemory
                || error.driver_code().is_none()
                || bytes > device.total_memory()
            {
                break;
            }
            // A sync is refused during a capture, and then the second try is as good as the first.
            if wait
                && let Err(fault) = device.sync()
                && fault.kind() != ErrorKind::Capture
            {
                return Err(fault);
            }
            tracing::debug!(%device, bytes, wait, "out of memory: trimming the pools");
            peers::pools_of(device).iter().try_for_each(|pool| pool.trim_to(0))?;
            match self.allocate_once(bytes) {
                Ok(allocation) => return Ok(allocation),
                Err(again) => error = again,
            }
        }
        Err(explain_shortage(error, bytes, device))
    }
}

fn explain_shortage(error: Error, bytes: usize, device: Device) -> Error {
    let (ErrorKind::OutOfMemory, Some(code)) = (error.kind(), error.driver_code()) else { return error };
    let Ok(free) = device.free_memory() else { return error };
    let (bytes, free, total) = (Bytes(bytes), Bytes(free), Bytes(device.total_memory()));
    let message =
        format!("cannot allocate {bytes} on {device}: {free} of {total} are free (CUDA_ERROR_OUT_OF_MEMORY)");
    Error::new(ErrorKind::OutOfMemory, message).with_driver_code(code)
}
