//! The host as a user of a resource: guards, and waiting until the GPU has finished with it.

use super::clock::{Clock, Slot, Stamp};
use super::ledger::{self, Ledger};
use super::marks::Mark;
use super::record::Span;
use super::tracked::{Claim, Tracked};
use crate::driver::{self, Doing};
use crate::error::{Error, ErrorKind, Result};

/// The latest pending access that conflicts.
fn pending(ledger: &mut Ledger, tracked: &Tracked, span: Span, write: bool) -> Option<Stamp> {
    let conflicts = tracked.state(&mut ledger.key).record.conflicts(span, write);
    conflicts.filter(|stamp| !ledger.timelines.is_done(*stamp)).max_by_key(|stamp| stamp.time)
}

/// Goes through the pending accesses that conflict for as long as `completes` says so.
fn settle(
    tracked: &Tracked,
    span: Span,
    write: bool,
    completes: impl Fn(&Mark) -> Result<bool>,
) -> Result<bool> {
    while let Some(stamp) = ledger::with(|ledger| pending(ledger, tracked, span, write)) {
        if !Mark::covering(stamp)?.map_or(Ok(true), |mark| completes(&mark))? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn wait(tracked: &Tracked, span: Span, write: bool) -> Result<()> {
    settle(tracked, span, write, |mark| mark.sync().map(|()| true)).map(drop)
}

/// Sleeps until no other thread is queuing work that conflicts, then runs `then` under the same lock.
fn when_unclaimed<R>(
    tracked: &Tracked,
    span: Span,
    write: bool,
    mut then: impl FnMut(&mut Ledger) -> R,
) -> Result<R> {
    driver::permitted().doing(|| "wait for the GPU")?;
    let thread = ledger::this_thread();
    ledger::until(|ledger| {
        let rival = tracked.state(&mut ledger.key).rivals(span, write).find_map(|claim| claim.by);
        match rival {
            None => Some(Ok(then(ledger))),
            Some((other, _)) if other != thread => None,
            Some(_) => Some(Err(Error::new(
                ErrorKind::InUse,
                "cannot wait for what this thread's interop scope holds",
            ))),
        }
    })
}

/// Waits for all work that uses a resource. The caller sees to it that no more can come.
pub(crate) fn wait_unused(tracked: &Tracked) -> Result<()> {
    when_unclaimed(tracked, Span::ALL, true, |_| ())?;
    wait(tracked, Span::ALL, true)
}

/// Whether all queued work that uses a resource is complete. This does not wait.
pub(crate) fn is_idle(tracked: &Tracked) -> Result<bool> {
    settle(tracked, Span::ALL, true, Mark::is_complete)
}

/// Like [`is_idle`], by what the host has seen already. This makes no driver call.
pub(crate) fn is_known_idle(tracked: &Tracked) -> bool {
    ledger::with(|ledger| pending(ledger, tracked, Span::ALL, true)).is_none()
}

/// Whether work that is queued on `slot` now comes after all that uses a resource.
pub(crate) fn is_followed(tracked: &Tracked, slot: Slot) -> bool {
    ledger::with(|Ledger { key, timelines, .. }| {
        tracked.state(key).record.conflicts(Span::ALL, true).all(|stamp| timelines.follows(slot, stamp))
    })
}

/// Whether some work that uses a resource may wait for something that we cannot see.
pub(crate) fn may_be_held_up(tracked: &Tracked) -> bool {
    ledger::with(|Ledger { key, timelines, .. }| {
        timelines.may_block(&Clock(tracked.state(key).record.conflicts(Span::ALL, true).collect()))
    })
}

/// The host's access to a range. While it lives, GPU work that conflicts with it is refused.
pub(crate) struct HostClaim<'a> {
    tracked: &'a Tracked,
    id: u64,
}

impl<'a> HostClaim<'a> {
    /// Claims the range, then waits for the GPU work that conflicts.
    pub(crate) fn acquire(tracked: &'a Tracked, span: Span, write: bool) -> Result<Self> {
        let id = when_unclaimed(tracked, span, write, |ledger| {
            let id = ledger.new_claim_id();
            let waits = pending(ledger, tracked, span, write).is_some();
            let state = tracked.state(&mut ledger.key);
            if waits {
                state.habit.moves(write);
            }
            state.habit.used(write);
            state.claims.push(Claim { id, span, write, by: None });
            id
        })?;
        let claim = Self { tracked, id };
        wait(tracked, span, write).map(|()| claim)
    }
}

impl Drop for HostClaim<'_> {
    fn drop(&mut self) {
        if !matches!(driver::permitted(), Err(driver::Failure::Forked)) {
            ledger::with(|ledger| self.tracked.state(&mut ledger.key).unclaim(self.id));
        }
    }
}
