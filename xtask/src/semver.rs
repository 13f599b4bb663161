//! `cargo xtask semver`: proves that the libraries' API is still that of the last release, or more.

use std::process::Stdio;

use anyhow::{Result, ensure};

use crate::{cargo, shell};

const LAST_RELEASE: &str = "f8ddb55";
/// The libraries of that release. cuspan-order is internal, and promises nothing.
const LIBRARIES: [&str; 4] = ["cuspan-sys", "cuspan-core", "cuspan-p2p", "cuspan-sim"];

pub fn run() -> Result<()> {
    let mut version = cargo::command("semver-checks");
    version
        .arg("--version")
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    ensure!(
        shell::run(&mut version).is_ok(),
        "this needs cargo-semver-checks: run `cargo install cargo-semver-checks --locked`"
    );
    let mut check = cargo::command("semver-checks");
    check.args([
        "--baseline-rev",
        LAST_RELEASE,
        "--release-type",
        "minor",
        "--all-features",
    ]);
    shell::run(check.args(LIBRARIES.iter().flat_map(|name| ["--package", name])))
}
