//! Stream-ordered pools of managed memory.

use std::fmt;
use std::sync::Arc;

use cuspan_sys::driver::CUmemPool_attribute;

use super::{Location, ManagedBuffer, require_concurrent_access};
use crate::driver::{self, Doing, Owned, Release};
use crate::error::{Error, Result};
use crate::memory::{Element, byte_len};
use crate::runtime::usage::Account;
use crate::runtime::{
    Backing, Block, Context, Device, MemoryResource, Place, Stream, Work, capture,
    destroy_pool_after_frees,
};

/// A pool of [`ManagedBuffer`]s, which it allocates and frees in stream order, so that neither waits for the GPU. Clones are the same pool.
///
/// It serves the streams of every GPU, keeps what is freed until it is [trimmed](Self::trim_to), and lives until its last buffer is gone.
/// The simulator has none.
#[doc(alias = "ManagedMemoryResource")]
#[derive(Clone)]
pub struct ManagedPool {
    raw: Arc<Owned<Raw>>,
    preferred: Option<Location>,
}

/// How to make a [`ManagedPool`]. By default its buffers prefer no location.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
#[doc(alias = "ManagedMemoryResourceOptions")]
pub struct ManagedPoolOptions {
    preferred: Option<Location>,
}

impl ManagedPoolOptions {
    /// The [preferred location](super::Advice::PreferredLocation) that its buffers start out with.
    pub fn preferred_location(self, location: Location) -> Self {
        Self {
            preferred: Some(location),
        }
    }
}

struct Raw {
    pool: driver::Pool,
}

impl ManagedPool {
    /// Makes a pool, through `device`'s primary context.
    ///
    /// # Errors
    /// [`ErrorKind::Unsupported`](crate::ErrorKind::Unsupported) on a driver before CUDA 13.0, and where [`ManagedBuffer::zeros`]
    /// is. [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) for [`Location::CurrentNumaNode`], or a node that the
    /// machine lacks.
    pub fn new(device: Device, options: ManagedPoolOptions) -> Result<Self> {
        const ACTION: &str = "make a pool of managed memory";
        let ManagedPoolOptions { preferred } = options;
        if preferred == Some(Location::CurrentNumaNode) {
            return Err(Error::invalid(format!(
                "cannot {ACTION} for the current NUMA node: give the node's number"
            )));
        }
        let site = preferred.map(Location::site).transpose()?;
        driver::require_version((13, 0), ACTION)
            .and_then(|()| require_concurrent_access(device))?;
        let _current = Context::primary(device)?.enter()?;
        let raw = Arc::new(Owned::new(Raw {
            pool: driver::Pool::create_managed(site).doing(|| ACTION)?,
        }));
        raw.pool
            .set_release_threshold(usize::MAX)
            .doing(|| ACTION)?;
        Ok(Self { raw, preferred })
    }

    /// Allocates `len` elements in the order of `stream`, without initialising them.
    ///
    /// # Errors
    /// [`ErrorKind::OutOfMemory`](crate::ErrorKind::OutOfMemory) if there is no room, and
    /// [`ErrorKind::Capture`](crate::ErrorKind::Capture) in a capture.
    ///
    /// # Safety
    /// Each element must be written by a copy or a kernel before it is read or a guard covers it.
    pub unsafe fn uninit<T: Element>(
        &self,
        len: usize,
        stream: &Stream,
    ) -> Result<ManagedBuffer<T>> {
        capture::refuse("allocate from a managed pool")?;
        let resource: Arc<dyn MemoryResource> = self.raw.clone();
        let backing = Backing::Resource(resource.clone(), Work::DriverCall);
        let block = Block::new(
            0,
            byte_len::<T>(len)?,
            Place::Managed,
            stream.context().clone(),
            backing,
        );
        let allocation = if len == 0 {
            block.share()
        } else {
            stream.allocate_from(&*resource, Work::DriverCall, block)?
        };
        allocation.count_as(Account::Managed);
        Ok(ManagedBuffer::new(allocation))
    }

    /// Where its buffers would rather be.
    pub fn preferred_location(&self) -> Option<Location> {
        self.preferred
    }

    /// The bytes that it has taken: in buffers, or kept for reuse.
    pub fn reserved(&self) -> Result<usize> {
        self.raw
            .pool
            .bytes(CUmemPool_attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
            .doing(|| "read what a managed pool holds")
    }

    /// Gives freed memory back until at most `bytes` are reserved. Only frees that a sync has covered count.
    pub fn trim_to(&self, bytes: usize) -> Result<()> {
        self.raw.pool.trim_to(bytes).doing(|| "trim a managed pool")
    }
}

// SAFETY: the driver's pools align to 256 bytes and keep stream order, and every GPU reaches managed memory.
unsafe impl MemoryResource for Owned<Raw> {
    unsafe fn allocate(&self, bytes: usize, stream: &Stream) -> Result<u64> {
        self.pool
            .allocate(bytes, stream.raw())
            .doing(|| format!("{} from a managed pool", stream.allocating(bytes)))
    }

    unsafe fn deallocate(&self, address: u64, _: usize, stream: &Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { stream.free_to_pool(address) }.doing(|| "free managed memory")
    }
}

impl Release for Raw {
    fn release(self) -> Result<()> {
        let pool = self.pool;
        pool.stop_keeping();
        // Any GPU's streams may have freed its buffers.
        destroy_pool_after_frees(&Device::all()?, move || {
            // SAFETY: nothing else has the pool.
            unsafe { pool.destroy() }.doing(|| "destroy a managed pool")
        });
        Ok(())
    }
}

impl fmt::Debug for Owned<Raw> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pool.fmt(f)
    }
}

impl fmt::Debug for ManagedPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ManagedPool")
            .field("preferred", &self.preferred)
            .finish_non_exhaustive()
    }
}
