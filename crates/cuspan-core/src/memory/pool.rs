//! Stream-ordered pools of device memory.

use std::fmt;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cuspan_sys::driver::{
    CUmemAccess_flags, CUmemAccessDesc, CUmemAllocationHandleType, CUmemAllocationType, CUmemLocation,
    CUmemLocationType, CUmemPool_attribute, CUmemPoolHandle_st, CUmemPoolProps, CUmemoryPool,
};

use super::MemoryResource;
use super::resource::allocating;
use crate::context::Context;
use crate::device::Device;
use crate::driver::{Doing, Handle, Owned, Release, Status, cu};
use crate::error::{Bytes, Error, ErrorKind, Result};
use crate::peers;
use crate::stream::Stream;

/// A pool that keeps freed device memory for the next allocation, in stream order.
///
/// Every GPU has a [default one](Device::default_pool). A pool lives until its last buffer is gone.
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
pub struct MemoryPool {
    pub(crate) raw: Arc<RawPool>,
    pub(crate) options: PoolOptions,
    /// Counted only under a limit.
    lent: AtomicUsize,
    /// Tells it from the other pools of the process, for good.
    pub(crate) serial: usize,
}

/// How to make a [`MemoryPool`]. By default it has no limit, keeps all that is freed, and is not shareable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct PoolOptions {
    release_threshold: usize,
    limit: Option<usize>,
    pub(crate) shareable: bool,
}

impl Default for PoolOptions {
    fn default() -> Self {
        Self { release_threshold: usize::MAX, limit: None, shareable: false }
    }
}

impl PoolOptions {
    /// See [`MemoryPool::set_release_threshold`].
    pub fn release_threshold(self, bytes: usize) -> Self {
        Self { release_threshold: bytes, ..self }
    }

    /// The most bytes that its live buffers may have together.
    pub fn limit(self, bytes: usize) -> Self {
        Self { limit: Some(bytes), ..self }
    }

    /// Whether other processes can be given its buffers, on Linux.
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
    /// The most that has been in buffers at once.
    pub peak_used: usize,
    /// The most that has been taken at once.
    pub peak_reserved: usize,
}

impl MemoryPool {
    /// Makes a pool. Use it with [`Stream::with_memory_resource`] or [`Device::set_memory_resource`].
    ///
    /// # Errors
    /// [`Unsupported`](ErrorKind::Unsupported) if the GPU has no pools, or cannot share one that should be.
    pub fn new(device: Device, options: PoolOptions) -> Result<Arc<Self>> {
        static SERIAL: AtomicUsize = AtomicUsize::new(0);
        let by_file = CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
        if !device.properties().memory_pools_supported()? {
            return Err(Error::new(ErrorKind::Unsupported, format!("{device} has no memory pools")));
        }
        if options.shareable && device.properties().mempool_supported_handle_types()? & by_file.0 == 0 {
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!("{device} cannot share pools between processes"),
            ));
        }
        let properties = CUmemPoolProps {
            allocType: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            handleTypes: CUmemAllocationHandleType(by_file.0 * u32::from(options.shareable)),
            location: location(device),
            ..CUmemPoolProps::default()
        };
        // SAFETY: both point to valid places.
        let raw = RawPool::open(device, |raw| unsafe { cu!(cuMemPoolCreate_v11020(raw, &properties)) })?;
        let pool =
            Self { raw, options, lent: AtomicUsize::new(0), serial: SERIAL.fetch_add(1, Ordering::Relaxed) };
        pool.set_release_threshold(options.release_threshold)?;
        Ok(Arc::new(pool))
    }

    /// Its GPU.
    pub fn device(&self) -> Device {
        self.raw.device
    }

    /// Caps what it keeps: at each sync, freed memory goes back to the GPU while more than `bytes` are reserved.
    pub fn set_release_threshold(&self, bytes: usize) -> Result<()> {
        let (attribute, mut value) = (CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, bytes as u64);
        // SAFETY: the pool is live, and this attribute is a 64-bit number.
        unsafe { cu!(cuMemPoolSetAttribute_v11020(self.as_raw(), attribute, (&raw mut value).cast())) }
            .doing(|| format!("set what a pool of {} keeps", self.device()))
    }

    /// Gives freed memory back to the GPU until at most `bytes` are reserved. Only frees that a sync has covered
    /// count.
    pub fn trim_to(&self, bytes: usize) -> Result<()> {
        self.raw.trim_to(bytes)
    }

    /// What it holds now.
    pub fn stats(&self) -> Result<PoolStats> {
        let read = |attribute: CUmemPool_attribute| {
            let mut value: u64 = 0;
            // SAFETY: the pool is live, and these attributes are 64-bit numbers.
            unsafe { cu!(cuMemPoolGetAttribute_v11020(self.as_raw(), attribute, (&raw mut value).cast())) }
                .doing(|| format!("read what a pool of {} holds", self.device()))
                .map(|()| value as usize)
        };
        Ok(PoolStats {
            used: read(CUmemPool_attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?,
            reserved: read(CUmemPool_attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?,
            peak_used: read(CUmemPool_attribute::CU_MEMPOOL_ATTR_USED_MEM_HIGH)?,
            peak_reserved: read(CUmemPool_attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)?,
        })
    }

    /// The driver's handle, valid while this pool lives.
    #[inline]
    pub fn as_raw(&self) -> CUmemoryPool {
        self.raw.as_raw()
    }

    fn lend(&self, bytes: usize, stream: &Stream) -> Result<()> {
        let Some(limit) = self.options.limit else { return Ok(()) };
        let within = |lent: usize| lent.checked_add(bytes).filter(|lent| *lent <= limit);
        self.lent.fetch_update(Ordering::Relaxed, Ordering::Relaxed, within).map(drop).map_err(|lent| {
            let (action, lent, limit) = (allocating(bytes, stream), Bytes(lent), Bytes(limit));
            Error::new(
                ErrorKind::OutOfMemory,
                format!("cannot {action}: {lent} of the pool's limit of {limit} are in use"),
            )
        })
    }

    fn take_back(&self, bytes: usize) {
        if self.options.limit.is_some() {
            self.lent.fetch_sub(bytes, Ordering::Relaxed);
        }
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
                allocating(bytes, stream),
                self.device()
            )));
        }
        self.lend(bytes, stream)?;
        let mut address: u64 = 0;
        // SAFETY: the pool and the stream are live, and `address` is a valid place.
        unsafe { cu!(cuMemAllocFromPoolAsync_v11020(&mut address, bytes, self.as_raw(), stream.as_raw())) }
            .doing(|| allocating(bytes, stream))
            .inspect_err(|_| self.take_back(bytes))?;
        Ok(address)
    }

    unsafe fn deallocate(&self, address: u64, bytes: usize, stream: &Stream) -> Result<()> {
        self.take_back(bytes);
        // SAFETY: the memory is ours, and the stream follows every use of it.
        unsafe { cu!(cuMemFreeAsync_v11020(address, stream.as_raw())) }
            .doing(|| format!("free memory of {}", self.device()))
    }
}

