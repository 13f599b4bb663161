//! cudarc's libraries on cuspan's buffers, and cuspan's transfers on cudarc's slices.
//!
//! A [`Bridge`] lends buffers to cudarc's wrappers of cuBLAS, cuDNN, cuFFT and cuRAND. The other way round, [`borrow`] and [`borrow_mut`]
//! see a cudarc slice as a view, so a program that is written on cudarc or candle gets cuspan's transfers in a line each:
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! # std::fs::write("weights.bin", 2.0f32.to_ne_bytes().repeat(1024))?;
//! use cuspan_core::FileLoad;
//! use cuspan_cudarc::{borrow, borrow_mut};
//!
//! let theirs = cudarc::driver::CudaContext::new(0)?.per_thread_stream();
//! let ours = cuspan_core::Device::new(0)?.create_stream()?;
//!
//! let mut slice = cuspan_cudarc::upload(&ours, &theirs, &[1.0f32; 1024])?;
//! borrow_mut(&ours, &mut slice, |view| {
//!     let mut load = FileLoad::new();
//!     load.add(view, "weights.bin", 0);
//!     load.run()
//! })?;
//! let numbers: Vec<f32> = borrow(&ours, &slice, |view| ours.download(&view))?;
//! # assert_eq!(numbers, [2.0; 1024]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Neither way makes the host wait. cudarc loads the driver by name, so `cuspan_sim::install` does not serve it; the simulator's
//! shared library does.

mod borrow;
mod bridge;
mod lent;

pub use borrow::{Slice, SliceMut, borrow, borrow_mut, upload};
pub use bridge::Bridge;
pub use lent::{Lend, Lent, LentMut};

use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;
use cuspan_core::interop::sys::driver;
use cuspan_core::{Result, interop};

/// Turns cudarc's error into cuspan's. `action` reads on from "cannot".
fn check<T>(result: Result<T, DriverError>, action: &str) -> Result<T> {
    result.map_err(|DriverError(code): DriverError| {
        let code: CUresult = if code == CUresult::CUDA_SUCCESS {
            CUresult::CUDA_ERROR_UNKNOWN
        } else {
            code
        };
        interop::check(driver::CUresult(code as u32), "cudarc", || action)
            .expect_err("the code is a failure")
    })
}
