//! Admitting operations, waits and events whose driver calls are put off.

use std::sync::Arc;

use cuspan_order::{Admitted, Obstacle, Snapshot};

use super::{Session, may_defer, with_session};
use crate::driver::{NodeWork, Owned};
use crate::error::Result;
use crate::runtime::graphed::calls::Calls;
use crate::runtime::graphed::pending::Pending;
use crate::runtime::order::{self, Cuda};
use crate::runtime::{Event, LoadedCode, Stream, Use};

/// An operation that meets an obstacle this often is submitted the ordinary way, which cannot starve.
const MOST_ATTEMPTS: usize = 4;

/// An operation whose driver calls may be put off. It does not block.
#[must_use = "it does nothing until its calls are added"]
pub(crate) struct Deferral<'a, 'u> {
    stream: &'a Stream,
    uses: &'a [Use<'u>],
    code: Option<&'a Arc<Owned<LoadedCode>>>,
    is_barrier: bool,
    only_overwrites: bool,
}

impl<'a, 'u> Deferral<'a, 'u> {
    #[inline]
    pub(crate) fn new(stream: &'a Stream, uses: &'a [Use<'u>]) -> Self {
        Self {
            stream,
            uses,
            code: None,
            is_barrier: false,
            only_overwrites: false,
        }
    }

    /// The module whose kernel it runs.
    #[inline]
    pub(crate) fn running(self, code: &'a Arc<Owned<LoadedCode>>) -> Self {
        Self {
            code: Some(code),
            ..self
        }
    }

    /// Whether it may depend on more than its uses say.
    #[inline]
    pub(crate) fn barrier(self, is_barrier: bool) -> Self {
        Self { is_barrier, ..self }
    }

    /// Says that it reads nothing that it writes.
    #[inline]
    pub(crate) fn only_overwriting(self) -> Self {
        Self {
            only_overwrites: true,
            ..self
        }
    }

    /// Puts off a copy or a fill, as [`add`](Self::add) does.
    pub(crate) fn overwrite(
        stream: &'a Stream,
        uses: &'a [Use<'u>],
        work: NodeWork,
    ) -> Result<bool> {
        let deferral = Self::new(stream, uses).only_overwriting();
        deferral.add(&mut |calls| calls.add(work))
    }

    /// Admits the operation, and has `add` add its calls. If this returns `false`, nothing has
    /// happened, and the caller submits an ordinary operation.
    pub(crate) fn add(self, add: &mut dyn FnMut(&mut Calls)) -> Result<bool> {
        self.submit(&mut |pending, member| {
            let first = pending.calls.len();
            add(&mut pending.calls);
            pending.place(first, member, self.uses, self.is_barrier);
            Ok(())
        })
    }

    /// The same for a driver call that may overtake the calls that have been put off, as an
    /// allocation may. `call` runs at once, with the stream's context current.
    pub(crate) fn call_at_once(self, call: &mut dyn FnMut() -> Result<()>) -> Result<bool> {
        self.submit(&mut |pending, member| {
            let _current = self.stream.context().enter()?;
            pending.note_direct_call(member);
            call()
        })
    }

    #[inline]
    fn submit(&self, queue: &mut dyn FnMut(&mut Pending, usize) -> Result<()>) -> Result<bool> {
        if !may_defer(self.stream) {
            return Ok(false);
        }
        with_session(|session| session.submit(self, queue)).unwrap_or(Ok(false))
    }
}

/// What a stream can be told to wait for within a group.
#[derive(Clone, Copy)]
pub(in crate::runtime) enum Wait<'a> {
    /// All that the other stream has now.
    Stream,
    /// The same, but only where the accesses call for it.
    Continue,
    /// An event whose recording on the other stream has been put off.
    Event(&'a Event),
}

/// Makes `waiter` wait without a driver call, if that can be done. `other` is the id of a timeline.
pub(in crate::runtime) fn defer_wait(waiter: &Stream, other: u64, wait: Wait<'_>) -> bool {
    may_defer(waiter) && with_session(|session| session.wait(waiter, other, wait)) == Some(true)
}

