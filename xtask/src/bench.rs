//! `cargo xtask bench`: runs cuspan-bench, optimised.

use std::ffi::OsString;
use std::process::Command;

use anyhow::Result;

use crate::cargo::{self, Built};
use crate::machine::Machine;
use crate::shell;

pub fn run(arguments: &[OsString]) -> Result<()> {
    let machine: Machine = Machine::real("the benchmark")?;
    let built = Built::by(cargo::with_compiler(cargo::optimised_build())?.args([
        "--package",
        "cuspan-bench",
        "--all-features",
    ]))?;
    shell::run(machine.prepare(Command::new(built.program("cuspan-bench")?).args(arguments))?)
}
