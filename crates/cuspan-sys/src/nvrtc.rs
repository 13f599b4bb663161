//! NVRTC, the run-time compiler for CUDA C++. It needs no GPU.
//!
//! A copy of the driver's major version is preferred, since a driver cannot load code from a newer major.

use crate::file;
use crate::search::{Search, by_driver_major};
use crate::table::{Origin, Resolver, Table, resolve};

generated!("nvrtc");

/// NVRTC's functions.
#[derive(Debug)]
pub struct Nvrtc(Table);

const SEARCH: Search = Search {
    library: "NVRTC",
    variable: "CUSPAN_LIBNVRTC",
    names: || {
        if cfg!(windows) {
            by_driver_major(&["nvrtc64_120_0.dll"], &["nvrtc64_130_0.dll"])
        } else {
            by_driver_major(&["libnvrtc.so.12"], &["libnvrtc.so.13"])
        }
    },
    wheels: &["cu13", "cuda_nvrtc"],
    anchors: &[c"nvrtcVersion"],
    cure: "run `pip install nvidia-cuda-nvrtc` (`nvidia-cuda-nvrtc-cu12` for a 12.x driver), \
           install the CUDA toolkit, or set CUSPAN_LIBNVRTC to the library",
};

fn fill(origin: Origin, resolver: Resolver<'_>) -> Result<Table, String> {
    // NVRTC opens its built-ins by bare name, which fails in a folder that the loader does not search.
    if let Some(path) = origin.path() {
        file::load_neighbours(path, "nvrtc-builtins");
    }
    Ok(Table::fill(origin, NAMES, |name| resolve(resolver, name)))
}
