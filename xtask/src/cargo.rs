//! Running cargo, and learning from it where the files that it built are.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{shell, wheels};

/// The one feature whose build needs more than Rust: libclang and a C compiler.
pub const NVTX: &str = "cuspan-core/nvtx";

/// Cargo's arguments for every package but xtask, with every feature but [`NVTX`].
pub fn everything() -> Result<Vec<String>> {
    let metadata = shell::read(command("metadata").args(["--format-version=1", "--no-deps"]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let mut features: Vec<String> = Vec::new();
    for package in metadata["packages"].as_array().into_iter().flatten() {
        let name = package["name"].as_str().unwrap_or_default();
        for (feature, _) in package["features"].as_object().into_iter().flatten() {
            features.push(format!("{name}/{feature}"));
        }
    }
    features.retain(|feature| feature != NVTX && !feature.starts_with("xtask/"));
    let features = format!("--features={}", features.join(","));
    Ok(vec![
        "--workspace".into(),
        "--exclude=xtask".into(),
        features,
    ])
}

/// Builds what [`NVTX`] depends on, and says why if this machine cannot.
pub fn check_nvtx() -> Result<()> {
    let mut build = command("build");
    build.args([
        "--package",
        "cuspan-core",
        "--package",
        "nvtx-sys",
        "--features",
        NVTX,
    ]);
    build.stdout(Stdio::null()).stderr(Stdio::null());
    shell::run(&mut build)
        .context("the feature `nvtx` does not build: it needs libclang (Debian's libclang-dev)")
}

/// A cargo command that runs in the workspace.
pub fn command(subcommand: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.arg(subcommand).current_dir(shell::root());
    command
}

/// `cargo build` with the `bundle` profile. Cargo would fill `target/bundle/`, so it gets another folder.
pub fn optimised_build() -> Command {
    let mut build = command("build");
    build
        .args(["--profile", "bundle", "--target-dir"])
        .arg(shell::target_dir().join("optimised"));
    build
}

/// Gives the build scripts that ship kernels an NVRTC, unless the user has named one. Every supported driver loads what 12.x makes.
pub fn with_compiler(mut build: Command) -> Result<Command> {
    const VARIABLE: &str = "CUSPAN_LIBNVRTC";
    if env::var_os(VARIABLE).is_none() {
        build.env(VARIABLE, wheels::CUDA_12.nvrtc()?);
    }
    Ok(build)
}

/// Builds the simulator alone.
pub fn simulator() -> Result<Built> {
    Built::by(command("build").args(["--quiet", "--package", "cuspan-sim"]))
}

/// What one `cargo build` made.
#[derive(Default)]
pub struct Built {
    /// Programs, by name.
    pub programs: Vec<(String, PathBuf)>,
    /// Test binaries, by name.
    pub tests: Vec<(String, PathBuf)>,
    /// Shared libraries, by the name of their file.
    pub libraries: Vec<(String, PathBuf)>,
}

impl Built {
    /// Runs a `cargo build` command.
    pub fn by(build: &mut Command) -> Result<Self> {
        let mut built = Self::default();
        for line in shell::read(build.arg("--message-format=json-render-diagnostics"))?.lines() {
            // Procedural macros may print to the same stream.
            if let Ok(message) = serde_json::from_str(line) {
                built.note(&message);
            }
        }
        built.tests.sort();
        Ok(built)
    }

    fn note(&mut self, message: &Value) -> Option<()> {
        let name = message["target"]["name"].as_str()?.to_owned();
        match (
            message["target"]["kind"][0].as_str()?,
            message["executable"].as_str(),
        ) {
            ("bin" | "example", Some(file)) if message["profile"]["test"] == false => {
                self.programs.push((name, file.into()))
            }
            ("test" | "lib", Some(file)) => self.tests.push((name, file.into())),
            (_, None)
                if message["target"]["crate_types"]
                    .as_array()?
                    .contains(&"cdylib".into()) =>
            {
                let mut files = message["filenames"]
                    .as_array()?
                    .iter()
                    .filter_map(Value::as_str);
                let file: &str = files.find(|file| file.ends_with(env::consts::DLL_SUFFIX))?;
                self.libraries.push((
                    format!(
                        "{}{name}{}",
                        env::consts::DLL_PREFIX,
                        env::consts::DLL_SUFFIX
                    ),
                    file.into(),
                ));
            }
            _ => {}
        }
        Some(())
    }

    pub fn program(&self, name: &str) -> Result<&Path> {
        let found = self.programs.iter().find(|(built, _)| built == name);
        Ok(&found
            .with_context(|| format!("cargo built no program named {name}"))?
            .1)
    }

    /// The simulator as a library file.
    pub fn simulator(&self) -> Result<&Path> {
        let found = self
            .libraries
            .iter()
            .find(|(name, _)| name.contains("cuspan_sim"));
        Ok(&found
            .context("cargo did not build the simulator's library")?
            .1)
    }
}
