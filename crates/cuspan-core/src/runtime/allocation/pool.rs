//! A driver pool that the table of peer grants knows.

use std::fmt;
use std::sync::{Arc, OnceLock};

use cuspan_sys::driver::CUresult;
use parking_lot::Mutex;

use super::{MemoryResource, destroy_pool_after_frees};
use crate::driver::{self, Doing, Owned, Release, Status};
use crate::error::Result;
use crate::runtime::{Context, Device, Owner, Stream, notify, peers};

/// A pool of our own or an imported one. As a resource, it only calls the driver.
pub(crate) type RawPool = Owned<PoolHandle>;

pub(crate) struct PoolHandle {
    pub(crate) raw: driver::Pool,
    pub(crate) device: Device,
    /// The GPUs that it is mapped for.
    accessors: Mutex<Vec<Device>>,
    /// An imported pool's entry among the imports, which is dropped once the driver has closed the pool.
    pub(crate) until_closed: OnceLock<Owner>,
}

impl RawPool {
    /// Pools belong to no context, but importing one needs a current one.
    pub(crate) fn open(
        device: Device,
        make: impl FnOnce() -> Status<driver::Pool>,
    ) -> Result<Arc<Self>> {
        let _current = Context::primary(device)?.enter()?;
        let raw = make().doing(|| format!("open a memory pool on {device}"))?;
        let (accessors, until_closed) = Default::default();
        let pool = Arc::new(Owned::new(PoolHandle {
            raw,
            device,
            accessors,
            until_closed,
        }));
        peers::admit_pool(&pool).map(|()| pool)
    }
}

impl PoolHandle {
    pub(crate) fn trim_to(&self, bytes: usize) -> Result<()> {
        self.raw
            .trim_to(bytes)
            .doing(|| format!("trim a pool of {}", self.device))
    }

    pub(in crate::runtime) fn set_mapped(&self, accessor: Device, mapped: bool) -> Result<()> {
        self.raw
            .set_mapped(accessor.as_raw(), mapped)
            .doing(|| {
                format!(
                    "change the access of {accessor} to a pool of {}",
                    self.device
                )
            })
            .map_err(peers::as_refusal)?;
        let mut accessors = self.accessors.lock();
        accessors.retain(|other| *other != accessor);
        accessors.extend(mapped.then_some(accessor));
        Ok(())
    }
}

// SAFETY: the driver's pools align to 256 bytes and keep stream order. It is never given another GPU's stream.
unsafe impl MemoryResource for RawPool {
    unsafe fn allocate(&self, bytes: usize, stream: &Stream) -> Result<u64> {
        let allocated = self.raw.allocate(bytes, stream.raw());
        if allocated
            .as_ref()
            .is_err_and(|failure| failure.is(CUresult::CUDA_ERROR_OUT_OF_MEMORY))
        {
            // The pool keeps all that it took before it ran out.
            self.trim_to(0)?;
        }
        allocated.doing(|| stream.allocating(bytes))
    }

    unsafe fn deallocate(&self, address: u64, _: usize, stream: &Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { stream.free_to_pool(address) }.doing(|| format!("free memory of {}", self.device))
    }
}

impl fmt::Debug for RawPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RawPool")
            .field("device", &self.device)
            .finish_non_exhaustive()
    }
}

impl Release for PoolHandle {
    fn release(self) -> Result<()> {
        let accessors = self.accessors.lock().clone();
        // Peers may still be using memory whose free is queued.
        let work = peers::work_of(&accessors, self.device);
        if self.until_closed.get().is_none() {
            self.raw.stop_keeping();
        }
        let device = self.device;
        let close = move || {
            // The driver would give the grants to the next pool that gets this handle.
            let revoked = accessors
                .iter()
                .map(|accessor| self.set_mapped(*accessor, false))
                .fold(Ok(()), Result::and);
            // SAFETY: nothing else has the pool.
            revoked.and(
                unsafe { self.raw.destroy() }
                    .doing(|| format!("destroy a pool of {}", self.device)),
            )
        };
        let after_the_frees = move || {
            destroy_pool_after_frees(&[device], close);
            Ok(())
        };
        notify::release_after(&work, Box::new(after_the_frees))
    }
}