impl fmt::Debug for MemoryPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryPool").field("device", &self.device()).field("raw", &self.as_raw()).finish()
    }
}

fn location(device: Device) -> CUmemLocation {
    let mut location =
        CUmemLocation { type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, ..Default::default() };
    location.__bindgen_anon_1.id = device.as_raw();
    location
}

/// A driver pool, our own or an imported one, that the table of peer grants knows.
pub(crate) type RawPool = Owned<PoolHandle>;

pub(crate) struct PoolHandle {
    raw: Handle<CUmemPoolHandle_st>,
    device: Device,
}

impl RawPool {
    /// `make` fills in a new handle. Pools belong to no context, but importing one needs a current one.
    pub(crate) fn open(device: Device, make: impl FnOnce(&mut CUmemoryPool) -> Status) -> Result<Arc<Self>> {
        let mut raw: CUmemoryPool = ptr::null_mut();
        let _current = Context::primary(device)?.enter()?;
        make(&mut raw).doing(|| format!("open a memory pool on {device}"))?;
        let pool = Arc::new(Owned::new(PoolHandle { raw: Handle(raw), device }));
        peers::admit_pool(&pool).map(|()| pool)
    }
}

impl PoolHandle {
    #[inline]
    pub(crate) fn as_raw(&self) -> CUmemoryPool {
        self.raw.0
    }

    pub(crate) fn device(&self) -> Device {
        self.device
    }

    pub(crate) fn trim_to(&self, bytes: usize) -> Result<()> {
        // SAFETY: the pool is live.
        unsafe { cu!(cuMemPoolTrimTo_v11020(self.raw.0, bytes)) }
            .doing(|| format!("trim a pool of {}", self.device))
    }

    pub(crate) fn set_access(&self, accessor: Device, on: bool) -> Result<()> {
        let flags = if on {
            CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE
        } else {
            CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_NONE
        };
        let access = CUmemAccessDesc { location: location(accessor), flags };
        // SAFETY: the pool is live, and `access` is the one entry.
        unsafe { cu!(cuMemPoolSetAccess_v11020(self.raw.0, &access, 1)) }
            .doing(|| format!("change the access of {accessor} to a pool of {}", self.device))
    }
}

impl Release for PoolHandle {
    fn release(self) -> Result<()> {
        // SAFETY: nothing else has the pool. The driver keeps its memory until the queued frees have run.
        unsafe { cu!(cuMemPoolDestroy_v11020(self.raw.0)) }
            .doing(|| format!("destroy a pool of {}", self.device))
    }
}
