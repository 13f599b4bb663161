//! Keeping findings, and writing them to the terminal and the report.

use std::collections::BTreeSet;
use std::fs::OpenOptions;
use std::io::Write;

use parking_lot::Mutex;

use super::{Finding, FindingKind, origin, repeats};
use crate::checker::Stamp;

/// One fault in a loop would otherwise fill the memory. After this many, only a fault that is new takes the place of a repeat.
const MAX_KEPT: usize = 200;

#[derive(Default)]
struct Kept {
    /// Each with whether it is the first of its pattern.
    findings: Vec<(Finding, bool)>,
    patterns: BTreeSet<String>,
}

static KEPT: Mutex<Kept> = Mutex::new(Kept {
    findings: Vec::new(),
    patterns: BTreeSet::new(),
});

pub(crate) fn report(kind: FindingKind, text: String) {
    report_of(kind, text, &[]);
}

/// For a fault of these operations. The terminal gets no repeats.
pub(crate) fn report_of(kind: FindingKind, text: String, operations: &[&Stamp]) {
    let mut finding = Finding {
        kind,
        text: text.replace('\n', " "),
        origins: String::new(),
    };
    let (pattern, mut kept) = (repeats::pattern(&finding.to_string()), KEPT.lock());
    let is_new: bool = !kept.patterns.contains(&pattern);
    if kept
        .findings
        .iter()
        .any(|(earlier, _)| (earlier.kind, &earlier.text) == (kind, &finding.text))
    {
        return;
    }
    if kept.findings.len() >= MAX_KEPT {
        let Some(repeat) = kept
            .findings
            .iter()
            .rposition(|(_, was_new)| is_new && !was_new)
        else {
            return;
        };
        kept.findings.remove(repeat);
    }
    finding.origins = operations
        .iter()
        .map(|operation| origin::describe(operation))
        .collect();
    // Of these, the call under way is the other side.
    if operations.is_empty() || (kind == FindingKind::UseAfterFree && operations.len() == 1) {
        finding.origins += &origin::describe_this_call();
    }
    let mut stderr = std::io::stderr();
    if is_new {
        let _ = writeln!(stderr, "cuspan-sim: {finding:#}");
    }
    if let Some(path) = std::env::var_os("CUSPAN_SIM_REPORT").filter(|path| !path.is_empty()) {
        // One appending write, so that the lines of several processes do not mix.
        let file = OpenOptions::new().create(true).append(true).open(&path);
        if let Err(error) =
            file.and_then(|mut file| file.write_all(format!("{finding}\n").as_bytes()))
        {
            let _ = writeln!(
                stderr,
                "cuspan-sim: cannot write to {}: {error}",
                path.display()
            );
        }
    }
    kept.patterns.insert(pattern);
    kept.findings.push((finding, is_new));
}

pub(crate) fn take() -> Vec<Finding> {
    std::mem::take(&mut *KEPT.lock())
        .findings
        .into_iter()
        .map(|(finding, _)| finding)
        .collect()
}
