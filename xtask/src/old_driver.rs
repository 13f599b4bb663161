//! A real driver library for CUDA 12, from conda-forge. It needs no GPU to say which functions it has.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell;

const PACKAGE: &str = "cuda-compat-impl=575.57.08";

/// Installs it unless it is there already, and returns its file.
pub fn install() -> Result<PathBuf> {
    let folder = shell::target_dir().join("drivers/12.9");
    let library = folder.join("cuda-compat/libcuda.so.1");
    if !library.exists() {
        let mut create = Command::new("micromamba");
        create.args([
            "create",
            "--yes",
            "--quiet",
            "--no-deps",
            "--channel",
            "conda-forge",
            "--prefix",
        ]);
        shell::run(create.arg(&folder).arg(PACKAGE))
            .context("cannot install a 12.x driver (this needs micromamba)")?;
    }
    Ok(library)
}
