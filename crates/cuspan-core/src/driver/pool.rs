//! Calls about a memory pool.

use cuspan_sys::driver::{
    CUdevice, CUmemAccess_flags, CUmemAccessDesc, CUmemAllocationHandleType, CUmemAllocationType,
    CUmemLocation, CUmemLocationType, CUmemPool_attribute, CUmemPoolHandle_st, CUmemPoolProps,
};

use super::{Status, Stream, output};

handle!(Pool: CUmemPoolHandle_st);

pub(super) fn location(device: CUdevice) -> CUmemLocation {
    let mut location = CUmemLocation {
        type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
        ..Default::default()
    };
    location.__bindgen_anon_1.id = device;
    location
}

/// Reading and writing, or nothing.
pub(super) fn access(accessor: CUdevice, mapped: bool) -> CUmemAccessDesc {
    let flags = if mapped {
        CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE
    } else {
        CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_NONE
    };
    CUmemAccessDesc {
        location: location(accessor),
        flags,
    }
}

impl Pool {
    /// How a pool is shared with another process.
    pub(crate) const BY_FILE: CUmemAllocationHandleType =
        CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

    /// The driver's own, which `cudaMallocAsync` uses and which is never destroyed.
    pub(crate) fn default_of(device: CUdevice) -> Status<Self> {
        // SAFETY: `raw` is a valid place.
        output(|raw| unsafe { cu!(cuDeviceGetDefaultMemPool_v11020(raw, device)) }).map(Self)
    }

    /// `max_size` is the address space that it reserves, or 0 for the driver's choice.
    pub(crate) fn create(device: CUdevice, shareable: bool, max_size: usize) -> Status<Self> {
        let properties = CUmemPoolProps {
            allocType: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            handleTypes: CUmemAllocationHandleType(Self::BY_FILE.0 * u32::from(shareable)),
            location: location(device),
            maxSize: max_size,
            ..CUmemPoolProps::default()
        };
        // SAFETY: both point to valid places.
        output(|raw| unsafe { cu!(cuMemPoolCreate_v11020(raw, &properties)) }).map(Self)
    }

    pub(crate) fn allocate(self, bytes: usize, stream: Stream) -> Status<u64> {
        // SAFETY: the pool and the stream are live, and `address` is a valid place.
        output(|address| unsafe {
            cu!(cuMemAllocFromPoolAsync_v11020(
                address,
                bytes,
                self.0,
                stream.raw()
            ))
        })
    }

    /// # Safety
    /// The memory must be a pool's, the stream must follow every use of it, and it may not be used afterwards.
    pub(crate) unsafe fn free(address: u64, stream: Stream) -> Status {
        // SAFETY: the caller's promise.
        unsafe { cu!(cuMemFreeAsync_v11020(address, stream.raw())) }
    }

    /// Reads an attribute that is a number of bytes.
    pub(crate) fn bytes(self, attribute: CUmemPool_attribute) -> Status<usize> {
        // SAFETY: the pool is live, and no attribute is larger than 64 bits.
        output::<u64>(|value| unsafe {
            cu!(cuMemPoolGetAttribute_v11020(
                self.0,
                attribute,
                value.cast()
            ))
        })
        .map(|value| value as usize)
    }

    pub(crate) fn set_release_threshold(self, bytes: usize) -> Status {
        self.set_bytes(
            CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
            bytes,
        )
    }

    /// Sets an attribute that is a number of bytes.
    pub(crate) fn set_bytes(self, attribute: CUmemPool_attribute, bytes: usize) -> Status {
        let mut value = bytes as u64;
        // SAFETY: the pool is live, and no attribute is larger than 64 bits.
        unsafe {
            cu!(cuMemPoolSetAttribute_v11020(
                self.0,
                attribute,
                (&raw mut value).cast()
            ))
        }
    }

    /// Reads an attribute that says yes or no.
    pub(crate) fn switch(self, attribute: CUmemPool_attribute) -> Status<bool> {
        // All the room but an `int`'s stays zero.
        self.bytes(attribute).map(|value| value != 0)
    }

    pub(crate) fn set_switch(self, attribute: CUmemPool_attribute, is_on: bool) -> Status {
        // The driver reads an `int`, and CUDA's machines are little-endian.
        self.set_bytes(attribute, is_on.into())
    }

    pub(crate) fn trim_to(self, bytes: usize) -> Status {
        // SAFETY: the pool is live.
        unsafe { cu!(cuMemPoolTrimTo_v11020(self.0, bytes)) }
    }

    /// For a pool that has been dropped and cannot be destroyed yet. What is free goes back to the
    /// GPU now, and the rest at each sync.
    pub(crate) fn stop_keeping(self) {
        if let Err(failure) = self.set_release_threshold(0).and_then(|()| self.trim_to(0)) {
            tracing::debug!(
                ?failure,
                "a dropped pool keeps its memory until it is destroyed"
            );
        }
    }

    pub(crate) fn set_mapped(self, accessor: CUdevice, mapped: bool) -> Status {
        let access = access(accessor, mapped);
        // SAFETY: the pool is live, and `access` is the one entry.
        unsafe { cu!(cuMemPoolSetAccess_v11020(self.0, &access, 1)) }
    }

    /// The driver keeps its memory until the queued frees have run.
    ///
    /// # Safety
    /// The pool may not be used afterwards.
    pub(crate) unsafe fn destroy(self) -> Status {
        // SAFETY: the caller's promise.
        unsafe { cu!(cuMemPoolDestroy_v11020(self.0)) }
    }
}
