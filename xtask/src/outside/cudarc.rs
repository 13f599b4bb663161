//! cudarc's unit tests and examples, from its published crate, each in a process of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{TWO_GPUS, expect};
use crate::cargo::{self, Built};
use crate::shell;

const VERSION: &str = "0.19.10";
/// Its other modules need other libraries of NVIDIA's.
const FEATURES: [&str; 2] = [
    "--no-default-features",
    "--features=std,driver,nvrtc,nccl,f16,dynamic-loading,cuda-13000",
];

enum Exception {
    /// It cannot run here.
    Skipped,
    /// It passes on this machine. On the default one it fails, as it does on such hardware.
    Needs(&'static str),
    /// It passes, and the simulator rightly finds faults of these kinds, in the order of the alphabet.
    Finds(&'static [&'static str]),
}

use Exception::{Finds, Needs, Skipped};

const TIME: &str = "it measures time";
const PTX: &str = "it brings PTX";
const UNORDERED: &str =
    "`clone_dtod` copies on a default stream before the target is allocated, and a slice leaks";

/// By the last part of a name, with the reason.
const EXCEPTIONS: &[(&str, Exception, &str)] = &[
    (
        "test_default_pinned_host_reads_are_faster_than_write_combined",
        Skipped,
        TIME,
    ),
    ("test_multi_stream_concurrent_reads", Skipped, TIME),
    ("test_par_launch", Skipped, TIME),
    ("03-launch-kernel", Skipped, PTX),
    ("04-streams", Skipped, PTX),
    ("10-function-attributes", Skipped, PTX),
    ("08-cupti", Skipped, "it needs CUPTI"),
    ("cufile-copy", Skipped, "it needs cuFile"),
    (
        "test_launch_with_half",
        Needs("nvlink:2,driver=12.9"),
        "NVRTC 13 has no compute_53",
    ),
    (
        "12-context-config",
        Needs("nvlink:2,arch=80"),
        "sm_90 has no limit on the depth of syncs",
    ),
    (
        "test_device_side_assert",
        Finds(&["kernel fault"]),
        "it fails an assertion on purpose",
    ),
    (
        "peer_transfer_contexts",
        Finds(&["leak", "race"]),
        UNORDERED,
    ),
    // Its copy runs before the target is allocated, so the target counts as unwritten.
    (
        "13-copy-multi-gpu",
        Finds(&["leak", "race", "uninitialised read"]),
        UNORDERED,
    ),
    (
        "re_associate_context_for_memory_op",
        Finds(&["leak"]),
        "a slice is freed on the default stream of a context that has ended",
    ),
    (
        "single_thread",
        Finds(&["leak"]),
        "it never destroys its communicators",
    ),
    (
        "multi_thread",
        Finds(&["leak"]),
        "it never destroys its communicators",
    ),
];

fn exception(name: &str) -> Option<&'static (&'static str, Exception, &'static str)> {
    EXCEPTIONS
        .iter()
        .find(|(last, ..)| name.rsplit("::").next() == Some(last))
}

/// A copy of the crate as cargo has unpacked it, outside our workspace.
fn copy() -> Result<PathBuf> {
    let folder: PathBuf = super::folder()?.join(format!("cudarc-{VERSION}"));
    let metadata: Value = serde_json::from_str(&shell::read(
        cargo::command("metadata").args(["--format-version=1", "--all-features"]),
    )?)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let package =
        packages.find(|package| package["name"] == "cudarc" && package["version"] == VERSION);
    let manifest: &Path = package
        .and_then(|it| it["manifest_path"].as_str())
        .context("the lock file has another cudarc")?
        .as_ref();
    shell::run(
        Command::new("cp")
            .arg("-pRT")
            .arg(manifest.with_file_name(""))
            .arg(&folder),
    )?;
    fs::write(
        folder.join("Cargo.toml"),
        fs::read_to_string(manifest)? + "\n[workspace]\n",
    )?;
    Ok(folder)
}

pub fn run(simulator: &Built) -> Result<()> {
    let folder: PathBuf = copy()?;
    let files = shell::entries(&folder.join("examples"))
        .into_iter()
        .filter(|file| file.extension().is_some_and(|it| it == "rs"));
    let examples: Vec<String> = files
        .filter_map(|file| Some(file.file_stem()?.to_str()?.into()))
        .collect();
    let build = |what: &str| {
        let mut build = cargo::command(what);
        build
            .current_dir(&folder)
            .arg("--quiet")
            .args(FEATURES)
            .env("RUSTFLAGS", "--cap-lints=allow");
        build
            .arg("--target-dir")
            .arg(folder.with_file_name("target"));
        build
    };
    let runnable = examples
        .iter()
        .filter(|name| !matches!(exception(name), Some((_, Skipped, _))));
    let programs = Built::by(build("build").args(runnable.flat_map(|name| ["--example", name])))?;
    let tests = Built::by(build("test").args(["--lib", "--no-run"]))?;
    let (_, suite) = tests
        .tests
        .first()
        .context("cargo built no tests of cudarc")?;
    let listed: String = shell::read(Command::new(suite).arg("--list"))?;

    let (mut passed, mut skipped, mut failed): (usize, usize, Vec<&str>) = Default::default();
    for name in listed
        .lines()
        .filter_map(|line| line.strip_suffix(": test"))
        .chain(examples.iter().map(String::as_str))
    {
        let exception = exception(name).inspect(|(.., why)| eprintln!("{name}: {why}"));
        let (machine, kinds): (&str, &[&str]) = match exception.map(|(_, exception, _)| exception) {
            Some(Skipped) => {
                skipped += 1;
                continue;
            }
            Some(Needs(machine)) => (machine, &[]),
            Some(Finds(kinds)) => (TWO_GPUS, kinds),
            None => (TWO_GPUS, &[]),
        };
        let mut command = Command::new(programs.program(name).unwrap_or(suite));
        command.current_dir(&folder).args(
            name.contains("::")
                .then_some([name, "--exact", "--include-ignored"])
                .into_iter()
                .flatten(),
        );
        match expect(&mut command, machine, kinds, simulator) {
            Ok(()) => passed += 1,
            Err(error) => {
                eprintln!("{name} failed: {error:#}");
                failed.push(name);
            }
        }
    }
    eprintln!(
        "{passed} passed, {} failed, {skipped} skipped",
        failed.len()
    );
    ensure!(
        failed.is_empty() && passed > 0,
        "failed: {}",
        failed.join(", ")
    );
    Ok(())
}
