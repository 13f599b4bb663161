//! Everything that reaches the terminal. Text is always styled, and loses its styles where they are unwanted.

use std::fmt::{self, Display};
use std::io::{ErrorKind, Write};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

pub const HEADING: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const CAUTION: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// A reader that has gone away is no error.
pub fn print(report: &(impl Display + Serialize), json: bool) -> Result<()> {
    let text = if json {
        serde_json::to_string_pretty(report)? + "\n"
    } else {
        report.to_string()
    };
    let mut stdout = anstream::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}

pub fn complain(error: &anyhow::Error) {
    // There is nowhere left to report a failure of this.
    let _ = writeln!(anstream::stderr(), "{BAD}error:{BAD:#} {error:#}");
}

/// Prints a line on stderr.
#[cfg(target_os = "linux")]
pub fn remark(line: &str) {
    // There is nowhere to report a failure of this.
    let _ = writeln!(anstream::stderr(), "{line}");
}

/// A bar on stderr, if that is a terminal. It vanishes when dropped.
pub fn progress(steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("[{bar:24}] {pos}/{len} {wide_msg}").map_or_else(
        |_| ProgressStyle::default_bar(),
        |style| style.progress_chars("=> "),
    );
    ProgressBar::new(steps as u64)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

/// Shows a number of bytes in binary units.
pub struct Bytes(pub usize);

impl Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, name) = match self.0 {
            1 => return f.pad("1 byte"),
            ..0x400 => (1, "bytes"),
            0x400..0x10_0000 => (1 << 10, "KiB"),
            0x10_0000..0x4000_0000 => (1 << 20, "MiB"),
            _ => (1 << 30, "GiB"),
        };
        f.pad(&format!(
            "{} {name}",
            (self.0 as f64 / f64::from(unit) * 10.0).round() / 10.0
        ))
    }
}

/// Breaks text between words into lines of at most `width` letters, but for a longer word. A `command`
/// counts as one word, so that it can be pasted.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for paragraph in text.lines() {
        let first = lines.len();
        let mut quoted = false;
        let words = paragraph.split(|letter: char| {
            quoted ^= letter == '`';
            letter.is_whitespace() && !quoted
        });
        for word in words.filter(|word| !word.is_empty()) {
            match lines[first..].last_mut() {
                Some(line) if line.chars().count() + word.chars().count() < width => {
                    line.extend([" ", word])
                }
                _ => lines.push(word.to_owned()),
            }
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_keeps_line_breaks_and_commands() {
        assert_eq!(
            wrap("aa bb cc\nd `ls -l x` e", 5),
            ["aa bb", "cc", "d", "`ls -l x`", "e"]
        );
    }
}
