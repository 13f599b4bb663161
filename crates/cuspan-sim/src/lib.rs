//! A simulated multi-GPU CUDA driver that finds races, for tests on machines without GPUs.
#![allow(dead_code)]

use std::ffi::{CStr, c_void};

mod finding;
mod machine;

pub use finding::{Finding, FindingKind};
pub use machine::{Machine, MachineError, set_machine};

/// The address of a function that a driver or NVRTC exports, or null.
pub fn resolve(_name: &CStr) -> *const c_void {
    std::ptr::null()
}

/// The findings since the last call.
pub fn take_findings() -> Vec<Finding> {
    finding::take()
}

/// How often the process has called a driver function, named without its version.
pub fn call_count(_name: &str) -> u64 {
    0
}

/// How many driver calls the process has made.
pub fn total_calls() -> u64 {
    0
}

/// Makes the `n`-th driver call from now fail, once. 0 disarms.
pub fn fail_call(_n: u64) {}

/// Whether the calling thread is inside the simulator.
pub fn in_driver_call() -> bool {
    false
}

/// Counts what is alive now.
pub fn live_handles() -> LiveHandles {
    LiveHandles::default()
}

/// How many handles of each kind are alive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LiveHandles {
    /// Contexts made by `cuCtxCreate`.
    pub contexts: usize,
    /// Created streams.
    pub streams: usize,
    /// Events.
    pub events: usize,
    /// Allocations of device memory: plain, pooled or managed.
    pub allocations: usize,
    /// Allocations of pinned host memory, and registered ranges.
    pub pinned: usize,
    /// Created memory pools.
    pub pools: usize,
    /// Modules.
    pub modules: usize,
    /// Graphs, instantiated or not.
    pub graphs: usize,
}
