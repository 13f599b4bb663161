//! `cargo xtask bundle`: the programs and tests, for a GPU machine without Rust.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cargo::{self, Built};
use crate::machine::Machine;
use crate::{example, shell, soak};

const MIB: f64 = (1 << 20) as f64;
const LIMIT_MIB: f64 = 50.0;
/// The test binaries that use the driver, and what they start.
const SUITES: [&str; 7] = ["blas", "cli", "core", "cudarc", "p2p", "sim", "sys"];
pub const PARTS: [&str; 4] = ["tests", "examples", "bench", "soak"];

/// Bundles the named parts, or all.
pub fn run(parts: &[String]) -> Result<()> {
    let has = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    let examples = if has("examples") {
        example::names()
    } else {
        Vec::new()
    };
    let others = [
        ("tests", "cuspan"),
        ("bench", "cuspan-bench"),
        ("soak", soak::PROGRAM),
    ]
    .into_iter()
    .filter(|(part, _)| has(part));
    let programs = examples
        .iter()
        .map(String::as_str)
        .chain(others.map(|(_, program)| program));

    let mut build = cargo::with_compiler(cargo::optimised_build())?;
    build
        .args(cargo::everything()?)
        .arg("--lib")
        .args(programs.flat_map(|program| ["--bin", program]));
    if has("tests") {
        build.args(SUITES.iter().flat_map(|suite| ["--test", suite]));
    }
    let built = Built::by(&mut build)?;
    let folder = shell::target_dir().join("bundle");
    if folder.exists() {
        fs::remove_dir_all(&folder)
            .with_context(|| format!("cannot replace {}", folder.display()))?;
    }
    fs::create_dir_all(folder.join("bin"))?;

    let libraries = built
        .libraries
        .iter()
        .filter(|_| has("tests") || has("examples"))
        .cloned();
    let tests = built
        .tests
        .iter()
        .map(|(name, file)| (format!("test-{name}"), file.clone()));
    for (name, file) in built.programs.iter().cloned().chain(tests).chain(libraries) {
        let copy = folder.join("bin").join(&name);
        ensure!(!copy.exists(), "two programs are named {name}");
        fs::copy(file, copy).with_context(|| format!("cannot copy {name}"))?;
    }
    let script = include_str!("run-tests.sh").replace("@EXAMPLES@", &examples.join(" "));
    write_script(&folder.join("run-tests"), &script)?;

    let archive = folder.with_extension("tar.xz");
    shell::run(
        Command::new("tar")
            // The programs share most of their code, which only xz's long window finds.
            .env("XZ_OPT", "-T0 --lzma2=preset=2,dict=32MiB")
            .arg("-cJf")
            .arg(&archive)
            .arg("bundle")
            .current_dir(shell::target_dir()),
    )?;
    let size = fs::metadata(&archive)?.len() as f64 / MIB;
    ensure!(
        size < LIMIT_MIB,
        "the packed bundle has {size:.1} MiB, and must stay under {LIMIT_MIB}"
    );
    println!(
        "{} has {size:.1} MiB; on the GPU machine, unpack it and start `bundle/run-tests`",
        archive.display()
    );
    Ok(())
}

/// `cargo xtask report`.
pub fn report() -> Result<()> {
    let machine: Machine = Machine::real("the report")?;
    run(&[])?;
    shell::run(
        machine
            .prepare(Command::new(shell::target_dir().join("bundle/run-tests")).arg("--report"))?,
    )
}

fn write_script(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text)?;
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    Ok(())
}
