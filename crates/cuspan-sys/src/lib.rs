//! Raw bindings to the CUDA driver, NVRTC, nvJitLink, NCCL and cuBLASLt, loaded at run time.
//!
//! Use this crate for a call that `cuspan-core` does not wrap. Building it needs no toolkit, and one binary
//! serves drivers 12.0 to 13.x.
//!
//! Each library is a module with its types and a table of functions. Asking the table for a function gives
//! a pointer to call, or an error that says which version has it:
//!
//! ```
//! use cuspan_sys::driver::{CUresult, Driver};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! match Driver::load() {
//!     Ok(cuda) => {
//!         let mut version = 0;
//!         // SAFETY: `version` is a valid place for the answer.
//!         let code = unsafe { cuda.cuDriverGetVersion_v2020()?(&mut version) };
//!         assert_eq!(code, CUresult::CUDA_SUCCESS);
//!     }
//!     Err(error) => println!("{error}"),
//! }
//! # Ok(())
//! # }
//! ```
//!
//! # What stays the same
//!
//! Function names and signatures, and the values of enums, never change. Structs follow NVIDIA's headers, which carve new
//! fields out of reserved ones, so build them from `Default` and leave their reserved fields and padding alone. Constants
//! that name a version or count something, such as `CUDA_VERSION`, follow the headers too.
//!
//! # Where libraries are found
//!
//! In this order: the file named by `CUSPAN_LIBCUDA`, `CUSPAN_LIBNVRTC`, `CUSPAN_LIBNVJITLINK`,
//! `CUSPAN_LIBNCCL` or `CUSPAN_LIBCUBLASLT` (and then nowhere else); a copy that the process has loaded already; the system loader;
//! `CUDA_HOME` and `CUDA_PATH`; the active conda environment; NVIDIA's wheels in the active Python
//! environment; the usual toolkit folders. The Windows and WSL names are included, and untested.
//! A build script never gets the simulator as its NVRTC: the search goes on past it.
//! A resolver installed for the driver that has NCCL's functions serves them too, unless NCCL has a resolver or a file of its own.

#[macro_use]
mod table;

pub mod cublaslt;
pub mod declare;
pub mod driver;
mod error;
mod file;
pub mod nccl;
pub mod nvjitlink;
pub mod nvrtc;
mod offer;
mod search;

pub use error::{AlreadyLoaded, LoadError, MissingFunction};
pub use table::Origin;
