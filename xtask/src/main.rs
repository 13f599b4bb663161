//! The project's one script.

mod bench;
mod bundle;
mod cargo;
mod codegen;
mod example;
mod machine;
mod nvrtc;
mod old_driver;
mod outside;
mod package;
mod semver;
mod shell;
mod shipping;
mod sim;
mod soak;
mod test;
mod wheels;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use cuspan_testkit::probe;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
struct Arguments {
    #[command(subcommand)]
    task: Option<Task>,
}

#[derive(Debug, PartialEq, Subcommand)]
enum Task {
    /// Run an example, on the simulator if there is no GPU; or list them
    Example {
        name: Option<String>,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Run all tests and examples
    Test {
        /// Only those of programs that know nothing of cuspan, on the simulator
        #[arg(long)]
        outside: bool,
    },
    /// Run `cuspan sim`: any CUDA program on the simulator, where a finding fails it
    #[command(disable_help_flag = true)]
    Sim {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Compare cuspan with the raw driver and cudarc, on a GPU
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Mix all features on several threads, checked against a model, for as long as asked
    #[command(disable_help_flag = true)]
    Soak {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Pack what a GPU machine without Rust needs, or some of it
    Bundle {
        #[arg(value_parser = bundle::PARTS)]
        parts: Vec<String>,
    },
    /// Run the tests, the examples and the benchmark's peer cases on this machine's GPUs, into cuspan-report.txt
    Report,
    /// Package the published crates, and build and install from them elsewhere
    Package,
    /// List the breaks in the API since the last release, with cargo-semver-checks
    Semver,
    /// Make the generated files, or check that they are current
    Codegen {
        /// Fail if a file is stale, and write none
        #[arg(long)]
        check: bool,
        #[arg(value_parser = ["bindings", "kernels", "chart"])]
        only: Option<String>,
    },
}

fn main() -> ExitCode {
    let task = match Arguments::try_parse() {
        Ok(arguments) => arguments.task,
        Err(error) => {
            return if error.print().is_err() || error.use_stderr() {
                ExitCode::FAILURE
            } else {
                ExitCode::SUCCESS
            };
        }
    };
    match run(task) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            error
                .downcast_ref::<shell::Failed>()
                .map_or(ExitCode::FAILURE, shell::Failed::exit_code)
        }
    }
}

fn run(task: Option<Task>) -> Result<()> {
    match task {
        None => Ok(Arguments::command().print_help()?),
        Some(Task::Example { name: None, .. }) => example::list(),
        Some(Task::Example {
            name: Some(name),
            arguments,
        }) => example::run(&name, &arguments),
        Some(Task::Test { outside }) => test::run(outside),
        Some(Task::Sim { arguments }) => sim::run(&arguments),
        Some(Task::Bench { arguments }) => bench::run(&arguments),
        Some(Task::Soak { arguments }) => soak::run(&arguments),
        Some(Task::Bundle { parts }) => bundle::run(&parts),
        Some(Task::Report) => bundle::report(),
        Some(Task::Package) => package::run(),
        Some(Task::Semver) => semver::run(),
        Some(Task::Codegen { check, only }) => codegen::run(check, only.as_deref()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split_whitespace().map(OsString::from).collect()
    }

    fn parse(line: &str) -> Option<Task> {
        Arguments::try_parse_from(words(&format!("xtask {line}")))
            .ok()?
            .task
    }

    #[test]
    fn sim_passes_its_arguments_on_as_they_are() {
        let line = "--machine pcie:4 -- app -- --help";
        let expected = Task::Sim {
            arguments: words(line),
        };
        assert_eq!(parse(&format!("sim {line}")), Some(expected));
    }

    #[test]
    fn an_example_and_the_benchmark_get_their_options_with_or_without_dashes() {
        for dashes in ["", "--"] {
            let example = Task::Example {
                name: Some("x".into()),
                arguments: words("--fast 2"),
            };
            assert_eq!(
                parse(&format!("example x {dashes} --fast 2")),
                Some(example)
            );
            assert_eq!(
                parse(&format!("bench {dashes} --help")),
                Some(Task::Bench {
                    arguments: words("--help")
                })
            );
        }
    }
}
