//! Stream-ordered pools of device memory.

use std::ffi::OsStr;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use cuspan_sys::driver::{CUmemPool_attribute, CUmemoryPool};

use super::cache::{self, Flush};
use super::{PoolOptions, PoolReuse, PoolStats};
use crate::driver::{self, Doing};
use crate::error::{Bytes, Error, ErrorKind, Result};
use crate::runtime::{
    Allocation, Backing, Device, MemoryResource, RawPool, Stream, WeakList, Work,
};
use crate::variable;

/// All streams together cache at most this much of a pool, and a sixteenth of the GPU's memory.
const MOST_CACHED: usize = 1 << 30;

/// The address space for a pool with a limit. Buffers of ever larger sizes can leave gaps of half the limit for each
/// doubling, and small ones take 512 bytes each.
fn address_space(limit: usize) -> usize {
    limit.saturating_mul(16).saturating_add(1 << 30) >> 25 << 25
}

/// Whether the process runs under compute-sanitizer or on a driver that checks accesses, as the
/// simulator does. Neither would see the free of a block that is cached.
fn is_checked_by_a_tool() -> bool {
    // The sanitizer's variables have changed their endings between releases.
    let is_sanitizers = |name: &OsStr| {
        name.as_encoded_bytes()
            .starts_with(b"NV_SANITIZER_INJECTION")
    };
    driver::declare::is_wanted() || std::env::vars_os().any(|(name, _)| is_sanitizers(&name))
}

/// A pool that keeps freed device memory for the next allocation, in stream order.
///
/// Every GPU has a [default one](Device::default_pool). A pool lives until its last buffer is gone.
///
/// A created stream caches up to 256 MiB of its dropped buffers, and reuses them without asking the driver. That memory
/// counts as freed. A new buffer may get a block of up to eight times its size, as long as all such padding in the pool comes
/// to at most 256 MiB and a 64th of the GPU's memory. A pool with a limit has no padding. There is no such cache with a release threshold, for a shareable pool, or under
/// compute-sanitizer or the simulator, from which it would hide frees. `CUSPAN_MEMORY_CACHE` turns it on or off.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// use cuspan_core::{Device, ErrorKind, MemoryPool, PoolOptions};
///
/// let gpu = Device::new(0)?;
/// let pool = MemoryPool::new(gpu, PoolOptions::default().limit(1 << 20))?;
/// let stream = gpu.create_stream()?.with_memory_resource(pool.clone());
/// let _all = stream.zeros::<u8>(1 << 20)?;
/// assert_eq!(pool.stats()?.used, 1 << 20);
/// assert_eq!(stream.zeros::<u8>(1).unwrap_err().kind(), ErrorKind::OutOfMemory);
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[doc(alias("CUmemoryPool", "cudaMemPool_t", "DeviceMemoryResource"))]
pub struct MemoryPool {
    pub(crate) raw: Arc<RawPool>,
    pub(crate) options: PoolOptions,
    counts: Counts,
    /// Tells it from the other pools of the process, for good.
    pub(crate) serial: usize,
}

/// In bytes. Every allocation writes here, so the counts of two pools must not share a cache line.
#[derive(Default)]
#[repr(align(64))]
struct Counts {
    /// In the blocks of buffers.
    lent: AtomicUsize,
    /// The part of that which the buffers do not need.
    padding: AtomicUsize,
    /// The most that buffers have needed.
    most_lent: AtomicUsize,
    /// Allocated from the driver: in buffers, or cached.
    held: AtomicUsize,
    most_cached: AtomicUsize,
}

