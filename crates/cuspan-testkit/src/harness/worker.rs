//! A process that runs tests: a worker of the supervisor, or a child that a test started in a role.

use std::fmt::Write;
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;
use std::{env, fs, io, process, thread};

use cuspan_sys::nvrtc::Nvrtc;

use super::{Skip, Test, Verdict, children, compilers};

/// Marks a process that runs tests, and names its driver: `gpu`, `sim` or `none`.
pub(super) const DRIVER: &str = "CUSPAN_TEST_DRIVER";
pub(super) const TIMEOUT: &str = "CUSPAN_TEST_TIMEOUT";
/// The folder where each process of a test leaves its findings.
pub(super) const REPORTS: &str = "CUSPAN_TEST_REPORTS";
/// Starts a verdict in a worker's output.
pub(super) const MARK: &str = "\u{1}verdict: ";

/// The name of the test that is running, or nothing between tests.
static CURRENT: Mutex<&str> = Mutex::new("");

/// Whether the test runs on the simulator.
pub fn simulated() -> bool {
    env::var(DRIVER).is_ok_and(|driver| driver == "sim")
}

pub(super) fn current() -> &'static str {
    *CURRENT.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn main() {
    if simulated() {
        cuspan_sim::install().expect("nothing has used the driver yet");
    }
    match env::var(children::TEST) {
        Ok(test) => play_role(&test),
        Err(_) => serve(),
    }
}

/// Runs the tests that the supervisor names, one on each line of the input.
fn serve() {
    let (sender, names) = mpsc::channel();
    thread::spawn(move || {
        let _ = io::stdin()
            .lines()
            .map_while(Result::ok)
            .try_for_each(|name| sender.send(name));
        // The input ends in the middle of a test only if the supervisor has died.
        if !current().is_empty() {
            process::abort();
        }
    });
    for name in names {
        let (word, why) = match run(&name) {
            Verdict::Passed => ("passed", String::new()),
            Verdict::Skipped(why) => ("skipped", why.replace('\n', " ")),
            Verdict::Failed(why) => {
                eprintln!("{why}");
                ("failed", why.lines().next().unwrap_or_default().to_owned())
            }
        };
        println!("{MARK}{word} {why}");
    }
}

fn play_role(test: &str) {
    // Nobody else ends a child whose parent was ended for hanging.
    if let Some(seconds) = env::var(TIMEOUT)
        .ok()
        .and_then(|seconds| seconds.parse().ok())
    {
        thread::spawn(move || {
            thread::sleep(Duration::from_secs(seconds));
            process::abort();
        });
    }
    if let Verdict::Skipped(why) | Verdict::Failed(why) = run(test) {
        eprintln!(
            "in the role {:?}: {why}",
            children::role().unwrap_or_default()
        );
        process::exit(1);
    }
}

fn run(name: &str) -> Verdict {
    let Some(test) = inventory::iter::<Test>
        .into_iter()
        .find(|test| test.name() == name)
    else {
        return Verdict::Failed(format!("there is no test named {name}"));
    };
    // A role may be about how NVRTC is found, so only the test's first process loads it early.
    if (test.needs)().nvrtc
        && children::role().is_none()
        && let Err(error) = Nvrtc::load()
    {
        return compilers::missing(&error);
    }
    *CURRENT.lock().unwrap_or_else(PoisonError::into_inner) = test.name();
    // A new thread has no current context and no settings left by the test before.
    let thread = thread::Builder::new()
        .name(name.to_owned())
        .stack_size(8 << 20)
        .spawn(test.run);
    let outcome = thread.expect("a thread can be started").join();
    *CURRENT.lock().unwrap_or_else(PoisonError::into_inner) = "";
    if simulated() {
        keep_untaken_findings();
    }
    match outcome {
        Ok(Ok(())) => Verdict::Passed,
        Ok(Err(error)) => match error.downcast::<Skip>() {
            Ok(skip) => Verdict::Skipped(skip.0),
            Err(error) => Verdict::Failed(error.to_string()),
        },
        Err(_) => Verdict::Failed("the test panicked".into()),
    }
}

/// A finding that the test took was expected. Leaves the others in the report, where leaks follow at exit.
fn keep_untaken_findings() {
    let mut text = String::new();
    for finding in cuspan_sim::take_all_findings() {
        let _ = writeln!(text, "{finding}");
    }
    if let Some(report) = env::var_os("CUSPAN_SIM_REPORT") {
        fs::write(report, text).expect("the report can be written");
    }
}
