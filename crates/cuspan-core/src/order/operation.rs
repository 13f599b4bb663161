//! Queuing one operation: wait for what conflicts, claim, call the driver, record.
//!
//! The claim keeps conflicting operations of other threads out until this one is queued. It gets its time
//! only then, so an event covers an operation only if the driver had it first.

use std::cell::Cell;

use super::clock::{Slot, Stamp};
use super::ledger::{self, Ledger};
use super::marks::{Mark, mark};
use super::record::Entry;
use super::streams::being_captured;
use super::timelines::Life;
use super::tracked::{Claim, Use};
use crate::error::{Error, ErrorKind, Result};
use crate::graph;
use crate::stream::Stream;

/// The part of an operation that is on one stream.
#[derive(Clone, Copy)]
pub(crate) struct Leg<'a> {
    pub(crate) stream: &'a Stream,
    pub(crate) slot: Slot,
    pub(crate) uses: &'a [Use<'a>],
}

impl<'a> Leg<'a> {
    #[inline]
    pub(crate) fn new(stream: &'a Stream, uses: &'a [Use<'a>]) -> Self {
        Self { stream, slot: stream.queue().slot, uses }
    }
}

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// Whether this thread is inside an operation.
pub(crate) fn is_queuing() -> bool {
    DEPTH.get() > 0
}

/// Queues `work` on one stream, with its context current.
#[inline]
pub(crate) fn queue_on<R>(stream: &Stream, uses: &[Use<'_>], work: impl FnOnce() -> Result<R>) -> Result<R> {
    let _current = stream.context().enter()?;
    queue(&[Leg::new(stream, uses)], work)
}

/// Queues `work`, into this thread's capture if it has one.
#[inline(never)]
pub(crate) fn queue<R>(legs: &[Leg<'_>], work: impl FnOnce() -> Result<R>) -> Result<R> {
    if graph::is_capturing() { graph::capture_operation(legs, work) } else { run(legs, work) }
}

/// Orders and records `work` on the slots and resources that `legs` name.
#[inline]
pub(crate) fn run<R>(legs: &[Leg<'_>], work: impl FnOnce() -> Result<R>) -> Result<R> {
    let mut operation = Operation { legs, id: Some(begin(legs)?) };
    DEPTH.set(DEPTH.get() + 1);
    // Work that fails or unwinds may have queued something, so it is recorded all the same.
    let result = work();
    let finished = operation.finish();
    result.and_then(|value| finished.map(|()| value))
}

enum Obstacle<'a> {
    Wait(&'a Leg<'a>, Stamp),
    Captured(&'a Leg<'a>),
    Closed(&'a Use<'a>),
    Guard,
    Scope,
}

fn begin(legs: &[Leg<'_>]) -> Result<u64> {
    legs.iter().try_for_each(|leg| leg.stream.queue().check_usable())?;
    let thread = ledger::this_thread();
    loop {
        match ledger::until(|ledger| try_claim(ledger, legs, thread)) {
            Ok(id) => {
                legs.iter().for_each(|leg| leg.stream.queue().flight.wait_for_landing());
                return Ok(id);
            }
            Err(obstacle) => overcome(obstacle)?,
        }
    }
}

/// `None` while another thread is queuing something that conflicts.
#[inline]
fn try_claim<'a>(
    ledger: &mut Ledger,
    legs: &'a [Leg<'a>],
    thread: usize,
) -> Option<Result<u64, Obstacle<'a>>> {
    let mut latest: Option<(&Leg<'_>, Stamp)> = None;
    for leg in legs {
        if ledger.timelines[leg.slot].holds > 0 {
            return Some(Err(Obstacle::Captured(leg)));
        }
        for used in leg.uses {
            let state = used.tracked.state(&mut ledger.key);
            if state.closed {
                return Some(Err(Obstacle::Closed(used)));
            }
            for rival in state.rivals(used.span, used.write) {
                match rival.by {
                    None => return Some(Err(Obstacle::Guard)),
                    Some((other, _)) if other != thread => return None,
                    Some((_, slot)) if slot != leg.slot => return Some(Err(Obstacle::Scope)),
                    Some(_) => {}
                }
            }
            for stamp in state.record.conflicts(used.span, used.write) {
                if !ledger.timelines.follows(leg.slot, stamp) {
                    state.habit.moves(used.write);
                    // The latest access may follow the others, and then one wait serves for all.
                    latest = latest.filter(|(_, other)| other.time > stamp.time).or(Some((leg, stamp)));
                }
            }
        }
    }
    if let Some((leg, stamp)) = latest {
        return Some(Err(Obstacle::Wait(leg, stamp)));
    }
    let id = ledger.new_claim_id();
    for leg in legs {
        ledger.timelines[leg.slot].busy += 1;
        for used in leg.uses {
            let claim = Claim { id, span: used.span, write: used.write, by: Some((thread, leg.slot)) };
            used.tracked.state(&mut ledger.key).claims.push(claim);
        }
    }
    Some(Ok(id))
}

#[cold]
fn overcome(obstacle: Obstacle<'_>) -> Result<()> {
    let in_use = |message: &str| Err(Error::new(ErrorKind::InUse, message));
    match obstacle {
        Obstacle::Wait(leg, stamp) => {
            Mark::covering(stamp)?.map_or(Ok(()), |mark| mark.precede(leg.stream.queue(), leg.slot))
        }
        Obstacle::Captured(leg) => Err(being_captured(leg.stream.context())),
        Obstacle::Closed(used) => used
            .resource
            .map_or_else(|| in_use("the memory is closed to new work"), |it| Err(it.share().refusal())),
        Obstacle::Guard => {
            in_use("cannot queue GPU work on memory that a host guard holds: drop the guard first")
        }
        Obstacle::Scope => {
            in_use("cannot use memory that this thread's interop scope holds on another stream")
        }
    }
}

struct Operation<'a> {
    legs: &'a [Leg<'a>],
    /// `None` once it is recorded.
    id: Option<u64>,
}

