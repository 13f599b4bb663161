//! Recording, waiting for and querying the events that order streams.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use cuspan_order::{Cover, WaitKind};
use cuspan_sys::driver::CUresult;

use super::{OpenStream, Recorded, Stamp, Timeline, Turn, being_captured};
use crate::driver::{self, Doing, retry_once};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::allocation::{mark_frees, record_mark};
use crate::runtime::idle::BlockerPass;
use crate::runtime::{PooledEvent, graphed};

/// Takes the turn on a stream, unless a capture keeps work off it.
pub(crate) fn open_turn(timeline: &Arc<Timeline>) -> Result<Turn<'_>> {
    let turn = timeline.turn();
    if timeline.is_captured() {
        Err(being_captured(timeline))
    } else {
        Ok(turn)
    }
}

fn stream<'a>(turn: &'a Turn<'_>) -> Result<&'a OpenStream> {
    let gone = || {
        Error::new(
            ErrorKind::Driver,
            format!("{} has been dropped", turn.timeline().label()),
        )
    };
    turn.stream().ok_or_else(gone)
}

/// Records an event that covers all that the stream has now.
pub(crate) fn record_event(turn: &mut Turn<'_>) -> Result<Arc<Recorded>> {
    let (spare, label) = (turn.spare_event(), turn.timeline().label());
    let action = || format!("order work after {label}");
    let OpenStream { raw, context, .. } = stream(turn)?;
    let _current = context.enter()?;
    let event = turn.call(|| {
        let event = spare.map_or_else(|| PooledEvent::take(context), Ok)?;
        raw.record(event.raw).map(|()| event)
    });
    let (recorded, older) = turn.add_event(event.doing(action)?);
    label.is_event_wanted.store(false, Ordering::Relaxed);
    older.map(|older| query_event(&older)).transpose()?;
    Ok(recorded)
}

/// Covers the stream's pending operations with an event, if none does.
pub(in crate::runtime) fn cover(turn: &mut Turn<'_>) -> Result<()> {
    if turn.is_uncovered() {
        record_event(turn).map(drop)
    } else {
        Ok(())
    }
}

/// The same, unless the stream can take no event.
pub(in crate::runtime) fn cover_if_open(turn: &mut Turn<'_>) -> Result<()> {
    if turn.is_uncovered() && can_take_event(turn) {
        record_event(turn)?;
    }
    Ok(())
}

/// Covers the stream's latest work that may block. Whether that has ended can then be seen without
/// the stream's turn.
pub(in crate::runtime) fn cover_blocker(turn: &mut Turn<'_>) -> Result<()> {
    let timeline = turn.timeline();
    if timeline.may_block_after(0)
        && matches!(
            timeline.cover(timeline.latest_blocker().time),
            Cover::Missing
        )
    {
        record_event(turn)?;
    }
    Ok(())
}

/// Covers all that others may need, ahead of work that may block. Whoever needs the stream's
/// earlier work must not have to wait behind that.
pub(super) fn cover_before_blocker(turn: &mut Turn<'_>) -> Result<()> {
    mark_frees(turn)?;
    cover(turn)
}

/// Whether the stream is open, and no capture of ours or of another library would swallow an event.
pub(in crate::runtime) fn can_take_event(turn: &Turn<'_>) -> bool {
    !turn.timeline().is_captured() && is_outside_the_drivers_captures(turn)
}

fn is_outside_the_drivers_captures(turn: &Turn<'_>) -> bool {
    let Some(OpenStream { raw, context, .. }) = turn.stream() else {
        return false;
    };
    // The legacy stream's handle means that of the current context.
    let _current = (*raw == driver::Stream::LEGACY).then(|| context.enter());
    // After a fault the driver answers nothing, and the caller's next call reports that.
    match raw.is_capturing() {
        Ok(is_capturing) => !is_capturing,
        Err(failure) => !failure.is(CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT),
    }
}

