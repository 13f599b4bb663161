//! `cargo xtask bench`: runs cuspan-bench, optimised.

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::cargo::{self, Built};
use crate::machine::Machine;
use crate::{probe, shell};

pub fn run(arguments: &[OsString]) -> Result<()> {
    ensure!(
        probe::real_gpu(),
        "the benchmark needs a real GPU; `cargo xtask bundle` builds it for another machine"
    );
    let machine = Machine::choose();
    ensure!(!machine.is_simulated(), "the benchmark refuses the simulator; unset CUSPAN_SIM_MACHINE");
    let built = Built::by(cargo::optimised_build().args(["--package", "cuspan-bench", "--all-features"]))?;
    shell::run(machine.prepare(Command::new(built.program("cuspan-bench")?).args(arguments))?)
}
