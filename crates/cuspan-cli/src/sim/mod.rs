//! `cuspan sim`: runs a command on the simulator that this program carries.

mod child;
mod unpack;

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use cuspan_sim::Machine;
use cuspan_sim_runner::{self as runner, Report};

use crate::output;

pub fn run(machine: Option<String>, words: &[OsString]) -> Result<ExitCode> {
    let (program, arguments) = words.split_first().context("there is no command to run")?;
    let machine = machine.unwrap_or_else(runner::chosen_machine);
    machine.parse::<Machine>()?;
    check_compiler()?;

    let simulator = unpack::simulator()?;
    let mut command = Command::new(program);
    command.args(arguments);
    runner::attach(&mut command, &simulator.library(), &machine)?;
    let report = Report::collect(&mut command)?;

    output::remark(&runner::announcement(&machine));
    let status = child::run(&mut command)?;
    let findings = report.summarize()?.check();
    // A temporary copy has to go now, since passing a signal on ends this process.
    drop(simulator);

    if let Err(summary) = findings {
        output::complain(&summary.into());
        if status.success() {
            return Ok(ExitCode::FAILURE);
        }
    }
    Ok(child::pass_on(status))
}

/// Without this, the first kernel would fail only after the command has built the whole project.
fn check_compiler() -> Result<()> {
    let answer = Command::new("g++").arg("--version").output();
    answer.map(drop).with_context(|| {
        let cure = runner::INSTALL_COMPILER;
        format!("the simulator compiles kernels with g++; {cure}. Cannot run g++")
    })
}