/// Covers all that a stream has, because it can take no event later. After a failure this waits
/// for the work instead.
pub(in crate::runtime) fn cover_or_sync(turn: &mut Turn<'_>) -> Result<()> {
    let mut cover_all = || {
        let timeline = turn.timeline();
        let lacks_event = matches!(
            timeline.cover(timeline.latest_blocker().time),
            Cover::Missing
        );
        let has_new_frees = timeline.label().frees.has_uncovered();
        if (lacks_event || has_new_frees) && is_outside_the_drivers_captures(turn) {
            record_mark(turn)?;
        }
        cover(turn)
    };
    cover_all().inspect_err(|_| {
        // If this fails too, the GPU runs nothing any more.
        let _ = retry_once(|| {
            let OpenStream { raw, context, .. } = stream(turn)?;
            let _current = context.enter()?;
            turn.call(|| raw.sync()).doing(|| "sync a stream")
        });
        turn.snapshot().set_complete();
    })
}

/// The earliest event that covers an operation, recorded now if there is none. `None` if the operation is complete.
pub(crate) fn event_for(stamp: &Stamp) -> Result<Option<Arc<Recorded>>> {
    loop {
        match stamp.timeline.cover(stamp.time) {
            Cover::Complete => return Ok(None),
            Cover::Event(recorded) => return Ok(Some(recorded)),
            // A stream is covered before it is captured or dropped, so this one can still take an event.
            Cover::Missing => cover(&mut stamp.timeline.turn())?,
        }
    }
}

/// Makes the stream's later work wait for a live event.
pub(in crate::runtime) fn wait_for_event(
    turn: &mut Turn<'_>,
    event: driver::Event,
    kind: WaitKind<'_>,
) -> Result<()> {
    let mut _pass: Option<BlockerPass> = None;
    if kind.may_block() {
        let context = &stream(turn)?.context;
        _pass = Some(turn.call(|| BlockerPass::take(context)));
        cover_before_blocker(turn)?;
    }
    let OpenStream { raw, context, .. } = stream(turn)?;
    let _current = context.enter()?;
    turn.call(|| raw.wait(event))
        .doing(|| format!("make {} wait", turn.timeline().label()))?;
    turn.note_wait(kind);
    Ok(())
}

/// Whether an event is complete. This does not wait.
pub(crate) fn query_event(recorded: &Recorded) -> Result<bool> {
    let PooledEvent { raw, context } = &recorded.event;
    let _current = context.enter()?;
    let complete = raw
        .query()
        .doing(|| format!("wait for work on {}", context.device()))?;
    if complete {
        recorded.snapshot.set_complete();
    }
    Ok(complete)
}

/// Makes the host wait for an event.
pub(crate) fn sync_event(recorded: &Recorded) -> Result<()> {
    let PooledEvent { raw, context } = &recorded.event;
    let _current = context.enter()?;
    raw.sync()
        .doing(|| format!("wait for work on {}", context.device()))?;
    recorded.snapshot.set_complete();
    Ok(())
}

/// Makes the host wait for an operation.
pub(crate) fn sync(stamp: &Stamp) -> Result<()> {
    if !stamp.is_complete() {
        graphed::before_host_wait();
    }
    event_for(stamp)?.map_or(Ok(()), |recorded| sync_event(&recorded))
}

/// Whether all of a stream's work is complete. This does not wait.
pub(crate) fn query_stream(turn: &mut Turn<'_>) -> Result<bool> {
    let OpenStream { raw, context, .. } = stream(turn)?;
    let _current = context.enter()?;
    let complete = raw
        .query()
        .doing(|| format!("query {}", turn.timeline().label()))?;
    if complete {
        turn.snapshot().set_complete();
    }
    Ok(complete)
}

/// Whether an operation can be seen to be complete without queuing anything on its stream, or waiting for a thread that
/// does. So this is safe to ask about a stream that the caller has nothing to do with.
pub(crate) fn poll(stamp: &Stamp) -> Result<bool> {
    match stamp.timeline.cover(stamp.time) {
        Cover::Complete => Ok(true),
        Cover::Event(recorded) => query_event(&recorded),
        // Asking would submit the calls that have been put off.
        Cover::Missing if stamp.timeline.is_grouped() => Ok(false),
        Cover::Missing => {
            // A stream that is busy may have a thread in a driver call, behind which the query would wait.
            let is_free = |turn: &Turn<'_>| {
                turn.is_uncovered() && !stamp.timeline.is_busy() && !stamp.timeline.is_captured()
            };
            stamp
                .timeline
                .turn_unless_calling()
                .filter(is_free)
                .map_or(Ok(false), |mut turn| query_stream(&mut turn))
        }
    }
}
