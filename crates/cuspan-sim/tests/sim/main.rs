//! The simulator, used through cuspan-sys alone. Where a test runs on a GPU too, it shows that the two agree.

#[macro_use]
#[path = "../harness/mod.rs"]
mod harness;
#[macro_use]
mod cuda;

mod calls;
mod facts;
mod findings;
mod graphs;
mod kernels;
mod machines;
mod memory;
mod scale;
mod scheduling;

fn main() {
    harness::main();
}
