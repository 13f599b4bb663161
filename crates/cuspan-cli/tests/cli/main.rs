//! The tests of the `cuspan` command: one suite, for a real GPU and for the simulator.

#[macro_use]
#[path = "../../../cuspan-sim/tests/harness/mod.rs"]
mod harness;

mod bandwidth;
mod doctor;
mod gate;
mod info;
mod run;
mod usage;

fn main() {
    harness::main();
}
