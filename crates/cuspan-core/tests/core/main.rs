//! cuspan-core's tests: one suite, for a real GPU and for the simulator.

#[macro_use]
#[path = "../../../cuspan-sim/tests/harness/mod.rs"]
mod harness;

mod device;
mod fixture;
mod futures;
mod graph;
mod interop;
mod ipc;
mod launch;
mod memory;
mod order;
mod program;
mod robustness;
mod stream;
mod transfer;

fn main() {
    harness::main();
}
