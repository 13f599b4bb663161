//! NVIDIA's pinned PyPI wheels, unpacked under `target/wheels/`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell;

/// Wheels that are unpacked into one folder.
pub struct Wheels {
    folder: &'static str,
    pins: &'static [&'static str],
    /// NVRTC's file, under `nvidia/`.
    nvrtc: &'static str,
}

/// The oldest 12.x, whose PTX every supported driver loads.
pub const CUDA_12_0: Wheels = Wheels {
    folder: "cu12.0",
    pins: &[
        "nvidia-cuda-nvrtc-cu12==12.0.140",
        "nvidia-cuda-runtime-cu12==12.0.146",
    ],
    nvrtc: "cuda_nvrtc/lib/libnvrtc.so.12",
};

/// The newest 12.x, for the tests.
pub const CUDA_12: Wheels = Wheels {
    folder: "cu12",
    pins: &[
        "nvidia-cuda-runtime-cu12==12.9.79",
        "nvidia-cuda-nvrtc-cu12==12.9.86",
        "nvidia-nvjitlink-cu12==12.9.86",
        "nvidia-cuda-nvcc-cu12==12.9.86",
        "nvidia-cuda-cccl-cu12==12.9.27",
    ],
    nvrtc: "cuda_nvrtc/lib/libnvrtc.so.12",
};

/// The newest 13.x: the headers that the bindings come from, and a compiler for the tests.
pub const CUDA_13: Wheels = Wheels {
    folder: "cu13",
    pins: &[
        "nvidia-cuda-runtime==13.5.76",
        "nvidia-cuda-nvrtc==13.5.79",
        "nvidia-nvjitlink==13.5.79",
        "nvidia-cuda-crt==13.5.79",
        "nvidia-cuda-cccl==13.3.5.0.6",
    ],
    nvrtc: "cu13/lib/libnvrtc.so.13",
};

/// For a Python program on the simulator.
pub const CUDA_CORE: Wheels = Wheels {
    folder: "cuda-core",
    pins: &[
        "cuda-core==1.3.1",
        "cuda-bindings==13.5.1",
        "cuda-pathfinder==1.10.2",
        "nvidia-cuda-nvrtc==13.5.79",
        "numpy==2.2.6",
    ],
    nvrtc: "",
};

/// NCCL's header.
#[cfg(feature = "bindgen")]
pub const NCCL: Wheels = Wheels {
    folder: "nccl",
    pins: &["nvidia-nccl-cu13==2.32.7"],
    nvrtc: "",
};

/// cuBLASLt's header.
#[cfg(feature = "bindgen")]
pub const CUBLAS: Wheels = Wheels {
    folder: "cublas",
    pins: &["nvidia-cublas==13.11.0.59"],
    nvrtc: "",
};

/// The header of the driver's profiler calls.
#[cfg(feature = "bindgen")]
pub const PROFILER: Wheels = Wheels {
    folder: "profiler",
    pins: &["nvidia-cuda-profiler-api==13.5.76"],
    nvrtc: "",
};

/// Where all wheels are unpacked.
pub fn folder() -> PathBuf {
    shell::target_dir().join("wheels")
}

impl Wheels {
    /// Installs the wheels unless they are there already, and returns NVRTC's file.
    pub fn nvrtc(&self) -> Result<PathBuf> {
        Ok(self.install()?.join(self.nvrtc))
    }

    /// Installs the wheels unless they are there already, and returns their `nvidia` folder.
    pub fn install(&self) -> Result<PathBuf> {
        let folder = folder().join(self.folder);
        let stamp = folder.join("pins.txt");
        let pins = self.pins.join("\n");
        if fs::read_to_string(&stamp).ok().as_ref() != Some(&pins) {
            eprintln!(
                "installing {} into {}",
                self.pins.join(", "),
                folder.display()
            );
            if folder.exists() {
                fs::remove_dir_all(&folder)?;
            }
            let mut pip = Command::new("python3");
            pip.args([
                "-m",
                "pip",
                "install",
                "--quiet",
                "--no-deps",
                "--only-binary=:all:",
            ])
            .args([
                "--disable-pip-version-check",
                "--retries=1",
                "--no-compile",
                "--target",
            ])
            .arg(&folder)
            .args(self.pins)
            .env("PIP_ROOT_USER_ACTION", "ignore");
            shell::run(&mut pip)
                .context("cannot install NVIDIA's wheels (this needs python3 with pip)")?;
            fs::write(&stamp, pins)?;
        }
        Ok(folder.join("nvidia"))
    }
}
