//! Finding a library, in the order that the crate's front page gives.

use std::cell::LazyCell;
use std::env;
use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::declare;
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

/// Puts the names of the driver's major version first. Without a driver, the first place that has either version wins.
pub(crate) fn by_driver_major(twelve: Names, thirteen: Names) -> Vec<Names> {
    match crate::driver::major() {
        Some(12) => vec![twelve, thirteen],
        Some(_) => vec![thirteen, twelve],
        None => vec![[thirteen, twelve].concat().leak()],
    }
}

fn is_simulator(file: &File) -> bool {
    !file.address(declare::SYMBOL).is_null()
}

impl Search {
    pub(crate) fn run(&self, fill: Fill) -> Result<Table, LoadError> {
        if let Some(table) = crate::offer::table(self) {
            return Ok(table);
        }
        let is_passed_over = |path: &PathBuf| {
            self.refuses_simulator() && File::open(path).is_ok_and(|file| is_simulator(&file))
        };
        if let Some(path) = variable(self.variable).filter(|path| !is_passed_over(path)) {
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
        // Each group of folders is listed only once the search reaches it, because finding the wheels starts Python.
        let listings: [&dyn Fn() -> Vec<PathBuf>; 3] =
            [&named_folders, &|| self.wheel_folders(), &usual_folders];
        let folders = listings.map(LazyCell::new);
        for names in (self.names)() {
            let loaded = names
                .iter()
                .filter_map(|name| Some((PathBuf::from(name), Ok(File::loaded(name)?))));
            let by_loader = names.iter().map(PathBuf::from);
            let in_folders = folders
                .iter()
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
                .flat_map(|folders| folders.iter())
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

    /// A build script needs the real compiler, since cargo keeps what it makes.
    fn refuses_simulator(&self) -> bool {
        self.library == "NVRTC" && declare::is_in_build_script()
    }

    fn accept(&self, file: File, asked: &Path, fill: Fill) -> Result<Table, String> {
        if self.refuses_simulator() && is_simulator(&file) {
            return Err("it is the simulator, and a build script needs the real compiler".into());
        }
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

    /// The folders of the library's wheels in the active Python environment.
    fn wheel_folders(&self) -> Vec<PathBuf> {
        if self.wheels.is_empty() {
            return Vec::new();
        }
        let mut roots: Vec<PathBuf> = Vec::new();
        for site in site_packages() {
            for wheel in self.wheels {
                roots.push(site.join("nvidia").join(wheel));
            }
        }
        library_folders(&roots)
    }
}

/// The folders of the installs that environment variables name.
fn named_folders() -> Vec<PathBuf> {
    let mut roots: Vec<PathBuf> = Vec::new();
    roots.extend(variable("CUDA_HOME"));
    roots.extend(variable("CUDA_PATH"));
    if let Some(conda) = variable("CONDA_PREFIX") {
        roots.extend([conda.join("Library"), conda]);
    }
    library_folders(&roots)
}

/// The folders where installers put the toolkit.
fn usual_folders() -> Vec<PathBuf> {
    // Another system's path would be relative here, and so name whatever lies in the working directory.
    if cfg!(windows) {
        let toolkits = Path::new(r"C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA");
        return library_folders(&children(toolkits, "v"));
    }
    let fixed = [
        "/usr/lib/wsl",
        "/usr/local/nvidia",
        "/usr/local/cuda",
        "/opt/cuda",
    ];
    let mut roots: Vec<PathBuf> = fixed.map(PathBuf::from).into();
    roots.extend(children(Path::new("/usr/local"), "cuda-"));
    library_folders(&roots)
}

/// The folders in which installs at `roots` keep their libraries.
fn library_folders(roots: &[PathBuf]) -> Vec<PathBuf> {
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
