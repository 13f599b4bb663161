//! The findings that wait to be taken, apart for each owner.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;

use super::Finding;
use super::thread::{self, Owner, Thread};

/// One fault in a loop would otherwise fill the memory. After this many, only a fault that is new takes the place of a repeat.
const MAX_KEPT: usize = 200;

/// By owner. The findings that have no owner come first.
pub(super) static KEPT: Mutex<BTreeMap<Option<Owner>, Kept>> = Mutex::new(BTreeMap::new());

/// Whether a finding is the first of its fault.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Novelty {
    First,
    Repeat,
}

/// One owner's findings.
#[derive(Default)]
pub(super) struct Kept {
    findings: Vec<(Finding, Novelty)>,
    patterns: BTreeSet<String>,
}

impl Kept {
    /// Makes room for a finding, which the caller then [adds](Self::add). Returns `None` if the finding is to be dropped.
    pub(super) fn admit(&mut self, finding: &Finding) -> Option<Novelty> {
        let is_same =
            |earlier: &Finding| earlier.kind == finding.kind && earlier.text == finding.text;
        if self.findings.iter().any(|(earlier, _)| is_same(earlier)) {
            return None;
        }
        let pattern = cuspan_sim_runner::pattern(&finding.to_string());
        let is_full = self.findings.len() >= MAX_KEPT;
        if self.patterns.contains(&pattern) {
            return (!is_full).then_some(Novelty::Repeat);
        }
        if is_full {
            let mut novelties = self.findings.iter().map(|(_, novelty)| *novelty);
            let last_repeat = novelties.rposition(|novelty| novelty == Novelty::Repeat)?;
            self.findings.remove(last_repeat);
        }
        self.patterns.insert(pattern);
        Some(Novelty::First)
    }

    pub(super) fn add(&mut self, finding: Finding, novelty: Novelty) {
        self.findings.push((finding, novelty));
    }
}

/// Takes the findings of the calling thread's owner, and those that have no owner.
pub(crate) fn take_own() -> Vec<Finding> {
    thread::become_owner();
    let owner = Thread::current().owner();
    let mut kept = KEPT.lock();
    let unowned = kept.remove(&None);
    let own = kept.remove(&owner);
    findings_in(unowned.into_iter().chain(own))
}

pub(crate) fn take_all() -> Vec<Finding> {
    let all = std::mem::take(&mut *KEPT.lock());
    findings_in(all.into_values())
}

fn findings_in(lists: impl Iterator<Item = Kept>) -> Vec<Finding> {
    let entries = lists.flat_map(|list| list.findings);
    entries.map(|(finding, _)| finding).collect()
}
