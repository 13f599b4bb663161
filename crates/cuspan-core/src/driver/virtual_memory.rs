//! Calls that reserve address space and map a GPU's memory into it. Sizes and addresses are multiples of the grain.

use cuspan_sys::driver::{
    CUdevice, CUmemAllocationGranularity_flags, CUmemAllocationProp, CUmemAllocationType,
};

use super::pool::{access, location};
use super::{Status, output};

/// Memory that has no address of its own.
#[derive(Clone, Copy)]
pub(crate) struct Physical(u64);

fn properties(device: CUdevice) -> CUmemAllocationProp {
    let type_ = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
    CUmemAllocationProp {
        type_,
        location: location(device),
        ..Default::default()
    }
}

pub(crate) fn grain(device: CUdevice) -> Status<usize> {
    let which = CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_RECOMMENDED;
    // SAFETY: both point to valid places.
    output(|bytes| unsafe {
        cu!(cuMemGetAllocationGranularity_v10020(
            bytes,
            &properties(device),
            which
        ))
    })
}

pub(crate) fn reserve(bytes: usize) -> Status<u64> {
    // SAFETY: `address` is a valid place.
    output(|address| unsafe { cu!(cuMemAddressReserve_v10020(address, bytes, 0, 0, 0)) })
}

/// # Safety
/// The range must be a whole reservation, which may not be used afterwards.
pub(crate) unsafe fn free(address: u64, bytes: usize) -> Status {
    // SAFETY: the caller's promise.
    unsafe { cu!(cuMemAddressFree_v10020(address, bytes)) }
}

/// # Safety
/// The range must be a whole mapping with no work pending: the driver does not wait for any.
pub(crate) unsafe fn unmap(address: u64, bytes: usize) -> Status {
    // SAFETY: the caller's promise.
    unsafe { cu!(cuMemUnmap_v10020(address, bytes)) }
}

/// # Safety
/// The range must be whole mappings. Access may be taken away only where the GPU has no work pending.
pub(crate) unsafe fn set_access(
    address: u64,
    bytes: usize,
    accessor: CUdevice,
    granted: bool,
) -> Status {
    // SAFETY: the caller's promise, and there is one entry.
    unsafe {
        cu!(cuMemSetAccess_v10020(
            address,
            bytes,
            &access(accessor, granted),
            1
        ))
    }
}

impl Physical {
    pub(crate) fn create(device: CUdevice, bytes: usize) -> Status<Self> {
        // SAFETY: both point to valid places.
        output(|handle| unsafe { cu!(cuMemCreate_v10020(handle, bytes, &properties(device), 0)) })
            .map(Self)
    }

    /// No GPU has access to it there yet.
    ///
    /// # Safety
    /// The range must be of this size, reserved by the caller, and not mapped.
    pub(crate) unsafe fn map(self, address: u64, bytes: usize) -> Status {
        // SAFETY: the caller's promise.
        unsafe { cu!(cuMemMap_v10020(address, bytes, 0, self.0, 0)) }
    }

    /// The driver keeps the memory for as long as it is mapped.
    ///
    /// # Safety
    /// The handle may not be used afterwards.
    pub(crate) unsafe fn release(self) -> Status {
        // SAFETY: the caller's promise.
        unsafe { cu!(cuMemRelease_v10020(self.0)) }
    }
}
