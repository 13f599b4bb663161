//! A simulated multi-GPU CUDA driver that finds races, for tests on machines without GPUs.
//!
//! It serves the driver API, NVRTC, cuBLASLt's products and NCCL for the ranks of one process, and runs kernels by compiling
//! their CUDA C++ source with `g++`. Work is deferred until something needs it, so a missing wait gives a wrong value. A
//! happens-before checker reports every such fault as a [`Finding`], whichever side ran first.
//!
//! Any unchanged program uses it through the shared library, under the names of NVIDIA's. For one on cuspan, `CUSPAN_LIBCUDA`,
//! `CUSPAN_LIBNVRTC`, `CUSPAN_LIBCUBLASLT` and `CUSPAN_LIBNCCL` can all name it. A test can install it in its own process:
//!
//! ```
//! use cuspan_sys::driver::{CUresult, Driver};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! cuspan_sim::set_machine("pcie:4".parse()?);
//! cuspan_sim::install()?;
//!
//! let (cuda, mut count) = (Driver::load()?, 0);
//! // SAFETY: `count` is a valid place for the answer.
//! unsafe {
//!     assert_eq!(cuda.cuInit_v2000()?(0), CUresult::CUDA_SUCCESS);
//!     assert_eq!(cuda.cuDeviceGetCount_v2000()?(&mut count), CUresult::CUDA_SUCCESS);
//! }
//! assert_eq!(count, 4);
//! assert_eq!(cuspan_sim::take_findings(), []);
//! # Ok(())
//! # }
//! ```
//!
//! | Variable | Meaning |
//! | --- | --- |
//! | `CUSPAN_SIM_MACHINE` | The [`Machine`]; `nvlink:2` by default |
//! | `CUSPAN_SIM_SEED` | Seeds the order among streams |
//! | `CUSPAN_SIM_REPORT` | A file that findings are appended to, a line each |
//! | `CUSPAN_SIM_BACKTRACE` | With `1`, a finding shows where the program queued each operation |
//! | `CUSPAN_SIM_ALLOW` | What is no finding in which kernel, as in `races:scatter,uninitialised:pad,barriers:odd` |
//! | `CUSPAN_SIM_PATIENCE` | For how many seconds a rank waits for another's call while the other threads are idle; 5 by default |
//! | `CUSPAN_SIM_CACHE_DIR` | The folder for compiled kernels; `cuspan-sim` in the user's cache by default |
//!
//! It runs on Linux, on x86-64 and (untested) aarch64. Elsewhere the crate is empty.

#![cfg(target_os = "linux")]

use std::ffi::{CStr, c_void};
use std::path::PathBuf;

use cuspan_sys::AlreadyLoaded;
use cuspan_sys::cublaslt::CublasLt;
use cuspan_sys::driver::Driver;
use cuspan_sys::nvrtc::Nvrtc;

mod api;
mod checker;
mod code;
mod compiler;
mod cublas;
mod driver;
mod engine;
mod finding;
mod kernel;
mod machine;
mod memory;
mod nccl;

pub use driver::leaks::LiveHandles;
pub use finding::{Finding, FindingKind};
pub use machine::{Machine, MachineError, set_machine};
pub use memory::traffic::{PinnedTraffic, pinned_traffic};

/// Makes the simulator this process's driver, NVRTC, cuBLASLt and NCCL.
///
/// An NCCL of the program's own choice comes first: a resolver that it installs, before this call or after it, or another file than
/// the driver's in `CUSPAN_LIBNCCL`.
///
/// # Errors
/// If the process has looked for one of the first three already, or has called this before.
pub fn install() -> Result<(), AlreadyLoaded> {
    finding::become_owner();
    // SAFETY: `resolve` gives static functions that match their names.
    unsafe {
        Driver::install(resolve)
            .and_then(|()| Nvrtc::install(resolve))
            .and_then(|()| CublasLt::install(resolve))
    }
}

/// The address of a function that a driver, NVRTC, cuBLASLt or NCCL exports, or null: for a resolver that wraps the simulator, or
/// installs only some of them.
pub fn resolve(name: &CStr) -> *const c_void {
    api::resolve(name)
}

/// The calling test's findings since its last call, up to 200. An access is checked when it runs, so wait for the work first.
///
/// A test is a thread, other than the main one, that has called [`set_machine`], [`install`] or this function. Its findings are
/// those of the work that is queued:
/// - by that thread;
/// - by the threads that it spawns from then on, unless they are given names;
/// - by any thread that belongs to no test, on a stream that one of the above has created.
///
/// Findings that belong to no test are returned too, up to 200 more, so that none is lost.
///
/// To trace a test's threads, the simulator puts a number at the end of the system's name for the thread, which debuggers show.
pub fn take_findings() -> Vec<Finding> {
    finding::take_own()
}

/// The findings of the whole process that have not been taken, whichever test they belong to. This is for a test harness.
pub fn take_all_findings() -> Vec<Finding> {
    finding::take_all()
}

/// How often the process has called a driver function, named without its version: `"cuEventRecord"`.
///
/// # Panics
/// If the driver API has no such function, so that a misspelt name cannot pass for one that was never called.
pub fn call_count(name: &str) -> u64 {
    api::call_count(name)
}

/// How many driver calls the process has made, apart from those that [`fail_call`] spares.
pub fn total_calls() -> u64 {
    api::total_calls()
}

/// Makes the `n`-th driver call from now fail, once. 0 disarms it.
///
/// An allocation fails with `OUT_OF_MEMORY` and any other call with `UNKNOWN`. The call has no effect, unless
/// it releases a handle, ends a capture, or sets or pops the current context. `cuGetErrorName`,
/// `cuGetErrorString` and `cuGetProcAddress` are spared, and so is `cuDriverGetVersion` before `cuInit`.
///
/// NCCL's functions that take or make a communicator, an id or memory count as driver calls, and so does the end of a group. They
/// fail with `ncclUnhandledCudaError`.
pub fn fail_call(n: u64) {
    api::fail_call(n);
}

/// Whether the calling thread is inside the simulator. It does not allocate, so a counting allocator can ask.
pub fn in_driver_call() -> bool {
    driver::Scope::is_entered() && !engine::in_callback()
}

/// Counts what is alive now.
pub fn live_handles() -> LiveHandles {
    let _scope = driver::Scope::enter();
    driver::lock()
        .map(|sim| sim.live_handles())
        .unwrap_or_default()
}

/// Where the simulator keeps compiled kernels, and `cuspan sim` keeps the simulator.
#[doc(hidden)]
pub fn cache_folder() -> Option<PathBuf> {
    match cuspan_sim_runner::variable("CUSPAN_SIM_CACHE_DIR") {
        Some(folder) => Some(folder.into()),
        None => Some(dirs::cache_dir()?.join("cuspan-sim")),
    }
}