impl MemoryPool {
    /// Makes a pool. Use it with [`Stream::with_memory_resource`] or [`Device::set_memory_resource`].
    ///
    /// # Errors
    /// [`ErrorKind::Unsupported`] if the GPU has no pools, or cannot share one that should be.
    #[doc(alias("cuMemPoolCreate", "cudaMemPoolCreate"))]
    pub fn new(device: Device, options: PoolOptions) -> Result<Arc<Self>> {
        static SERIAL: AtomicUsize = AtomicUsize::new(0);
        let by_file = driver::Pool::BY_FILE;
        if !device.properties().memory_pools_supported()? {
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!("{device} has no memory pools"),
            ));
        }
        if options.shareable
            && device.properties().mempool_supported_handle_types()? & by_file.0 == 0
        {
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!("{device} cannot share pools between processes"),
            ));
        }
        // By itself the driver reserves twice the GPU's memory, and before 12.2 it takes no other size.
        let is_settable = driver::driver_version()? >= (12, 2);
        let max_size = options
            .limit
            .map(address_space)
            .filter(|size| is_settable && size / 2 < device.total_memory());
        let raw = RawPool::open(device, || {
            driver::Pool::create(device.as_raw(), options.shareable, max_size.unwrap_or(0))
        })?;
        let pool = Self {
            raw,
            options,
            counts: Counts::default(),
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
        };
        pool.set_release_threshold(options.release_threshold)?;
        // The driver would make a stream wait, unseen, for another one that may be blocked.
        pool.set_reuse(PoolReuse::ByWaiting, false)?;
        let pool = Arc::new(pool);
        WeakList::of(device).add(&pool);
        Ok(pool)
    }

    /// The pools of a GPU that are alive, oldest first.
    pub(crate) fn all(device: Device) -> Vec<Arc<Self>> {
        WeakList::of(device).all()
    }

    /// A number that no other pool of the process has.
    pub fn id(&self) -> usize {
        self.serial
    }

    /// Its GPU.
    #[doc(alias = "device_id")]
    pub fn device(&self) -> Device {
        self.raw.device
    }

    /// Caps what it keeps: at each sync, freed memory goes back to the GPU while more than `bytes` are reserved.
    #[doc(alias("CU_MEMPOOL_ATTR_RELEASE_THRESHOLD", "cudaMemPoolAttrReleaseThreshold"))]
    pub fn set_release_threshold(&self, bytes: usize) -> Result<()> {
        static MAY_CACHE: LazyLock<Result<bool>> =
            LazyLock::new(|| variable::flag("CUSPAN_MEMORY_CACHE", !is_checked_by_a_tool()));
        // The driver sees the threshold at a sync, and another process may have the address of a shared block.
        let caches = MAY_CACHE.clone()? && bytes == usize::MAX && !self.options.shareable;
        let device = self.device();
        self.raw
            .raw
            .set_release_threshold(bytes)
            .doing(|| format!("set what a pool of {device} keeps"))?;
        let most_cached = if caches {
            MOST_CACHED.min(device.total_memory() / 16)
        } else {
            0
        };
        if self.counts.most_cached.swap(most_cached, Ordering::Relaxed) > most_cached {
            cache::flush(device, Some(self), Flush::All)?;
        }
        Ok(())
    }

    /// Gives freed memory back to the GPU until at most `bytes` are reserved. Only frees that a sync has covered
    /// count.
    #[doc(alias("cuMemPoolTrimTo", "cudaMemPoolTrimTo"))]
    pub fn trim_to(&self, bytes: usize) -> Result<()> {
        driver::permitted().doing(|| format!("trim a pool of {}", self.device()))?;
        cache::flush(self.device(), Some(self), Flush::Idle)?;
        self.raw.trim_to(bytes)
    }

    /// What it holds now.
    #[doc(alias("cuMemPoolGetAttribute", "cudaMemPoolGetAttribute", "attributes"))]
    pub fn stats(&self) -> Result<PoolStats> {
        let read = |attribute: CUmemPool_attribute| {
            self.raw
                .raw
                .bytes(attribute)
                .doing(|| format!("read what a pool of {} holds", self.device()))
        };
        // The driver also counts what other libraries have allocated from it, and takes cached memory for used.
        let used = read(CUmemPool_attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?
            .saturating_sub(self.cached() + self.padding());
        let reserved = read(CUmemPool_attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?;
        Ok(PoolStats {
            used,
            reserved,
            cached: self.cached(),
            peak_used: self
                .counts
                .most_lent
                .fetch_max(used, Ordering::Relaxed)
                .max(used),
            peak_reserved: read(CUmemPool_attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)?
                .max(reserved),
        })
    }

    /// Starts the peaks of [`stats`](Self::stats) anew, from what it holds now.
    pub fn reset_peaks(&self) -> Result<()> {
        let peak = CUmemPool_attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH;
        self.raw
            .raw
            .set_bytes(peak, 0)
            .doing(|| format!("reset the peaks of a pool of {}", self.device()))?;
        self.counts.most_lent.store(
            self.counts
                .lent
                .load(Ordering::Relaxed)
                .saturating_sub(self.padding()),
            Ordering::Relaxed,
        );
        Ok(())
    }

    /// The driver's handle, valid while this pool lives.
    #[doc(alias = "handle")]
    #[inline]
    pub fn as_raw(&self) -> CUmemoryPool {
        self.raw.raw.raw()
    }

    /// Counts `bytes` as being in a buffer, if the limit allows that and `get` succeeds.
    #[inline]
    pub(super) fn lend<T>(
        &self,
        bytes: usize,
        stream: &Stream,
        get: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Counts {
            lent, most_lent, ..
        } = &self.counts;
        let (value, before) = match self.options.limit {
            None => (get()?, lent.fetch_add(bytes, Ordering::Relaxed)),
            Some(limit) => {
                let within = |lent: usize| lent.checked_add(bytes).filter(|lent| *lent <= limit);
                let before = lent
                    .fetch_update(Ordering::Relaxed, Ordering::Relaxed, within)
                    .map_err(|lent| {
                        let (action, lent, limit) =
                            (stream.allocating(bytes), Bytes(lent), Bytes(limit));
                        let message = format!(
                            "cannot {action}: {lent} of the pool's limit of {limit} are in use"
                        );
                        Error::new(ErrorKind::OutOfMemory, message)
                    })?;
                (get().inspect_err(|_| self.take_back(bytes))?, before)
            }
        };
        let needed = (before + bytes).saturating_sub(self.padding());
        if needed > most_lent.load(Ordering::Relaxed) {
            most_lent.fetch_max(needed, Ordering::Relaxed);
        }
        Ok(value)
    }

    /// Counts `bytes` as no longer being in a buffer.
    #[inline]
    pub(super) fn take_back(&self, bytes: usize) {
        self.counts.lent.fetch_sub(bytes, Ordering::Relaxed);
    }

    #[inline]
    fn cached(&self) -> usize {
        self.counts
            .held
            .load(Ordering::Relaxed)
            .saturating_sub(self.counts.lent.load(Ordering::Relaxed))
    }

    #[inline]
    fn padding(&self) -> usize {
        self.counts.padding.load(Ordering::Relaxed)
    }

    /// How much more padding there may be. No trim gets it back, and buffers may live long.
    #[inline]
    pub(super) fn room_for_padding(&self) -> usize {
        match self.options.limit {
            // The padding would count against the limit.
            Some(_) => 0,
            None => (self.most_cached() / 4).saturating_sub(self.padding()),
        }
    }

    /// Counts some bytes of a block that is about to be lent as padding.
    #[inline]
    pub(super) fn add_padding(&self, bytes: usize) {
        if bytes > 0 {
            self.counts.padding.fetch_add(bytes, Ordering::Relaxed);
        }
    }

    #[inline]
    pub(super) fn remove_padding(&self, bytes: usize) {
        self.counts.padding.fetch_sub(bytes, Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn most_cached(&self) -> usize {
        self.counts.most_cached.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn caches_too_much(&self) -> bool {
        self.cached() > self.most_cached()
    }

    /// Stops counting a cached block, which goes straight to the driver once it is dropped.
    pub(super) fn disown(&self, block: &Allocation) {
        self.counts.held.fetch_sub(block.bytes, Ordering::Relaxed);
        block.set_backing(Backing::Resource(self.raw.clone(), Work::DriverCall));
    }
}

// SAFETY: the driver's pools align to 256 bytes and keep stream order, and the stream's GPU is checked.
unsafe impl MemoryResource for MemoryPool {
    fn follows_peer_access(&self) -> bool {
        true
    }

    unsafe fn allocate(&self, bytes: usize, stream: &Stream) -> Result<u64> {
        if stream.device() != self.device() {
            return Err(Error::invalid(format!(
                "cannot {} from a pool of {}",
                stream.allocating(bytes),
                self.device()
            )));
        }
        // SAFETY: the caller's promise, and the stream is of the pool's GPU.
        let address = self.lend(bytes, stream, || unsafe {
            self.raw.allocate(bytes, stream)
        })?;
        self.counts.held.fetch_add(bytes, Ordering::Relaxed);
        Ok(address)
    }

    unsafe fn deallocate(&self, address: u64, bytes: usize, stream: &Stream) -> Result<()> {
        self.counts.held.fetch_sub(bytes, Ordering::Relaxed);
        self.take_back(bytes);
        // SAFETY: the caller's promise.
        unsafe { self.raw.deallocate(address, bytes, stream) }
    }
}

impl fmt::Debug for MemoryPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryPool")
            .field("device", &self.device())
            .field("raw", &self.as_raw())
            .finish()
    }
}
