//! A pool's settings, and what it reports.

use cuspan_sys::driver::CUmemPool_attribute;

use super::MemoryPool;
use crate::driver::Doing;
use crate::error::Result;

/// How to make a [`MemoryPool`]. By default it has no limit, keeps all that is freed, and is not shareable.
#[doc(alias("CUmemPoolProps", "cudaMemPoolProps", "DeviceMemoryResourceOptions"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct PoolOptions {
    pub(super) release_threshold: usize,
    pub(super) limit: Option<usize>,
    pub(crate) shareable: bool,
}

impl Default for PoolOptions {
    fn default() -> Self {
        Self {
            release_threshold: usize::MAX,
            limit: None,
            shareable: false,
        }
    }
}

impl PoolOptions {
    /// See [`MemoryPool::set_release_threshold`].
    pub fn release_threshold(self, bytes: usize) -> Self {
        Self {
            release_threshold: bytes,
            ..self
        }
    }

    /// The most bytes that its live buffers may have together. The pool then reserves 16 times that and 1 GiB of
    /// address space, where that is less than the driver's twice the GPU's memory.
    #[doc(alias = "max_size")]
    pub fn limit(self, bytes: usize) -> Self {
        Self {
            limit: Some(bytes),
            ..self
        }
    }

    /// Whether other processes can be given its buffers, on Linux.
    #[doc(alias = "ipc_enabled")]
    pub fn shareable(self, shareable: bool) -> Self {
        Self { shareable, ..self }
    }
}

/// What a [`MemoryPool`] holds, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStats {
    /// In buffers.
    pub used: usize,
    /// Taken from the GPU: in buffers, or kept for reuse.
    pub reserved: usize,
    /// Of what is kept for reuse, the part that streams have cached.
    pub cached: usize,
    /// The most that has been in buffers at once.
    pub peak_used: usize,
    /// The most that has been taken at once.
    pub peak_reserved: usize,
}

/// When a [`MemoryPool`] may give one stream the memory that another has freed. A new pool allows the first two. Without them it takes more
/// memory, and takes the same in every run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PoolReuse {
    /// If the stream follows the free already.
    AfterWaits,
    /// If the free happens to be complete.
    Opportunistic,
    /// If there is no other memory, by making the stream wait for the free. cuspan cannot see that wait, and it lasts for
    /// ever if the other stream waits for this thread. Without it, the host waits for the free.
    ByWaiting,
}

impl PoolReuse {
    fn raw(self) -> CUmemPool_attribute {
        match self {
            Self::AfterWaits => {
                CUmemPool_attribute::CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES
            }
            Self::Opportunistic => CUmemPool_attribute::CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC,
            Self::ByWaiting => {
                CUmemPool_attribute::CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES
            }
        }
    }
}

impl MemoryPool {
    /// Whether it reuses memory in this way.
    #[doc(alias("cuMemPoolGetAttribute", "cudaMemPoolGetAttribute"))]
    pub fn allows_reuse(&self, reuse: PoolReuse) -> Result<bool> {
        self.raw
            .raw
            .switch(reuse.raw())
            .doing(|| format!("read how a pool of {} reuses memory", self.device()))
    }

    /// Allows or forbids a way of reusing memory. A stream's own cache is not affected.
    #[doc(alias("cuMemPoolSetAttribute", "cudaMemPoolSetAttribute"))]
    pub fn set_reuse(&self, reuse: PoolReuse, allowed: bool) -> Result<()> {
        self.raw
            .raw
            .set_switch(reuse.raw(), allowed)
            .doing(|| format!("set how a pool of {} reuses memory", self.device()))
    }

    /// What [`set_release_threshold`](Self::set_release_threshold) has set.
    pub fn release_threshold(&self) -> Result<usize> {
        let threshold = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        self.raw
            .raw
            .bytes(threshold)
            .doing(|| format!("read what a pool of {} keeps", self.device()))
    }

    /// Its [limit](PoolOptions::limit), if it has one.
    pub fn limit(&self) -> Option<usize> {
        self.options.limit
    }

    /// Whether it is [shareable](PoolOptions::shareable).
    #[doc(alias = "is_ipc_enabled")]
    pub fn is_shareable(&self) -> bool {
        self.options.shareable
    }
}
