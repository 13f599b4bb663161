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
}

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
};

/// NCCL's header.
pub const NCCL: Wheels = Wheels { folder: "nccl", pins: &["nvidia-nccl-cu13==2.32.7"] };

impl Wheels {
    /// Installs the wheels unless they are there already, and returns their `nvidia` folder.
    pub fn install(&self) -> Result<PathBuf> {
        let folder = shell::target_dir().join("wheels").join(self.folder);
        let stamp = folder.join("pins.txt");
        let pins = self.pins.join("\n");
        if fs::read_to_string(&stamp).ok().as_ref() != Some(&pins) {
            eprintln!("installing {} into {}", self.pins.join(", "), folder.display());
            if folder.exists() {
                fs::remove_dir_all(&folder)?;
            }
            let mut pip = Command::new("python3");
            pip.args(["-m", "pip", "install", "--quiet", "--no-deps", "--only-binary=:all:"])
                .args(["--disable-pip-version-check", "--target"])
                .arg(&folder)
                .args(self.pins)
                .env("PIP_ROOT_USER_ACTION", "ignore");
            shell::run(&mut pip).context("cannot install NVIDIA's wheels (this needs python3 with pip)")?;
            fs::write(&stamp, pins)?;
        }
        Ok(folder.join("nvidia"))
    }
}
