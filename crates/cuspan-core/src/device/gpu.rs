//! What there is one of for each GPU in the process.

use std::ffi::CStr;
use std::sync::{Arc, OnceLock};

use cuspan_sys::driver::{CUdevice, CUuuid};
use parking_lot::Mutex;

use super::{Arch, DeviceProperties, Uuid};
use crate::context::Context;
use crate::driver::{self, Doing, cu};
use crate::error::{Error, Result};
use crate::memory::{MemoryPool, PinnedPool};
use crate::transfer::Staging;

pub(crate) struct Gpu {
    pub(super) ordinal: usize,
    pub(super) raw: CUdevice,
    pub(super) name: String,
    pub(super) uuid: Uuid,
    pub(super) pci_bus_id: String,
    pub(super) arch: Arch,
    pub(super) total_memory: usize,
    pub(super) properties: DeviceProperties,
    pub(crate) primary: Lazy<Context>,
    pub(crate) pool: Lazy<Arc<MemoryPool>>,
    pub(crate) pinned_pool: OnceLock<PinnedPool>,
    pub(crate) staging: Staging,
}

impl Gpu {
    pub(super) fn get(ordinal: usize) -> Result<&'static Self> {
        static GPUS: OnceLock<Vec<Lazy<Gpu>>> = OnceLock::new();
        let count = driver::init()?;
        match GPUS.get_or_init(|| (0..count).map(|_| Lazy::default()).collect()).get(ordinal) {
            Some(gpu) => gpu.get(|| Self::read(ordinal)),
            None if count == 0 => Err(driver::no_device()),
            None => Err(Error::invalid(format!(
                "there is no GPU {ordinal}: valid ordinals are 0..={}",
                count - 1
            ))),
        }
    }

    fn read(ordinal: usize) -> Result<Self> {
        let (mut raw, mut uuid, mut total_memory): (CUdevice, CUuuid, usize) = Default::default();
        let (mut name, mut bus) = ([0u8; 256], [0u8; 32]);
        // SAFETY: every place is valid, and each text gets its length, less one byte that stays zero.
        unsafe {
            cu!(cuDeviceGet_v2000(&mut raw, ordinal as i32))
                .and_then(|()| cu!(cuDeviceGetName_v2000(name.as_mut_ptr().cast(), 255, raw)))
                .and_then(|()| cu!(cuDeviceGetPCIBusId_v4010(bus.as_mut_ptr().cast(), 31, raw)))
                .and_then(|()| cu!(cuDeviceGetUuid_v11040(&mut uuid, raw)))
                .and_then(|()| cu!(cuDeviceTotalMem_v3020(&mut total_memory, raw)))
        }
        .doing(|| format!("identify GPU {ordinal}"))?;
        let text = |bytes: &[u8]| {
            CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
        };
        let properties = DeviceProperties::new(raw);
        Ok(Self {
            ordinal,
            raw,
            name: text(&name),
            uuid: Uuid(bytemuck::cast(uuid.bytes)),
            pci_bus_id: text(&bus),
            arch: Arch::new(properties.compute_capability_major()?, properties.compute_capability_minor()?),
            total_memory,
            properties,
            primary: Lazy::default(),
            pool: Lazy::default(),
            pinned_pool: OnceLock::new(),
            staging: Staging::default(),
        })
    }
}

/// A value made once, on first need. A failure is not remembered.
pub(crate) struct Lazy<T> {
    value: OnceLock<T>,
    making: Mutex<()>,
}

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self { value: OnceLock::new(), making: Mutex::new(()) }
    }
}

impl<T> Lazy<T> {
    #[inline]
    pub(crate) fn get(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        if let Some(value) = self.value.get() {
            return Ok(value);
        }
        driver::permitted().doing(|| "use CUDA")?;
        let _making = self.making.lock();
        match self.value.get() {
            Some(value) => Ok(value),
            None => make().map(|value| self.value.get_or_init(|| value)),
        }
    }
}
