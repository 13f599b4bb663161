//! Ordering by buffer. cuspan-order decides which waits an operation needs, and this module makes the driver calls.

mod contention;
mod declared;
mod events;
mod foreign;
mod host;
mod operation;
mod series;
mod spoiled;
mod tracked;

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use cuspan_order::sync::Mutex;
pub(crate) use cuspan_order::{Access, Range, RangeSet};
use cuspan_order::{Backend, ThreadId};

pub(crate) use declared::Named;
pub(super) use events::{
    can_take_event, cover, cover_blocker, cover_if_open, cover_or_sync, wait_for_event,
};
pub(crate) use events::{
    event_for, open_turn, poll, query_event, query_stream, record_event, sync, sync_event,
};
#[cfg(feature = "dlpack")]
pub(crate) use foreign::refuse_captured;
pub(crate) use foreign::{follow_foreign, precede_foreign};
pub(crate) use host::{HostHold, all_pending, wait_unused};
pub(crate) use operation::{Operation, Work};
pub(super) use operation::{admit_put_off, insert_wait};
pub(crate) use series::Replayed;
pub use series::{Inspector, Progress, Series};
pub(crate) use spoiled::{
    check_all_work, check_memory, check_work, checking_work, forget_failures,
};
pub(crate) use tracked::{Tracked, Use};

use super::allocation::FreeCount;
use super::{Context, Device, PooledEvent, Queue, graphed};
use crate::driver::{self, Owned};
use crate::error::{Error, ErrorKind};

/// The types that the engine keeps for us.
pub(crate) enum Cuda {}

impl Backend for Cuda {
    type Stream = OpenStream;
    type Label = Arc<Label>;
    type Event = PooledEvent;
    type Deferred = graphed::Pending;

    fn submit(deferred: &mut graphed::Pending, members: &[Arc<Timeline>]) {
        deferred.close(members);
    }
}

/// The pending accesses to one allocation, or to anything else that operations use.
pub(crate) type Tracker = cuspan_order::Resource<Cuda>;
pub(crate) type Timeline = cuspan_order::Timeline<Cuda>;
pub(crate) type Turn<'a> = cuspan_order::Turn<'a, Cuda>;
pub(crate) type Busy<'a> = cuspan_order::Busy<'a, Cuda>;
pub(crate) type Stamp = cuspan_order::Stamp<Cuda>;
pub(crate) type Pending = cuspan_order::Pending<Cuda>;
pub(crate) type Recorded = cuspan_order::Recorded<Cuda>;

/// What any thread needs to record an event on a stream. The stream is destroyed only after this has been taken out of
/// its timeline.
pub(crate) struct OpenStream {
    pub(super) raw: driver::Stream,
    /// Without a lease.
    pub(super) context: Context,
    pub(super) queue: Weak<Owned<Queue>>,
}

/// What is said of a stream in errors and traces, also once it is gone.
pub(crate) struct Label {
    pub(super) device: Device,
    /// The driver's handle, as a number.
    pub(super) handle: usize,
    pub(super) name: Mutex<Option<String>>,
    /// Whether its last future took long.
    pub(super) is_slow: AtomicBool,
    /// Whether it has ever been given work that waits for the host or for another process.
    pub(super) has_had_blocker: AtomicBool,
    /// Whether a thread that could not get the stream's turn wants an event after the next operation.
    pub(super) is_event_wanted: AtomicBool,
    pub(super) frees: FreeCount,
    /// Whether it was created to synchronize with the legacy default stream.
    pub(super) is_blocking: bool,
    pub(crate) is_in_partition: bool,
    /// Whether other code has ever been given its raw handle.
    pub(super) has_lent_handle: AtomicBool,
    /// The driver has the stream's operations up to this time. `graphed` is collecting the later ones.
    pub(crate) submitted_until: AtomicU64,
}

impl Label {
    #[inline]
    pub(crate) fn has_lent_handle(&self) -> bool {
        self.has_lent_handle.load(Ordering::Relaxed)
    }

    pub(super) fn name(&self) -> Option<String> {
        // In a forked child the lock may be held for good.
        if driver::is_forked() {
            None
        } else {
            self.name.lock().clone()
        }
    }

    /// Its name, or else what tells it from other streams.
    fn identify(&self) -> String {
        self.name().unwrap_or_else(|| {
            format!("stream {:#x} of GPU {}", self.handle, self.device.ordinal())
        })
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => write!(f, "stream {name:?} of {}", self.device),
            None => write!(f, "a stream of {}", self.device),
        }
    }
}

#[inline]
fn this_thread() -> ThreadId {
    ThreadId(driver::thread_number())
}

#[cold]
pub(super) fn being_captured(timeline: &Timeline) -> Error {
    let message = format!(
        "{} is being captured: until that ends it cannot be synced, and takes work only from the capturing thread",
        timeline.label()
    );
    Error::new(ErrorKind::Capture, message)
}

/// Tells `tracing` that `waiter`, or else the host, is about to wait for a pending access.
fn trace_wait(
    waiter: Option<&Timeline>,
    buffer: impl FnOnce() -> String,
    access: Access,
    pending: &Pending,
    lateness: u64,
) {
    tracing::debug!(
        target: "cuspan::wait",
        stream = %waiter.map_or_else(|| "the host".into(), |waiter| waiter.label().identify()),
        ?access,
        buffer = %buffer(),
        range = ?(pending.range.start..pending.range.end),
        waits_for = %pending.stamp.timeline.label().identify(),
        pending = ?pending.access,
        queued_since = lateness > 0,
        "wait"
    );
}
