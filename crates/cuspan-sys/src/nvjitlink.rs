//! nvJitLink, the run-time linker for device code. It needs no GPU.

use crate::search::{Search, by_driver_major};
use crate::table::{Origin, Resolver, Table, resolve};

generated!("nvjitlink");

/// nvJitLink's functions.
#[derive(Debug)]
pub struct NvJitLink(Table);

const SEARCH: Search = Search {
    library: "nvJitLink",
    variable: "CUSPAN_LIBNVJITLINK",
    names: || {
        if cfg!(windows) {
            by_driver_major(&["nvJitLink_120_0.dll"], &["nvJitLink_130_0.dll"])
        } else {
            by_driver_major(&["libnvJitLink.so.12"], &["libnvJitLink.so.13"])
        }
    },
    wheels: &["cu13", "nvjitlink"],
    anchors: &[c"nvJitLinkCreate", c"__nvJitLinkCreate_12_0"],
    cure: "run `pip install nvidia-nvjitlink` (`nvidia-nvjitlink-cu12` for a 12.x driver), \
           install the CUDA toolkit, or set CUSPAN_LIBNVJITLINK to the library",
};

fn fill(origin: Origin, resolver: Resolver<'_>) -> Result<Table, String> {
    // Early 12.x exports only names that carry the version.
    let find = |name: &str| {
        [name.to_owned(), format!("__{name}_12_0")]
            .iter()
            .map(|name| resolve(resolver, name))
            .find(|address| !address.is_null())
    };
    Ok(Table::fill(origin, NAMES, |name| {
        find(name).unwrap_or(std::ptr::null())
    }))
}
