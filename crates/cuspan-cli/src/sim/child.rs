//! Running the command so that signals reach it, while this process lives on to print the summary.

use std::ffi::c_int;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};
use std::{mem, ptr};

use anyhow::{Context, Result};
use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::output;

/// The signals that ask a program to stop.
const STOPPING: [c_int; 4] = [SIGINT, SIGQUIT, SIGTERM, SIGHUP];

/// Runs the command to its end, and forwards the signals that ask this process to stop.
pub fn run(command: &mut Command) -> Result<ExitStatus> {
    // A handler would keep the command from inheriting that a signal is ignored, as under `nohup`.
    let caught = STOPPING.into_iter().filter(|signal| !is_ignored(*signal));
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(caught.chain([SIGCHLD]))
        .context("cannot catch signals")?;

    let spawned = command.spawn();
    let mut child =
        spawned.with_context(|| format!("cannot run {}", command.get_program().display()))?;
    loop {
        if let Some(status) = child.try_wait().context("cannot wait for the command")? {
            return Ok(status);
        }
        for signal in signals.wait() {
            if signal.si_signo != SIGCHLD && !is_from_keyboard(&signal) {
                // SAFETY: `kill` takes no pointer. The id is still the child's, which has not been waited for.
                unsafe { libc::kill(child.id().cast_signed(), signal.si_signo) };
            }
        }
    }
}

/// Returns the command's exit code, or what a shell gives for the signal that ended the command.
///
/// After an interrupt this process ends by that signal too, because only that stops a shell's loop.
pub fn pass_on(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    if signal == SIGINT {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    output::remark(&format!("the command was ended by {status}"));
    ExitCode::from(128 + signal as u8)
}

/// The terminal sends Ctrl-C and Ctrl-\ to the command as well, which must not get them twice.
fn is_from_keyboard(signal: &libc::siginfo_t) -> bool {
    signal.si_code == libc::SI_KERNEL && matches!(signal.si_signo, SIGINT | SIGQUIT)
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with a null new action the call only fills in the old one.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
