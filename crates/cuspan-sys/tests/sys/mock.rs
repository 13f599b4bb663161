//! Mock libraries, and child processes that look for them.

use std::error::Error;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuspan_sys::{LoadError, Origin};
use tempfile::TempDir;

use crate::harness::{self, Needs, Outcome, host};

pub type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

pub const NVRTC: &str =
    "int nvrtcVersion(int* major, int* minor) { *major = 13; *minor = 0; return 0; }";

/// A driver of the given version. It has `cuDriverGetVersion`, and two ABIs of `cuCtxSynchronize` that
/// return the version they belong to.
pub fn driver(version: u32) -> String {
    format!(
        "#define VERSION {version}\n{}",
        include_str!("mock_driver.c")
    )
}

pub fn with_c_compiler() -> Needs {
    host().tool("cc")
}

/// A folder of mock libraries.
pub struct Mocks(TempDir);

impl Mocks {
    pub fn new() -> Result<Self> {
        Ok(Self(tempfile::tempdir()?))
    }

    pub fn path(&self, inside: &str) -> PathBuf {
        self.0.path().join(inside)
    }

    /// Compiles C source to a library whose `soname` is its file name.
    pub fn library(&self, inside: &str, source: &str) -> Result<PathBuf> {
        let (library, file) = (self.path(inside), self.path("mock.c"));
        fs::create_dir_all(library.parent().ok_or("no folder")?)?;
        fs::write(&file, source)?;
        let soname = format!(
            "-Wl,-soname,{}",
            inside.rsplit('/').next().unwrap_or(inside)
        );
        let mut cc = Command::new("cc");
        let status = cc
            .args(["-shared", "-fPIC", &soname, "-o"])
            .args([&library, &file])
            .arg("-ldl")
            .status()?;
        assert!(status.success(), "cc failed on {inside}");
        Ok(library)
    }
}

/// Runs the test again in a process that has only these of the variables that the search reads, and gives
/// what it printed.
pub fn ask(variables: &[(&str, &Path)]) -> Result<String> {
    let mut child = harness::child("loader");
    for name in ["LIBCUDA", "LIBNVRTC", "LIBNVJITLINK", "LIBNCCL"] {
        child.env_remove(format!("CUSPAN_{name}"));
    }
    for name in [
        "LD_LIBRARY_PATH",
        "CUDA_HOME",
        "CUDA_PATH",
        "CONDA_PREFIX",
        "VIRTUAL_ENV",
    ] {
        child.env_remove(name);
    }
    let output = child
        .envs(
            variables
                .iter()
                .map(|(name, path)| (OsStr::new(name), path)),
        )
        .output()?;
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}

/// The child's side of [`ask`]: prints the file that was loaded, or the error.
pub fn answer(loaded: std::result::Result<&Origin, LoadError>) -> Outcome {
    match loaded {
        Ok(origin) => print!("{origin}"),
        Err(error) => print!("{error}"),
    }
    Ok(())
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from: {text}");
    }
}
