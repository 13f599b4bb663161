//! `cargo xtask example`: lists the examples, or runs one.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::cargo::{self, Built};
use crate::machine::Machine;
use crate::shell;

/// The exit code of an example that cannot run here, such as one that needs NCCL.
pub const SKIPPED: i32 = 77;

/// Each example's name and main file.
fn all() -> Vec<(String, PathBuf)> {
    let example = |path: PathBuf| {
        let name = path.file_stem()?.to_str()?.to_owned();
        let main = if path.is_dir() {
            path.join("main.rs")
        } else {
            path
        };
        (main.extension()? == "rs" && main.exists()).then_some((name, main))
    };
    let plain = shell::entries(&shell::root().join("examples/src/bin"))
        .into_iter()
        .filter_map(example);
    let mut all: Vec<(String, PathBuf)> = plain.chain(packages()).collect();
    all.sort();
    all
}

/// Those that are packages of their own, so that what they depend on does not slow the others' build.
fn packages() -> impl Iterator<Item = (String, PathBuf)> {
    let package = |path: PathBuf| {
        Some((
            path.file_name()?.to_str()?.to_owned(),
            path.join("src/main.rs"),
        ))
    };
    shell::entries(&shell::root().join("examples"))
        .into_iter()
        .filter_map(package)
        .filter(|(_, main)| main.exists())
}

pub fn names() -> Vec<String> {
    all().into_iter().map(|(name, _)| name).collect()
}

pub fn list() -> Result<()> {
    let examples = all();
    let width = examples
        .iter()
        .map(|(name, _)| name.len())
        .max()
        .unwrap_or_default();
    for (name, main) in examples {
        println!(
            "{name:width$}  {}",
            first_sentence(&fs::read_to_string(main)?)
        );
    }
    Ok(())
}

fn first_sentence(source: &str) -> String {
    let lines: Vec<&str> = source
        .lines()
        .map_while(|line| line.strip_prefix("//! "))
        .collect();
    let paragraph = lines.join(" ");
    paragraph
        .split(". ")
        .next()
        .unwrap_or_default()
        .trim_end_matches('.')
        .to_owned()
}

pub fn run(name: &str, arguments: &[OsString]) -> Result<()> {
    let names = names();
    ensure!(
        names.iter().any(|known| known == name),
        "there is no example `{name}`; try: {}",
        names.join(", ")
    );
    let machine = Machine::choose();
    let mut build = machine.build();
    if packages().any(|(package, _)| package == name) {
        let has_build_script = shell::root()
            .join("examples")
            .join(name)
            .join("build.rs")
            .exists();
        if has_build_script && !machine.is_simulated() {
            build = cargo::with_compiler(build)?;
        }
        build.args(["--package", name]);
    } else {
        build.args([
            "--package",
            "cuspan-examples",
            "--all-features",
            "--bin",
            name,
            "--lib",
        ]);
    }
    let built = Built::by(&mut build)?;
    machine.run(
        Command::new(built.program(name)?).args(arguments),
        &built,
        shell::run,
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_summary_is_the_first_sentence_even_across_lines() {
        let source = "//! Adds two\n//! vectors. Then checks.\n//!\n//! More.\nfn main() {}";
        assert_eq!(super::first_sentence(source), "Adds two vectors");
    }
}
