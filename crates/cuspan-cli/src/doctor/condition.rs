//! Judging what NVML says of the GPUs. None of it stops a program, so these checks warn and never fail.

use cuspan_core::Device;

use super::problem::SICK_GPU;
use super::report::{Check, Subject};
use crate::hardware::{self, Hardware};

const NARROW_LINK: &str = "move the card to a slot with all its lanes, reseat it and its riser, and check how the firmware splits the slot's \
    lanes. Some laptops narrow the link only while the GPU is idle";
const DEAD_NVLINK: &str = "see `nvidia-smi nvlink --status`. Reseat the bridges or restart nvidia-fabricmanager, and reset the GPU";
const SLOWED: &str = "check the fans, the airflow and the power cables; `nvidia-smi -q -d PERFORMANCE,TEMPERATURE` shows more";
/// A GPU that works hard meets its power cap, and the other reasons are settings.
const HARMFUL: [&str; 4] = ["hardware_slowdown", "heat", "overheating", "power_brake"];

/// A check's name and title, what was found and whether that is wrong, and the cure.
type Verdict = (
    &'static str,
    &'static str,
    Option<(String, bool)>,
    &'static str,
);

pub fn examine(gpus: &[Device]) -> Vec<Check> {
    let about = |gpus: &[Device]| Subject::new("nvml", "NVML", gpus);
    let nvml = match hardware::load() {
        Ok(nvml) => nvml,
        Err(_) => {
            let cure = "it comes with the driver as libnvidia-ml.so.1; a container needs the driver capability `utility`";
            return vec![about(&[]).skipped(
                "not found, and needed only to check links, power and ECC",
                Some(cure.into()),
            )];
        }
    };
    let of_gpu = |&gpu: &Device| match Hardware::query(&nvml, gpu) {
        Ok(hardware) => judge(gpu, &hardware),
        Err(error) => {
            vec![about(&[gpu]).skipped(
                format!("it does not know GPU {}: {error}", gpu.ordinal()),
                None,
            )]
        }
    };
    gpus.iter().flat_map(of_gpu).collect()
}

fn judge(gpu: Device, it: &Hardware) -> Vec<Check> {
    let is_slowed: bool = it
        .throttled_by
        .iter()
        .flatten()
        .any(|reason| HARMFUL.contains(reason));
    let verdicts: [Verdict; 4] = [
        // An idle GPU drops to a lower generation.
        (
            "pcie",
            "PCIe",
            it.pcie
                .map(|pcie| (pcie.to_string(), pcie.width < pcie.max_width)),
            NARROW_LINK,
        ),
        // With none up, there is no bridge.
        (
            "nvlink",
            "NVLink",
            it.nvlink
                .map(|links| (links.to_string(), (1..links.total).contains(&links.active))),
            DEAD_NVLINK,
        ),
        (
            "power",
            "power",
            it.power().map(|power| (power, is_slowed)),
            SLOWED,
        ),
        (
            "ecc",
            "ECC",
            it.ecc
                .map(|ecc| (ecc.to_string(), ecc.uncorrected_errors > Some(0))),
            SICK_GPU,
        ),
    ];
    let check = |(name, title, found, cure): Verdict| {
        let ((detail, is_wrong), subject) = (
            found?,
            Subject::new(name, format!("GPU {} {title}", gpu.ordinal()), &[gpu]),
        );
        Some(if is_wrong {
            subject.warning(detail, cure)
        } else {
            subject.outcome(Ok(detail))
        })
    };
    verdicts.into_iter().filter_map(check).collect()
}
