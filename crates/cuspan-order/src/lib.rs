//! The engine that orders GPU work by the memory that it uses. It is internal to cuspan, and its API may change in any
//! version.
//!
//! It knows no CUDA and calls nothing. The caller describes an operation, gets a [`Decision`], and acts on it.
//!
//! - A [`Timeline`] stands for a stream. It gives each operation a time, and knows its events, how far it is complete,
//!   and which work of other streams it follows.
//! - A [`Resource`] stands for memory. It knows, by byte range, which streams have reads and writes pending.
//! - [`admit`] checks an operation's accesses against their resources, and records them if it has nothing to wait for.
//! - A [`Routine`] is an operation that runs again and again, and is admitted without a look at most of its resources.
//! - A [`Series`] stands for operations that may fail after they were queued. The engine knows what that spoils.
//! - A [`Dag`](dag::Dag) does the same for captured work, whose waits are the edges of a graph.
//! - A [`Group`] holds streams whose driver calls are put off, and [`part`] finds the edges among those calls.
//!
//! A thread queues work on a stream only during its [`Turn`]. An event is recorded during a turn too, so it covers an
//! operation only once the driver has that operation.

#![forbid(unsafe_code)]
#![allow(missing_debug_implementations)]

mod admission;
mod clock;
pub mod dag;
mod eagerness;
mod events;
mod exposure;
mod footprint;
mod group;
pub mod part;
mod range;
mod recent;
mod record;
mod resource;
mod routine;
mod set;
pub mod sync;
mod timeline;
mod tree;
mod turn;
mod users;

pub use admission::{
    Admitted, Decision, Mode, Obstacle, Refusal, Reservation, Use, Wait, admit, admit_routine,
    finish, reserve,
};
pub use clock::{Point, Snapshot};
pub use events::{Busy, CaptureRefusal, Cover, Recorded};
pub use exposure::{Exposure, Series, SeriesStatus};
pub use footprint::{Footprint, join_footprint};
pub use group::{Group, LockedGroup};
pub use range::{Access, Range};
pub use record::{EXACT_RANGES, Pending};
pub use resource::{HeldByThisThread, Resource, ThreadId};
pub use routine::Routine;
pub use set::{Extent, RangeSet};
pub use timeline::{Stamp, StreamKind, Timeline};
pub use turn::{Turn, WaitKind};
pub use users::Users;

/// The caller's types, which the engine keeps and hands back.
pub trait Backend: Sized + 'static {
    /// What it takes to call the driver on a stream. It is dropped when the stream is closed.
    type Stream;
    /// What describes a stream, for as long as any of its work is remembered.
    type Label;
    /// A driver event.
    type Event;
    /// The calls of a [`Group`] that have been put off.
    type Deferred;

    /// Gives the driver all of a group's calls, and makes each member follow the work of all. It
    /// must take no [`Turn`] that it would have to wait for.
    fn submit(deferred: &mut Self::Deferred, members: &[std::sync::Arc<Timeline<Self>>]);
}
