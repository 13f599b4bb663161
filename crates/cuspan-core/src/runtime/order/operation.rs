//! The one way to queue work.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use cuspan_order::{
    Admitted, Decision, Mode, Obstacle, Refusal, Reservation, Routine, StreamKind, Wait, WaitKind,
    admit, admit_routine, finish, reserve,
};
use smallvec::SmallVec;

use super::events::cover_before_blocker;
use super::series::InSeries;
use super::{
    Busy, Cuda, Series, Timeline, Turn, Use, being_captured, cover, declared, event_for, open_turn,
    record_event, this_thread, trace_wait, wait_for_event,
};
use super::{contention, spoiled};
use crate::driver::declare::{self, Declaration};
use crate::driver::{self, Doing, Owned};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::allocation::{note_writes_to_results, past_unwritten_results};
use crate::runtime::capture::{self, NodeSpec};
use crate::runtime::graphed::Calls;
use crate::runtime::idle::BlockerPass;
use crate::runtime::{Block, Current, LoadedCode, Stream, graphed};

/// What the code that queues an operation does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Work {
    /// It only calls the driver, on one stream. Other threads that need the stream wait meanwhile.
    DriverCall,
    /// It may wait, or submit further operations. Only other threads that need its memory wait meanwhile.
    Compound,
    /// The same, and it is the user's code, which may switch contexts.
    UserCode,
}

/// An operation, as all that ordering needs to know of it.
///
/// Submitting it makes the first stream's context current, inserts the waits that its accesses call for, runs the code
/// that queues it, and records it as pending. In a capture, all that happens within the graph.
#[must_use = "an operation does nothing until it is submitted"]
pub(crate) struct Operation<'a, 'u> {
    stream: &'a Stream,
    further_streams: &'a [&'a Stream],
    uses: &'a [Use<'u>],
    code: &'a [Arc<Owned<LoadedCode>>],
    work: Work,
    may_block: bool,
    may_poll_flag: bool,
    needs_context: bool,
    routine: Option<&'a Routine<Cuda>>,
    series: &'a [Series],
    /// What it does, if a capture must refuse it.
    uncapturable: Option<&'static str>,
    node: Option<&'a dyn Fn() -> NodeSpec>,
    kernel: Option<&'a dyn Fn(&Declaration)>,
}

impl<'a, 'u> Operation<'a, 'u> {
    /// A driver call that can be captured and does not block.
    #[inline(always)]
    pub(crate) fn new(stream: &'a Stream, uses: &'a [Use<'u>]) -> Self {
        let work = Work::DriverCall;
        Self {
            stream,
            further_streams: &[],
            uses,
            code: &[],
            work,
            may_block: false,
            may_poll_flag: false,
            needs_context: true,
            routine: None,
            series: &[],
            uncapturable: None,
            node: None,
            kernel: None,
        }
    }

    #[inline(always)]
    pub(crate) fn work(self, work: Work) -> Self {
        Self { work, ..self }
    }

    /// Its streams after the first, which may repeat. A driver call has none.
    #[inline(always)]
    pub(crate) fn also_on(self, further_streams: &'a [&'a Stream]) -> Self {
        Self {
            further_streams,
            ..self
        }
    }

    /// The modules whose kernels a driver call runs.
    #[inline(always)]
    pub(crate) fn running(self, code: &'a [Arc<Owned<LoadedCode>>]) -> Self {
        Self { code, ..self }
    }

    /// Whether it may wait for the host or for another process once it is on the GPU.
    #[inline(always)]
    pub(crate) fn may_block(self, may_block: bool) -> Self {
        Self { may_block, ..self }
    }

    /// Whether it runs a kernel that has a flag. The kernel may wait for the flag, so it counts as
    /// blocking, as do the replays of a graph with it. Within the graph it is an ordinary kernel.
    #[inline(always)]
    pub(crate) fn may_poll_flag(self, may_poll_flag: bool) -> Self {
        Self {
            may_poll_flag,
            ..self
        }
    }

    /// Says that it is one launch, which on most streams works whatever context is current.
    #[inline(always)]
    pub(crate) fn only_launches(self) -> Self {
        Self {
            needs_context: !self.stream.queue().launches_in_any_context,
            ..self
        }
    }

