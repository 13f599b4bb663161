//! The harness of every integration test: one suite that runs on a real GPU and on the simulator.
//!
//! A test binary has `#[macro_use] extern crate cuspan_testkit;` and calls [`main`]. Test files
//! register plain functions with `tests!`, each with what it [needs](Needs).
//!
//! The first process only supervises. Tests run in worker processes, so a crash or a hang fails one test and
//! the others still run. On a GPU, tests share a worker, since a context costs about a second.
//!
//! | Variable | Meaning |
//! | --- | --- |
//! | `CUSPAN_TEST_TIMEOUT` | Seconds for one test. 60 on a GPU; 300 without one, or under compute-sanitizer |
//! | `CUSPAN_TEST_SIM=1` | Run the `sim(..)` tests on a machine that has a GPU too |
//! | `CUSPAN_TEST_SANITIZER=1` | The run is under compute-sanitizer: only GPU tests that cause no fault |
//! | `CUSPAN_TEST_WHEELS` | The folder with NVIDIA's wheels. By default `wheels` in cargo's target folder |
//! | `CUSPAN_TEST_REQUIRE_NVRTC=1` | A missing NVRTC 12 or 13 fails a test, instead of skipping it |

mod children;
mod compilers;
mod needs;
mod process;
mod supervisor;
mod worker;

use std::error::Error;
use std::{env, fmt};

pub use children::{child, program, role, simulator_library};
pub use inventory::submit;
pub use needs::{Needs, anywhere, gpu, host, sim};
pub use worker::simulated;

/// What a test returns.
pub type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

/// Registers test functions, each with what it needs: `tests! { copies_arrive: anywhere(), }`.
#[macro_export]
macro_rules! tests {
    ($($(#[$attribute:meta])* $name:ident: $needs:expr),* $(,)?) => {$(
        $(#[$attribute])*
        $crate::harness::submit! {
            $crate::harness::Test {
                path: concat!(module_path!(), "::", stringify!($name)),
                needs: || $needs,
                run: $name,
            }
        }
    )*};
}

/// One entry of `tests!`.
pub struct Test {
    /// The function's path.
    pub path: &'static str,
    /// Where and how it runs.
    pub needs: fn() -> Needs,
    /// The function.
    pub run: fn() -> Outcome,
}

inventory::collect!(Test);

impl Test {
    /// The function's path without the name of the binary.
    fn name(&self) -> &'static str {
        self.path
            .split_once("::")
            .map_or(self.path, |(_, name)| name)
    }
}

/// The `main` of a test binary.
pub fn main() {
    match env::var(worker::DRIVER) {
        Ok(_) => worker::main(),
        Err(_) => supervisor::main(),
    }
}

/// The error that reports a test as skipped: `return Err(skip("needs two GPUs"))`.
pub fn skip(why: impl fmt::Display) -> Box<dyn Error + Send + Sync> {
    Box::new(Skip(why.to_string()))
}

/// Whether the run is under compute-sanitizer.
pub fn sanitized() -> bool {
    switched_on("CUSPAN_TEST_SANITIZER")
}

/// Skips a test that holds a stream back, where the sanitizer would make the other streams wait too.
pub fn needs_independent_streams() -> Outcome {
    if sanitized() {
        Err(skip(
            "compute-sanitizer makes other streams wait for one that is held back",
        ))
    } else {
        Ok(())
    }
}

#[derive(Debug)]
struct Skip(String);

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "skipped: {}", self.0)
    }
}

impl Error for Skip {}

/// How a test ended.
enum Verdict {
    Passed,
    Skipped(String),
    Failed(String),
}

/// Whether a variable is set to anything but nothing or `0`.
fn switched_on(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty() && value != "0")
}
