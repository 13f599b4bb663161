//! How libraries are found and their functions resolved, tested on mock libraries.

#[macro_use]
#[path = "../../../cuspan-sim/tests/harness/mod.rs"]
mod harness;

#[cfg(target_os = "linux")]
mod driver;
#[cfg(target_os = "linux")]
mod mock;
#[cfg(target_os = "linux")]
mod search;
#[cfg(target_os = "linux")]
mod tools;

fn main() {
    harness::main()
}
