//! Keeping work away from a buffer that was allocated in a capture and has no contents.
//!
//! Such a buffer's tracker is closed, so ordinary work pays nothing for these checks: only an
//! operation that the tracker refuses comes here.

use std::collections::BTreeMap;

use cuspan_order::Extent;

use super::Block;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::{Access, Range, Use};

/// Why a buffer whose capture has got past it is closed.
pub(crate) enum NoContents {
    /// It was allocated in a conditional's body, which has ended. The body need not run, so the
    /// memory may hold anything.
    LeftItsBody,
    /// It outlived its capture, and nothing has written these bytes yet. A replay writes them all.
    Unwritten(Unwritten),
}

/// Disjoint ranges: the end of each, by its start.
#[derive(Clone)]
pub(crate) struct Unwritten(BTreeMap<usize, usize>);

impl Unwritten {
    /// The last range that has a byte in common with `range`.
    fn last_within(&self, range: Range) -> Option<Range> {
        let (start, end) = self.0.range(..range.end).next_back()?;
        Some(Range::new(*start, *end)).filter(|found| found.overlaps(range))
    }

    fn remove(&mut self, written: Range) {
        while let Some(found) = self.last_within(written) {
            self.0.remove(&found.start);
            if found.start < written.start {
                self.0.insert(found.start, written.start);
            }
            if written.end < found.end {
                self.0.insert(written.end, found.end);
            }
        }
    }
}

fn ranges_of(used: &Use<'_>) -> Vec<Range> {
    let Extent { range, set } = cuspan_order::Use::extent(used);
    let Some(set) = set else {
        return vec![range];
    };
    // A set's ranges are placed so that their hull starts where the use does.
    let offset = range.start - set.hull().start;
    set.ranges().map(|part| part.shifted(offset)).collect()
}

impl Block {
    /// Closes a capture's temporary for good.
    pub(crate) fn leave_body(&self) {
        *self.no_contents.lock() = Some(Box::new(NoContents::LeftItsBody));
    }

    /// Lets a capture's temporary be written, and then read.
    pub(super) fn await_contents(&self) {
        let all = Unwritten(BTreeMap::from([(0, self.bytes)]));
        *self.no_contents.lock() = Some(Box::new(NoContents::Unwritten(all)));
    }

    pub(crate) fn has_left_its_body(&self) -> bool {
        let state = self.no_contents.lock();
        matches!(state.as_deref(), Some(NoContents::LeftItsBody))
    }

    /// Whether it has outlived a capture, and so may be closed only because it is unwritten.
    pub(crate) fn is_result_of_a_graph(&self) -> bool {
        self.unwritten().is_some()
    }

    fn unwritten(&self) -> Option<Unwritten> {
        match self.no_contents.lock().as_deref() {
            Some(NoContents::Unwritten(unwritten)) => Some(unwritten.clone()),
            _ => None,
        }
    }

    /// Why work on a capture's temporary is refused.
    pub(super) fn lack_of_contents(&self) -> Error {
        let why = if self.has_left_its_body() {
            "it was allocated in a conditional's body, and lasts only until that body or its round \
             ends; allocate it before the conditional, and write to it in the body"
        } else if self.is_result_of_a_graph() {
            "it was allocated in a capture, and has no contents until that graph is launched; \
             launch the graph first, or make the buffer before the capture"
        } else {
            "it was allocated in a capture that is under way or was abandoned, so it has no contents"
        };
        let message = format!("cannot use {}: {why}", self.called("a buffer"));
        Error::new(ErrorKind::Capture, message)
    }
}

fn result_in<'a>(used: &Use<'a>) -> Option<&'a Block> {
    used.memory().filter(|block| block.is_result_of_a_graph())
}

/// Returns the uses of an operation so that the results of graphs admit them, unless it reads
/// bytes of one that neither earlier work nor the operation itself writes.
pub(in crate::runtime) fn past_unwritten_results<'a>(uses: &[Use<'a>]) -> Result<Vec<Use<'a>>> {
    // By the address of each block.
    let mut left: BTreeMap<*const Block, Unwritten> = BTreeMap::new();
    for access in [Access::Write, Access::Read] {
        for used in uses.iter().filter(|used| used.access == access) {
            let Some(block) = used.memory() else {
                continue;
            };
            let Some(before) = block.unwritten() else {
                continue;
            };
            let unwritten = left.entry(block).or_insert(before);
            for range in ranges_of(used) {
                match access {
                    Access::Write => unwritten.remove(range),
                    Access::Read if unwritten.last_within(range).is_some() => {
                        return Err(block.lack_of_contents());
                    }
                    Access::Read => {}
                }
            }
        }
    }
    let admit =
        |used: &Use<'a>| used.ignoring_limit(used.ignores_limit || result_in(used).is_some());
    Ok(uses.iter().map(admit).collect())
}

/// Notes the writes of an operation that has been admitted, and opens each result that is whole.
pub(in crate::runtime) fn note_writes_to_results(uses: &[Use<'_>]) {
    for used in uses.iter().filter(|used| used.access == Access::Write) {
        let Some(block) = used.memory() else {
            continue;
        };
        let mut state = block.no_contents.lock();
        let Some(NoContents::Unwritten(unwritten)) = state.as_deref_mut() else {
            continue;
        };
        for range in ranges_of(used) {
            unwritten.remove(range);
        }
        let is_whole = unwritten.0.is_empty();
        drop(state);
        if is_whole {
            block.tracker.set_closed(false);
        }
    }
}
