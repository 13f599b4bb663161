//! What there is one of for each GPU in the process.

use std::sync::OnceLock;

use cuspan_sys::driver::CUdevice;
use parking_lot::Mutex;

use super::{Arch, DeviceProperties, Uuid};
use crate::driver::device::Identity;
use crate::driver::{self, Doing};
use crate::error::{Error, Result};
use crate::runtime::Context;
use crate::runtime::attachments::Attachments;

pub(crate) struct Gpu {
    pub(super) ordinal: usize,
    /// How many GPUs there are.
    pub(in crate::runtime) count: usize,
    pub(super) raw: CUdevice,
    pub(super) name: String,
    pub(super) uuid: Uuid,
    pub(super) pci_bus_id: String,
    pub(super) arch: Arch,
    pub(super) total_memory: usize,
    pub(super) properties: DeviceProperties,
    pub(in crate::runtime) primary: Lazy<Context>,
    pub(super) attachments: Attachments,
}

impl Gpu {
    pub(super) fn get(ordinal: usize) -> Result<&'static Self> {
        static GPUS: OnceLock<Vec<Lazy<Gpu>>> = OnceLock::new();
        let count = driver::init()?;
        match GPUS.get_or_init(|| (0..count).map(|_| Lazy::default()).collect()).get(ordinal) {
            Some(gpu) => gpu.get(|| Self::read(ordinal, count)),
            None if count == 0 => Err(driver::no_device()),
            None => Err(Error::invalid(format!(
                "there is no GPU {ordinal}: valid ordinals are 0..={}",
                count - 1
            ))),
        }
    }

    fn read(ordinal: usize, count: usize) -> Result<Self> {
        let Identity { raw, name, pci_bus_id, uuid, total_memory } =
            driver::device::identify(ordinal).doing(|| format!("identify GPU {ordinal}"))?;
        let properties = DeviceProperties::new(raw);
        Ok(Self {
            ordinal,
            count,
            raw,
            name,
            uuid: Uuid(uuid),
            pci_bus_id,
            arch: Arch::new(properties.compute_capability_major()?, properties.compute_capability_minor()?),
            total_memory,
            properties,
            primary: Lazy::default(),
            attachments: Attachments::default(),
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
