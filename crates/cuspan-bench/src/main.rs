//! cuspan beside the raw driver and cudarc: interleaved in one process, with the data verified.

#[macro_use]
mod rig;

mod cases;
mod report;
mod stand_in;
mod timing;

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;

use cases::Run;
use report::Report;
use timing::Medians;

/// Times cuspan beside the raw driver and cudarc, on GPU 0.
#[derive(Parser)]
struct Options {
    /// Print median seconds as JSON, and no table.
    #[arg(long)]
    json: bool,
    /// Also write the JSON to a file.
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Fail if a case misses its target.
    #[arg(long)]
    check: bool,
    /// Run this one case on the stand-in driver, and print its medians.
    #[arg(long, hide = true)]
    stand_in: Option<String>,
    /// Run only the cases whose names contain one of these.
    cases: Vec<String>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(name) = &options.stand_in {
        return run_on_stand_in(name);
    }
    let cache = tempfile::tempdir()?;
    // SAFETY: there is no other thread yet.
    unsafe { std::env::set_var("CUSPAN_CACHE_DIR", cache.path()) };
    let rig = rig::Rig::new()?;
    let mut report = Report::new(rig.gpu)?;
    for case in cases::all() {
        let (name, _, run) = &case;
        if options.cases.is_empty() || options.cases.iter().any(|part| name.contains(part)) {
            let medians = if let Run::OnGpu(run) = run {
                run(&rig)
            } else {
                start_on_stand_in(name)
            }?;
            report.add(case, medians);
        }
    }
    ensure!(
        !report.is_empty(),
        "no case is named like {:?}",
        options.cases
    );
    println!(
        "{}",
        if options.json {
            report.json()
        } else {
            report.table()
        }
    );
    if let Some(file) = &options.save {
        std::fs::write(file, report.json() + "\n")
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    ensure!(
        !options.check || report.meets_targets(),
        "a case missed its target"
    );
    Ok(())
}

/// A process has one driver, so such a case gets its own.
fn start_on_stand_in(name: &str) -> Result<Medians> {
    let output = Command::new(std::env::current_exe()?)
        .args(["--stand-in", name])
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "{name} failed ({})", output.status);
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn run_on_stand_in(name: &str) -> Result<()> {
    let Some((.., Run::OnStandIn(run))) = cases::all().into_iter().find(|case| case.0 == name)
    else {
        bail!("{name} is no case for the stand-in");
    };
    stand_in::install()?;
    Ok(serde_json::to_writer(std::io::stdout(), &run()?)?)
}
