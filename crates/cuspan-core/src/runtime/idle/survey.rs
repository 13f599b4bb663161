//! Finding out what the streams of some contexts are doing, without waiting for them.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use cuspan_order::{Cover, StreamKind};

use super::WaitsFor;
use super::gate::CallPass;
use crate::driver::{self, Doing};
use crate::error::{ErrorKind, Result};
use crate::runtime::Context;
use crate::runtime::order::{self, Recorded, Stamp, Timeline, Turn};

/// What a call needs of every stream that it waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Wanted {
    /// The stream has no pending work. Otherwise it is enough that its work will end by itself.
    is_idle: bool,
    is_uncaptured: bool,
    /// The caller may hold turns, so a stream whose turn is taken counts as blocked if it might be.
    is_within_turns: bool,
}

impl Wanted {
    pub(super) const IDLE: Self = Self {
        is_idle: true,
        is_uncaptured: false,
        is_within_turns: false,
    };
    pub(super) const UNBLOCKED: Self = Self {
        is_idle: false,
        is_uncaptured: false,
        is_within_turns: false,
    };

    /// For a clean-up that nobody is waiting for. Under compute-sanitizer a free ends a capture.
    pub(super) const fn and_uncaptured(self) -> Self {
        Self {
            is_uncaptured: true,
            ..self
        }
    }

    pub(super) const fn within_turns(self) -> Self {
        Self {
            is_within_turns: true,
            ..self
        }
    }

    fn holds_for(self, timeline: &Arc<Timeline>) -> bool {
        if self.is_uncaptured && timeline.is_captured() {
            return false;
        }
        if self.is_idle {
            is_idle(timeline)
        } else {
            let take_turn = match self.is_within_turns {
                true => Timeline::turn_if_free,
                false => Timeline::turn_unless_calling,
            };
            !is_blocked_by(timeline, take_turn)
        }
    }
}

/// The right to make calls that wait for some contexts. No blocking work is queued on those while
/// it lives.
pub(super) struct Permit {
    _passes: Vec<CallPass>,
    /// How many streams were looked at.
    pub(super) streams: usize,
}

/// Returns a permit if the streams are as wanted now.
pub(super) fn enter(waits_for: &WaitsFor, wanted: Wanted) -> Option<Permit> {
    let mut passes: Vec<CallPass> = Vec::new();
    let mut streams: usize = 0;
    let mut is_good_moment = true;
    for context in waits_for.contexts() {
        passes.push(CallPass::try_take(&context)?);
        // Every stream is asked, since each answer also lets go of events and records.
        for timeline in context.timelines() {
            is_good_moment &= wanted.holds_for(&timeline);
            streams += 1;
        }
    }
    is_good_moment.then_some(Permit {
        _passes: passes,
        streams,
    })
}

/// Whether a stream of any GPU is blocked that has been given a flag, a callback or a collective.
pub(super) fn is_any_stream_waiting_for_the_host() -> bool {
    let contexts = Context::all_unleased();
    let mut timelines = contexts.iter().flat_map(Context::timelines);
    timelines.any(|timeline| {
        timeline.label().has_had_blocker.load(Ordering::Relaxed) && is_blocked(&timeline)
    })
}

/// Interprets the answer to a query. After a fault the GPU runs nothing any more, and after any
/// other failure the next look asks again.
pub(in crate::runtime) fn is_over(answer: Result<bool>) -> bool {
    answer.unwrap_or_else(|error| error.kind() == ErrorKind::Fault)
}

/// The stream's turn, unless taking it might wait for the GPU. A turn submits the calls that `graphed`
/// has put off, which blocks if the queue is full, and for ever if the caller is to unblock the stream.
pub(in crate::runtime) fn turn_for_an_event(timeline: &Arc<Timeline>) -> Option<Turn<'_>> {
    if timeline.is_grouped() && is_blocked(timeline) {
        return None;
    }
    timeline.turn_unless_calling()
}

