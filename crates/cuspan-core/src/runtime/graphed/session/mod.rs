//! One thread's call of `graphed`.

mod deferral;
mod grouping;

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxHashMap;

pub(crate) use deferral::Deferral;
pub(in crate::runtime) use deferral::{Wait, defer_record, defer_wait};

use super::TRACE;
use super::cache::Cache;
use super::pending::{Closer, FailureSlot, Member, Pending};
use crate::driver;
use crate::error::Result;
use crate::runtime::order::{self, Cuda, Timeline};
use crate::runtime::{Context, Kind, Stream};

type Group = cuspan_order::Group<Cuda>;

/// Closing a group takes time in the square of its members.
const MOST_MEMBERS: usize = 32;

thread_local! {
    static SESSION: RefCell<Session> = RefCell::default();
}

/// How many blocking streams the process is using in `graphed`.
static BLOCKING_STREAMS: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
struct Session {
    /// `None` outside `graphed`.
    cache: Option<Arc<Cache>>,
    /// In the order of their first use.
    streams: Vec<UsedStream>,
    /// Their places there, by the ids of their timelines.
    places: FxHashMap<u64, usize>,
    /// The place of the stream that was used last.
    latest: usize,
    /// The number of streams at which those without a group are forgotten.
    prune_at: usize,
    spare: Vec<Arc<Group>>,
    failure: FailureSlot,
}

/// A stream that the closure has used.
struct UsedStream {
    timeline: Arc<Timeline>,
    /// Its lease also keeps a group from dropping a context's last one under its lock.
    member: Member,
    /// The group that it opens when it has none.
    own_group: Arc<Group>,
    /// The group that it joined last, which may have been closed since, and its place there.
    group: Arc<Group>,
    place_in_group: usize,
    /// Whether it waits for the legacy stream, on which anything may be queued.
    is_blocking: bool,
    /// Whether the closure has taken its raw handle. Work may then be queued on it at any time.
    is_lent: bool,
    /// Whether an operation would have been followed by an event outside `graphed`.
    wants_event: bool,
}

/// Runs `visit` on this thread's session, unless the thread is ending or is in the session already.
#[inline(always)]
fn with_session<R>(visit: impl FnOnce(&mut Session) -> R) -> Option<R> {
    let visit = |session: &RefCell<Session>| Some(visit(&mut *session.try_borrow_mut().ok()?));
    SESSION.try_with(visit).ok().flatten()
}

/// Whether this thread may put off a call on the stream.
#[inline]
pub(crate) fn may_defer(stream: &Stream) -> bool {
    driver::is_graphed()
        && matches!(stream.queue().kind, Kind::Created { .. })
        // The driver moves a patched launch out of its partition.
        && stream.partition().is_none()
        && !driver::is_capturing()
        && !driver::is_in_scope()
        && driver::permitted().is_ok()
}

/// The cache that a call on the stream would go to.
pub(super) fn cache_for(stream: &Stream) -> Option<Arc<Cache>> {
    if !may_defer(stream) {
        return None;
    }
    with_session(|session| {
        let place = session.place_of(stream);
        session
            .cache
            .clone()
            .filter(|_| !session.streams[place].is_lent)
    })?
}

/// Runs `work` with its calls put off, and with the graphs of `cache`.
pub(crate) fn run<T>(cache: &Arc<Cache>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    /// Submits the calls if `work` unwinds.
    struct Unwinding;
    impl Drop for Unwinding {
        fn drop(&mut self) {
            if let Err(error) = end() {
                tracing::warn!(target: TRACE, %error, "work that was put off has failed");
            }
        }
    }

    if driver::is_graphed() || !begin(cache) {
        return work();
    }
    let unwinding = Unwinding;
    let outcome = work();
    std::mem::forget(unwinding);
    let ended = end();
    let value = outcome?;
    ended.map(|()| value)
}

fn begin(cache: &Arc<Cache>) -> bool {
    let has_begun = with_session(|session| session.cache = Some(cache.clone())).is_some();
    if has_begun {
        cache.begin_step();
        driver::set_graphed(true);
    }
    has_begun
}

fn end() -> Result<()> {
    driver::set_graphed(false);
    // A closure that has forked leaves the locks as they were.
    if driver::is_forked() {
        return Ok(());
    }
    // The session is taken out, since what is dropped here may run the user's code.
    let Some(mut session) = with_session(|session| {
        let failure = session.failure.clone();
        std::mem::replace(session, Session::empty(failure))
    }) else {
        return Ok(());
    };
    let outcome = session.end();
    with_session(|place| *place = session);
    outcome
}

/// Submits all that this thread has put off. `cause` is for the trace.
#[inline]
pub(crate) fn submit_all(cause: &'static str) {
    if driver::is_graphed() && driver::permitted().is_ok() {
        with_session(|session| session.close_groups(cause));
    }
}

