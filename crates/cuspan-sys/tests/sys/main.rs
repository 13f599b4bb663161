//! How libraries are found and their functions resolved, tested on mock libraries.

#[macro_use]
extern crate cuspan_testkit;

#[cfg(target_os = "linux")]
mod driver;
#[cfg(target_os = "linux")]
mod mock;
#[cfg(target_os = "linux")]
mod old_driver;
mod search;
#[cfg(target_os = "linux")]
mod tools;

use cuspan_testkit::harness;

fn main() {
    harness::main()
}
