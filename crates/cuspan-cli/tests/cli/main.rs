//! The tests of the `cuspan` command: one suite, for a real GPU and for the simulator.

#[macro_use]
extern crate cuspan_testkit;

mod bandwidth;
mod doctor;
mod gate;
mod hardware;
mod info;
mod run;
#[cfg(target_os = "linux")]
mod sim;
mod usage;

use cuspan_testkit::harness;

fn main() {
    harness::main();
}
