//! The command line.

use std::path::PathBuf;

use clap::{Parser, Subcommand, value_parser};

/// Describe this machine's NVIDIA GPUs, check that they work, and measure their bandwidth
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