/// The same, before this thread waits for the GPU. What comes after that counts as a new step.
#[inline]
pub(crate) fn before_host_wait() {
    if driver::is_graphed() && driver::permitted().is_ok() {
        with_session(|session| {
            session.close_groups("the host waits for the GPU");
            if let Some(cache) = &session.cache {
                cache.begin_step();
            }
        });
    }
}

/// Work on a legacy stream comes after that of the context's blocking streams, whichever thread has
/// put that off.
#[inline]
pub(crate) fn submit_blocking_streams(context: &Context) {
    if BLOCKING_STREAMS.load(Ordering::Relaxed) > 0 {
        submit_streams(context, |timeline| timeline.label().is_blocking);
    }
}

/// Submits what any thread has put off in a context.
pub(crate) fn submit_context(context: &Context) {
    submit_streams(context, |_| true);
}

fn submit_streams(context: &Context, is_wanted: fn(&Timeline) -> bool) {
    if driver::permitted().is_err() {
        return;
    }
    for timeline in context.timelines() {
        if timeline.is_grouped() && is_wanted(&timeline) {
            drop(timeline.turn());
        }
    }
}

/// Readies a stream for work that is queued by its raw handle.
#[cold]
pub(crate) fn note_raw_handle(stream: &Stream) {
    if driver::permitted().is_err() {
        return;
    }
    if may_defer(stream) {
        submit_all("a stream's raw handle is taken");
        with_session(|session| {
            let place = session.place_of(stream);
            session.streams[place].is_lent = true;
        });
    }
    let timeline = &stream.queue().timeline;
    if timeline.is_grouped() {
        drop(timeline.turn());
    }
}

impl Session {
    fn empty(failure: FailureSlot) -> Self {
        Self {
            cache: None,
            streams: Vec::new(),
            places: FxHashMap::default(),
            latest: 0,
            prune_at: 0,
            spare: Vec::new(),
            failure,
        }
    }

    #[inline]
    fn place_of(&mut self, stream: &Stream) -> usize {
        let timeline = &stream.queue().timeline;
        let latest = self.streams.get(self.latest);
        if !latest.is_some_and(|used| Arc::ptr_eq(&used.timeline, timeline)) {
            self.latest = match self.places.get(&timeline.id()) {
                Some(place) => *place,
                None => self.add_stream(stream),
            };
        }
        self.latest
    }

    fn add_stream(&mut self, stream: &Stream) -> usize {
        if self.streams.len() >= self.prune_at {
            self.forget_finished_streams();
        }
        let queue = stream.queue();
        let is_blocking = queue.label().is_blocking;
        if is_blocking {
            BLOCKING_STREAMS.fetch_add(1, Ordering::Relaxed);
        }
        let new_group = || Group::new(Pending::new(self.failure.clone()));
        let group = self.spare.pop().unwrap_or_else(new_group);
        self.places.insert(queue.timeline.id(), self.streams.len());
        self.streams.push(UsedStream {
            timeline: queue.timeline.clone(),
            member: Member {
                raw: stream.raw(),
                context: stream.context().clone(),
                priority: queue.priority(),
            },
            own_group: group.clone(),
            group,
            place_in_group: 0,
            is_blocking,
            is_lent: false,
            wants_event: false,
        });
        self.streams.len() - 1
    }

    /// Bounds the list for a closure that keeps creating streams and dropping them.
    fn forget_finished_streams(&mut self) {
        let is_finished = |used: &mut UsedStream| used.timeline.is_closed();
        for used in self.streams.extract_if(.., is_finished) {
            used.leave(&mut self.spare);
        }
        self.places.clear();
        for (place, used) in self.streams.iter().enumerate() {
            self.places.insert(used.timeline.id(), place);
        }
        self.prune_at = 2 * self.streams.len() + MOST_MEMBERS;
    }

    fn close_groups(&mut self, cause: &'static str) {
        for used in &self.streams {
            used.close_group(Closer::Need(cause));
        }
    }

    fn end(&mut self) -> Result<()> {
        for used in &self.streams {
            used.close_group_for_good();
        }
        let failure = self.failure.lock().take();
        let mut outcome = failure.map_or(Ok(()), Err);
        for used in &self.streams {
            let label = used.timeline.label();
            if outcome.is_err() {
                // The caller is about to get the error, so the stream need not give it again.
                let _ = order::check_work(&used.timeline.turn().snapshot());
            } else if used.wants_event || label.is_event_wanted.load(Ordering::Relaxed) {
                outcome = order::cover_if_open(&mut used.timeline.turn());
            }
        }
        // In reverse, so that the next call's streams get the groups that they had.
        for used in self.streams.drain(..).rev() {
            used.leave(&mut self.spare);
        }
        self.places.clear();
        self.prune_at = MOST_MEMBERS;
        if let Some(cache) = self.cache.take() {
            cache.drop_retired();
        }
        outcome
    }
}