    /// The routine that this driver call is the next run of. It was made for the stream and the uses.
    #[inline(always)]
    pub(crate) fn run_of(self, routine: Option<&'a Routine<Cuda>>) -> Self {
        Self { routine, ..self }
    }

    /// The series that it is the next operation of, each once. Its uses include theirs, and it may block.
    #[inline(always)]
    pub(crate) fn in_series(self, series: &'a [Series]) -> Self {
        Self { series, ..self }
    }

    /// Has a capture refuse it. `action` reads on from "cannot".
    #[inline(always)]
    pub(crate) fn uncapturable(self, action: &'static str) -> Self {
        Self {
            uncapturable: Some(action),
            ..self
        }
    }

    /// What it is in a graph. Only a capture asks.
    #[inline(always)]
    pub(crate) fn node(self, node: &'a dyn Fn() -> NodeSpec) -> Self {
        Self {
            node: Some(node),
            ..self
        }
    }

    /// Declares a kernel's arguments, which say more than its uses. Only a driver that checks them asks.
    #[inline(always)]
    pub(crate) fn kernel(self, kernel: &'a dyn Fn(&Declaration)) -> Self {
        Self {
            kernel: Some(kernel),
            ..self
        }
    }

    /// Submits a launch, a copy or a fill. If `describe` can give the call as plain data, a capture
    /// builds its node from that, and does not run `queue`.
    #[inline(always)]
    pub(crate) fn submit_call(
        self,
        describe: Option<&dyn Fn(&mut Calls)>,
        queue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        match describe {
            Some(describe) if driver::is_capturing() && capture::can_build_node(self.stream) => {
                self.build_node(describe)
            }
            _ => self.submit(queue),
        }
    }

    #[inline(never)]
    fn build_node(self, describe: &dyn Fn(&mut Calls)) -> Result<()> {
        let _current = self.stream.context().enter()?;
        let _declared = self.declare();
        capture::add_built(self.stream, self.uses, self.code, self.spec(), describe)
    }

    #[inline(always)]
    fn declare(&self) -> Option<Declaration> {
        if !declare::is_wanted() {
            return None;
        }
        declared::begin(self.stream, self.further_streams, self.uses, self.kernel)
    }

    fn spec(&self) -> NodeSpec {
        let mut spec = self.node.map(|node| node()).unwrap_or_default();
        spec.may_poll_flag |= self.may_poll_flag;
        spec
    }

    /// `queue` runs only if the operation is admitted. If it fails or unwinds it may have queued something, so the
    /// operation counts as pending all the same.
    #[inline(always)]
    pub(crate) fn submit<R>(mut self, queue: impl FnOnce() -> Result<R>) -> Result<R> {
        self.may_block |= self.may_poll_flag && !driver::is_capturing();
        if driver::is_graphed() && (self.may_block || self.work != Work::DriverCall) {
            graphed::submit_all("an operation may wait, or runs other code");
        }
        let context = self.stream.context().raw();
        let _current = if self.work == Work::UserCode {
            Some(Current::preserve(context)?)
        } else if self.needs_context || driver::is_capturing() {
            Some(Current::enter(context)?)
        } else {
            driver::permitted().doing(|| "use CUDA")?;
            None
        };
        let _declared = self.declare();
        let _passes: Option<BlockerPasses> = match self.may_block {
            true => Some(announce_blocker(self.stream, self.further_streams)),
            false => None,
        };
        if self.further_streams.is_empty() && !driver::is_capturing() {
            self.stream.queue().prepare_if_not_ours()?;
            let timeline = &self.stream.queue().timeline;
            return self.run(|| [timeline.turn()], queue);
        }
        let (mut queue, mut value) = (Some(queue), None);
        self.submit_on_all_streams(&mut || {
            queue
                .take()
                .map_or(Ok(()), |queue| queue().map(|it| value = Some(it)))
        })?;
        Ok(value.expect("an operation that succeeds has been queued"))
    }

