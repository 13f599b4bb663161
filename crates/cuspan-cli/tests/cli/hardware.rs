//! What `info` and `doctor` make of NVML.

use std::error::Error;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Outcome, gpu, sim, skip};
use crate::run::{Expect, assert_says, cuspan, list};

tests! {
    info_shows_each_gpus_own_links_power_and_ecc: sim("nvlink:4").tool("cc"),
    doctor_warns_of_what_slows_a_gpu_and_gives_the_cure: sim("nvlink:4").tool("cc"),
    without_nvml_the_rest_is_shown_and_checked: sim("nvlink:1"),
    the_machines_own_nvml_is_not_asked_about_simulated_gpus: sim("nvlink:1").tool("cc"),
    a_real_gpu_is_as_nvidia_smi_says: gpu().tool("nvidia-smi"),
}

struct Mock(TempDir);

impl Mock {
    fn new() -> Result<Self, Box<dyn Error + Send + Sync>> {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("nvml.c"), include_str!("mock_nvml.c"))?;
        assert!(
            Command::new("cc")
                .args(["-shared", "-fPIC", "-onvml.so", "nvml.c"])
                .current_dir(&folder)
                .status()?
                .success()
        );
        Ok(Self(folder))
    }

    fn cuspan(&self, arguments: &str) -> Command {
        let mut command = cuspan(arguments);
        command.env("CUSPAN_LIBNVML", self.0.path().join("nvml.so"));
        command
    }
}

fn info_shows_each_gpus_own_links_power_and_ecc() -> Outcome {
    let mock = Mock::new()?;
    let gpus = &mock.cuspan("info").json(0)?["gpus"];
    let ill = json!({
        "pcie": {"generation": 5, "max_generation": 5, "width": 4, "max_width": 16},
        "nvlink": {"active": 17, "total": 18},
        "numa_node": 0,
        "power_watts": 80.0,
        "power_limit_watts": 700.0,
        "throttled_by": ["overheating"],
        "ecc": {"enabled": true, "corrected_errors": 2, "uncorrected_errors": 2},
    });
    assert_eq!(gpus[1]["hardware"], ill);
    assert_eq!(gpus[0]["hardware"]["throttled_by"], json!(["power_cap"]));
    assert!(
        gpus[2]["hardware"].is_object()
            && gpus[2]["hardware"]["pcie"].is_null()
            && gpus[3]["hardware"].is_null()
    );
    let text = mock.cuspan("info").exits(0)?.stdout;
    assert_says(
        &text,
        "PCIe 5 x4 (at most 5 x16), 17 of 18 NVLinks up, NUMA node 0 80 W of 700 W, throttled by overheating, ECC on",
    );
    Ok(())
}

fn doctor_warns_of_what_slows_a_gpu_and_gives_the_cure() -> Outcome {
    let mock = Mock::new()?;
    let report = mock.cuspan("doctor").json(0)?;
    let statuses = |name: &str| -> Value {
        list(&report["checks"])
            .iter()
            .filter(|it| it["check"] == name)
            .map(|it| json!([it["gpus"][0], it["status"]]))
            .collect()
    };
    for name in ["pcie", "nvlink", "power", "ecc"] {
        assert_eq!(
            statuses(name),
            json!([[0, "passed"], [1, "warning"]]),
            "{name}"
        );
    }
    assert_eq!(
        (statuses("nvml"), &report["healthy"]),
        (json!([[3, "skipped"]]), &json!(true))
    );
    let text = mock.cuspan("doctor").exits(0)?.stdout;
    assert_says(
        &text,
        "WARN GPU 1 PCIe PCIe 5 x4 (at most 5 x16) cure: move the card to a slot",
    );
    assert_says(&text, "4 with a warning");
    Ok(())
}

fn without_nvml_the_rest_is_shown_and_checked() -> Outcome {
    let report = cuspan("info")
        .env("CUSPAN_LIBNVML", "/nonexistent")
        .json(0)?;
    assert!(report["gpus"][0]["hardware"].is_null() && report["gpus"][0]["name"].is_string());
    assert_says(
        &cuspan("doctor")
            .env("CUSPAN_LIBNVML", "/nonexistent")
            .exits(0)?
            .stdout,
        "skip NVML not found",
    );
    Ok(())
}

fn the_machines_own_nvml_is_not_asked_about_simulated_gpus() -> Outcome {
    let mock = Mock::new()?;
    let folder = mock.0.path();
    for name in ["libnvidia-ml.so", "libnvidia-ml.so.1"] {
        std::fs::copy(folder.join("nvml.so"), folder.join(name))?;
    }
    let report = cuspan("info").env("LD_LIBRARY_PATH", folder).json(0)?;
    assert!(report["gpus"][0]["hardware"].is_null() && report["gpus"][0]["name"].is_string());
    Ok(())
}

fn a_real_gpu_is_as_nvidia_smi_says() -> Outcome {
    let shown = &cuspan("info").json(0)?["gpus"][0];
    let fields = "--query-gpu=pcie.link.gen.max,pcie.link.width.max,enforced.power.limit";
    let id = format!("--id=GPU-{}", shown["uuid"].as_str().unwrap());
    let told = String::from_utf8(
        Command::new("nvidia-smi")
            .args([&id, fields, "--format=csv,noheader,nounits"])
            .output()?
            .stdout,
    )?;
    let told: Vec<f64> = told
        .split(',')
        .map(|it| it.trim().parse())
        .collect::<Result<_, _>>()
        .map_err(|_| skip("nvidia-smi does not tell"))?;
    let it = &shown["hardware"];
    let ours = [
        &it["pcie"]["max_generation"],
        &it["pcie"]["max_width"],
        &it["power_limit_watts"],
    ];
    assert_eq!(
        ours.map(|value| value.as_f64().unwrap()),
        told[..],
        "{it:#}"
    );
    Ok(())
}
