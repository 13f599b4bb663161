//! cuspan-p2p's tests: one suite, for a real GPU and for the simulator.

#[macro_use]
#[path = "../../../cuspan-sim/tests/harness/mod.rs"]
mod harness;

mod copy;
mod failures;
mod fixture;
mod link;
mod machines;
#[cfg(feature = "nccl")]
mod nccl;
mod random;
mod sample;

fn main() {
    harness::main();
}
