//! The short way for the usual operation: one driver call, on one stream, with nothing to wait for.
//!
//! It is recorded *before* the call, in a single round of the ledger's lock, and claims nothing. Instead its stream is
//! *in flight* until the call returns. Whoever else wants that stream, to record a mark or to queue work, first makes
//! it busy, so that no new flight starts, and then waits for the landing. So a mark still covers an operation only once
//! that is queued.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::clock::{Slot, Stamp};
use super::ledger::{self, Ledger};
use super::operation::{Leg, queue};
use super::record::{Entry, Record};
use super::timelines::Timelines;
use super::tracked::Use;
use crate::error::Result;
use crate::graph;
use crate::stream::Stream;

/// Whether a stream is in flight. Each slot has one for good, on a cache line of its own.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Flight(AtomicBool);

impl Flight {
    pub(super) fn is_under_way(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }

    /// The caller has made the stream busy or held. A landing wakes nobody, which keeps it to one plain store.
    #[inline]
    pub(super) fn wait_for_landing(&self) {
        let mut looks: u32 = 0;
        while self.is_under_way() {
            // The call takes microseconds, unless the driver's queue is full.
            if looks < 100 {
                std::thread::yield_now()
            } else {
                std::thread::sleep(Duration::from_micros(100))
            }
            looks = looks.saturating_add(1);
        }
    }
}

struct Landing(&'static Flight);

impl Drop for Landing {
    #[inline]
    fn drop(&mut self) {
        self.0.0.store(false, Ordering::Release);
    }
}

/// Like [`queue_on`](super::queue_on), for `work` that only calls the driver, and never cuspan or user code.
#[inline(always)]
pub(crate) fn queue_call<R>(
    stream: &Stream,
    uses: &[Use<'_>],
    work: impl FnOnce() -> Result<R>,
) -> Result<R> {
    let _current = stream.context().enter()?;
    match try_take_off(stream.queue().slot, uses) {
        Some(_landing) => work(),
        None => queue(&[Leg::new(stream, uses)], work),
    }
}

fn try_take_off(slot: Slot, uses: &[Use<'_>]) -> Option<Landing> {
    if graph::is_capturing() { None } else { ledger::with(|ledger| take_off(ledger, slot, uses)) }
}

/// `None` if the operation must take the long way.
fn take_off(ledger: &mut Ledger, slot: Slot, uses: &[Use<'_>]) -> Option<Landing> {
    let Ledger { key, timelines, .. } = ledger;
    let (timeline, flight) = (&timelines[slot], timelines.flight(slot));
    if timeline.busy > 0 || timeline.holds > 0 || timeline.foreign || flight.is_under_way() {
        return None;
    }
    for used in uses {
        let state = used.tracked.state(key);
        if state.closed | !state.claims.is_empty() | state.habit.is_eager() {
            return None;
        }
        if !state.record.knows_only(slot) && must_wait(&state.record, used, slot, timelines) {
            return None;
        }
    }
    timelines.now += 1;
    let stamp = Stamp { slot, time: timelines.now };
    timelines[slot].last = stamp.time;
    for used in uses {
        let state = used.tracked.state(key);
        state.habit.used(used.write);
        if !state.record.renew(Entry::new(used.span, used.write, stamp)) {
            add(&mut state.record, used, stamp, timelines);
        }
    }
    flight.0.store(true, Ordering::Relaxed);
    Some(Landing(flight))
}

#[inline(never)]
fn must_wait(record: &Record, used: &Use<'_>, slot: Slot, timelines: &Timelines) -> bool {
    !record.conflicts(used.span, used.write).all(|old| timelines.follows(slot, old))
}

#[inline(never)]
fn add(record: &mut Record, used: &Use<'_>, stamp: Stamp, timelines: &Timelines) {
    let entry = Entry::new(used.span, used.write, stamp);
    record.add(entry, |old| timelines.is_done(old), |old| timelines.follows(stamp.slot, old));
}
