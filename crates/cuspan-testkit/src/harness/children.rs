//! Processes that a test starts. They get the test's kind of driver, and their findings fail it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::worker::{self, DRIVER, REPORTS};

pub(super) const TEST: &str = "CUSPAN_TEST_NAME";
const ROLE: &str = "CUSPAN_TEST_ROLE";

/// A command that runs this test's function again in a new process, where [`role`] gives `role`. Its exit
/// status says whether the function succeeded.
pub fn child(role: &str) -> Command {
    let mut command = command(&env::current_exe().expect("the test binary has a path"));
    command.env(TEST, worker::current()).env(ROLE, role);
    command
}

/// The role that this process was started in by [`child`].
pub fn role() -> Option<String> {
    env::var(ROLE).ok()
}

/// A command that runs a program of the package under test, such as `cuspan`, from cargo's target folder or
/// from the bundle.
pub fn program(name: &str) -> Command {
    let mut command = command(&built(&format!("{name}{}", env::consts::EXE_SUFFIX)));
    command.env_remove(DRIVER);
    if worker::simulated() {
        command.envs(
            ["CUSPAN_LIBCUDA", "CUSPAN_LIBNVRTC", "CUSPAN_LIBNCCL"]
                .map(|it| (it, simulator_library())),
        );
    }
    command
}

/// The simulator as a library file, for `CUSPAN_LIBCUDA`, `CUSPAN_LIBNVRTC` and `CUSPAN_LIBNCCL`.
pub fn simulator_library() -> PathBuf {
    built(&format!(
        "{}cuspan_sim{}",
        env::consts::DLL_PREFIX,
        env::consts::DLL_SUFFIX
    ))
}

fn built(file: &str) -> PathBuf {
    let binary = env::current_exe().expect("the test binary has a path");
    let found = binary
        .ancestors()
        .skip(1)
        .take(2)
        .map(|folder| folder.join(file))
        .find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{file} was not built beside {}", binary.display()))
}

fn command(program: &Path) -> Command {
    static STARTED: AtomicUsize = AtomicUsize::new(0);
    let mut command = Command::new(program);
    // The worker's own input carries the supervisor's orders.
    command.stdin(Stdio::null());
    if let Some(reports) = env::var_os(REPORTS) {
        let name = format!(
            "{}-{}",
            process::id(),
            STARTED.fetch_add(1, Ordering::Relaxed)
        );
        command.env("CUSPAN_SIM_REPORT", Path::new(&reports).join(name));
    }
    command
}