/// Puts off the recording of an event, if the stream has a group. Returns what the event covers.
pub(in crate::runtime) fn defer_record(stream: &Stream, event: &Event) -> Option<Snapshot> {
    if !may_defer(stream) {
        return None;
    }
    with_session(|session| {
        let place = session.place_of(stream);
        let used = &session.streams[place];
        let mut turn = used.timeline.turn_keeping_group();
        let mut group = turn.call(|| used.group.lock());
        let is_put_off =
            group.has(&used.timeline) && group.deferred().record(used.place_in_group, event);
        is_put_off.then(|| turn.snapshot())
    })?
}

impl Session {
    #[inline]
    fn submit(
        &mut self,
        operation: &Deferral<'_, '_>,
        queue: &mut dyn FnMut(&mut Pending, usize) -> Result<()>,
    ) -> Result<bool> {
        let place = self.place_of(operation.stream);
        let timeline = &operation.stream.queue().timeline;
        for _ in 0..MOST_ATTEMPTS {
            let mut turn = timeline.turn_keeping_group();
            let (used, Some(cache)) = (&mut self.streams[place], &self.cache) else {
                break;
            };
            if used.is_lent || timeline.is_captured() {
                break;
            }
            // Another thread may be closing the group, and be blocked in the driver.
            let mut group = turn.call(|| used.group.lock());
            if !group.has(timeline) {
                drop(group);
                used.open_group(&mut turn, cache)?;
                group = used.group.lock();
            }
            let has_users = operation.code.is_some();
            let decision = order::admit_put_off(
                &mut turn,
                operation.uses,
                has_users,
                operation.only_overwrites,
            )?;
            let obstacle = match decision {
                Ok(Admitted { record_event }) => {
                    used.wants_event |= record_event;
                    if let Some(code) = operation.code {
                        code.users.add(&mut turn);
                    }
                    let (pending, members) = group.deferred_and_members();
                    turn.call(|| queue(pending, used.place_in_group))?;
                    if pending.is_full() {
                        turn.call(|| pending.submit_part(members))?;
                    }
                    return Ok(true);
                }
                Err(obstacle) => obstacle,
            };
            drop(group);
            drop(turn);
            if !self.overcome(obstacle, place, operation)? {
                break;
            }
        }
        Ok(false)
    }

    /// Merges with the streams that the operation must follow, or else waits for them. Returns
    /// `false` for any other obstacle, which the ordinary way deals with.
    #[cold]
    fn overcome(
        &mut self,
        obstacle: Obstacle<Cuda>,
        place: usize,
        operation: &Deferral<'_, '_>,
    ) -> Result<bool> {
        let Obstacle::Wait(mut waits) = obstacle else {
            return Ok(false);
        };
        let timeline = &operation.stream.queue().timeline;
        waits.retain(|wait| {
            let other = self.places.get(&wait.pending.stamp.timeline.id()).copied();
            !other.is_some_and(|other| self.merge(place, other))
        });
        for wait in &waits {
            order::insert_wait(timeline, &operation.uses[wait.cause], wait)?;
        }
        Ok(true)
    }

    fn wait(&mut self, waiter: &Stream, other: u64, wait: Wait<'_>) -> bool {
        let place = self.place_of(waiter);
        let Some(&other) = self.places.get(&other) else {
            return false;
        };
        if place != other && !self.merge(place, other) {
            return false;
        }
        let used = &self.streams[place];
        let other = &self.streams[other];
        let mut group = used.group.lock();
        if !(group.has(&used.timeline) && group.has(&other.timeline)) {
            return false;
        }
        let pending = group.deferred();
        match wait {
            Wait::Stream => pending.wait_for_member(used.place_in_group, other.place_in_group),
            Wait::Continue => {}
            Wait::Event(event) => return pending.wait_for_event(used.place_in_group, event),
        }
        true
    }
}