fn is_idle(timeline: &Arc<Timeline>) -> bool {
    // Its turn would submit the calls that have been put off.
    if timeline.is_grouped() {
        return false;
    }
    let Some(mut turn) = timeline.turn_unless_calling() else {
        return false;
    };
    if timeline.is_busy() {
        return false;
    }
    if is_ours_to_ask(&turn) {
        return is_over(query_created_stream(&mut turn));
    }
    drop(turn);
    is_over(order::poll(&timeline.latest())) && !is_blocked(timeline)
}

/// A created stream can be asked whatever context is current, which saves two switches.
fn query_created_stream(turn: &mut Turn<'_>) -> Result<bool> {
    let Some(stream) = turn.stream() else {
        return Ok(true);
    };
    let is_complete = stream.raw.query().doing(|| "query a stream")?;
    if is_complete {
        turn.snapshot().set_complete();
    }
    Ok(is_complete)
}

/// Whether the stream itself may be queried and given events, which also shows work that was
/// queued by its raw handle. Of other streams only our own events are asked: their owners may
/// begin a capture at any time, and the legacy stream would hold up every blocking one.
fn is_ours_to_ask(turn: &Turn<'_>) -> bool {
    let is_legacy = turn
        .stream()
        .is_some_and(|stream| stream.raw == driver::Stream::LEGACY);
    turn.timeline().kind() == StreamKind::Own && !is_legacy && order::can_take_event(turn)
}

fn is_blocked(timeline: &Arc<Timeline>) -> bool {
    is_blocked_by(timeline, Timeline::turn_unless_calling)
}

fn is_blocked_by(
    timeline: &Arc<Timeline>,
    take_turn: fn(&Arc<Timeline>) -> Option<Turn<'_>>,
) -> bool {
    let blocker = timeline.latest_blocker();
    let event: Result<Arc<Recorded>> = match timeline.cover(blocker.time) {
        Cover::Complete => return false,
        Cover::Event(recorded) => Ok(recorded),
        Cover::Missing => match take_turn(timeline) {
            Some(mut turn) if order::can_take_event(&turn) => order::record_event(&mut turn),
            _ => return true,
        },
    };
    !is_over(event.and_then(|event| order::query_event(&event)))
}

/// Watches whether some streams finish the work that they have now.
pub(super) struct Progress {
    /// The work that has no event yet, because another thread was using its stream.
    unmarked: Vec<Stamp>,
    events: Vec<Arc<Recorded>>,
}

impl Progress {
    pub(super) fn watch(waits_for: &WaitsFor) -> Self {
        let contexts = waits_for.contexts();
        let timelines = contexts.iter().flat_map(Context::timelines);
        Self {
            unmarked: timelines.map(|timeline| timeline.latest()).collect(),
            events: Vec::new(),
        }
    }

    pub(super) fn has_caught_up(&mut self) -> bool {
        for work in std::mem::take(&mut self.unmarked) {
            if !(self.try_to_mark(&work.timeline) || self.try_owners_event(&work)) {
                self.unmarked.push(work);
            }
        }
        self.events
            .retain(|event| !is_over(order::query_event(event)));
        self.unmarked.is_empty() && self.events.is_empty()
    }

    /// A thread that keeps its stream's queue full is in the driver nearly all the time, with the
    /// stream's turn. So it is asked to record the event itself.
    fn try_owners_event(&mut self, work: &Stamp) -> bool {
        match work.timeline.cover(work.time) {
            Cover::Complete => {}
            Cover::Event(recorded) => self.events.push(recorded),
            Cover::Missing => {
                let label = work.timeline.label();
                label.is_event_wanted.store(true, Ordering::Relaxed);
                return false;
            }
        }
        true
    }

    fn try_to_mark(&mut self, timeline: &Arc<Timeline>) -> bool {
        let Some(mut turn) = turn_for_an_event(timeline) else {
            return false;
        };
        let event = if is_ours_to_ask(&turn) {
            order::record_event(&mut turn).map(Some)
        } else {
            drop(turn);
            order::event_for(&timeline.latest())
        };
        is_over(event.map(|event| {
            self.events.extend(event);
            true
        }))
    }
}
