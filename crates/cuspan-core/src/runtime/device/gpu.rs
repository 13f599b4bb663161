//! What there is one of for each GPU in the process.

use std::sync::OnceLock;

use cuspan_sys::driver::CUdevice;
use once_cell::sync::OnceCell;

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
    pub(in crate::runtime) primary: OnceCell<Context>,
    pub(super) attachments: Attachments,
}

impl Gpu {
    pub(super) fn get(ordinal: usize) -> Result<&'static Self> {
        static GPUS: OnceLock<Vec<OnceCell<Gpu>>> = OnceLock::new();
        let count = driver::init()?;
        match GPUS
            .get_or_init(|| (0..count).map(|_| OnceCell::new()).collect())
            .get(ordinal)
        {
            Some(gpu) => gpu.get_or_try_init(|| Self::read(ordinal, count)),
            None if count == 0 => Err(driver::no_device()),
            None => Err(Error::invalid(format!(
                "there is no GPU {ordinal}: valid ordinals are 0..={}",
                count - 1
            ))),
        }
    }

    fn read(ordinal: usize, count: usize) -> Result<Self> {
        let Identity {
            raw,
            name,
            pci_bus_id,
            uuid,
            total_memory,
        } = driver::device::identify(ordinal).doing(|| format!("identify GPU {ordinal}"))?;
        let properties = DeviceProperties::new(raw);
        Ok(Self {
            ordinal,
            count,
            raw,
            name,
            uuid: Uuid(uuid),
            pci_bus_id,
            arch: Arch::new(
                properties.compute_capability_major()?,
                properties.compute_capability_minor()?,
            ),
            total_memory,
            properties,
            primary: OnceCell::new(),
            attachments: Attachments::default(),
        })
    }
}
