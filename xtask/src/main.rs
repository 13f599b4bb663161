//! The project's one script.

mod bench;
mod bundle;
mod cargo;
mod codegen;
mod example;
mod machine;
mod nvrtc;
mod package;
mod semver;
mod shell;
mod test;
mod wheels;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, bail};
use cuspan_testkit::probe;

const USAGE: &str = "\
Usage: cargo xtask TASK

  example [NAME] [-- ARGS]              Run an example, on the simulator if there is no GPU; or list them
  test                                  Run all tests and examples
  sim [--machine SPEC] -- COMMAND...    Run any cuspan program on the simulator; a finding fails it
  bench [ARGS]                          Compare cuspan with the raw driver and cudarc, on a GPU
  bundle [tests|examples|bench]...      Pack what a GPU machine without Rust needs, or some of it
  package                               Package the published crates, and build and install from them elsewhere
  semver                                Check the API against the last release, with cargo-semver-checks
  codegen [--check] [bindings|kernels]  Make the generated files, or check that they are current";

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    match run(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            error.downcast_ref::<shell::Failed>().map_or(ExitCode::FAILURE, shell::Failed::exit_code)
        }
    }
}

fn run(arguments: &[OsString]) -> Result<()> {
    let task = arguments.first().map(|task| task.to_string_lossy());
    let rest = arguments.get(1..).unwrap_or_default();
    let asks_for_help = rest.first().is_some_and(|first| first == "--help" || first == "-h");
    match (task.as_deref().unwrap_or("help"), rest) {
        ("bench", _) => bench::run(after_dashes(rest)),
        (task, _) if asks_for_help || ["help", "--help", "-h"].contains(&task) => {
            println!("{USAGE}");
            Ok(())
        }
        ("example", []) => example::list(),
        ("example", [name, rest @ ..]) => example::run(&name.to_string_lossy(), after_dashes(rest)),
        ("sim", _) => {
            let (machine, command) = machine_and_command(rest)?;
            machine::simulate(machine, command)
        }
        ("codegen", _) => codegen::run(rest),
        ("test", []) => test::run(),
        ("bundle", _) => bundle::run(rest),
        ("package", []) => package::run(),
        ("semver", []) => semver::run(),
        (task @ ("test" | "package" | "semver"), _) => bail!("`{task}` takes no arguments"),
        (task, _) => bail!("there is no task `{task}`; `cargo xtask help` lists them"),
    }
}

fn after_dashes(arguments: &[OsString]) -> &[OsString] {
    arguments.strip_prefix(&["--".into()]).unwrap_or(arguments)
}

fn machine_and_command(arguments: &[OsString]) -> Result<(Option<&str>, &[OsString])> {
    let first = arguments.first().and_then(|first| first.to_str()).unwrap_or_default();
    let (machine, rest) = match (first.strip_prefix("--machine"), arguments) {
        (Some(""), [_, spec, rest @ ..]) if spec != "--" => (spec.to_str(), rest),
        (Some(spec), [_, rest @ ..]) if spec.starts_with('=') => (Some(&spec[1..]), rest),
        _ => (None, arguments),
    };
    let command = after_dashes(rest);
    if command.first().is_none_or(|program| program.to_string_lossy().starts_with('-')) {
        bail!("usage: cargo xtask sim [--machine SPEC] -- COMMAND...");
    }
    Ok((machine, command))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split_whitespace().map(OsString::from).collect()
    }

    #[test]
    fn sim_leaves_the_commands_own_options_alone() {
        for line in ["--machine pcie:4 -- app --machine x", "--machine=pcie:4 app --machine x"] {
            let (line, command) = (words(line), words("app --machine x"));
            assert_eq!(machine_and_command(&line).unwrap(), (Some("pcie:4"), &command[..]));
        }
    }

    #[test]
    fn sim_needs_a_command_and_a_value_for_its_option() {
        for line in ["", "--", "--machine", "--machine pcie:4", "--machine -- app", "--mashine x -- app"] {
            assert!(machine_and_command(&words(line)).is_err(), "{line}");
        }
    }
}
