//! Making a finding: whose it is, and writing it to the terminal and the report.

use std::fs::OpenOptions;
use std::io::{self, Write};

use cuspan_sim_runner::{REPORT_VARIABLE, THREADS_MARK, variable};

use super::kept::{KEPT, Novelty};
use super::thread::{Owner, Thread};
use super::{Finding, FindingKind, origin};
use crate::checker::Stamp;

/// For a fault of the call under way.
pub(crate) fn report(kind: FindingKind, text: String) {
    report_after(kind, text, None);
}

/// For a fault of the call under way, which may have to do with an `earlier` operation, such as a free.
pub(crate) fn report_after(kind: FindingKind, text: String, earlier: Option<&Stamp>) {
    publish(kind, &text, Some(&Thread::current()), earlier.as_slice());
}

/// For a fault in something that `thread` has made, whichever thread comes upon it.
pub(crate) fn report_for(kind: FindingKind, text: &str, thread: &Thread) {
    publish(kind, text, Some(thread), &[]);
}

/// For a fault of these operations. The thread that happens to run them may be another test's.
pub(crate) fn report_of(kind: FindingKind, text: String, operations: &[&Stamp]) {
    publish(kind, &text, None, operations);
}

/// `caller` is given if its call is at fault. The terminal gets no repeats.
fn publish(kind: FindingKind, text: &str, caller: Option<&Thread>, operations: &[&Stamp]) {
    let mut finding = Finding {
        kind,
        text: text.replace('\n', " "),
        threads: name_threads(caller, operations),
        origins: String::new(),
    };
    let owner = find_owner(caller, operations);
    let mut all_kept = KEPT.lock();
    let kept = all_kept.entry(owner).or_default();
    let Some(novelty) = kept.admit(&finding) else {
        return;
    };

    for operation in operations {
        finding.origins += &origin::describe(operation);
    }
    if caller.is_some() || operations.is_empty() {
        finding.origins += &origin::describe_this_call();
    }
    if novelty == Novelty::First {
        let _ = writeln!(io::stderr(), "cuspan-sim: {finding:#}");
    }
    append_to_report(&finding);
    kept.add(finding, novelty);
}

/// The end of a finding's line, which names each thread once, in the order of the operations.
fn name_threads(caller: Option<&Thread>, operations: &[&Stamp]) -> String {
    let queuers = operations.iter().filter_map(|it| it.mark.thread.as_deref());
    let mut names: Vec<String> = caller
        .into_iter()
        .chain(queuers)
        .map(Thread::to_string)
        .collect();
    names.dedup();
    if names.is_empty() {
        return String::new();
    }
    format!("{THREADS_MARK}{}", names.join(" and "))
}

/// The owner of a thread that took part, or else of one that created a stream. Between two tests, the one that came last has it.
fn find_owner(caller: Option<&Thread>, operations: &[&Stamp]) -> Option<Owner> {
    if caller.is_none() && operations.is_empty() {
        return Thread::current().owner();
    }
    let mut marks: Vec<_> = operations.iter().map(|it| &it.mark).collect();
    marks.sort_by_key(|mark| std::cmp::Reverse(mark.number));
    let queuers = marks.iter().filter_map(|mark| mark.thread.as_ref());
    let creators = marks.iter().filter_map(|mark| mark.lane.creator.get());
    let others = queuers.chain(creators).map(|thread| &**thread);
    caller.into_iter().chain(others).find_map(Thread::owner)
}

fn append_to_report(finding: &Finding) {
    let Some(path) = variable(REPORT_VARIABLE) else {
        return;
    };
    // One appending write, so that the lines of several processes do not mix.
    let line = format!("{finding}\n");
    let file = OpenOptions::new().create(true).append(true).open(&path);
    if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
        let path = path.display();
        let _ = writeln!(io::stderr(), "cuspan-sim: cannot write to {path}: {error}");
    }
}
