//! The `cuspan` command, for someone who has just been given a GPU machine, or has none.

mod arguments;
mod bandwidth;
mod doctor;
mod hardware;
mod info;
mod library;
mod machine;
mod output;
mod pattern;
#[cfg(target_os = "linux")]
mod sim;

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Parser;

use arguments::{Arguments, Command};

fn main() -> ExitCode {
    run(Arguments::parse()).unwrap_or_else(|error| {
        output::complain(&error);
        ExitCode::FAILURE
    })
}

fn run(Arguments { command, json }: Arguments) -> Result<ExitCode> {
    match command {
        Command::Info { all } => output::print(&info::Report::query(all)?, json)?,
        Command::Doctor => {
            let report = doctor::examine();
            output::print(&report, json)?;
            if !report.healthy() {
                return Ok(ExitCode::FAILURE);
            }
        }
        Command::Bandwidth { size, repeats, svg } => {
            let report = bandwidth::measure(size, repeats)?;
            // Neither form is lost because the other cannot be written.
            let printed = output::print(&report, json);
            if let Some(path) = svg {
                std::fs::write(&path, bandwidth::HeatMap(&report).to_string())
                    .with_context(|| format!("cannot write the heat map to {}", path.display()))?;
            }
            printed?;
        }
        Command::Sim { .. } if json => {
            bail!("`cuspan sim` prints no JSON; CUSPAN_SIM_REPORT names a file for its findings")
        }
        #[cfg(target_os = "linux")]
        Command::Sim { machine, command } => return sim::run(machine, &command),
        #[cfg(not(target_os = "linux"))]
        Command::Sim { .. } => bail!("the simulator runs only on Linux; use WSL or a container"),
    }
    Ok(ExitCode::SUCCESS)
}
