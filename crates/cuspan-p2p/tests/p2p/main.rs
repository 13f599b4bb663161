//! cuspan-p2p's tests: one suite, for a real GPU and for the simulator.

#[macro_use]
extern crate cuspan_testkit;

mod copy;
mod failures;
mod fixture;
mod link;
mod machines;
#[cfg(feature = "nccl")]
mod nccl;
mod random;
mod sample;
mod team;

use cuspan_testkit::harness;

fn main() {
    harness::main();
}
