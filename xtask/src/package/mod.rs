//! `cargo xtask package`: makes the published crates' packages, and uses them as a newcomer would.

mod archives;
mod recipe;
mod snapshot;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::cargo::{self, Built};
use crate::shell;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SAMPLE: &str = "examples/src/bin/declared_kernels.rs";
/// These keep the builds short and small.
const BUILD_SETTINGS: [(&str, &str); 2] = [
    ("CARGO_PROFILE_DEV_DEBUG", "false"),
    ("CARGO_INCREMENTAL", "0"),
];

pub fn run() -> Result<()> {
    let outside = tempfile::Builder::new()
        .prefix("cuspan-package-")
        .tempdir()?;
    let newcomer = Newcomer {
        home: outside.path(),
    };

    eprintln!("\n== the packages");
    let unpacked = archives::make_and_unpack(newcomer.home)?;
    forget_builds_of(unpacked.keys())?;
    // What the registry will serve once they are published.
    let patches = |names: &[&str]| -> Vec<String> {
        let patch = |name: &&str| {
            format!(
                "--config=patch.crates-io.{name}.path={}",
                json!(unpacked[*name])
            )
        };
        names.iter().map(patch).collect()
    };
    let libraries = [
        "cuspan-sys",
        "cuspan-order",
        "cuspan-declare",
        "cuspan-macros",
        "cuspan-core",
        "cuspan-p2p",
    ];
    let direct = ["cuspan-core", "cuspan-p2p"];

    eprintln!("\n== cargo install, from the packages");
    let mut install = newcomer.install("packages");
    install.args(patches(&libraries));
    install.args(patches(&["cuspan-sim", "cuspan-sim-runner"]));
    shell::run(install.arg("--path").arg(&unpacked["cuspan-cli"]))?;
    shell::run(&mut newcomer.doctor("packages"))?;

    eprintln!("\n== the sample, from the packages");
    let source = format!("version = \"={VERSION}\"");
    let mut build = newcomer.project("from-packages", &direct, &source)?;
    let packaged = Built::by(build.args(patches(&libraries)))?;
    shell::run(
        newcomer
            .sim("packages")
            .arg(packaged.program("from-packages")?),
    )?;

    eprintln!("\n== the other libraries, from the packages");
    let others = ["cuspan-blas", "cuspan-build", "cuspan-cudarc"];
    let mut build = newcomer.project(
        "with-others",
        &[&direct[..], &others].concat(),
        "version = \"*\"",
    )?;
    shell::run(build.args(patches(&libraries)).args(patches(&others)))?;

    eprintln!("\n== cargo install, from a git URL");
    let url = snapshot::commit(&work_folder().join("cuspan.git"))?;
    shell::run(newcomer.install("git").args(["--git", &url, "cuspan-cli"]))?;
    shell::run(&mut newcomer.doctor("git"))?;

    eprintln!("\n== the sample, from a git URL");
    let source = format!("git = {}", json!(url));
    let cloned = Built::by(&mut newcomer.project("from-git", &direct, &source)?)?;
    shell::run(newcomer.sim("git").arg(cloned.program("from-git")?))?;

    eprintln!("\n== a finding, with the installed command");
    recipe::check(&newcomer, "from-git", "git")?;

    println!(
        "\n{} packages work, and are in {}",
        unpacked.len(),
        archives::folder().display()
    );
    Ok(())
}

/// Kept from run to run, so that dependencies are built once.
fn work_folder() -> PathBuf {
    shell::target_dir().join("packaging")
}

/// Cargo takes what it has checked out to be unchanging, so `cargo install --git` would reuse these
/// crates as they were built from an earlier commit.
fn forget_builds_of<'a>(names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut clean = cargo::command("clean");
    clean.arg("--target-dir").arg(work_folder());
    for name in names {
        clean.args(["--package", name]);
    }
    shell::run(&mut clean)
}

/// Someone with a folder of their own, where neither the workspace nor its lock file and settings apply.
struct Newcomer<'a> {
    home: &'a Path,
}

impl Newcomer<'_> {
    fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = cargo::command(subcommand);
        cargo
            .current_dir(self.home)
            .arg("--target-dir")
            .arg(work_folder());
        cargo.envs(BUILD_SETTINGS);
        cargo
    }

    /// Makes a project of the sample whose `dependencies` come from `source`, and gives the command to build it.
    fn project(&self, name: &str, dependencies: &[&str], source: &str) -> Result<Command> {
        let folder = self.home.join(name);
        ensure!(
            !folder.starts_with(shell::root()),
            "TMPDIR must lie outside the checkout"
        );
        fs::create_dir_all(folder.join("src"))?;
        fs::copy(shell::root().join(SAMPLE), folder.join("src/main.rs")).context(SAMPLE)?;
        let mut manifest =
            format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n\n[dependencies]\n");
        for &dependency in dependencies {
            let features = if dependency == "cuspan-core" {
                r#", features = ["macros"]"#
            } else {
                ""
            };
            manifest += &format!("{dependency} = {{ {source}{features} }}\n");
        }
        fs::write(folder.join("Cargo.toml"), manifest)?;
        let mut build = self.cargo("build");
        build.current_dir(folder).args(["--package", name]);
        Ok(build)
    }

    fn install(&self, root: &str) -> Command {
        let mut install = self.cargo("install");
        install
            .args(["--debug", "--root"])
            .arg(self.home.join(root));
        install
    }

    fn cuspan(&self, root: &str) -> PathBuf {
        self.home.join(root).join("bin/cuspan")
    }

    /// `cuspan sim --` as installed in `root`. The caller adds the command.
    fn sim(&self, root: &str) -> Command {
        let mut sim = Command::new(self.cuspan(root));
        sim.args(["sim", "--machine", "nvlink:2", "--"]);
        sim.current_dir(self.home);
        sim
    }

    fn doctor(&self, root: &str) -> Command {
        let mut doctor = self.sim(root);
        doctor.arg(self.cuspan(root)).arg("doctor");
        doctor
    }
}