impl Operation<'_> {
    fn finish(&mut self) -> Result<()> {
        let Some(id) = self.id.take() else { return Ok(()) };
        DEPTH.set(DEPTH.get() - 1);
        if ledger::with(|ledger| record(ledger, self.legs, id)) { self.mark() } else { Ok(()) }
    }

    #[cold]
    fn mark(&self) -> Result<()> {
        self.legs.iter().try_for_each(|leg| match mark(leg.stream.queue(), leg.slot) {
            // A capture has begun since, and recorded a mark as it did.
            Err(error) if error.kind() == ErrorKind::Capture => Ok(()),
            marked => marked,
        })
    }
}

/// Turns the claims into pending accesses, and says whether an event should follow at once.
#[inline]
fn record(ledger: &mut Ledger, legs: &[Leg<'_>], id: u64) -> bool {
    let Ledger { key, timelines, .. } = ledger;
    let mut eager = false;
    timelines.now += 1;
    for leg in legs {
        let stamp = Stamp { slot: leg.slot, time: timelines.now };
        let timeline = &mut timelines[leg.slot];
        timeline.last = stamp.time;
        timeline.busy -= 1;
        eager |= timeline.foreign || timeline.life == Life::Shadow;
        for used in leg.uses {
            let state = used.tracked.state(key);
            state.unclaim(id);
            eager |= state.habit.used(used.write) && used.resource.is_some();
            let entry = Entry::new(used.span, used.write, stamp);
            state.record.add(entry, |old| timelines.is_done(old), |old| timelines.follows(leg.slot, old));
        }
    }
    eager
}

impl Drop for Operation<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.id.is_some()
            && let Err(error) = self.finish()
        {
            tracing::warn!(%error, "an operation that unwound got no event");
        }
    }
}
