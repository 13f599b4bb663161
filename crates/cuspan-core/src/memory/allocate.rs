//! Allocating device memory in stream order.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::MemoryPool;
use super::cache::{self, Cache, Flush};
use crate::driver::{self, Doing};
use crate::error::{Bytes, Error, ErrorKind, Result};
use crate::runtime::{
    Access, Allocation, Backing, Block, Device, MemoryResource, Operation, Place, Region, Stream,
    Work, capture, peers,
};

impl Stream {
    /// Device memory that is not initialised.
    pub(crate) fn allocate(&self, bytes: usize) -> Result<Arc<Allocation>> {
        if bytes == 0 {
            return Ok(
                Block::new(0, 0, Place::Device, self.context().clone(), Backing::None).share(),
            );
        }
        driver::permitted().doing(|| self.allocating(bytes))?;
        if driver::is_capturing() {
            return capture::temporary(self, bytes);
        }
        if let Some(cache) = Cache::of(self)
            && let Some(allocation) = cache.take(bytes, self)?
        {
            return Ok(allocation);
        }
        self.allocate_new(bytes)
            .or_else(|error| self.allocate_again(bytes, error))
    }

    #[inline(never)]
    fn allocate_new(&self, bytes: usize) -> Result<Arc<Allocation>> {
        let resource = self.memory_resource();
        // Our pool only calls the driver. Any other resource may wait, or use the stream.
        let work = if (&**resource as &dyn Any).is::<MemoryPool>() {
            Work::DriverCall
        } else {
            Work::Compound
        };
        let block = Block::new(
            0,
            bytes,
            Place::Device,
            self.context().clone(),
            Backing::Resource(resource.clone(), work),
        );
        let (peer_mapped, recycler) = (
            resource.follows_peer_access(),
            Cache::of(self).map(|it| it.clone() as _),
        );
        self.allocate_from(
            &**resource,
            work,
            Block {
                peer_mapped,
                recycler,
                ..block
            },
        )
    }

    /// Gives a block that is not empty its address. This thread is not capturing.
    #[inline]
    pub(super) fn allocate_from(
        &self,
        resource: &dyn MemoryResource,
        work: Work,
        block: Block,
    ) -> Result<Arc<Allocation>> {
        let (bytes, allocation) = (block.bytes, block.share());
        Operation::new(self, &[Region::whole(&allocation).access(Access::Write)])
            .work(work)
            .submit(|| {
                // SAFETY: the size is not 0, the context is current, and the stream is not being captured.
                allocation.address.store(
                    unsafe { resource.allocate(bytes, self) }?,
                    Ordering::Relaxed,
                );
                Ok(())
            })?;
        Ok(allocation)
    }

    /// Out of memory is reported only after the caches and the pools have given back what they keep, and pending frees
    /// have run.
    #[cold]
    fn allocate_again(&self, bytes: usize, mut error: Error) -> Result<Arc<Allocation>> {
        let device = self.device();
        for wait in [false, true] {
            // A resource's own limit is no shortage of the GPU's.
            if error.kind() != ErrorKind::OutOfMemory
                || error.driver_code().is_none()
                || bytes > device.total_memory()
                || !driver::may_reclaim()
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
            trim_pools(device)?;
            match self.allocate_new(bytes) {
                Ok(allocation) => return Ok(allocation),
                Err(again) => error = again,
            }
        }
        Err(explain_shortage(error, device, &self.allocating(bytes)))
    }
}

/// Has a GPU's caches and pools give back all that they can without waiting.
pub(crate) fn trim_pools(device: Device) -> Result<()> {
    cache::flush(device, None, Flush::All)?;
    peers::pools_of(device)
        .iter()
        .try_for_each(|pool| pool.trim_to(0))
}

/// Says how much is free, if the driver was out of memory. `action` reads on from "cannot".
pub(crate) fn explain_shortage(error: Error, device: Device, action: &str) -> Error {
    let (ErrorKind::OutOfMemory, Some(code)) = (error.kind(), error.driver_code()) else {
        return error;
    };
    let Ok(free) = device.free_memory() else {
        return error;
    };
    let (free, total) = (Bytes(free), Bytes(device.total_memory()));
    let message = format!("cannot {action}: {free} of {total} are free (CUDA_ERROR_OUT_OF_MEMORY)");
    Error::new(ErrorKind::OutOfMemory, message).with_driver_code(code)
}
