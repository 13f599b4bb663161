//! cuspan beside the raw driver and cudarc: interleaved in one process, with the data verified.

#[macro_use]
mod rig;

mod cases;
mod duel;
mod raw_graph;
mod report;
mod sizes;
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
    /// Run this one case, which needs a process of its own, and print its medians.
    #[arg(long, hide = true)]
    child: Option<String>,
    /// Which of that case's processes this is.
    #[arg(long, hide = true, default_value_t = 0)]
    rank: usize,
    /// Run only the cases whose names contain one of these. The `sweep_` cases run only if one starts with `sweep`.
    cases: Vec<String>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(name) = &options.child {
        return run_as_child(name, options.rank);
    }
    let cache = tempfile::tempdir()?;
    // SAFETY: there is no other thread yet.
    unsafe { std::env::set_var("CUSPAN_CACHE_DIR", cache.path()) };
    let rig = rig::Rig::new()?;
    let mut report = Report::new(rig.gpu)?;
    let mut failed: Vec<String> = Vec::new();
    let mut candidates = cases::all();
    if options.cases.iter().any(|part| part.starts_with("sweep")) {
        candidates.extend(cases::sweep::all());
    }
    for case in candidates {
        let (name, _, run) = &case;
        if !options.cases.is_empty() && !options.cases.iter().any(|part| name.contains(part)) {
            continue;
        }
        // A case that fails must not take the figures of the others with it.
        match measure(name, run, &rig) {
            Ok(Some(medians)) => report.add(case, medians),
            Ok(None) => eprintln!("skipped: {name} needs NCCL"),
            Err(error) => {
                eprintln!("error: {name}: {error:#}");
                failed.push(name.clone());
            }
        }
    }
    ensure!(
        !report.is_empty() || !failed.is_empty(),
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
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    ensure!(
        !options.check || report.meets_targets(),
        "a case missed its target"
    );
    Ok(())
}

/// `None` if the case needs NCCL, and that is not installed.
fn measure(name: &str, run: &Run, rig: &rig::Rig) -> Result<Option<Medians>> {
    Ok(Some(match run {
        Run::OnGpu(run) => run(rig)?,
        Run::OnStandIn(_) => medians_from(name, child_command(name)?)?,
        Run::AllReduce { .. } if !cases::nccl::is_installed() => return Ok(None),
        Run::AllReduce { .. } => medians_from(name, cases::nccl::rank_command(name, 0)?)?,
    }))
}

/// A process has one driver and one set of NCCL's variables, so some cases get their own.
fn child_command(name: &str) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["--child", name]);
    Ok(command)
}

fn medians_from(name: &str, mut child: Command) -> Result<Medians> {
    let output = child.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "{name} failed ({})", output.status);
    // NCCL may have printed its version first.
    let printed = String::from_utf8(output.stdout)?;
    let medians = printed.lines().rfind(|line| line.starts_with('['));
    Ok(serde_json::from_str(
        medians.context("a case printed no medians")?,
    )?)
}

fn run_as_child(name: &str, rank: usize) -> Result<()> {
    let medians = match cases::all().into_iter().find(|case| case.0 == name) {
        Some((.., Run::OnStandIn(run))) => {
            stand_in::install()?;
            run()?
        }
        Some((.., Run::AllReduce { is_checked })) => {
            cases::nccl::all_reduce(name, rank, is_checked)?
        }
        _ => bail!("{name} needs no process of its own"),
    };
    println!("{}", serde_json::to_string(&medians)?);
    Ok(())
}
