//! Finding a library, in the order that the crate's front page gives.

use std::cell::LazyCell;
use std::env;
use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::LoadError;
use crate::file::{self, File};
use crate::table::{Origin, Resolver, Table};

type Names = &'static [&'static str];
type Fill = fn(Origin, Resolver<'_>) -> Result<Table, String>;

/// How to find one library.
pub(crate) struct Search {
    pub(crate) library: &'static str,
    pub(crate) variable: &'static str,
    /// Groups of file names. One group is looked for everywhere before the next is.
    pub(crate) names: fn() -> Vec<Names>,
    /// The folders under `site-packages/nvidia` where wheels put it.
    pub(crate) wheels: Names,
    /// Names of which a true copy exports at least one.
    pub(crate) anchors: &'static [&'static CStr],
    pub(crate) cure: &'static str,
}

/// Puts the names of the driver's major version first.
pub(crate) fn by_driver_major(twelve: Names, thirteen: Names) -> Vec<Names> {
    if crate::driver::major() == Some(12) {
        vec![twelve, thirteen]
    } else {
        vec![thirteen, twelve]
    }
}

impl Search {
    pub(crate) fn run(&self, fill: Fill) -> Result<Table, LoadError> {
        if let Some(table) = crate::offer::table(self) {
            return Ok(table);
        }
        if let Some(path) = variable(self.variable) {
            return File::open(&path)
                .and_then(|file| self.accept(file, &path, fill))
                .map_err(|why| {
                    self.failure(vec![format!(
                        "{}={} ({why})",
                        self.variable,
                        path.display()
                    )])
                });
        }
        let mut tried: Vec<String> = Vec::new();
        let folders = LazyCell::new(|| self.folders());
        for names in (self.names)() {
            let loaded = names
                .iter()
                .filter_map(|name| Some((PathBuf::from(name), Ok(File::loaded(name)?))));
            let by_loader = names.iter().map(PathBuf::from);
            let in_folders = std::iter::once(&folders)
                .flat_map(|folders| folders.iter())
                .flat_map(|folder| names.iter().map(move |name| folder.join(name)))
                .filter(|path| path.exists());
            let opened = by_loader
                .chain(in_folders)
                .map(|path| (path.clone(), File::open(&path)));
            for (path, file) in loaded.chain(opened) {
                match file.and_then(|file| self.accept(file, &path, fill)) {
                    Ok(table) => return Ok(table),
                    Err(why) => tried.push(format!("{} ({why})", path.display())),
                }
            }
        }
        tried.extend(
            folders
                .iter()
                .filter(|folder| folder.is_dir())
                .map(|folder| folder.display().to_string()),
        );
        Err(self.failure(tried))
    }

    pub(crate) fn failure(&self, tried: Vec<String>) -> LoadError {
        LoadError {
            library: self.library,
            tried,
            cure: self.cure,
        }
    }

    fn accept(&self, file: File, asked: &Path, fill: Fill) -> Result<Table, String> {
        let anchor = self
            .anchors
            .iter()
            .map(|name| file.address(name))
            .find(|address| !address.is_null());
        let anchor = anchor.ok_or_else(|| format!("it is not {}", self.library))?;
        let path = file::path_of(anchor).unwrap_or_else(|| asked.to_owned());
        let table = fill(
            Origin {
                path: Some(path.clone()),
            },
            &|name| file.address(name),
        )
        .map_err(|why| {
            if path == asked {
                why
            } else {
                format!("{}: {why}", path.display())
            }
        })?;
        file.keep();
        Ok(table)
    }

    fn folders(&self) -> Vec<PathBuf> {
        let mut roots: Vec<PathBuf> = ["CUDA_HOME", "CUDA_PATH"]
            .into_iter()
            .filter_map(variable)
            .collect();
        if let Some(conda) = variable("CONDA_PREFIX") {
            roots.extend([conda.join("Library"), conda]);
        }
        if !self.wheels.is_empty() {
            for site in site_packages() {
                roots.extend(
                    self.wheels
                        .iter()
                        .map(|wheel| site.join("nvidia").join(wheel)),
                );
            }
        }
        // Another system's path would be relative here, and so name whatever lies in the working directory.
        if cfg!(windows) {
            roots.extend(children(
                Path::new(r"C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA"),
                "v",
            ));
        } else {
            roots.extend(
                [
                    "/usr/lib/wsl",
                    "/usr/local/nvidia",
                    "/usr/local/cuda",
                    "/opt/cuda",
                ]
                .map(PathBuf::from),
            );
            roots.extend(children(Path::new("/usr/local"), "cuda-"));
        }
        let inside: &[&str] = if cfg!(windows) {
            &["bin", "bin/x64", "bin/x86_64"]
        } else {
            &["lib64", "lib"]
        };
        roots
            .iter()
            .flat_map(|root| inside.iter().map(move |folder| root.join(folder)))
            .collect()
    }
}

pub(crate) fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// The entries of a folder whose names start with `prefix`, last name first.
fn children(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut found: Vec<PathBuf> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|e| e.path())
        .collect();
    found.sort_by(|a, b| b.cmp(a));
    found
}

/// Where the active Python environment keeps its packages.
fn site_packages() -> Vec<PathBuf> {
    if let Some(prefix) = variable("VIRTUAL_ENV").or_else(|| variable("CONDA_PREFIX")) {
        let mut versions = children(&prefix.join("lib"), "python");
        versions.push(prefix.join("Lib"));
        return versions
            .iter()
            .map(|version| version.join("site-packages"))
            .collect();
    }
    // Only the interpreter knows: the name on the path may be a shim or a wrapper.
    let asked = Command::new(if cfg!(windows) { "python" } else { "python3" })
        .args(["-c", "import sys; print(*sys.path, sep='\\n')"])
        .stdin(Stdio::null())
        .output();
    let listing = asked.map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listing)
        .lines()
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .collect()
}
