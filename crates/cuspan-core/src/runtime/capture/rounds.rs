//! Checking that every round of a loop uses the same buffers.
//!
//! A loop's body is captured once, so a closure that swaps or replaces its buffers would silently
//! do that only once. To notice this, the closure is run a second time into a graph that is thrown
//! away: the *rehearsal*. Its accesses must be those of the real round, except to buffers that each
//! round makes for itself.

use std::sync::{Arc, Weak};

use super::{key_of, refused};
use crate::error::Result;
use crate::runtime::{Access, Range, Tracked, Use};

/// The accesses to memory of the loops that are being captured, in order.
#[derive(Default)]
pub(super) struct Rounds {
    accesses: Vec<Logged>,
    /// How many loops the capture is inside.
    depth: usize,
}

pub(super) struct Logged {
    /// It keeps the key from being reused, and shows whether the buffer outlives its round.
    memory: Weak<dyn Tracked>,
    key: usize,
    range: Range,
    access: Access,
}

impl Rounds {
    pub(super) fn enter_loop(&mut self) {
        self.depth += 1;
    }

    pub(super) fn leave_loop(&mut self) {
        self.depth -= 1;
        if self.depth == 0 {
            self.accesses.clear();
        }
    }

    /// Where the next access will be in the log.
    pub(super) fn position(&self) -> usize {
        self.accesses.len()
    }

    pub(super) fn note(&mut self, uses: &[Use<'_>]) {
        if self.depth == 0 {
            return;
        }
        for used in uses {
            self.accesses.push(Logged {
                memory: Arc::downgrade(&used.owner.share()),
                key: key_of(used.tracker),
                range: used.range,
                access: used.access,
            });
        }
    }

    /// Takes the accesses of a rehearsal out of the log, so that a loop around it does not see them.
    pub(super) fn take_from(&mut self, position: usize) -> Vec<Logged> {
        self.accesses.split_off(position)
    }

    /// Fails unless a rehearsal has repeated the accesses from `position` on. Its nodes are gone by
    /// now, so only the program can still have its buffers.
    pub(super) fn compare(&self, position: usize, rehearsed: &[Logged]) -> Result<()> {
        let real = &self.accesses[position..];
        if real.len() != rehearsed.len() {
            return Err(rounds_differ("does other work"));
        }
        for (first, second) in real.iter().zip(rehearsed) {
            let is_same_buffer = first.key == second.key || second.is_of_its_round();
            if !is_same_buffer || first.range != second.range || first.access != second.access {
                return Err(rounds_differ(&format!(
                    "uses bytes {} of {} in place of bytes {} of {}",
                    second.bytes(),
                    second.describe(),
                    first.bytes(),
                    first.describe()
                )));
            }
        }
        Ok(())
    }
}

impl Logged {
    fn is_of_its_round(&self) -> bool {
        let Some(buffer) = self.memory.upgrade() else {
            return true;
        };
        buffer.memory().is_some_and(|it| it.has_left_its_body())
    }

    fn bytes(&self) -> String {
        let range = self.range.memory();
        format!("{}..{}", range.start, range.end)
    }

    fn describe(&self) -> String {
        match self.memory.upgrade() {
            Some(buffer) => buffer.identify(),
            None => "a temporary".into(),
        }
    }
}

/// `how` says what the second round does.
pub(super) fn rounds_differ(how: &str) -> crate::error::Error {
    refused(format!(
        "cannot capture a loop whose second round {how}: every round replays the same work on the \
         same memory, so copy between buffers instead of swapping or replacing them"
    ))
}
