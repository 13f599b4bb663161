//! The simulator, used through cuspan-sys alone. Where a test runs on a GPU too, it shows that the two agree.

#[macro_use]
extern crate cuspan_testkit;

#[macro_use]
mod cuda;

mod calls;
mod exports;
mod facts;
mod findings;
mod graphs;
mod kernels;
mod machines;
mod memory;
mod nccl;
mod scale;
mod scheduling;
mod virtual_memory;

use cuspan_testkit::harness;

fn main() {
    harness::main();
}
