//! The real compilers that `nvrtc()` tests run on.

use std::env;
use std::path::{Path, PathBuf};

use super::{Verdict, switched_on};

const REQUIRE: &str = "CUSPAN_TEST_REQUIRE_NVRTC";

/// One run of an `nvrtc()` test.
#[derive(Clone, Default)]
pub(super) struct Compiler {
    /// What follows the test's name.
    pub(super) suffix: String,
    /// The variables that choose its libraries.
    pub(super) libraries: Vec<(&'static str, PathBuf)>,
}

/// NVRTC 12 and 13 from NVIDIA's wheels or, without those, whichever one cuspan finds by itself.
pub(super) fn all() -> Vec<Compiler> {
    let wheels = wheels();
    let mut compilers = vec![
        from_wheels(12, &wheels.join("cu12/nvidia"), "cuda_nvrtc", "nvjitlink"),
        from_wheels(13, &wheels.join("cu13/nvidia"), "cu13", "cu13"),
    ];
    let present = |compiler: &Compiler| compiler.libraries.iter().all(|(_, file)| file.exists());
    if !switched_on(REQUIRE) && !compilers.iter().any(present) {
        compilers = vec![Compiler::default()];
    }
    compilers
}

/// What becomes of a test whose NVRTC cannot be loaded.
pub(super) fn missing(error: &cuspan_sys::LoadError) -> Verdict {
    if switched_on(REQUIRE) {
        Verdict::Failed(format!("{REQUIRE} is set, but: {error}"))
    } else {
        Verdict::Skipped("needs NVRTC, which `cargo xtask test` installs".into())
    }
}

fn wheels() -> PathBuf {
    env::var_os("CUSPAN_TEST_WHEELS")
        .map(PathBuf::from)
        .unwrap_or_else(|| {
            // Cargo puts test binaries in TARGET/PROFILE/deps.
            let binary = env::current_exe().unwrap_or_default();
            binary.ancestors().nth(3).unwrap_or(&binary).join("wheels")
        })
}

fn from_wheels(major: u32, nvidia: &Path, nvrtc: &str, nvjitlink: &str) -> Compiler {
    let libraries = vec![
        (
            "CUSPAN_LIBNVRTC",
            nvidia.join(format!("{nvrtc}/lib/libnvrtc.so.{major}")),
        ),
        (
            "CUSPAN_LIBNVJITLINK",
            nvidia.join(format!("{nvjitlink}/lib/libnvJitLink.so.{major}")),
        ),
    ];
    Compiler {
        suffix: format!("::nvrtc{major}"),
        libraries,
    }
}
