//! Allocating device memory in stream order.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::cache::{Cache, Fit};
use super::{MemoryPool, with_reclaiming};
use crate::driver::{self, Doing};
use crate::error::{ErrorKind, Result};
use crate::runtime::graphed::{self, Deferral};
use crate::runtime::{
    Access, Allocation, Backing, Block, MemoryResource, Operation, Place, Region, Stream, Work,
    capture,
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
        let Some(cache) = Cache::of(self) else {
            return self.allocate_reclaiming(bytes);
        };
        let fit = cache.fit(bytes, graphed::may_defer(self));
        let mut allocation = match cache.take(fit, self)? {
            Some(cached) => cached,
            None => self.allocate_for_cache(cache, fit)?,
        };
        if allocation.bytes != bytes {
            let block = Arc::get_mut(&mut allocation).expect("nothing else has a new allocation");
            block.padding = block.bytes - bytes;
            block.bytes = bytes;
        }
        Ok(allocation)
    }

    /// A new block, whose padding the pool has counted.
    #[inline(never)]
    fn allocate_for_cache(&self, cache: &Cache, fit: Fit) -> Result<Arc<Allocation>> {
        let padding = cache.make_way_for(fit) - fit.bytes;
        if padding > 0 {
            cache.pool().add_padding(padding);
            match self.allocate_new(fit.bytes + padding) {
                Ok(padded) => return Ok(padded),
                Err(error) => {
                    cache.pool().remove_padding(padding);
                    if error.kind() != ErrorKind::OutOfMemory {
                        return Err(error);
                    }
                }
            }
        }
        self.allocate_reclaiming(fit.bytes)
    }

    /// Whether it allocates from a private pool of ours without a limit. The user then has no say in how much
    /// cuspan itself takes, or from where.
    pub(crate) fn has_plain_pool(&self) -> bool {
        let resource: &dyn Any = &**self.memory_resource();
        resource.downcast_ref().is_some_and(|pool: &MemoryPool| {
            pool.device() == self.device()
                && pool.options.limit.is_none()
                && !pool.options.shareable
        })
    }

    fn allocate_reclaiming(&self, bytes: usize) -> Result<Arc<Allocation>> {
        let action = || self.allocating(bytes);
        with_reclaiming(self.device(), bytes, action, || self.allocate_new(bytes))
    }

    #[inline(never)]
    fn allocate_new(&self, bytes: usize) -> Result<Arc<Allocation>> {
        let resource = self.memory_resource();
        // Our pool only calls the driver. Any other resource may wait, or use the stream.
        let is_our_pool = (&**resource as &dyn Any).is::<MemoryPool>();
        let work = if is_our_pool {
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
                has_own_grant: is_our_pool,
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
        let uses = [Region::whole(&allocation).access(Access::Write)];
        let mut allocate = || {
            // SAFETY: the size is not 0, the context is current, and the stream is not being captured.
            let address = unsafe { resource.allocate(bytes, self) }?;
            allocation.address.store(address, Ordering::Relaxed);
            Ok(())
        };
        // The pool hands out only memory whose free the driver has, so this may overtake other calls.
        let has_overtaken = work == Work::DriverCall
            && driver::is_graphed()
            && Deferral::new(self, &uses).call_at_once(&mut allocate)?;
        if !has_overtaken {
            Operation::new(self, &uses).work(work).submit(allocate)?;
        }
        Ok(allocation)
    }
}
