//! The simulator, used through cuspan-sys alone. Where a test runs on a GPU too, it shows that the two agree.

#[macro_use]
#[path = "../harness/mod.rs"]
mod harness;
#[macro_use]
mod cuda;

mod kernels;

fn main() {
    harness::main();
}
