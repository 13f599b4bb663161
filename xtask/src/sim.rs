//! `cargo xtask sim`: builds the `cuspan` command, and runs `cuspan sim`.

use std::ffi::OsString;
use std::process::Command;

use anyhow::Result;

use crate::cargo::{self, Built};

pub fn run(arguments: &[OsString]) -> Result<()> {
    let built = Built::by(cargo::command("build").args(["--quiet", "--package", "cuspan-cli"]))?;
    let mut cuspan = Command::new(built.program("cuspan")?);
    hand_over(cuspan.arg("sim").args(arguments))
}

/// The command takes this process's place, so that it gets the signals and gives the exit status.
#[cfg(unix)]
fn hand_over(command: &mut Command) -> Result<()> {
    use std::os::unix::process::CommandExt;
    Err(anyhow::Error::new(command.exec()).context("cannot run cuspan"))
}

#[cfg(not(unix))]
fn hand_over(command: &mut Command) -> Result<()> {
    crate::shell::run(command)
}
