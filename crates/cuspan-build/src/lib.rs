//! Compiles a package's declared kernels (`#[cuspan_core::kernels]`) in its build script, so that the program needs only
//! the driver, and mistakes in the CUDA source show in `cargo build`.
//!
//! ```no_run
//! // build.rs
//! fn main() -> cuspan_build::Result<()> {
//!     cuspan_build::Shipment::new(["sm_80", "sm_86", "sm_90", "sm_120"]).compile()
//! }
//! ```
//!
//! The declarations and the calls stay as they are. This needs NVRTC on the machine that builds, and no GPU or driver.

mod images;
mod search;

use std::env;
use std::path::{Path, PathBuf};

use cuspan_core::{Arch, ErrorKind, interop};
pub use cuspan_core::{Error, Result};
use cuspan_declare::SHIPPED_VARIABLE;

/// The variables that decide whether anything is compiled, and by which NVRTC.
const VARIABLES: [&str; 4] = ["DOCS_RS", "CUSPAN_LIBNVRTC", "CUDA_HOME", "CUDA_PATH"];

/// What to build into the program.
#[derive(Clone, Debug)]
#[must_use = "it does nothing until `compile` is called"]
pub struct Shipment {
    archs: Vec<String>,
    folders: Vec<PathBuf>,
    has_source: bool,
}

impl Shipment {
    /// Machine code for each of these architectures, such as `sm_86` or `sm_90a`, and PTX for later GPUs and for gaps in the list.
    ///
    /// Machine code also runs on the later GPUs of its major version, so `sm_80` serves `sm_86` and `sm_89`. An architecture
    /// with a suffix gets no PTX.
    pub fn new(archs: impl IntoIterator<Item: ToString>) -> Self {
        Self {
            archs: archs.into_iter().map(|arch| arch.to_string()).collect(),
            folders: vec!["src".into()],
            has_source: true,
        }
    }

    /// Also compiles the declarations in another folder of the package than `src`, such as `examples`.
    pub fn folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folders.push(folder.into());
        self
    }

    /// Sets whether the program has the CUDA source too, which it does by default. It compiles that if no image fits the GPU, and
    /// the simulator needs it.
    pub fn source(mut self, has_source: bool) -> Self {
        self.has_source = has_source;
        self
    }

    /// Compiles every declaration for every architecture, in parallel and through cuspan's disk cache. On docs.rs it does nothing.
    ///
    /// # Errors
    /// - [`ErrorKind::Compile`] with the compiler's log, also if a declaration does not match its source.
    /// - [`ErrorKind::MissingLibrary`], with how to install it, if there is no NVRTC. The simulator's does not count.
    /// - [`ErrorKind::InvalidInput`] outside a build script, for a name that is no architecture, if there is no declaration, or
    ///   if a constant that is given at load lacks `#[values(…)]`.
    /// - [`ErrorKind::Io`] if a folder cannot be read, or the result cannot be written.
    pub fn compile(&self) -> Result<()> {
        for variable in VARIABLES {
            println!("cargo::rerun-if-env-changed={variable}");
        }
        if env::var_os("DOCS_RS").is_some() {
            return Ok(());
        }
        let archs = self.parse_archs()?;
        let root = cargo_folder("CARGO_MANIFEST_DIR")?;
        let output = cargo_folder("OUT_DIR")?.join("cuspan-kernels");
        let found = search::declarations(&root, &self.folders)?;
        images::write_all(&found, &archs, self.has_source, &output)?;
        println!("cargo::rustc-env={SHIPPED_VARIABLE}={}", output.display());
        Ok(())
    }

    /// Oldest first.
    fn parse_archs(&self) -> Result<Vec<Arch>> {
        let mut archs: Vec<Arch> = Vec::new();
        for name in &self.archs {
            archs.push(name.parse()?);
        }
        if archs.is_empty() {
            return Err(invalid("cannot ship kernels for no architecture"));
        }
        archs.sort();
        archs.dedup();
        Ok(archs)
    }
}

fn cargo_folder(variable: &str) -> Result<PathBuf> {
    let folder = env::var_os(variable).map(PathBuf::from);
    folder.ok_or_else(|| {
        invalid(format!(
            "cannot ship kernels outside a build script: {variable} is not set"
        ))
    })
}

fn invalid(message: impl Into<String>) -> Error {
    interop::error(ErrorKind::InvalidInput, message)
}

fn io_error(action: &str, path: &Path, cause: impl std::fmt::Display) -> Error {
    interop::error(
        ErrorKind::Io,
        format!("cannot {action} {}: {cause}", path.display()),
    )
}
