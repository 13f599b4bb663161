//! Where in the program an operation was queued.

use std::backtrace::Backtrace;
use std::sync::LazyLock;

use crate::checker::Stamp;

const OWN_SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");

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
    if wants_backtraces() {
        frames("it was found in", &Backtrace::force_capture())
    } else {
        String::new()
    }
}

/// Leaves out the simulator's own, and those of Rust's library.
fn frames(heading: &str, backtrace: &Backtrace) -> String {
    let (text, mut frames): (String, Vec<(&str, &str)>) = (backtrace.to_string(), Vec::new());
    for line in text.lines().map(str::trim_start) {
        match (line.strip_prefix("at "), frames.last_mut()) {
            (Some(place), Some(frame)) => frame.1 = place,
            _ => frames.extend(line.split_once(": ").map(|(_, function)| (function, ""))),
        }
    }
    let is_own = |(function, place): &(&str, &str)| {
        function.trim_start_matches('<').starts_with("cuspan_sim::")
            || std::path::absolute(place).is_ok_and(|place| place.starts_with(OWN_SOURCE))
    };
    let callers = frames[frames.iter().rposition(is_own).map_or(0, |last| last + 1)..].iter();
    let lines = callers
        .filter(|(_, place)| !place.starts_with("/rustc/"))
        .map(|(function, place)| match *place {
            "" => format!("\n    {function}"),
            _ => format!("\n    {function} at {place}"),
        });
    format!("\n  {heading}:{}", lines.collect::<String>())
}
