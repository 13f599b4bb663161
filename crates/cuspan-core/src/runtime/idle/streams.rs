//! Making the calls that create streams.
//!
//! The driver keeps room for a number of streams in each context, and never gives it back. A call
//! that needs more room waits for the whole context. Only one that makes for more streams than ever
//! before can be such a call, and few of those are, so a blocked stream is no reason to refuse it.
//! But most streams are blocked only briefly, by a thread that still needs the driver to unblock
//! them. That thread gets a moment to do so.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::gate::{self, CallPass};
use super::survey::{self, Wanted};
use super::{PAUSE, SHORT_PATIENCE, WaitsFor};
use crate::driver::Status;
use crate::runtime::Context;

/// After a wait in vain, calls go ahead for this long without a look.
const RESPITE: Duration = Duration::from_secs(1);

/// What is known of a context's room for streams.
#[derive(Default)]
pub(super) struct StreamRoom {
    live: AtomicUsize,
    most_live: AtomicUsize,
    /// No stream was blocked when the process had queued this many blocking operations.
    unblocked_at: AtomicU64,
    /// When a stream was last found to stay blocked.
    gave_up: Mutex<Option<Instant>>,
}

/// Makes a call that creates about `count` streams in `context`. If that may need more room, it is
/// made while no stream is blocked, if possible.
pub(crate) fn creating_streams<R>(
    context: &Context,
    count: usize,
    call: impl FnOnce() -> Status<R>,
) -> Status<R> {
    let room = &context.gate().stream_room;
    let live = room.live.fetch_add(count, Ordering::Relaxed) + count;
    let outcome = if live <= room.most_live.load(Ordering::Relaxed) {
        call()
    } else {
        briefly_await_unblocked(context, call)
    };
    match outcome {
        Ok(_) => _ = room.most_live.fetch_max(live, Ordering::Relaxed),
        Err(_) => note_destroyed_streams(context, count),
    }
    outcome
}

/// Undoes the count of [`creating_streams`].
pub(crate) fn note_destroyed_streams(context: &Context, count: usize) {
    let room = &context.gate().stream_room;
    room.live.fetch_sub(count, Ordering::Relaxed);
}

fn briefly_await_unblocked<R>(context: &Context, call: impl FnOnce() -> R) -> R {
    let room = &context.gate().stream_room;
    let gave_up: Option<Instant> = *room.gave_up.lock();
    if gate::is_queuing_a_blocker() || gave_up.is_some_and(|time| time.elapsed() < RESPITE) {
        return call();
    }
    if let Some(_pass) = CallPass::try_take(context)
        && gate::blockers_so_far() == room.unblocked_at.load(Ordering::Relaxed)
    {
        return call();
    }

    let start = Instant::now();
    loop {
        let blockers = gate::blockers_so_far();
        if let Some(_permit) = survey::enter(&WaitsFor::context(context), Wanted::UNBLOCKED) {
            room.unblocked_at.store(blockers, Ordering::Relaxed);
            *room.gave_up.lock() = None;
            return call();
        }
        // A stream that has been blocked for long is not waited for again.
        if gave_up.is_some() || start.elapsed() > SHORT_PATIENCE {
            *room.gave_up.lock() = Some(Instant::now());
            return call();
        }
        std::thread::sleep(PAUSE);
    }
}
