//! cuspan-core's tests: one suite, for a real GPU and for the simulator.

#[macro_use]
extern crate cuspan_testkit;

#[cfg(feature = "macros")]
mod declared;
mod device;
mod fixture;
mod futures;
mod graph;
mod graphed;
mod interop;
mod ipc;
mod launch;
mod memory;
mod order;
mod program;
mod robustness;
mod stream;
mod tensor_map;
mod texture;
mod transfer;

use cuspan_testkit::harness;

fn main() {
    harness::main();
}
