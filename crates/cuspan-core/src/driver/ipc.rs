//! Calls that share pools, memory and events with another process. A context of the GPU is current.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::ptr;

use cuspan_sys::driver::{
    CUipcEventHandle, CUipcMem_flags, CUipcMemHandle, CUmemPoolPtrExportData, CUmemoryPool,
    CUpointer_attribute,
};

use super::{Event, Pool, Status, output};

/// What the driver gives for another process to open.
type Exported = [u8; 64];

impl Event {
    pub(crate) fn export(self) -> Status<Exported> {
        // SAFETY: the event is live, and `handle` is a valid place.
        output(|handle| unsafe { cu!(cuIpcGetEventHandle_v4010(handle, self.raw())) })
            .map(|handle| bytemuck::cast(handle.reserved))
    }

    /// # Safety
    /// The exporter must keep its event for as long as this one is used.
    pub(crate) unsafe fn import(exported: Exported) -> Status<Self> {
        let handle = CUipcEventHandle {
            reserved: bytemuck::cast(exported),
        };
        // SAFETY: the caller's promise, and `raw` is a valid place.
        unsafe {
            output(|raw| cu!(cuIpcOpenEventHandle_v4010(raw, handle)))
                .map(|raw| Self::from_raw(raw))
        }
    }
}

impl Pool {
    pub(crate) fn export(self) -> Status<OwnedFd> {
        // SAFETY: the pool is live, this kind of handle is an `int`, and the driver opens the file for us alone.
        unsafe {
            output::<i32>(|file| {
                cu!(cuMemPoolExportToShareableHandle_v11020(
                    file.cast(),
                    self.raw(),
                    Self::BY_FILE,
                    0
                ))
            })
            .map(|file| OwnedFd::from_raw_fd(file))
        }
    }

    /// The driver takes descriptor 0 for a null handle.
    pub(crate) fn import(file: &OwnedFd) -> Status<Self> {
        let handle = ptr::without_provenance_mut(file.as_raw_fd() as usize);
        // SAFETY: the file is open, the driver checks what it is, and `raw` is a valid place.
        unsafe {
            output(|raw| {
                cu!(cuMemPoolImportFromShareableHandle_v11020(
                    raw,
                    handle,
                    Self::BY_FILE,
                    0
                ))
            })
            .map(|raw| Self::from_raw(raw))
        }
    }

    pub(crate) fn export_memory(address: u64) -> Status<Exported> {
        // SAFETY: the driver checks the address, and `data` is a valid place.
        output(|data| unsafe { cu!(cuMemPoolExportPointer_v11020(data, address)) })
            .map(|data| data.reserved)
    }

    pub(crate) fn import_memory(self, exported: Exported) -> Status<u64> {
        let mut data = CUmemPoolPtrExportData { reserved: exported };
        // SAFETY: the pool is live, and both are valid places.
        output(|address| unsafe {
            cu!(cuMemPoolImportPointer_v11020(
                address,
                self.raw(),
                &mut data
            ))
        })
    }

    /// Whether `address` is the start of one of its allocations.
    pub(crate) fn has_allocation_at(self, address: u64) -> Status<bool> {
        // SAFETY: these attributes are a pool's handle and an address.
        let (owner, start): (CUmemoryPool, u64) = unsafe {
            (
                attribute(
                    CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,
                    address,
                )?,
                attribute(
                    CUpointer_attribute::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                    address,
                )?,
            )
        };
        Ok(owner == self.raw() && start == address)
    }

    pub(crate) fn allocation_size(address: u64) -> Status<usize> {
        // SAFETY: this attribute is a size.
        unsafe {
            attribute(
                CUpointer_attribute::CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                address,
            )
        }
    }
}

/// The handle of the plain allocation that `address` lies in, if it lies in one.
pub(crate) fn export_plain(address: u64) -> Status<Option<Exported>> {
    // SAFETY: this attribute is a boolean of at most 32 bits. The driver checks the address, and `handle` is a valid place.
    unsafe {
        if attribute::<u32>(
            CUpointer_attribute::CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
            address,
        )? == 0
        {
            return Ok(None);
        }
        output(|handle| cu!(cuIpcGetMemHandle_v4010(handle, address)))
            .map(|handle| Some(bytemuck::cast(handle.reserved)))
    }
}

/// Opening a handle again gives the same address, which must then be closed twice.
pub(crate) fn open_plain(exported: Exported) -> Status<u64> {
    let (handle, flags) = (
        CUipcMemHandle {
            reserved: bytemuck::cast(exported),
        },
        CUipcMem_flags::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS.0,
    );
    // SAFETY: the driver checks the handle, and `address` is a valid place.
    output(|address| unsafe { cu!(cuIpcOpenMemHandle_v11000(address, handle, flags)) })
}

/// # Safety
/// It must be open. If this is its last opening, all work on it must be complete, and it may not be used afterwards.
pub(crate) unsafe fn close_plain(address: u64) -> Status {
    // SAFETY: the caller's promise.
    unsafe { cu!(cuIpcCloseMemHandle_v4010(address)) }
}

/// The start and the size of the allocation that `address` lies in, and its GPU's ordinal.
pub(crate) fn locate(address: u64) -> Status<(u64, usize, i32)> {
    let (mut start, mut bytes): (u64, usize) = (0, 0);
    // SAFETY: both are valid places, and the attribute is an `int`.
    unsafe {
        cu!(cuMemGetAddressRange_v3020(&mut start, &mut bytes, address))?;
        Ok((
            start,
            bytes,
            attribute(
                CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                address,
            )?,
        ))
    }
}

/// # Safety
/// The attribute must be a `T`.
unsafe fn attribute<T: Default>(attribute: CUpointer_attribute, address: u64) -> Status<T> {
    // SAFETY: the caller's promise.
    output::<T>(|value| unsafe {
        cu!(cuPointerGetAttribute_v4000(
            value.cast(),
            attribute,
            address
        ))
    })
}
