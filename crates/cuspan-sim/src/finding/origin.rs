//! Where in the program an operation was queued.

use std::backtrace::Backtrace;
use std::sync::LazyLock;

use crate::checker::Stamp;

/// Frames of these say nothing about the program.
const NOISE: [&str; 5] = ["cuspan_sim::", "core::", "std::", "alloc::", "__"];

pub(crate) fn wants_backtraces() -> bool {
    static WANTED: LazyLock<bool> = LazyLock::new(|| {
        std::env::var_os("CUSPAN_SIM_BACKTRACE").is_some_and(|on| !on.is_empty() && on != "0")
    });
    *WANTED
}

/// A heading and the program's frames, each after a line break. Empty if the operation has no backtrace.
pub(super) fn describe(operation: &Stamp) -> String {
    operation
        .mark
        .origin
        .as_ref()
        .map(|backtrace| frames(&format!("{operation} was called from"), backtrace))
        .unwrap_or_default()
}

/// The same for the call under way.
pub(super) fn describe_this_call() -> String {
    if wants_backtraces() { frames("it was found in", &Backtrace::force_capture()) } else { String::new() }
}

fn frames(heading: &str, backtrace: &Backtrace) -> String {
    let (mut text, mut is_shown): (String, bool) = (format!("\n  {heading}:"), false);
    for line in backtrace.to_string().lines().map(str::trim_start) {
        match line.split_once(": ").filter(|(number, _)| number.parse::<u32>().is_ok()) {
            Some((_, function)) => {
                is_shown =
                    !NOISE.iter().any(|noise| function.trim_start_matches(['<', '&']).starts_with(noise));
                text.extend(is_shown.then(|| format!("\n    {function}")));
            }
            None => text.extend(is_shown.then(|| format!("\n        {line}"))),
        }
    }
    text
}
