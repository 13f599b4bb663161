//! cuspan-blas's tests: one suite, for a real GPU and for the simulator.

#[macro_use]
extern crate cuspan_testkit;

#[cfg(feature = "fp8")]
mod fp8;
mod job;
mod ordering;
mod products;
mod refusals;

use cuspan_testkit::harness;

fn main() {
    harness::main();
}
