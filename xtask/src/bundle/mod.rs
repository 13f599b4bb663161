//! `cargo xtask bundle`: the programs and tests, for a GPU machine without Rust.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::cargo::{self, Built, EVERYTHING};
use crate::{example, shell};

const MIB: f64 = (1 << 20) as f64;
const LIMIT_MIB: f64 = 50.0;

pub fn run() -> Result<()> {
    let built =
        Built::by(cargo::optimised_build().args(EVERYTHING).args(["--lib", "--bins", "--test", "*"]))?;
    let folder = shell::target_dir().join("bundle");
    if folder.exists() {
        fs::remove_dir_all(&folder).with_context(|| format!("cannot replace {}", folder.display()))?;
    }
    fs::create_dir_all(folder.join("bin"))?;

    let simulator = built.simulator()?;
    let library = (simulator.file_name().unwrap_or_default().display().to_string(), simulator.to_owned());
    // The compile-fail tests need the Rust compiler.
    let tests = built.tests.iter().filter(|(name, _)| name != "compile_fail");
    let tests = tests.map(|(name, file)| (format!("test-{name}"), file.clone()));
    let mut bytes: u64 = 0;
    for (name, file) in built.programs.iter().cloned().chain(tests).chain([library]) {
        let copy = folder.join("bin").join(&name);
        ensure!(!copy.exists(), "two programs are named {name}");
        bytes += fs::copy(file, copy).with_context(|| format!("cannot copy {name}"))?;
    }
    let script = include_str!("run-tests.sh").replace("@EXAMPLES@", &example::names().join(" "));
    write_script(&folder.join("run-tests"), &script)?;

    let size = bytes as f64 / MIB;
    ensure!(size < LIMIT_MIB, "the bundle has {size:.1} MiB, and must stay under {LIMIT_MIB}");
    println!("{} has {size:.1} MiB; on the GPU machine, start its `run-tests`", folder.display());
    Ok(())
}

fn write_script(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text)?;
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    Ok(())
}
