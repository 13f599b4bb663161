//! Ordering by buffer: which queued work touches what, and which waits that calls for.
//!
//! One counter gives every queued operation a time. A [`Stamp`](clock::Stamp) is a stream and such a time; a
//! resource's [`Record`](record::Record) lists the stamps of its pending accesses; a stream's timeline knows
//! which stamps it follows. All of it is plain data behind the ledger's one lock, which is never held across a
//! driver call or user code.

mod clock;
mod flight;
mod habit;
mod host;
mod ledger;
mod marks;
mod operation;
mod record;
mod streams;
mod timelines;
mod tracked;

pub(crate) use clock::{Clock, Slot};
pub(crate) use flight::{Flight, queue_call};
pub(crate) use host::{HostClaim, is_followed, is_idle, is_known_idle, may_be_held_up, wait_unused};
pub(crate) use marks::{follow_event, follow_stream, mark, mark_before_blocking};
pub(crate) use operation::{Leg, is_queuing, queue, queue_on, run};
pub(crate) use record::Span;
pub(crate) use streams::{
    Busy, close, close_shadow, forget_context, hold, last_user, learn, observe, open, open_shadow, query,
    sync_context, unhold,
};
pub(crate) use tracked::{Resource, Tracked, Use};
