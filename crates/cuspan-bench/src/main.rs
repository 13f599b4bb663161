//! cuspan beside the raw driver and cudarc: interleaved in one process, with the data verified.

#[macro_use]
mod rig;

mod cases;
mod report;
mod timing;

use anyhow::{Result, ensure};
use clap::Parser;

use report::Report;

/// Times cuspan beside the raw driver and cudarc, on GPU 0.
#[derive(Parser)]
struct Options {
    /// Print median seconds as JSON, and no table.
    #[arg(long)]
    json: bool,
    /// Fail if a case misses its target.
    #[arg(long)]
    check: bool,
    /// Run only the cases whose names contain one of these.
    cases: Vec<String>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let cache = tempfile::tempdir()?;
    // SAFETY: there is no other thread yet.
    unsafe { std::env::set_var("CUSPAN_CACHE_DIR", cache.path()) };
    let rig = rig::Rig::new()?;
    let mut report = Report::new(&rig)?;
    for (name, target, run) in cases::all() {
        if options.cases.is_empty() || options.cases.iter().any(|part| name.contains(part)) {
            report.add(name, target, run(&rig)?);
        }
    }
    ensure!(!report.is_empty(), "no case is named like {:?}", options.cases);
    println!("{}", if options.json { report.json() } else { report.table() });
    ensure!(!options.check || report.meets_targets(), "a case missed its target");
    Ok(())
}
