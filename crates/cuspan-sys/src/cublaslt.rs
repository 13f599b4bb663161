//! cuBLASLt, NVIDIA's library of matrix products.

use crate::search::{Search, by_driver_major};
use crate::table::{Origin, Resolver, Table, resolve};

generated!("cublaslt", crate::driver::CUstream_st);

/// cuBLASLt's functions.
#[derive(Debug)]
pub struct CublasLt(Table);

const SEARCH: Search = Search {
    library: "cuBLASLt",
    variable: "CUSPAN_LIBCUBLASLT",
    names: || {
        if cfg!(windows) {
            by_driver_major(&["cublasLt64_12.dll"], &["cublasLt64_13.dll"])
        } else {
            by_driver_major(&["libcublasLt.so.12"], &["libcublasLt.so.13"])
        }
    },
    wheels: &["cu13", "cublas"],
    anchors: &[c"cublasLtMatmul"],
    cure: "run `pip install nvidia-cublas` (`nvidia-cublas-cu12` for a 12.x driver), \
           install the CUDA toolkit, or set CUSPAN_LIBCUBLASLT to the library",
};

fn fill(origin: Origin, resolver: Resolver<'_>) -> Result<Table, String> {
    Ok(Table::fill(origin, NAMES, |name| resolve(resolver, name)))
}
