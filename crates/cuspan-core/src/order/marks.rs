//! Marks: the events that turn a stamp into something to wait for.

use std::ptr;
use std::sync::Arc;

use cuspan_sys::driver::{CUevent, CUevent_flags, CUevent_st};

use super::clock::{Clock, Slot, Stamp};
use super::ledger;
use super::streams::{Busy, learn};
use super::timelines::Life;
use crate::context::Context;
use crate::driver::{Doing, Handle, cu};
use crate::error::Result;
use crate::stream::Queue;

/// With this many marks more, a stream asks the driver whether the older ones are complete.
const POLL_EVERY: usize = 64;
/// A stream that has this many pending marks loses one for each new one, and its waiters wait a little longer.
const MOST_MARKS: usize = 1024;
const MOST_SPARE_EVENTS: usize = 256;

/// An event that was recorded once, and what it covers.
pub(super) struct Mark {
    event: Handle<CUevent_st>,
    context: Context,
    pub(super) time: u64,
    clock: Clock,
}

impl Mark {
    /// Records a mark on `queue`, for `slot`, which the caller keeps busy or held, and has seen land.
    pub(super) fn record(queue: &Queue, slot: Slot) -> Result<Arc<Self>> {
        let action = || format!("order work after a stream of {}", queue.context.device());
        let _current = queue.context.enter()?;
        let spare = queue.context.spare_events().lock().pop();
        let mut event: CUevent = spare.map_or(ptr::null_mut(), |event| event.0);
        if event.is_null() {
            // SAFETY: `event` is a valid place, and the context is current.
            unsafe { cu!(cuEventCreate_v2000(&mut event, CUevent_flags::CU_EVENT_DISABLE_TIMING.0)) }
                .doing(action)?;
        }
        // The snapshot comes first: the event then covers at least this much, whatever other threads queue.
        let (time, clock) = ledger::with(|ledger| (ledger.timelines.now, ledger.timelines.snapshot(slot)));
        let mark = Arc::new(Self { event: Handle(event), context: queue.context.clone(), time, clock });
        // SAFETY: the event and the stream are live, and of one context.
        unsafe { cu!(cuEventRecord_v2000(event, queue.raw())) }.doing(action)?;
        let to_poll = ledger::with(|ledger| {
            let timeline = &mut ledger.timelines[slot];
            let marks = &mut timeline.marks;
            marks.insert(marks.partition_point(|other| other.time <= time), mark.clone());
            if timeline.life == Life::Shadow || !marks.len().is_multiple_of(POLL_EVERY) {
                return None;
            }
            let middle = marks[marks.len() / 2].clone();
            if marks.len() >= MOST_MARKS {
                marks.remove(marks.len() / 2);
            }
            Some(middle)
        });
        to_poll.map(|older| older.is_complete()).transpose()?;
        Ok(mark)
    }

    /// The earliest mark that covers `stamp`, recorded now if there is none. `None` if the work is complete.
    pub(super) fn covering(stamp: Stamp) -> Result<Option<Arc<Self>>> {
        let found = ledger::until(|ledger| {
            let timelines = &mut ledger.timelines;
            if timelines.is_done(stamp) {
                return Some(Ok(None));
            }
            let timeline = &timelines[stamp.slot];
            if let Some(mark) =
                timeline.marks.get(timeline.marks.partition_point(|mark| mark.time < stamp.time))
            {
                return Some(Ok(Some(mark.clone())));
            }
            // A stream that is being dropped is about to get a mark for all its work. One that is being
            // captured has such a mark already.
            let queue = timeline.queue.upgrade()?;
            Some(Err((Busy::new(timelines, stamp.slot), queue)))
        });
        found.or_else(|(busy, queue)| {
            busy.wait_for_landing();
            let mark = Self::record(&queue, stamp.slot);
            drop(busy);
            mark.map(Some)
        })
    }

    pub(super) fn is_complete(&self) -> Result<bool> {
        let _current = self.context.enter()?;
        // SAFETY: the event is live.
        let complete = unsafe { cu!(cuEventQuery_v2000(self.event.0)) }.ready(|| self.waiting())?;
        if complete {
            learn(&self.clock);
        }
        Ok(complete)
    }

    pub(super) fn sync(&self) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the event is live.
        unsafe { cu!(cuEventSynchronize_v2000(self.event.0)) }.doing(|| self.waiting())?;
        learn(&self.clock);
        Ok(())
    }

    /// Makes `queue`'s later work wait for this mark.
    pub(super) fn precede(&self, queue: &Queue, slot: Slot) -> Result<()> {
        follow_event(queue, slot, self.event.0, Some(&self.clock))
    }

    fn waiting(&self) -> String {
        format!("wait for work on {}", self.context.device())
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        // A wait that is queued already is not affected by the event's next record.
        let mut spare = self.context.spare_events().lock();
        if spare.len() < MOST_SPARE_EVENTS {
            return spare.push(Handle(self.event.0));
        }
        // SAFETY: nothing else has the event.
        if let Err(error) = unsafe { cu!(cuEventDestroy_v4000(self.event.0)) }.doing(|| "destroy an event") {
            tracing::debug!(%error);
        }
    }
}

/// Covers the pending work of a stream with a mark, if none does.
pub(crate) fn mark(queue: &Queue, slot: Slot) -> Result<()> {
    let _busy = Busy::start(queue, slot)?;
    if ledger::with(|ledger| ledger.timelines[slot].is_unmarked()) {
        Mark::record(queue, slot)?;
    }
    Ok(())
}

/// Covers the pending work of a stream before something is queued that may block, so that whoever needs that
/// work need not wait behind the blockage.
pub(crate) fn mark_before_blocking(queue: &Queue, slot: Slot) -> Result<()> {
    mark(queue, slot)?;
    ledger::with(|ledger| ledger.timelines[slot].blocker = ledger.timelines.now + 1);
    Ok(())
}

/// Makes `queue`'s later work wait for a live event, which covers `clock`, or unknown work.
pub(crate) fn follow_event(queue: &Queue, slot: Slot, event: CUevent, clock: Option<&Clock>) -> Result<()> {
    let _busy = Busy::start(queue, slot)?;
    if clock.is_none_or(|clock| ledger::with(|ledger| ledger.timelines.may_block(clock))) {
        mark_before_blocking(queue, slot)?;
    }
    let _current = queue.context.enter()?;
    // SAFETY: the stream and the event are live.
    unsafe { cu!(cuStreamWaitEvent_v3020(queue.raw(), event, 0)) }
        .doing(|| format!("make a stream of {} wait", queue.context.device()))?;
    clock.inspect(|clock| ledger::with(|ledger| ledger.timelines.join(slot, clock)));
    Ok(())
}

/// Makes `queue`'s later work wait for everything that is on `other` now.
pub(crate) fn follow_stream(queue: &Queue, slot: Slot, other: &Queue, other_slot: Slot) -> Result<()> {
    if slot == other_slot {
        return Ok(());
    }
    let busy = Busy::start(other, other_slot)?;
    let mark = Mark::record(other, other_slot)?;
    drop(busy);
    mark.precede(queue, slot)
}
