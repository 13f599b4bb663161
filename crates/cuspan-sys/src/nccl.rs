//! NCCL, NVIDIA's library of collective operations.

use crate::search::Search;
use crate::table::{Origin, Resolver, Table, resolve};

generated!("nccl", crate::driver::CUstream_st);

/// NCCL's functions.
#[derive(Debug)]
pub struct Nccl(Table);

const SEARCH: Search = Search {
    library: "NCCL",
    variable: "CUSPAN_LIBNCCL",
    names: || {
        vec![if cfg!(windows) {
            &["nccl.dll"]
        } else {
            &["libnccl.so.2"]
        }]
    },
    wheels: &["nccl"],
    anchors: &[c"ncclGetVersion"],
    cure: "run `pip install nvidia-nccl-cu13` (`nvidia-nccl-cu12` for a 12.x driver), \
           install NVIDIA's `libnccl2` package, or set CUSPAN_LIBNCCL to the library",
};

fn fill(origin: Origin, resolver: Resolver<'_>) -> Result<Table, String> {
    Ok(Table::fill(origin, NAMES, |name| resolve(resolver, name)))
}
