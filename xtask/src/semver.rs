//! `cargo xtask semver`: lists the breaks in the libraries' API since the last release.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use crate::{cargo, shell};

const LAST_RELEASE: &str = "98aac47";
/// The libraries of that release. cuspan-order is internal, and promises nothing.
const LIBRARIES: [&str; 6] = [
    "cuspan-sys",
    "cuspan-core",
    "cuspan-p2p",
    "cuspan-blas",
    "cuspan-cudarc",
    "cuspan-sim",
];

pub fn run() -> Result<()> {
    let mut version = cargo::command("semver-checks");
    version.arg("--version");
    version.stdout(Stdio::null()).stderr(Stdio::null());
    ensure!(
        shell::run(&mut version).is_ok(),
        "this needs cargo-semver-checks: run `cargo install cargo-semver-checks --locked`"
    );

    // The tool reports only what the kind of release forbids, so claim a minor one to see every break.
    let mut check = cargo::command("semver-checks");
    check.args(["--baseline-rev", LAST_RELEASE]);
    check.args(["--release-type", "minor", "--all-features"]);
    for library in LIBRARIES {
        check.args(["--package", library]);
    }
    let output = check.stdout(Stdio::inherit()).output();
    let output = output.context("cannot run cargo-semver-checks")?;
    let log = String::from_utf8_lossy(&output.stderr);
    eprint!("{log}");

    // Its exit code does not tell a break from a failure to build, but it prints a summary only for
    // a library that it has compared.
    let compared = log.matches("Summary").count();
    ensure!(
        compared == LIBRARIES.len(),
        "cargo-semver-checks compared only {compared} of {} libraries",
        LIBRARIES.len()
    );
    if output.status.success() {
        println!("the API has no break since {LAST_RELEASE}");
    } else {
        println!("each break above needs its row under \"Upgrading\" in CHANGELOG.md");
    }
    Ok(())
}
