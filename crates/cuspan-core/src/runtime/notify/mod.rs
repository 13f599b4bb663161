//! Telling the host that work is complete, without making it wait.
//!
//! A thread that waits in the driver hears of it soonest. There are only a few, so the rest is left to the driver's
//! callbacks, which come about 0.15 ms later.

mod future;
mod release;
mod waiters;

use cuspan_order::{Snapshot, WaitKind};

pub use future::Completion;
pub(super) use release::{
    CleanUp, events_before_release, incomplete_events, release_after, unless_faulted,
};

use super::Stream;
use super::order::{self, Recorded};
use super::stream::Purpose;
use crate::driver::Callback;
use crate::error::Result;

/// Has the driver run `callback` once an event is complete. A callback holds up its stream, so it goes on a helper.
fn by_callback(recorded: &Recorded, callback: Callback) -> Result<()> {
    let (Recorded { event, snapshot }, waits) = (recorded, vec![recorded.snapshot.end().clone()]);
    event
        .context
        .with_helper(Purpose::Futures, Some(waits), |helper| {
            order::wait_for_event(
                &mut helper.queue().timeline.turn(),
                event.raw,
                WaitKind::Known(snapshot),
            )?;
            add_callback(helper, Some(snapshot.clone()), callback)
        })
}

/// Adds a callback to a helper that has waited for the work of `snapshot`.
fn add_callback(helper: &Stream, snapshot: Option<Snapshot>, callback: Callback) -> Result<()> {
    helper.queue_callback(
        false,
        Box::new(move |outcome: Result<()>| {
            snapshot
                .iter()
                .filter(|_| outcome.is_ok())
                .for_each(Snapshot::set_complete);
            callback(outcome);
        }),
    )
}
