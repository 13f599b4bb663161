//! The `.crate` files, and what each must hold.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{cargo, shell};

const METADATA: [&str; 6] = [
    "description",
    "license",
    "readme",
    "rust_version",
    "keywords",
    "categories",
];
const SHARED_FILES: [&str; 3] = ["LICENSE-APACHE", "LICENSE-MIT", "README.md"];

/// Where cargo leaves them.
pub fn folder() -> PathBuf {
    shell::target_dir().join("package")
}

/// Packages every published crate and unpacks it below `destination`. Gives each one's folder by its name.
pub fn make_and_unpack(destination: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let names = published()?;
    // The caller builds every package, so cargo need not do so too. Packaging crates that depend on each
    // other before they are published takes cargo 1.90.
    let mut package = cargo::command("package");
    package
        .args(["--allow-dirty", "--no-verify", "--target-dir"])
        .arg(shell::target_dir());
    shell::run(package.args(names.iter().flat_map(|(name, _)| ["--package", name])))?;
    let unpack = |(name, version): (String, String)| {
        let archive = folder().join(format!("{name}-{version}.crate"));
        // With the archive's fixed times, cargo would take an earlier build for a fresh one.
        shell::run(
            Command::new("tar")
                .arg("-xzmf")
                .arg(archive)
                .current_dir(destination),
        )?;
        let unpacked = destination.join(format!("{name}-{version}"));
        check_files(&unpacked).with_context(|| format!("the package of {name} is wrong"))?;
        Ok((name, unpacked))
    };
    names.into_iter().map(unpack).collect()
}

/// The names and versions of the crates that can be published. Each must have its metadata.
fn published() -> Result<Vec<(String, String)>> {
    let metadata =
        shell::read(cargo::command("metadata").args(["--no-deps", "--format-version=1"]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let packages = metadata["packages"]
        .as_array()
        .context("cargo lists no packages")?;
    let name = |package: &Value| {
        let name = package["name"].as_str().context("a package has no name")?;
        let missing = missing_metadata(package);
        ensure!(
            missing.is_empty(),
            "the manifest of {name} lacks: {}",
            missing.join(", ")
        );
        Ok((
            name.to_owned(),
            package["version"]
                .as_str()
                .context("a package has no version")?
                .to_owned(),
        ))
    };
    packages
        .iter()
        .filter(|package| package["publish"].is_null())
        .map(name)
        .collect()
}

fn missing_metadata(package: &Value) -> Vec<&'static str> {
    let is_empty = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    METADATA
        .into_iter()
        .filter(|field| is_empty(&package[field]))
        .collect()
}

fn check_files(unpacked: &Path) -> Result<()> {
    for file in SHARED_FILES {
        let packaged = fs::read(unpacked.join(file)).with_context(|| format!("it lacks {file}"))?;
        // Where git makes no symbolic links, a licence file holds only a path.
        ensure!(
            packaged == fs::read(shell::root().join(file))?,
            "its {file} is not the workspace's"
        );
    }
    ensure!(
        !unpacked.join("tests").exists(),
        "it has integration tests, which work only in a checkout"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absent_null_and_empty_metadata_are_all_missing() {
        let package = serde_json::json!({
            "description": "a", "license": null, "readme": "b", "keywords": [], "categories": ["c"],
        });
        assert_eq!(
            missing_metadata(&package),
            ["license", "rust_version", "keywords"]
        );
    }

    #[test]
    fn a_licence_that_is_only_a_path_is_noticed() -> Result<()> {
        let unpacked = tempfile::tempdir()?;
        for file in SHARED_FILES {
            fs::copy(shell::root().join(file), unpacked.path().join(file))?;
        }
        check_files(unpacked.path())?;
        fs::write(unpacked.path().join("LICENSE-MIT"), "../../LICENSE-MIT")?;
        assert!(
            check_files(unpacked.path())
                .is_err_and(|error| error.to_string().contains("LICENSE-MIT"))
        );
        Ok(())
    }
}
