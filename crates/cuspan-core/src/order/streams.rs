//! A stream's life in the ledger: opening, being watched by the host, being captured, closing.

use std::sync::{Arc, Weak};

use super::clock::{Clock, Slot, Stamp};
use super::flight::Flight;
use super::ledger;
use super::marks::Mark;
use super::operation::is_queuing;
use super::record::Span;
use super::timelines::{Life, Timeline, Timelines};
use super::tracked::Tracked;
use crate::context::Context;
use crate::driver::{self, Doing, Owned};
use crate::error::{Error, ErrorKind, Result};
use crate::stream::Queue;

/// Keeps captures and flights from starting on a stream during a driver call on it.
pub(crate) struct Busy(Slot, &'static Flight);

impl Busy {
    /// The stream may be in flight until [`wait_for_landing`](Self::wait_for_landing) returns.
    pub(super) fn new(timelines: &mut Timelines, slot: Slot) -> Self {
        timelines[slot].busy += 1;
        Self(slot, timelines.flight(slot))
    }

    pub(super) fn wait_for_landing(&self) {
        self.1.wait_for_landing();
    }

    pub(crate) fn start(queue: &Queue, slot: Slot) -> Result<Self> {
        Self::start_in_flight(queue, slot).inspect(Self::wait_for_landing)
    }

    fn start_in_flight(queue: &Queue, slot: Slot) -> Result<Self> {
        queue.check_usable()?;
        let busy = ledger::with(|ledger| {
            (ledger.timelines[slot].holds == 0).then(|| Self::new(&mut ledger.timelines, slot))
        });
        busy.ok_or_else(|| being_captured(&queue.context))
    }

    /// Waits for the stream's work, even if a capture is waiting to begin.
    pub(crate) fn sync(&self, queue: &Queue) -> Result<()> {
        let clock = ledger::with(|ledger| ledger.timelines.snapshot(self.0));
        queue.wait_idle().map(|()| learn(&clock))
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        ledger::with(|ledger| ledger.timelines[self.0].busy -= 1);
    }
}

pub(super) fn being_captured(context: &Context) -> Error {
    let message = format!(
        "a stream of {} is being captured: until that ends it cannot be synced, and takes work only from the \
         capturing thread",
        context.device()
    );
    Error::new(ErrorKind::Capture, message)
}

fn timeline(life: Life, queue: Weak<Owned<Queue>>, context: &Context) -> Timeline {
    Timeline { life, queue, context: context.as_raw().addr(), ..Timeline::default() }
}

/// Gives a new stream its slot.
pub(crate) fn open(queue: Weak<Owned<Queue>>, context: &Context, foreign: bool) -> (Slot, &'static Flight) {
    // Closed streams give their slots back once their work is seen to be complete.
    let closed: Vec<Arc<Mark>> = ledger::with(|ledger| {
        let closed = ledger.timelines.is_full().then(|| ledger.timelines.iter()).into_iter().flatten();
        closed
            .filter(|(_, it)| it.life == Life::Closed)
            .filter_map(|(_, it)| it.marks.back().cloned())
            .take(16)
            .collect()
    });
    for mark in closed {
        // A failure here belongs to that other stream's work, and shows wherever that is waited for.
        let _ = mark.is_complete();
    }
    ledger::with(|ledger| {
        let slot = ledger.timelines.insert(Timeline { foreign, ..timeline(Life::Open, queue, context) });
        (slot, ledger.timelines.flight(slot))
    })
}

/// Covers all of a stream's pending work with a mark or, failing that, waits for it.
fn seal(queue: &Queue) -> Result<()> {
    let slot = queue.slot;
    if !ledger::with(|ledger| ledger.timelines[slot].is_unmarked()) {
        return Ok(());
    }
    Mark::record(queue, slot).map(drop).inspect_err(|_| {
        // If this fails too, the GPU runs nothing any more.
        let _ = driver::twice(|| queue.wait_idle());
        learn(&ledger::with(|ledger| ledger.timelines.snapshot(slot)));
    })
}

/// Lets a stream go. Its pending work can still be waited for.
pub(crate) fn close(queue: &Queue) -> Result<()> {
    let sealed = seal(queue);
    ledger::with(|ledger| {
        ledger.timelines[queue.slot].life = Life::Closed;
        ledger.timelines.complete(Stamp { slot: queue.slot, time: 0 });
    });
    sealed
}

/// Keeps all work off a stream for a capture, once its earlier work has a mark. Holds that are `shared` do not
/// exclude each other.
pub(crate) fn hold(queue: &Queue, shared: bool) -> Result<()> {
    let slot = queue.slot;
    ledger::with(|ledger| {
        let timeline = &mut ledger.timelines[slot];
        if timeline.holds > 0 && !shared {
            return Err(being_captured(&queue.context));
        }
        if timeline.busy > 0 && is_queuing() {
            return Err(Error::new(
                ErrorKind::InUse,
                "cannot capture a stream inside an interop scope that uses it",
            ));
        }
        timeline.holds += 1;
        Ok(ledger.timelines.flight(slot))
    })?
    .wait_for_landing();
    let wait_for_calls = || ledger::until(|ledger| (ledger.timelines[slot].busy == 0).then_some(()));
    wait_for_calls();
    // Another thread with a shared hold may be sealing too, and no capture must begin until it has.
    let sealing = ledger::with(|ledger| Busy::new(&mut ledger.timelines, slot));
    seal(queue).inspect_err(|_| unhold(queue))?;
    drop(sealing);
    // Until the seal, other threads could still begin to record marks.
    wait_for_calls();
    Ok(())
}

pub(crate) fn unhold(queue: &Queue) {
    ledger::with(|ledger| ledger.timelines[queue.slot].holds -= 1);
}

/// Gives a held stream a second timeline, for ordering within the capture.
pub(crate) fn open_shadow(queue: &Arc<Owned<Queue>>) -> Slot {
    ledger::with(|ledger| {
        ledger.timelines.insert(timeline(Life::Shadow, Arc::downgrade(queue), &queue.context))
    })
}

pub(crate) fn close_shadow(slot: Slot) {
    ledger::with(|ledger| {
        ledger.timelines[slot].life = Life::Closed;
        ledger.timelines.complete(Stamp { slot, time: ledger.timelines.now });
    });
}

/// Runs a query of a stream. One that is in flight has work pending, and is not waited for: that call may be blocked.
pub(crate) fn query(queue: &Queue, is_complete: impl FnOnce() -> Result<bool>) -> Result<bool> {
    let busy = Busy::start_in_flight(queue, queue.slot)?;
    let clock = ledger::with(|ledger| ledger.timelines.snapshot(queue.slot));
    let complete = !busy.1.is_under_way() && is_complete()?;
    if complete {
        learn(&clock);
    }
    Ok(complete)
}

/// Runs a sync or a record on a stream, and says what work it covers.
pub(crate) fn observe<R>(queue: &Queue, slot: Slot, call: impl FnOnce() -> Result<R>) -> Result<(R, Clock)> {
    let _busy = Busy::start(queue, slot)?;
    let clock = ledger::with(|ledger| ledger.timelines.snapshot(slot));
    Ok((call()?, clock))
}

/// Notes that the host has seen this work complete.
pub(crate) fn learn(clock: &Clock) {
    ledger::with(|ledger| clock.0.iter().for_each(|stamp| ledger.timelines.complete(*stamp)));
}

fn everything_in(timelines: &Timelines, context: &Context) -> Clock {
    let own = timelines.iter().filter(|(_, timeline)| timeline.context == context.as_raw().addr());
    Clock(own.map(|(slot, _)| Stamp { slot, time: timelines.now }).collect())
}

/// Runs a sync of a whole context, unless that would ruin a capture.
pub(crate) fn sync_context(context: &Context, sync: impl FnOnce() -> Result<()>) -> Result<()> {
    driver::permitted().doing(|| "sync")?;
    let (clock, busy): (Clock, Vec<Busy>) = ledger::with(|ledger| {
        let timelines = &mut ledger.timelines;
        let clock = everything_in(timelines, context);
        if clock.0.iter().any(|stamp| timelines[stamp.slot].holds > 0) {
            return Err(being_captured(context));
        }
        let busy = clock.0.iter().map(|stamp| Busy::new(timelines, stamp.slot)).collect();
        Ok((clock, busy))
    })?;
    busy.iter().for_each(Busy::wait_for_landing);
    sync()?;
    learn(&clock);
    Ok(())
}

/// Gives up on the work of a context that has faulted and is about to be destroyed.
pub(crate) fn forget_context(context: &Context) {
    learn(&ledger::with(|ledger| everything_in(&ledger.timelines, context)));
}

/// The stream that used a resource last, if it is of `context` and follows every other use.
#[inline]
pub(crate) fn last_user(tracked: &Tracked, context: &Context) -> Option<Arc<Owned<Queue>>> {
    ledger::with(|ledger| {
        let (record, timelines) = (&tracked.state(&mut ledger.key).record, &ledger.timelines);
        let slot = record.conflicts(Span::ALL, true).max_by_key(|stamp| stamp.time)?.slot;
        let timeline = &timelines[slot];
        let fits =
            timeline.life == Life::Open && timeline.holds == 0 && timeline.context == context.as_raw().addr();
        let is_last = record.conflicts(Span::ALL, true).all(|stamp| timelines.follows(slot, stamp));
        (fits && is_last).then(|| timeline.queue.upgrade())?
    })
}
