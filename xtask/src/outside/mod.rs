//! Programs that know nothing of cuspan, on the simulator: cudarc's own tests, a cuda.core program, and one that links the driver.

mod cudarc;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

pub use self::cudarc::run as cudarc;
use crate::cargo::Built;
use crate::machine::Machine;
use crate::{shell, wheels};

const LIMIT: Duration = Duration::from_secs(120);
const TWO_GPUS: &str = "nvlink:2";

fn folder() -> Result<PathBuf> {
    let folder: PathBuf = shell::target_dir().join("outside");
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

fn source(name: &str) -> PathBuf {
    shell::root().join("xtask/src/outside").join(name)
}

/// Runs a program that must succeed and have findings of exactly these kinds. Its output is shown only if it does not.
fn expect(command: &mut Command, machine: &str, kinds: &[&str], built: &Built) -> Result<()> {
    let path: PathBuf = folder()?.join("output.txt");
    let output = fs::File::create(&path)?;
    command
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output);
    let (ended, findings) = Machine::Simulated(machine.into())
        .observe(command, built, |it| shell::run_within(it, LIMIT))?;
    let found = findings.kinds();
    let judged = ended.and_then(|()| {
        ensure!(
            found == kinds,
            "the findings are {found:?}, and should be {kinds:?}"
        );
        Ok(())
    });
    judged.with_context(|| {
        format!(
            "its output was:\n{}",
            String::from_utf8_lossy(&fs::read(&path).unwrap_or_default())
        )
    })
}

/// The real NVRTC is at hand, as it is for most users of cuda.core, and must not be taken.
pub fn cuda_core(built: &Built) -> Result<()> {
    let packages: PathBuf = wheels::CUDA_CORE.install()?.with_file_name("");
    let python = |arguments: &[&str], kinds: &[&str]| {
        let mut python = Command::new("python3");
        expect(
            python
                .arg(source("cuda_core.py"))
                .args(arguments)
                .env("PYTHONPATH", &packages),
            TWO_GPUS,
            kinds,
            built,
        )
    };
    python(&[], &[]).and(python(&["racy"], &["race"]))
}

pub fn linked(built: &Built) -> Result<()> {
    let (program, mut compile): (&Path, Command) = (&folder()?.join("linked"), Command::new("g++"));
    expect(
        compile
            .arg(source("linked.cpp"))
            .args(["-lcuda", "-lnvrtc", "-o"])
            .arg(program),
        TWO_GPUS,
        &[],
        built,
    )?;
    expect(&mut Command::new(program), TWO_GPUS, &[], built)
}
