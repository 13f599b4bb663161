//! `cuspan sim`.

use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::harness::{Needs, Outcome, host};
use crate::run::{Expect, assert_says, cuspan, list};

tests! {
    a_program_runs_on_the_machine_that_is_named: compiler(),
    a_machine_without_gpus_is_still_known_to_be_simulated: compiler(),
    the_exit_code_is_the_commands_unless_only_a_finding_fails_it: compiler(),
    a_report_of_the_users_own_is_kept_and_only_its_new_lines_count: compiler(),
    a_missing_compiler_is_an_error_that_says_what_to_install: host(),
    bad_input_is_an_error_before_anything_runs: compiler(),
    the_library_keeps_its_path_and_is_mended_if_damaged: compiler(),
    a_cache_that_others_can_write_is_passed_over: compiler(),
    a_signal_reaches_the_command_and_the_summary_still_comes: compiler(),
}

/// Stands for a process in which the simulator finds something.
const FIND: &str = r#"echo 'race: at 0x10' >> "$CUSPAN_SIM_REPORT""#;

fn compiler() -> Needs {
    host().tool("g++")
}

fn sim(cache: &Path, options: &str) -> Command {
    let mut sim = cuspan(&format!("sim {options} --"));
    sim.env("CUSPAN_SIM_CACHE_DIR", cache);
    sim.env_remove("CUSPAN_SIM_REPORT");
    sim
}

fn shell(cache: &TempDir, script: &str) -> Command {
    let mut sim = sim(cache.path(), "");
    sim.args(["sh", "-c", script]);
    sim
}

/// The simulator's file, and what `cuspan sim` said.
fn library(cache: &TempDir) -> io::Result<(PathBuf, String)> {
    let printed = shell(cache, r#"printf %s "$CUSPAN_LIBCUDA""#).exits(0)?;
    Ok((printed.stdout.into(), printed.stderr))
}

fn a_program_runs_on_the_machine_that_is_named() -> Outcome {
    let cache = TempDir::new()?;
    let mut sim = sim(cache.path(), "--machine pcie:3");
    let info = sim.arg(cuspan("").get_program()).arg("info").json(0)?;
    assert_eq!(info["simulated"], true);
    assert_eq!(list(&info["gpus"]).len(), 3);
    Ok(())
}

fn a_machine_without_gpus_is_still_known_to_be_simulated() -> Outcome {
    let cache = TempDir::new()?;
    let mut sim = sim(cache.path(), "--machine nvlink:0");
    let info = sim.arg(cuspan("").get_program()).arg("info").json(0)?;
    assert_eq!(info["simulated"], true);
    assert!(list(&info["gpus"]).is_empty());
    Ok(())
}

fn the_exit_code_is_the_commands_unless_only_a_finding_fails_it() -> Outcome {
    let cache = TempDir::new()?;
    shell(&cache, "exit 0").exits(0)?;
    shell(&cache, "exit 7").exits(7)?;
    shell(&cache, "kill -KILL $$").exits(128 + 9)?;
    for (ending, code) in [("exit 0", 1), ("exit 7", 7)] {
        let printed = shell(&cache, &format!("{FIND}; {ending}")).exits(code)?;
        assert_says(&printed.stderr, "1 x race: at 0x10");
        assert_says(&printed.stderr, "CUSPAN_SIM_BACKTRACE=1");
    }
    Ok(())
}

fn a_report_of_the_users_own_is_kept_and_only_its_new_lines_count() -> Outcome {
    let cache = TempDir::new()?;
    let report = cache.path().join("report.txt");
    for (script, code) in [(FIND, 1), ("true", 0)] {
        shell(&cache, script)
            .env("CUSPAN_SIM_REPORT", &report)
            .exits(code)?;
    }
    assert_eq!(fs::read_to_string(report)?, "race: at 0x10\n");
    Ok(())
}

fn a_missing_compiler_is_an_error_that_says_what_to_install() -> Outcome {
    let empty = TempDir::new()?;
    let printed = shell(&empty, "true").env("PATH", empty.path()).exits(1)?;
    assert_says(&printed.stderr, "`apt install g++`");
    Ok(())
}

fn bad_input_is_an_error_before_anything_runs() -> Outcome {
    let cache = TempDir::new()?;
    let cache = cache.path();
    let printed = sim(cache, "--machine ring:2")
        .args(["echo", "ran"])
        .exits(1)?;
    assert_says(&printed.stderr, "the kinds are nvlink");
    assert_eq!(printed.stdout, "");

    let printed = sim(cache, "").arg(cache.join("absent")).exits(1)?;
    assert_says(&printed.stderr, "cannot run");

    for report in [cache.join("absent/report.txt"), cache.to_owned()] {
        let mut sim = sim(cache, "");
        sim.args(["echo", "ran"]).env("CUSPAN_SIM_REPORT", report);
        let printed = sim.exits(1)?;
        assert_says(&printed.stderr, "cannot keep findings in");
        assert_eq!(printed.stdout, "");
    }
    Ok(())
}

fn the_library_keeps_its_path_and_is_mended_if_damaged() -> Outcome {
    let cache = TempDir::new()?;
    let (file, _) = library(&cache)?;
    assert!(file.starts_with(cache.path()));
    fs::write(&file, "damaged")?;
    assert_eq!(library(&cache)?.0, file);
    assert!(fs::read(file)?.starts_with(b"\x7fELF"));
    Ok(())
}

fn a_cache_that_others_can_write_is_passed_over() -> Outcome {
    let cache = TempDir::new()?;
    let (cached, _) = library(&cache)?;
    let folder = cached.parent().ok_or("it has no folder")?;
    fs::set_permissions(folder, Permissions::from_mode(0o777))?;
    let (temporary, said) = library(&cache)?;
    assert_says(&said, "is not private");
    assert!(!temporary.starts_with(cache.path()) && !temporary.exists());
    Ok(())
}

fn a_signal_reaches_the_command_and_the_summary_still_comes() -> Outcome {
    let cache = TempDir::new()?;
    for signal in [libc::SIGTERM, libc::SIGINT] {
        let mut sim = shell(&cache, &format!("{FIND}; echo started; exec sleep 60"));
        // A shell starts a job in the background with interrupts ignored, and children inherit that.
        // SAFETY: the test has a process of its own, which has no handler for the signal.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
        let mut child = sim.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let stdout = child.stdout.take().ok_or("it has no output")?;
        BufReader::new(stdout).read_line(&mut String::new())?;
        // SAFETY: `kill` takes no pointer, and the id is that of a child which has not been waited for.
        unsafe { libc::kill(child.id().cast_signed(), signal) };

        let output = child.wait_with_output()?;
        assert_says(&String::from_utf8(output.stderr)?, "1 x race: at 0x10");
        if signal == libc::SIGINT {
            assert_eq!(output.status.signal(), Some(signal));
        } else {
            assert_eq!(output.status.code(), Some(128 + signal));
        }
    }
    Ok(())
}