    fn submit_on_all_streams(self, queue: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let streams = [self.stream]
            .into_iter()
            .chain(self.further_streams.iter().copied());
        if driver::is_capturing() {
            return self.capture(&streams.collect::<SmallVec<[&Stream; 2]>>(), queue);
        }
        let named: SmallVec<[&Arc<Timeline>; 2]> =
            streams.map(Stream::timeline).collect::<Result<_>>()?;
        // Turns are taken once each, in the order of their addresses.
        let mut timelines: SmallVec<[&Arc<Timeline>; 2]> = named.clone();
        timelines.sort_unstable_by_key(|timeline| Arc::as_ptr(timeline));
        timelines.dedup_by_key(|timeline| Arc::as_ptr(timeline));
        let place = |used: &Use<'_>| {
            let own = Arc::as_ptr(named[used.stream as usize]);
            timelines.partition_point(|other| Arc::as_ptr(other) < own)
        };
        let uses: SmallVec<[Use<'_>; 8]> = self
            .uses
            .iter()
            .map(|used| used.on_stream(place(used)))
            .collect();
        let take_turns = || {
            timelines
                .iter()
                .map(|timeline| timeline.turn())
                .collect::<SmallVec<[Turn<'_>; 2]>>()
        };
        Operation {
            uses: &uses,
            ..self
        }
        .run(take_turns, queue)
    }

    fn capture(self, streams: &[&Stream], queue: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.uncapturable.map_or(Ok(()), capture::refuse)?;
        capture::add(
            streams,
            self.uses,
            self.code,
            self.spec(),
            self.may_block,
            || match self.work {
                Work::DriverCall => queue().map(|()| true),
                _ => driver::as_scope(queue).map(|()| false),
            },
        )
    }

    /// Asks the engine, and does what it says, until the operation is queued or refused.
    #[inline(always)]
    fn run<'t, T: AsMut<[Turn<'t>]>, R>(
        self,
        take_turns: impl Fn() -> T,
        queue: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let Self {
            uses,
            code,
            work,
            series,
            ..
        } = self;
        let mode = if work == Work::DriverCall {
            Mode::Record {
                has_users: !code.is_empty(),
            }
        } else {
            Mode::Hold
        };
        let blocking = match (self.may_block, series.is_empty()) {
            (false, _) => Blocking::Never,
            (true, true) => Blocking::Maybe,
            (true, false) => Blocking::Watched,
        };
        let request = Request {
            mode,
            blocking,
            routine: self.routine,
        };
        let mut turns = take_turns();
        let failures = spoiled::failures_so_far();
        if failures > 0 {
            let node = self.node;
            let only_overwrites = || node.is_some_and(|node| node().only_overwrites);
            spoiled::check_operation(turns.as_mut(), uses, &only_overwrites)?;
        }
        let record_event = match ask(turns.as_mut(), uses, request)? {
            Ok(Admitted { record_event }) => record_event,
            Err(obstacle) => {
                let record_event: bool;
                (turns, record_event) = persist(obstacle, turns, &take_turns, uses, request)?;
                record_event
            }
        };
        if spoiled::failures_so_far() != failures {
            spoiled::inherit_from_memory(turns.as_mut(), uses);
        }
        let in_series = (!series.is_empty()).then(|| InSeries::begin(series, turns.as_mut()));
        if work == Work::DriverCall {
            let turn = &mut turns.as_mut()[0];
            for code in code {
                code.users.add(turn);
            }
            let queued = turn.call(queue);
            if let Some(in_series) = in_series {
                let ended = in_series.end(turns.as_mut(), uses);
                return queued.and_then(|value| ended.map(|()| value));
            }
            let label = turns.as_mut()[0].timeline().label();
            return if record_event || label.is_event_wanted.load(Ordering::Relaxed) {
                and_then_cover(queued, turns.as_mut())
            } else {
                queued
            };
        }
        // No capture can have begun, since that takes a turn.
        let busy = turns
            .as_mut()
            .iter()
            .filter_map(|turn| turn.timeline().busy())
            .collect();
        drop(turns);
        let mut held = Held {
            take_turns,
            uses: Some(uses),
            may_block: self.may_block,
            in_series,
            failures,
            _busy: busy,
        };
        let queued = driver::as_scope(queue);
        let recorded = held.finish();
        queued.and_then(|value| recorded.map(|()| value))
    }
}

