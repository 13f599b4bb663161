//! `cargo xtask soak`: runs cuspan-soak, on the simulator if there is no GPU.

use std::ffi::OsString;
use std::process::Command;

use anyhow::Result;

use crate::cargo::Built;
use crate::machine::Machine;
use crate::shell;

pub const PROGRAM: &str = "cuspan-soak";

pub fn run(arguments: &[OsString]) -> Result<()> {
    let machine = Machine::choose();
    let mut build = machine.build();
    let built = Built::by(build.args(["--package", PROGRAM]))?;
    run_built(&machine, &built, arguments)
}

pub fn run_built(machine: &Machine, built: &Built, arguments: &[OsString]) -> Result<()> {
    let mut soak = Command::new(built.program(PROGRAM)?);
    // The cache is off on the simulator by default, but the soak is of what runs on a GPU.
    if std::env::var_os("CUSPAN_MEMORY_CACHE").is_none() {
        soak.env("CUSPAN_MEMORY_CACHE", "1");
    }
    machine.run(soak.args(arguments), built, shell::run)
}
