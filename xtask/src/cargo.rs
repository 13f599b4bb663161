//! Running cargo, and learning from it where the files that it built are.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::shell;

/// Every package with every feature, but for xtask's own `bindgen`.
pub const EVERYTHING: [&str; 4] = ["--workspace", "--exclude", "xtask", "--all-features"];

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