/// Admits an operation of one stream whose driver call is put off, and which does not block.
#[inline]
pub(in crate::runtime) fn admit_put_off(
    turn: &mut Turn<'_>,
    uses: &[Use<'_>],
    has_users: bool,
    only_overwrites: bool,
) -> Result<Decision<Cuda>> {
    let turns = std::slice::from_mut(turn);
    let failures = spoiled::failures_so_far();
    if failures > 0 {
        spoiled::check_operation(turns, uses, &|| only_overwrites)?;
    }
    let decision = admit(turns, uses, this_thread(), Mode::Record { has_users });
    if decision.is_ok() && spoiled::failures_so_far() != failures {
        spoiled::inherit_from_memory(turns, uses);
    }
    Ok(decision)
}

/// Whether an operation may wait for the host or for another process.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Blocking {
    Never,
    Maybe,
    /// It may, and somebody measures for how long. That takes an event right before it.
    Watched,
}

/// How an operation is to be admitted.
#[derive(Clone, Copy)]
struct Request<'a> {
    mode: Mode,
    blocking: Blocking,
    routine: Option<&'a Routine<Cuda>>,
}

type BlockerPasses = SmallVec<[BlockerPass; 1]>;

/// Keeps the calls that wait for a whole context away from these streams' contexts, until the
/// result is dropped. By then the streams count as blocked.
#[inline(never)]
fn announce_blocker(first: &Stream, further: &[&Stream]) -> BlockerPasses {
    let mut passes = BlockerPasses::new();
    for stream in [&first].into_iter().chain(further) {
        let label = stream.queue().label();
        label.has_had_blocker.store(true, Ordering::Relaxed);
        passes.push(BlockerPass::take(stream.context()));
    }
    passes
}

#[inline(always)]
fn ask(turns: &mut [Turn<'_>], uses: &[Use<'_>], request: Request<'_>) -> Result<Decision<Cuda>> {
    for turn in &mut *turns {
        if turn.timeline().is_captured() {
            return Err(being_captured(turn.timeline()));
        }
        // Other code may have queued anything on a foreign stream.
        if request.blocking == Blocking::Watched
            && (!turn.is_at_event() || turn.timeline().kind() == StreamKind::Foreign)
        {
            record_event(turn)?;
        }
        if request.blocking != Blocking::Never {
            cover_before_blocker(turn)?;
            turn.note_blocker();
        }
    }
    Ok(match request.routine {
        Some(routine) => admit_routine(&mut turns[0], uses, routine, this_thread()),
        None => admit(turns, uses, this_thread(), request.mode),
    })
}

