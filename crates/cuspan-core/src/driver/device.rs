//! Calls about a GPU.

use std::ffi::CStr;

use cuspan_sys::driver::{CUdevice, CUdevice_attribute, CUuuid};

use super::{Status, output};

/// What a GPU is.
pub(crate) struct Identity {
    pub(crate) raw: CUdevice,
    pub(crate) name: String,
    pub(crate) pci_bus_id: String,
    pub(crate) uuid: [u8; 16],
    pub(crate) total_memory: usize,
}

pub(crate) fn identify(ordinal: usize) -> Status<Identity> {
    let text = |bytes: &[u8]| {
        CStr::from_bytes_until_nul(bytes)
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let (mut name, mut bus) = ([0u8; 256], [0u8; 32]);
    // SAFETY: every place is valid, and each text gets its length, less one byte that stays zero.
    unsafe {
        let raw: CUdevice = output(|raw| cu!(cuDeviceGet_v2000(raw, ordinal as i32)))?;
        cu!(cuDeviceGetName_v2000(name.as_mut_ptr().cast(), 255, raw))?;
        cu!(cuDeviceGetPCIBusId_v4010(bus.as_mut_ptr().cast(), 31, raw))?;
        let uuid: CUuuid = output(|uuid| cu!(cuDeviceGetUuid_v11040(uuid, raw)))?;
        let total_memory: usize = output(|bytes| cu!(cuDeviceTotalMem_v3020(bytes, raw)))?;
        Ok(Identity {
            raw,
            name: text(&name),
            pci_bus_id: text(&bus),
            uuid: bytemuck::cast(uuid.bytes),
            total_memory,
        })
    }
}

pub(crate) fn attribute(device: CUdevice, attribute: CUdevice_attribute) -> Status<i32> {
    // SAFETY: `value` is a valid place.
    output(|value| unsafe { cu!(cuDeviceGetAttribute_v2000(value, attribute, device)) })
}

pub(crate) fn can_access_peer(accessor: CUdevice, owner: CUdevice) -> Status<bool> {
    // SAFETY: `can` is a valid place.
    Ok(output(|can| unsafe { cu!(cuDeviceCanAccessPeer_v4000(can, accessor, owner)) })? != 0)
}

/// That of the current context.
pub(crate) fn current() -> Status<CUdevice> {
    // SAFETY: `raw` is a valid place.
    output(|raw| unsafe { cu!(cuCtxGetDevice_v2000(raw)) })
}

/// The free bytes of the current context's GPU.
pub(crate) fn free_memory() -> Status<usize> {
    // SAFETY: both are valid places.
    output(|free| unsafe { cu!(cuMemGetInfo_v3020(free, &mut 0)) })
}
