//! What holds for every subcommand.

use std::io;

use crate::harness::{Outcome, host, sim};
use crate::run::{Expect, assert_says, cuspan};

tests! {
    bad_arguments_are_named_and_nothing_runs: host(),
    help_and_version_need_no_driver: host(),
    no_driver_is_an_error_that_says_how_to_get_one: host(),
    a_closed_pipe_is_no_error: sim("nvlink:2"),
    a_closed_pipe_hides_no_failure: sim("broken:2"),
    #[cfg(target_os = "linux")]
    a_full_disk_is_an_error: sim("nvlink:2"),
    a_pipe_gets_no_colour_and_no_progress: sim("nvlink:2"),
    #[cfg(target_os = "linux")]
    a_terminal_gets_shades_and_progress_and_heeds_no_color: sim("nvlink:2").tool("script"),
}

const SUBCOMMANDS: [&str; 3] = ["info --all", "doctor", "bandwidth"];
const SHADE: &str = "\x1b[48;5;";

fn closed_pipe() -> io::Result<io::PipeWriter> {
    Ok(io::pipe()?.1)
}

fn bad_arguments_are_named_and_nothing_runs() -> Outcome {
    for (arguments, complaint) in [
        ("", "Usage:"),
        ("docter", "'doctor'"),
        ("doctor --all", "'--all'"),
        ("bandwidth --size 0", "at least one byte"),
        ("bandwidth --size 64MB", "powers of 1024"),
        ("bandwidth --repeats 0", "'--repeats <N>'"),
        ("bandwidth --svg", "'--svg <FILE>'"),
    ] {
        let printed = cuspan(arguments).exits(2)?;
        assert_says(&printed.stderr, complaint);
        assert_eq!(printed.stdout, "");
    }
    Ok(())
}

fn help_and_version_need_no_driver() -> Outcome {
    assert_says(&cuspan("bandwidth --help").exits(0)?.stdout, "--svg <FILE>");
    assert_says(
        &cuspan("--version").exits(0)?.stdout,
        concat!("cuspan ", env!("CARGO_PKG_VERSION")),
    );
    Ok(())
}

fn no_driver_is_an_error_that_says_how_to_get_one() -> Outcome {
    let folder = tempfile::tempdir()?;
    for arguments in ["info", "info --json", "bandwidth"] {
        let printed = cuspan(arguments)
            .env("CUSPAN_LIBCUDA", folder.path().join("absent.so"))
            .exits(1)?;
        assert_says(&printed.stderr, "install NVIDIA's driver");
        assert_eq!(printed.stdout, "");
    }
    Ok(())
}

fn a_closed_pipe_is_no_error() -> Outcome {
    for arguments in SUBCOMMANDS.into_iter().chain(["info --json", "--help"]) {
        assert_eq!(
            cuspan(arguments).stdout(closed_pipe()?).exits(0)?.stderr,
            ""
        );
    }
    Ok(())
}

fn a_closed_pipe_hides_no_failure() -> Outcome {
    cuspan("doctor").stdout(closed_pipe()?).exits(1)?;
    cuspan("bandwidth --size 1024G")
        .stderr(closed_pipe()?)
        .exits(1)?;
    Ok(())
}

#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() -> Outcome {
    let full = std::fs::File::options().write(true).open("/dev/full")?;
    assert_says(
        &cuspan("info").stdout(full).exits(1)?.stderr,
        "cannot write the output",
    );
    Ok(())
}

fn a_pipe_gets_no_colour_and_no_progress() -> Outcome {
    for arguments in SUBCOMMANDS {
        let printed = cuspan(arguments).env("TERM", "xterm").exits(0)?;
        assert!(!printed.stdout.contains('\x1b'), "{}", printed.stdout);
        assert_eq!(printed.stderr, "");
    }
    assert!(
        cuspan("bandwidth")
            .env("CLICOLOR_FORCE", "1")
            .exits(0)?
            .stdout
            .contains(SHADE)
    );
    Ok(())
}

#[cfg(target_os = "linux")]
fn a_terminal_gets_shades_and_progress_and_heeds_no_color() -> Outcome {
    let on_terminal = |no_color: &str| {
        let (inner, mut script) = (cuspan(""), std::process::Command::new("script"));
        for (name, value) in inner.get_envs() {
            match value {
                Some(value) => script.env(name, value),
                None => script.env_remove(name),
            };
        }
        script
            .args(["-qec", "\"$CUSPAN\" bandwidth", "/dev/null"])
            .env("CUSPAN", inner.get_program());
        script
            .envs([
                ("TERM", "xterm"),
                ("SHELL", "/bin/sh"),
                ("CLICOLOR", "1"),
                ("NO_COLOR", no_color),
            ])
            .exits(0)
    };
    let (coloured, plain) = (on_terminal("")?.stdout, on_terminal("1")?.stdout);
    assert!(
        coloured.contains(SHADE) && coloured.contains("/12 "),
        "{coloured:?}"
    );
    assert!(
        plain.contains("GB/s") && !plain.contains(SHADE),
        "{plain:?}"
    );
    Ok(())
}