/// Overcomes obstacles until the operation is admitted, and gives its turns and whether to record an event.
#[inline(never)]
fn persist<'t, T: AsMut<[Turn<'t>]>>(
    mut obstacle: Obstacle<Cuda>,
    mut turns: T,
    take_turns: &dyn Fn() -> T,
    uses: &[Use<'_>],
    request: Request<'_>,
) -> Result<(T, bool)> {
    let mut reservation: Option<Reservation<'_, Cuda, Use<'_>>> = None;
    loop {
        let timelines: SmallVec<[_; 2]> = turns.as_mut().iter().map(Turn::timeline).collect();
        drop(turns);
        if is_refusal_by_a_result(&obstacle, uses) {
            drop(reservation);
            return admit_past_unwritten_results(take_turns, uses, request);
        }
        overcome(obstacle, &timelines, uses)?;
        turns = take_turns();
        obstacle = match ask(turns.as_mut(), uses, request)? {
            Ok(Admitted { record_event }) => return Ok((turns, record_event)),
            Err(obstacle) => obstacle,
        };
        // Another thread has got in ahead, and may do so again.
        reservation = reservation.or_else(|| reserve(turns.as_mut(), uses, this_thread()));
    }
}

fn is_refusal_by_a_result(obstacle: &Obstacle<Cuda>, uses: &[Use<'_>]) -> bool {
    let Obstacle::Refused(index, Refusal::Closed) = obstacle else {
        return false;
    };
    let memory = uses[*index].memory();
    memory.is_some_and(Block::is_result_of_a_graph)
}

/// A buffer that has outlived a capture is closed until it is written. This admits the operations
/// that read only what has been.
#[cold]
fn admit_past_unwritten_results<'t, T: AsMut<[Turn<'t>]>>(
    take_turns: &dyn Fn() -> T,
    uses: &[Use<'_>],
    request: Request<'_>,
) -> Result<(T, bool)> {
    let uses = past_unwritten_results(uses)?;
    // A routine's claims would let its later runs past the limit too.
    let request = Request {
        routine: None,
        ..request
    };
    let mut turns = take_turns();
    let admitted = match ask(turns.as_mut(), &uses, request)? {
        Ok(Admitted { record_event }) => (turns, record_event),
        Err(obstacle) => persist(obstacle, turns, take_turns, &uses, request)?,
    };
    note_writes_to_results(&uses);
    Ok(admitted)
}

#[cold]
fn and_then_cover<R>(queued: Result<R>, turns: &mut [Turn<'_>]) -> Result<R> {
    let covered = turns.iter_mut().try_for_each(cover);
    queued.and_then(|value| covered.map(|()| value))
}

/// Does what must happen before the operation can be admitted, or says why it never will be.
#[cold]
fn overcome(
    obstacle: Obstacle<Cuda>,
    timelines: &[&Arc<Timeline>],
    uses: &[Use<'_>],
) -> Result<()> {
    match obstacle {
        Obstacle::Wait(waits) => waits.iter().try_for_each(|wait| {
            let used = &uses[wait.cause];
            insert_wait(timelines[used.stream as usize], used, wait)
        }),
        Obstacle::Contended(index) => contention::wait_for_holders(&uses[index]),
        Obstacle::Refused(index, refusal) => {
            let (owner, stream) = (
                uses[index].owner.share(),
                timelines[uses[index].stream as usize].label(),
            );
            let why = match refusal {
                Refusal::Closed => return Err(owner.refusal()),
                Refusal::HeldByHost => "a host guard holds it, so drop the guard first",
                Refusal::HeldOnOtherStream => {
                    "this thread's interop scope holds it on another stream"
                }
            };
            Err(Error::new(
                ErrorKind::InUse,
                format!("cannot use {} on {stream}: {why}", owner.describe()),
            ))
        }
    }
}

/// Makes `waiter` follow the pending access that stands in the way of `used`.
pub(in crate::runtime) fn insert_wait(
    waiter: &Arc<Timeline>,
    used: &Use<'_>,
    Wait { pending, .. }: &Wait<Cuda>,
) -> Result<()> {
    if waiter.turn().follows(&pending.stamp) {
        return Ok(());
    }
    let lateness = used.tracker.note_need(pending, used.access);
    let Some(recorded) = event_for(&pending.stamp)? else {
        return Ok(());
    };
    trace_wait(
        Some(waiter),
        || used.owner.share().identify(),
        used.access,
        pending,
        lateness,
    );
    wait_for_event(
        &mut open_turn(waiter)?,
        recorded.event.raw,
        WaitKind::Known(&recorded.snapshot),
    )
}

/// An operation whose ranges are held while it is being queued. It is recorded even if that unwinds.
struct Held<'a, 'u, 't, T: AsMut<[Turn<'t>]>, F: Fn() -> T> {
    take_turns: F,
    /// `None` once it is recorded.
    uses: Option<&'a [Use<'u>]>,
    may_block: bool,
    in_series: Option<InSeries<'a>>,
    /// How many failures the process had had before the operation was admitted.
    failures: u64,
    _busy: SmallVec<[Busy<'t>; 2]>,
}

impl<'t, T: AsMut<[Turn<'t>]>, F: Fn() -> T> Held<'_, '_, 't, T, F> {
    fn finish(&mut self) -> Result<()> {
        let Some(uses) = self.uses.take() else {
            return Ok(());
        };
        let mut turns = (self.take_turns)();
        if self.may_block {
            // A sync that began meanwhile must not make it look complete.
            turns.as_mut().iter_mut().for_each(Turn::note_blocker);
        }
        if spoiled::failures_so_far() != self.failures {
            spoiled::inherit_from_memory(turns.as_mut(), uses);
        }
        let record_event = finish(turns.as_mut(), uses, this_thread());
        if let Some(in_series) = self.in_series.take() {
            in_series.end(turns.as_mut(), uses)
        } else if record_event {
            and_then_cover(Ok(()), turns.as_mut())
        } else {
            Ok(())
        }
    }
}

impl<'t, T: AsMut<[Turn<'t>]>, F: Fn() -> T> Drop for Held<'_, '_, 't, T, F> {
    fn drop(&mut self) {
        if let Err(error) = self.finish() {
            tracing::warn!(%error, "an operation that unwound got no event");
        }
    }
}
