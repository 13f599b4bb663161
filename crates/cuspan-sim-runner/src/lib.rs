//! Puts a command on cuspan's simulator, and sums up the findings of all its processes.
//!
//! `cuspan sim` and cuspan's own scripts share this crate. It does not depend on the simulator, so a script that uses it builds
//! quickly. It has no stable API.

mod environment;
mod repeats;
mod report;
mod summary;

use std::ffi::OsString;
use std::{env, io};

pub use environment::{MACHINE_VARIABLE, announcement, attach, chosen_machine};
pub use repeats::{THREADS_MARK, pattern};
pub use report::{REPORT_VARIABLE, Report};
pub use summary::Summary;

/// What to do on a machine that lacks the simulator's compiler.
pub const INSTALL_COMPILER: &str =
    "install it with `apt install g++` (Debian, Ubuntu) or `dnf install gcc-c++` (Fedora, RHEL)";

/// The value of an environment variable. An empty one counts as unset.
pub fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Adds to an error what could not be done.
fn cannot(action: String, error: impl std::error::Error) -> io::Error {
    io::Error::other(format!("cannot {action}: {error}"))
}
