//! A thread's turn on a stream.

use std::sync::Arc;

use crate::Backend;
use crate::clock::{Clock, Point, Snapshot};
use crate::exposure::Series;
use crate::sync::Guard;
use crate::sync::atomic::Ordering;
use crate::timeline::{Stamp, Timeline};
use crate::users::Used;

/// The part of a timeline that only the thread whose turn it is needs.
pub(crate) struct State<B: Backend> {
    /// `None` once the stream is closed.
    pub(crate) stream: Option<B::Stream>,
    pub(crate) time: u64,
    /// The time of the latest snapshot. Whatever covers one operation after it will cover all that are queued now,
    /// so their ranges can be joined at no loss.
    pub(crate) observed: u64,
    /// The same, or that of a later wait.
    pub(crate) undisturbed_since: u64,
    /// The time of the latest event.
    pub(crate) covered: u64,
    pub(crate) follows: Clock,
    pub(crate) used: Used,
    /// Whether the stream has joined a group, which may have been closed since.
    pub(crate) was_grouped: bool,
}

impl<B: Backend> State<B> {
    pub(crate) fn new(stream: B::Stream) -> Self {
        let (follows, used) = Default::default();
        Self {
            stream: Some(stream),
            time: 0,
            observed: 0,
            undisturbed_since: 0,
            covered: 0,
            follows,
            used,
            was_grouped: false,
        }
    }
}

/// What a stream is about to wait for.
#[derive(Clone, Copy)]
pub enum WaitKind<'a> {
    /// An event that covers this work.
    Known(&'a Snapshot),
    /// An event that somebody else may have recorded.
    Unknown,
}

impl WaitKind<'_> {
    /// Whether the wait may last until the host or another process does something.
    pub fn may_block(self) -> bool {
        match self {
            Self::Known(snapshot) => snapshot.may_block(),
            Self::Unknown => true,
        }
    }
}

/// The sole right to queue on a stream. It lasts until the driver has what was recorded during it.
pub struct Turn<'a, B: Backend> {
    pub(crate) timeline: &'a Arc<Timeline<B>>,
    pub(crate) state: Guard<'a, State<B>>,
}

impl<'a, B: Backend> Turn<'a, B> {
    /// Whose turn it is.
    #[inline]
    pub fn timeline(&self) -> &'a Arc<Timeline<B>> {
        self.timeline
    }

    /// The caller's stream, unless it is closed.
    #[inline]
    pub fn stream(&self) -> Option<&B::Stream> {
        self.state.stream.as_ref()
    }

    /// Runs a driver call that queues something, and so may block.
    #[inline(always)]
    pub fn call<R>(&self, call: impl FnOnce() -> R) -> R {
        self.timeline.calling.store(true, Ordering::Relaxed);
        let result = call();
        self.timeline.calling.store(false, Ordering::Relaxed);
        result
    }

    /// Whether work that is queued now comes after `stamp`.
    #[inline]
    pub fn follows(&self, stamp: &Stamp<B>) -> bool {
        Arc::ptr_eq(&stamp.timeline, self.timeline)
            || stamp.is_complete()
            || self.state.follows.covers(stamp.timeline.id, stamp.time)
            || (self.state.was_grouped && self.timeline.is_grouped_with(&stamp.timeline))
    }

    /// Whether the stream has pending operations that no event covers.
    pub fn is_uncovered(&self) -> bool {
        let latest = self.timeline.latest_time();
        latest > self.state.covered && !self.timeline.is_complete(latest)
    }

    /// What an event that is recorded now covers, or a sync that starts now.
    pub fn snapshot(&mut self) -> Snapshot {
        // A time of its own, since it also covers work that the engine has not seen.
        self.disturb();
        let state = &mut *self.state;
        let end = Point {
            progress: self.timeline.progress.clone(),
            time: state.time,
        };
        Snapshot {
            end,
            earlier: state.follows.passed_on(),
            may_block: self.timeline.may_block(),
            risks: self.timeline.exposures.risks(),
        }
    }

    /// Keeps the records from taking a later access for an earlier one.
    pub(crate) fn disturb(&mut self) {
        let state = &mut *self.state;
        state.time += 1;
        state.observed = state.time;
        state.undisturbed_since = state.time;
    }

    /// Notes that the stream has been made to wait for an event.
    pub fn note_wait(&mut self, wait: WaitKind<'_>) {
        if let WaitKind::Known(snapshot) = wait {
            let others = snapshot.earlier.iter().chain([&snapshot.end]);
            others
                .filter(|it| it.stream() != self.timeline.id)
                .for_each(|it| self.state.follows.add(it));
            self.state.time = self.state.time.max(snapshot.end.time);
            self.state.undisturbed_since = self.state.time;
            let next = self.state.time + 1;
            self.timeline.exposures.inherit(&snapshot.risks, next);
        }
        if wait.may_block() {
            self.note_blocker();
        }
    }

    /// Notes that what was queued last may wait for the host or for another process. The work before it must have
    /// been given an event first, so that whoever needs that work does not wait behind this.
    pub fn note_blocker(&mut self) {
        self.state.time += 1;
        self.timeline
            .blocker
            .store(self.state.time, Ordering::Release);
    }

    /// Notes that the latest operation is, or comes after, the operation `number` of `series`.
    pub fn expose(&mut self, series: &Arc<dyn Series>, number: u64) {
        self.timeline.exposures.add(series, number, self.state.time);
    }

    /// Keeps the failures that the program has been told of from spoiling the stream's later work.
    /// After any failure, this must come before each operation.
    pub fn end_reported_exposures(&mut self) {
        if self.timeline.exposures.end_reported(self.state.time) {
            // A later write must not be joined with a spoiled one.
            self.snapshot();
        }
    }

    /// Whether nothing has been queued or waited for since the latest event.
    pub fn is_at_event(&self) -> bool {
        self.state.covered == self.state.time && self.state.covered > 0
    }

    /// The time of the latest event.
    pub fn time_of_latest_event(&self) -> u64 {
        self.state.covered
    }

    /// Gives an operation its time, and says whether the stream wants an event right after it.
    #[inline]
    pub(crate) fn advance(&mut self) -> bool {
        let timeline = &**self.timeline;
        let operations = timeline.operations.load(Ordering::Relaxed) + 1;
        self.state.time += 1;
        timeline.operations.store(operations, Ordering::Relaxed);
        timeline.latest.store(self.state.time, Ordering::Release);
        operations <= timeline.early_until.load(Ordering::Relaxed)
    }
}
