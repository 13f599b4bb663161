//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, Subcommand, value_parser};

/// Describe this machine's NVIDIA GPUs, check that they work, measure their bandwidth, or simulate some
#[derive(Parser)]
#[command(
    name = "cuspan",
    version,
    after_help = "CUDA_VISIBLE_DEVICES chooses the GPUs."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print JSON in place of text
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show the driver, the libraries, the GPUs and how they are connected
    Info {
        /// Add every property of each GPU
        #[arg(long)]
        all: bool,
    },
    /// Run a kernel on each GPU and verify each link; say how to cure what fails
    Doctor,
    /// Measure bandwidth and latency between the host and each GPU, and between GPUs
    Bandwidth {
        /// Bytes in one copy, such as 4096, 512K, 64M or 1G [default: 64M]
        #[arg(long, value_name = "BYTES", value_parser = size)]
        size: Option<usize>,
        /// Timings that each median is taken from [default: 7]
        #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000))]
        repeats: Option<u32>,
        /// Also write the matrices to FILE as a heat map
        #[arg(long, value_name = "FILE")]
        svg: Option<PathBuf>,
    },
    /// Run any CUDA program on simulated GPUs, and fail on a race or another finding
    Sim {
        /// KIND:N[,option...], such as pcie:4 or nvlink:8,arch=80. The kinds are nvlink, pcie, isolated and broken [default: nvlink:2]
        #[arg(long, value_name = "SPEC")]
        machine: Option<String>,
        /// The program and its arguments, such as `cargo test`
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
}

/// `MB` is refused, since bandwidth is in powers of ten and it could be meant either way.
fn size(text: &str) -> Result<usize, &'static str> {
    const FORM: &str = "give a whole number of bytes, or of K, M or G (powers of 1024)";
    let unit = text.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let digits = &text[..text.len() - unit.len()];
    let unit: usize = match unit.trim_start().to_ascii_lowercase().as_str() {
        _ if digits.is_empty() => return Err(FORM),
        "" | "b" => 1,
        "k" | "kib" => 1 << 10,
        "m" | "mib" => 1 << 20,
        "g" | "gib" => 1 << 30,
        _ => return Err(FORM),
    };
    match digits
        .parse()
        .ok()
        .and_then(|count: usize| count.checked_mul(unit))
    {
        None => Err("it is more than this machine can address"),
        Some(0) => Err("a copy needs at least one byte"),
        Some(bytes) => Ok(bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_sim(line: &str) -> Option<(Option<String>, Vec<OsString>)> {
        let words = ["cuspan", "sim"].into_iter().chain(line.split_whitespace());
        match Arguments::try_parse_from(words).ok()?.command {
            Command::Sim { machine, command } => Some((machine, command)),
            _ => None,
        }
    }

    #[test]
    fn sim_leaves_the_commands_own_options_alone() {
        for line in [
            "--machine pcie:4 -- app --json -- --machine x",
            "--machine=pcie:4 app --json -- --machine x",
        ] {
            let (machine, command) = parse_sim(line).expect(line);
            assert_eq!(machine.as_deref(), Some("pcie:4"));
            assert_eq!(command, ["app", "--json", "--", "--machine", "x"]);
        }
    }

    #[test]
    fn sim_needs_a_command_and_a_value_for_its_option() {
        for line in [
            "",
            "--",
            "--machine",
            "--machine pcie:4",
            "--machine -- app",
            "--mashine x -- app",
        ] {
            assert_eq!(parse_sim(line), None, "{line}");
        }
    }

    #[test]
    fn sizes_are_in_powers_of_1024() {
        let sizes = ["7", "4k", "64M", "64 MiB", "2G"].map(size);
        assert_eq!(sizes, [7, 4 << 10, 64 << 20, 64 << 20, 2 << 30].map(Ok));
    }

    #[test]
    fn sizes_that_could_be_misread_are_refused() {
        for text in [
            "",
            "M",
            "0",
            "0K",
            "-1",
            "1.5G",
            "64MB",
            "1e6",
            "4é",
            "99999999999999999G",
        ] {
            assert!(size(text).is_err(), "{text}");
        }
    }
}
