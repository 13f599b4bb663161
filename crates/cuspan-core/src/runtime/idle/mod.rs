//! Making the driver calls that wait for a whole context, without waiting for unrelated work.
//!
//! # The problem
//!
//! Freeing plain or pinned memory, destroying an array or a context, and loading or unloading a
//! module all return only once every stream of the context is idle. Meanwhile the driver holds a
//! lock that every launch needs. If one of those streams is *blocked*, which means that it waits
//! for the host or for another process, such a call can deadlock. Moving the call to another
//! thread is not enough: the thread that would unblock the stream stops at its next launch.
//!
//! # The idea
//!
//! Look at the streams first, with queries that never wait, and make the call at a good moment.
//!
//! | The call is for | It is made | Otherwise |
//! | --- | --- | --- |
//! | a drop: [`Deferred`] | when the streams are idle | a background thread keeps trying |
//! | set-up that has a slower substitute: [`try_soon`] | within 100 ms | the caller does without |
//! | set-up that has none: [`when_unblocked`] | when no stream is blocked | an error after 2 s |
//! | an allocation that may not fit: [`allocate_unpooled`] | within 100 ms | out of memory |
//! | new streams, which seldom wait: [`creating_streams`] | at once, in room that was made earlier | all the same, after 100 ms |
//!
//! A server's GPU may never be idle. So it is also good enough that the streams have finished all
//! the work that they had at some earlier moment, and that none is blocked. The call then waits
//! only for work that is queued on a moving stream.
//!
//! # Invariants
//!
//! - No blocking work is queued between the look and the call. Each context's [`Gate`] keeps the
//!   two apart.
//! - Looking never waits for the GPU, nor for a thread that is waiting for the GPU.
//!
//! # Example
//!
//! A stream waits for a flag, and the thread drops a pinned buffer. The drop finds the stream
//! busy, leaves the free in the backlog, and returns. The thread sets the flag. Within 20 ms the
//! background thread finds the stream idle and frees the memory.

mod backlog;
mod gate;
mod optional;
mod streams;
mod survey;

use std::fmt::Display;
use std::time::{Duration, Instant};

use cuspan_sys::driver::CUresult;

pub(crate) use backlog::{
    Deferred, Spare, dropping_together, has_memory_of, is_exiting, make_room, release_if_idle,
    release_memory_of, take_spare, try_take_room,
};
pub(in crate::runtime) use gate::{BlockerPass, Gate};
pub use optional::OptionalSetUp;
pub(crate) use streams::{StreamsFor, creating_streams, note_destroyed_streams, room_for_streams};
use survey::{Progress, Wanted};
pub(in crate::runtime) use survey::{is_over, turn_for_an_event};

use super::peers::{PeerAccess, peer_access};
use super::{Context, Device};
use crate::driver::{self, Doing};
use crate::error::{Error, ErrorKind, Result};

/// How long a call waits for a stream to be unblocked. The calling thread may be the one that
/// would unblock it, so the wait must end.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long set-up that has a substitute waits for a good moment. A load takes about as long.
const SHORT_PATIENCE: Duration = Duration::from_millis(100);
/// The pause between two looks of a thread that is waiting.
const PAUSE: Duration = Duration::from_micros(200);

/// The contexts whose work a driver call waits for.
#[derive(Clone, PartialEq)]
pub(crate) enum WaitsFor {
    Nothing,
    /// These contexts. Their handles have no lease.
    Contexts(Vec<Context>),
    /// The contexts of a GPU, and of each GPU that has a peer link with it.
    Gpu(Device),
    AllGpus,
}

impl WaitsFor {
    pub(crate) fn context(context: &Context) -> Self {
        Self::contexts_of([context])
    }

    pub(crate) fn contexts_of<'a>(contexts: impl IntoIterator<Item = &'a Context>) -> Self {
        Self::Contexts(contexts.into_iter().map(Context::unleased).collect())
    }

    fn contexts(&self) -> Vec<Context> {
        match self {
            Self::Nothing => Vec::new(),
            Self::Contexts(contexts) => contexts.clone(),
            Self::Gpu(device) => {
                let mut contexts = Context::all_unleased();
                contexts.retain(|context| {
                    peer_access(*device, context.device()) != PeerAccess::None
                        || peer_access(context.device(), *device) != PeerAccess::None
                });
                contexts
            }
            Self::AllGpus => Context::all_unleased(),
        }
    }
}

