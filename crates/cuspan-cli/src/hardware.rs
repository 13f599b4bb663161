//! What NVML says of a GPU's links, power and memory. Whatever it does not tell is `None`.

use std::fmt;

use cuspan_core::Device;
use nvml_wrapper::Nvml;
use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{EccCounter, MemoryError};
use nvml_wrapper::error::NvmlError;
use serde::Serialize;

use crate::machine;

/// More than any GPU has.
const MOST_NVLINKS: u32 = 64;

const THROTTLES: [(ThrottleReasons, &str); 8] = [
    (
        ThrottleReasons::APPLICATIONS_CLOCKS_SETTING,
        "clock_setting",
    ),
    (ThrottleReasons::SW_POWER_CAP, "power_cap"),
    (ThrottleReasons::HW_SLOWDOWN, "hardware_slowdown"),
    (ThrottleReasons::SYNC_BOOST, "sync_boost"),
    (ThrottleReasons::SW_THERMAL_SLOWDOWN, "heat"),
    (ThrottleReasons::HW_THERMAL_SLOWDOWN, "overheating"),
    (ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN, "power_brake"),
    (ThrottleReasons::DISPLAY_CLOCK_SETTING, "display"),
];

#[derive(Serialize)]
pub struct Hardware {
    pub pcie: Option<Pcie>,
    pub nvlink: Option<Nvlink>,
    pub numa_node: Option<u32>,
    pub power_watts: Option<f64>,
    pub power_limit_watts: Option<f64>,
    pub throttled_by: Option<Vec<&'static str>>,
    pub ecc: Option<Ecc>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Pcie {
    pub generation: u32,
    pub max_generation: u32,
    pub width: u32,
    pub max_width: u32,
}

#[derive(Clone, Copy, Serialize)]
pub struct Nvlink {
    pub active: usize,
    pub total: usize,
}

/// The errors are those since the driver was loaded.
#[derive(Clone, Copy, Serialize)]
pub struct Ecc {
    pub enabled: bool,
    pub corrected_errors: Option<u64>,
    pub uncorrected_errors: Option<u64>,
}

/// `CUSPAN_LIBNVML` names the library's file.
pub fn load() -> Result<Nvml, NvmlError> {
    match std::env::var_os("CUSPAN_LIBNVML").filter(|path| !path.is_empty()) {
        Some(path) => Nvml::builder().lib_path(&path).init(),
        // The machine's own NVML knows no simulated GPU, and would call into the simulator as if that were its driver.
        None if machine::is_simulated() => Err(NvmlError::LibraryNotFound),
        None => Nvml::init(),
    }
}

impl Hardware {
    /// NVML numbers GPUs in its own way, whatever `CUDA_VISIBLE_DEVICES` says, so they are matched by UUID.
    pub fn query(nvml: &Nvml, gpu: Device) -> Result<Self, NvmlError> {
        let by_uuid = |prefix: &str| nvml.device_by_uuid(format!("{prefix}-{}", gpu.uuid()));
        let it = by_uuid("GPU").or_else(|_| by_uuid("MIG"))?;
        let pcie = || {
            Ok::<Pcie, NvmlError>(Pcie {
                generation: it.current_pcie_link_gen()?,
                max_generation: it.max_pcie_link_gen()?,
                width: it.current_pcie_link_width()?,
                max_width: it.max_pcie_link_width()?,
            })
        };
        let links: Vec<bool> = (0..MOST_NVLINKS)
            .filter_map(|link| it.link_wrapper_for(link).is_active().ok())
            .collect();
        let watts = |milliwatts: Result<u32, NvmlError>| {
            milliwatts
                .ok()
                .map(|milliwatts| f64::from(milliwatts) / 1e3)
        };
        let errors = |kind: MemoryError| it.total_ecc_errors(kind, EccCounter::Volatile).ok();
        let throttles = |all: ThrottleReasons| {
            THROTTLES
                .iter()
                .filter(|(one, _)| all.contains(*one))
                .map(|(_, name)| *name)
                .collect()
        };
        // NVML's own NUMA node is that of the GPU's memory, where that has one. This is the host's nearest.
        let driver_node: Option<u32> = gpu.properties().host_numa_id().ok().flatten();
        Ok(Self {
            pcie: pcie().ok(),
            nvlink: (!links.is_empty()).then(|| Nvlink {
                active: links.iter().filter(|is_up| **is_up).count(),
                total: links.len(),
            }),
            numa_node: driver_node.or_else(|| nearest_node(&it)),
            power_watts: watts(it.power_usage()),
            power_limit_watts: watts(it.enforced_power_limit()),
            throttled_by: it.current_throttle_reasons().ok().map(throttles),
            ecc: it.is_ecc_enabled().ok().map(|mode| Ecc {
                enabled: mode.currently_enabled,
                corrected_errors: errors(MemoryError::Corrected),
                uncorrected_errors: errors(MemoryError::Uncorrected),
            }),
        })
    }

    /// Its power, and what holds its clocks down.
    pub fn power(&self) -> Option<String> {
        let draw = self.power_watts.map(|watts| match self.power_limit_watts {
            Some(limit) => format!("{watts:.0} W of {limit:.0} W"),
            None => format!("{watts:.0} W"),
        });
        let throttling = self
            .throttled_by
            .as_ref()
            .map(|reasons| match &reasons[..] {
                [] => "not throttled".to_owned(),
                _ => format!("throttled by {}", reasons.join(" and ").replace('_', " ")),
            });
        joined([draw, throttling])
    }

    /// What `info` shows, which leaves out what is not known.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let node = self.numa_node.map(|node| format!("NUMA node {node}"));
        let links = joined([
            self.pcie.map(|it| it.to_string()),
            self.nvlink.map(|it| it.to_string()),
            node,
        ]);
        [
            links,
            joined([self.power(), self.ecc.map(|it| it.to_string())]),
        ]
        .into_iter()
        .flatten()
    }
}

#[cfg(target_os = "linux")]
fn nearest_node(gpu: &nvml_wrapper::Device<'_>) -> Option<u32> {
    let nodes: Vec<std::ffi::c_ulong> = gpu.memory_affinity(16, 0).ok()?;
    (0..)
        .zip(nodes)
        .find(|(_, bits)| *bits != 0)
        .map(|(word, bits): (u32, _)| word * std::ffi::c_ulong::BITS + bits.trailing_zeros())
}

#[cfg(not(target_os = "linux"))]
fn nearest_node(_: &nvml_wrapper::Device<'_>) -> Option<u32> {
    None
}

fn joined(parts: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    Some(
        parts
            .into_iter()
            .flatten()
            .collect::<Vec<String>>()
            .join(", "),
    )
    .filter(|text| !text.is_empty())
}

impl fmt::Display for Pcie {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PCIe {} x{}", self.generation, self.width)?;
        if (self.generation, self.width) == (self.max_generation, self.max_width) {
            return Ok(());
        }
        write!(f, " (at most {} x{})", self.max_generation, self.max_width)
    }
}

impl fmt::Display for Nvlink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} NVLinks up", self.active, self.total)
    }
}

impl fmt::Display for Ecc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ECC {}", if self.enabled { "on" } else { "off" })?;
        match self.corrected_errors.zip(self.uncorrected_errors) {
            Some((0, 0)) => write!(f, " with no errors"),
            Some((corrected, uncorrected)) => {
                write!(
                    f,
                    " with {corrected} corrected and {uncorrected} uncorrected errors"
                )
            }
            None => Ok(()),
        }
    }
}
