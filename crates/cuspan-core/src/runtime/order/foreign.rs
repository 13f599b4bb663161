//! Ordering against a stream of another library's, which has no timeline.

use std::collections::BTreeMap;

use cuspan_order::WaitKind;

use super::{Pending, Stamp, event_for, open_turn, sync, wait_for_event};
use crate::driver::{self, Doing, retry_once};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::{Context, PooledEvent, Stream};

/// Fails if the stream is being captured, which would swallow our events. Its context is current.
pub(crate) fn refuse_captured(foreign: driver::Stream) -> Result<()> {
    if foreign
        .is_capturing()
        .doing(|| "use another library's stream")?
    {
        let message = "cannot order work against another library's stream while that is being captured: \
                       use `Device::join_capture`";
        return Err(Error::new(ErrorKind::Capture, message));
    }
    Ok(())
}

/// Has `stream` wait for what is queued now on a foreign stream of its context.
pub(crate) fn follow_foreign(stream: &Stream, foreign: driver::Stream) -> Result<()> {
    let (_current, action) = (stream.context().enter()?, || {
        format!("wait for another library's stream on {}", stream.place())
    });
    refuse_captured(foreign)?;
    if stream.raw() == foreign {
        return Ok(());
    }
    let event: PooledEvent = PooledEvent::take(stream.context()).doing(action)?;
    foreign.record(event.raw).doing(action)?;
    wait_for_event(
        &mut open_turn(stream.timeline()?)?,
        event.raw,
        WaitKind::Unknown,
    )
}

/// Has a foreign stream of `context` wait for these accesses. If it cannot, the host waits.
pub(crate) fn precede_foreign(
    pending: Vec<Pending>,
    foreign: driver::Stream,
    context: &Context,
) -> Result<()> {
    let mut latest: BTreeMap<u64, Stamp> = BTreeMap::new();
    for Pending { stamp, .. } in pending {
        if latest
            .get(&stamp.timeline.id())
            .is_none_or(|known| known.time < stamp.time)
        {
            latest.insert(stamp.timeline.id(), stamp);
        }
    }
    let queue_wait = |stamp: &Stamp| {
        let Some(recorded) = event_for(stamp)? else {
            return Ok(());
        };
        let _current = context.enter()?;
        refuse_captured(foreign)?;
        foreign
            .wait(recorded.event.raw)
            .doing(|| "make another library's stream wait")
    };
    let wait = |stamp: &Stamp| queue_wait(stamp).or_else(|_| retry_once(|| sync(stamp)));
    latest.values().map(wait).fold(Ok(()), Result::and)
}