/// Paces a loop that waits for the GPU, and ends it if the GPU may be waiting for this thread.
pub(crate) struct Patience {
    start: Instant,
}

impl Patience {
    pub(crate) fn new() -> Self {
        Self {
            start: Instant::now(),
        }
    }

    /// Sleeps until the next look is due.
    pub(crate) fn pause(&self) {
        std::thread::sleep(PAUSE);
    }

    /// Whether it is time to stop waiting for work that may be blocked.
    ///
    /// Work behind another library's stream counts as blocked too, though it is usually just
    /// long. So this is true only while a flag, a callback or a collective is pending as well.
    pub(crate) fn is_spent(&self) -> bool {
        self.start.elapsed() > PATIENCE && survey::is_any_stream_waiting_for_the_host()
    }
}

/// Makes a call that waits for whole contexts, once none of their streams is blocked.
///
/// `action` reads on from "cannot".
pub(crate) fn when_unblocked<R, A: Display>(
    waits_for: &WaitsFor,
    action: impl Fn() -> A,
    call: impl FnOnce() -> Result<R>,
) -> Result<R> {
    driver::permitted().doing(&action)?;
    try_when_unblocked(waits_for, false, call).unwrap_or_else(|| Err(still_blocked(&action())))
}

/// The same, but it returns `None` if a stream stays blocked. With `is_hasty` it looks only once.
pub(crate) fn try_when_unblocked<R>(
    waits_for: &WaitsFor,
    is_hasty: bool,
    call: impl FnOnce() -> R,
) -> Option<R> {
    // The caller's own scope counts as blocked until it ends, so waiting here cannot help.
    if gate::is_queuing_a_blocker() {
        return Some(call());
    }
    let patience = Patience::new();
    loop {
        if let Some(_permit) = survey::enter(waits_for, Wanted::UNBLOCKED) {
            return Some(call());
        }
        if is_hasty || patience.is_spent() {
            return None;
        }
        patience.pause();
    }
}

/// Makes a call that the user knows to wait for whole contexts. It first waits for a while outside
/// the driver, so that another thread can go on to unblock its stream.
pub(crate) fn preferably_unblocked<R>(waits_for: &WaitsFor, mut call: impl FnMut() -> R) -> R {
    try_when_unblocked(waits_for, false, &mut call).unwrap_or_else(call)
}

fn still_blocked(action: &dyn Display) -> Error {
    let message = format!(
        "cannot {action}: the driver needs an idle GPU for that, and a stream has waited for a \
         flag, a callback or a collective for {PATIENCE:?}; do it once before queuing such work"
    );
    Error::new(ErrorKind::Timeout, message)
}

/// Makes a call that waits for whole contexts, if a good moment comes soon.
pub(crate) fn try_soon<R>(waits_for: &WaitsFor, call: impl FnOnce() -> R) -> Option<R> {
    let start = Instant::now();
    let mut progress: Option<Progress> = None;
    let mut wanted = Wanted::IDLE;
    loop {
        if let Some(_permit) = survey::enter(waits_for, wanted) {
            return Some(call());
        }
        if start.elapsed() > SHORT_PATIENCE {
            return None;
        }
        std::thread::sleep(PAUSE);
        let progress = progress.get_or_insert_with(|| Progress::watch(waits_for));
        if progress.has_caught_up() {
            wanted = Wanted::UNBLOCKED;
        }
    }
}

/// Allocates GPU memory outside the pools.
///
/// Before the driver reports that too little is free, it sometimes waits for the whole context, to
/// get back memory of its own. So an allocation that may not fit is tried only at a good moment.
pub(crate) fn allocate_unpooled<R>(
    device: Device,
    bytes: usize,
    action: impl Fn() -> String,
    allocate: impl FnOnce() -> driver::Status<R>,
) -> Result<R> {
    /// For the driver's rounding and its page tables.
    const MARGIN: usize = 4 << 20;

    make_room(bytes, &action)?;
    if bytes.saturating_add(MARGIN) <= device.free_memory()? {
        return allocate().doing(action);
    }
    if bytes <= device.total_memory()
        && let Some(outcome) = try_soon(&WaitsFor::Gpu(device), allocate)
    {
        return outcome.doing(action);
    }
    let message = format!("cannot {}: the GPU is out of memory", action());
    let error = Error::new(ErrorKind::OutOfMemory, message);
    Err(error.with_driver_code(CUresult::CUDA_ERROR_OUT_OF_MEMORY.0))
}
