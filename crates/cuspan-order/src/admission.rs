//! Admitting an operation: the one place that decides whether it may be queued.

use std::cmp::Reverse;
use std::marker::PhantomData;
use std::{iter, ptr};

use smallvec::SmallVec;

use crate::Backend;
use crate::range::Access;
use crate::record::{Pending, keep_latest};
use crate::resource::{Holder, Resource, State, ThreadId};
use crate::routine::Routine;
use crate::set::Extent;
use crate::sync::MonitorGuard;
use crate::timeline::StreamKind;
use crate::turn::Turn;

/// An operation on up to this many resources needs no heap.
const INLINE: usize = 48;

/// One access of an operation.
pub trait Use<B: Backend> {
    /// What it uses.
    fn resource(&self) -> &Resource<B>;
    /// Which bytes. There is at least one.
    fn extent(&self) -> Extent<'_>;
    /// How.
    fn access(&self) -> Access;
    /// On which of the operation's streams, as an index into its turns.
    fn stream(&self) -> usize;
    /// Whether it may go past the resource's [limit](Resource::set_limit).
    fn ignores_limit(&self) -> bool;
}

/// What becomes of an operation that has nothing to wait for.
#[derive(Clone, Copy)]
pub enum Mode {
    /// It is recorded at once. The caller keeps its turn until the driver has the operation, so this is for work that
    /// only calls the driver.
    Record {
        /// Whether the caller will add it to some [`Users`](crate::Users), so that it needs a time even with no access.
        has_users: bool,
    },
    /// Its ranges are held until [`finish`] records it. The caller may give up its turns and do anything meanwhile.
    Hold,
}

/// What [`admit`] tells its caller to do.
pub type Decision<B> = Result<Admitted, Obstacle<B>>;

/// Queue the operation.
#[derive(Clone, Copy, Debug)]
pub struct Admitted {
    /// Whether to record an event right after it. A held operation is told by [`finish`].
    pub record_event: bool,
}

/// What stands in an operation's way. An index is one into the uses.
pub enum Obstacle<B: Backend> {
    /// Insert these waits, in this order, skipping those that the earlier ones have served. Then ask again.
    Wait(Vec<Wait<B>>),
    /// Another thread is queuing work that conflicts with this use: give up the turns,
    /// [wait for it](Resource::wait_for_other_threads), and ask again.
    Contended(usize),
    /// Give up because of this use.
    Refused(usize, Refusal),
}

/// Why an operation cannot be queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The resource is closed, or the use goes past its limit.
    Closed,
    /// The host holds the range.
    HeldByHost,
    /// The calling thread is inside an operation that holds the range on another stream.
    HeldOnOtherStream,
}

/// A stream must wait for a pending access.
pub struct Wait<B: Backend> {
    /// The index of the use that conflicts, which names the stream.
    pub cause: usize,
    /// What to wait for, with the bytes that the two have in common.
    pub pending: Pending<B>,
}

/// Decides whether `thread` may queue an operation on the streams whose turns it has.
///
/// The usual use repeats an access that its stream has made before, with nothing in the way. It only takes the new time,
/// which needs one resource's lock at a time, or none if no event lies in between. All other uses are checked and recorded under their resources' locks
/// together. If the operation is not admitted, none of its uses takes effect.
#[inline(always)]
pub fn admit<B: Backend, U: Use<B>>(
    turns: &mut [Turn<'_, B>],
    uses: &[U],
    thread: ThreadId,
    mode: Mode,
) -> Decision<B> {
    let (mut repeats, mut record_event): (usize, bool) = (0, false);
    if let (Mode::Record { has_users }, [turn]) = (mode, &mut *turns)
        && turn.timeline.kind == StreamKind::Own
    {
        let (time, is_first) = (
            turn.state.time + 1,
            turn.state.time == turn.state.undisturbed_since,
        );
        for used in uses {
            let (Extent { range, set: None }, resource) = (used.extent(), used.resource()) else {
                break;
            };
            if is_first || !resource.recent.repeat(range, used.access(), turn, time) {
                let Some(wants_event) = repeat_in_record(used, turn, time) else {
                    break;
                };
                record_event |= wants_event;
            }
            repeats += 1;
        }
        if repeats == uses.len() {
            record_event |= (has_users || repeats > 0) && turn.advance();
            return Ok(Admitted { record_event });
        }
    }
    admit_rest(turns, uses, repeats, record_event, thread, mode)
}

/// If the use repeats one that the record has, gives that the new time, and says whether an event should follow.
#[inline(always)]
fn repeat_in_record<B: Backend>(used: &impl Use<B>, turn: &Turn<'_, B>, time: u64) -> Option<bool> {
    let (resource, range, access) = (used.resource(), used.extent().range, used.access());
    let mut state = resource.state.lock();
    if is_past_limit(&state, used) || state.held > 0 {
        return None;
    }
    // One that had an event since its last time will likely have another before its next.
    if state.record.repeat(range, access, turn.timeline.id, time)? > turn.state.undisturbed_since
        && !used.ignores_limit()
    {
        resource.recent.set(range, access, turn.timeline.id, time);
    }
    Some(state.moves.note_use(access == Access::Write))
}

#[inline(never)]
fn admit_rest<B: Backend, U: Use<B>>(
    turns: &mut [Turn<'_, B>],
    uses: &[U],
    repeats: usize,
    mut record_event: bool,
    thread: ThreadId,
    mode: Mode,
) -> Decision<B> {
    // Another thread may have seen the repeats' time, so that time must exist whatever is decided.
    record_event |= repeats > 0 && advance(turns);
    let mut locked = Locked::new(uses, repeats);
    let waits = locked.lock(turns, thread);
    if waits.as_ref().is_ok_and(Vec::is_empty) {
        let Mode::Record { has_users } = mode else {
            locked.for_each(|state, used| {
                hold(state, used, holder(turns, used, thread));
            });
            return Ok(Admitted { record_event });
        };
        record_event |= repeats == 0 && (has_users || !uses.is_empty()) && advance(turns);
        record_event |= locked.record(turns);
        return Ok(Admitted { record_event });
    }
    drop(locked);
    for used in &uses[..repeats] {
        let mut state = used.resource().state.lock();
        state
            .record
            .undo_repeat(used.extent().range, used.access(), &turns[0]);
        used.resource().recent.invalidate();
    }
    Err(Obstacle::Wait(in_order(waits?, uses)))
}

/// Like [`admit`] in [`Mode::Record`] for the next run of a routine, with the uses that it was made for. It takes time
/// only for the resources that something else has needed since the last run.
pub fn admit_routine<B: Backend, U: Use<B> + Copy>(
    turn: &mut Turn<'_, B>,
    uses: &[U],
    routine: &Routine<B>,
    thread: ThreadId,
) -> Decision<B> {
    // Another thread may see the run's time, so that time must exist whatever is decided.
    let mut record_event = turn.advance();
    let run = routine.begin(turn);
    if run.unclaimed.is_empty() {
        return Ok(Admitted { record_event });
    }

    let mut indices: SmallVec<[usize; 8]> = SmallVec::new();
    for &resource in &run.unclaimed {
        indices.extend(routine.uses_of(resource));
    }
    let rest: SmallVec<[U; 8]> = indices.iter().map(|&index| uses[index]).collect();
    let mut locked = Locked::new(&rest, 0);
    let obstacle = match locked.lock(std::slice::from_ref(turn), thread) {
        Ok(waits) if waits.is_empty() => None,
        Ok(waits) => Some(Obstacle::Wait(in_order(waits, &rest))),
        Err(obstacle) => Some(obstacle),
    };
    if let Some(obstacle) = obstacle {
        drop(locked);
        routine.undo(run);
        return Err(obstacle.with_indices(&indices));
    }

    // Both lists are in the order of the resources' addresses.
    for (&resource, state) in run.unclaimed.iter().zip(&mut locked.states) {
        let claim = routine.claim(resource);
        record_event |= state.moves.note_use(claim.writes());
        state.record.add_claim(claim);
        // The next run may be another thread's, which the hold must keep out.
        if state.held > 0 {
            state.record.catch_up();
        }
    }
    Ok(Admitted { record_event })
}

impl<B: Backend> Obstacle<B> {
    /// Replaces each index of a use by what `indices` has at that place.
    fn with_indices(mut self, indices: &[usize]) -> Self {
        match &mut self {
            Self::Wait(waits) => {
                for wait in waits {
                    wait.cause = indices[wait.cause];
                }
            }
            Self::Contended(index) | Self::Refused(index, _) => *index = indices[*index],
        }
        self
    }
}

/// Keeps other threads' conflicting operations out until it is dropped, so that an operation's waits stay enough. Without
/// it, a thread that keeps using a resource could get in ahead of the operation again and again.
pub struct Reservation<'a, B: Backend, U: Use<B>> {
    held: Vec<(&'a U, Holder)>,
    backend: PhantomData<B>,
}

/// Reserves an operation's ranges, unless more than waits stands in its way.
pub fn reserve<'a, B: Backend, U: Use<B>>(
    turns: &mut [Turn<'_, B>],
    uses: &'a [U],
    thread: ThreadId,
) -> Option<Reservation<'a, B, U>> {
    let (mut locked, mut held) = (Locked::new(uses, 0), Vec::<(&U, Holder)>::new());
    locked.lock(turns, thread).ok()?;
    locked.for_each(|state, used| {
        hold(state, used, holder(turns, used, thread));
        held.push((used, holder(turns, used, thread)));
    });
    Some(Reservation {
        held,
        backend: PhantomData,
    })
}

impl<B: Backend, U: Use<B>> Drop for Reservation<'_, B, U> {
    fn drop(&mut self) {
        for (used, holder) in &self.held {
            used.resource()
                .state
                .lock()
                .release(used.extent(), used.access(), *holder);
            used.resource().state.notify_all();
        }
    }
}

/// The resources of some of an operation's uses, which are locked together.
struct Locked<'a, B: Backend, U: Use<B>> {
    uses: &'a [U],
    /// Each use's index after its resource's address, in order.
    order: SmallVec<[(usize, usize); INLINE]>,
    states: SmallVec<[MonitorGuard<'a, State<B>>; INLINE]>,
}

impl<'a, B: Backend, U: Use<B>> Locked<'a, B, U> {
    /// For the uses from `first` on. Nothing is locked yet.
    #[inline(always)]
    fn new(uses: &'a [U], first: usize) -> Self {
        let address = |index: usize| ptr::from_ref(uses[index].resource()).addr();
        let order = (first..uses.len())
            .map(|index| (address(index), index))
            .collect();
        Self {
            uses,
            order,
            states: SmallVec::new(),
        }
    }

    /// Takes the locks, and gives the waits that the uses need, or what else stands in their way.
    #[inline]
    fn lock(
        &mut self,
        turns: &[Turn<'_, B>],
        thread: ThreadId,
    ) -> Result<Vec<Wait<B>>, Obstacle<B>> {
        let mut waits: Vec<Wait<B>> = Vec::new();
        self.order.sort_unstable();
        for group in self.order.chunk_by(|one, other| one.0 == other.0) {
            let mut state = self.uses[group[0].1].resource().state.lock();
            if !is_clear(&mut state, Self::uses_in(self.uses, group), turns) {
                for &(_, index) in group {
                    let used = &self.uses[index];
                    let turn = &turns[used.stream()];
                    if let Some(obstacle) = look(&mut state, used, index, turn, thread, &mut waits)
                    {
                        return Err(obstacle);
                    }
                }
            }
            self.states.push(state);
        }
        Ok(waits)
    }

    #[inline(always)]
    fn uses_in(uses: &'a [U], group: &[(usize, usize)]) -> impl Iterator<Item = &'a U> + Clone {
        group.iter().map(|&(_, index)| &uses[index])
    }

    /// Records the uses, and says whether an event should follow the operation.
    #[inline(always)]
    fn record(&mut self, turns: &[Turn<'_, B>]) -> bool {
        let mut record_event = false;
        if turns.len() > 1 {
            self.for_each(|state, used| record_event |= record(state, iter::once(used), turns));
            return record_event;
        }
        let groups = self.order.chunk_by(|one, other| one.0 == other.0);
        for (group, state) in groups.zip(&mut self.states) {
            record_event |= record(state, Self::uses_in(self.uses, group), turns);
        }
        record_event
    }

    #[inline]
    fn for_each(&mut self, mut visit: impl FnMut(&mut State<B>, &'a U)) {
        for (group, state) in self
            .order
            .chunk_by(|one, other| one.0 == other.0)
            .zip(&mut self.states)
        {
            for &(_, index) in group {
                visit(state, &self.uses[index]);
            }
        }
    }
}

/// Records a [held](Mode::Hold) operation, now that the driver has it, and releases its ranges. It says whether to
/// record an event on its streams. The turns are in the order that `admit` saw.
pub fn finish<B: Backend, U: Use<B>>(
    turns: &mut [Turn<'_, B>],
    uses: &[U],
    thread: ThreadId,
) -> bool {
    let mut record_event = !uses.is_empty() && advance(turns);
    for used in uses {
        let mut state = used.resource().state.lock();
        state.release(used.extent(), used.access(), holder(turns, used, thread));
        record_event |= record(&mut state, iter::once(used), turns);
        drop(state);
        used.resource().state.notify_all();
    }
    record_event
}

/// Whether it is plain that nothing stands in the way of these uses of one resource. That is the usual case.
#[inline(always)]
fn is_clear<'a, B: Backend, U: Use<B> + 'a>(
    state: &mut State<B>,
    uses: impl Iterator<Item = &'a U>,
    turns: &[Turn<'_, B>],
) -> bool {
    let [turn] = turns else { return false };
    let mut strongest = Access::Read;
    let mut is_refused = false;
    for used in uses {
        strongest = strongest.max(used.access());
        is_refused |= is_past_limit(state, used);
    }
    !is_refused && state.held == 0 && !state.record.may_conflict(strongest, turn.timeline.id)
}

/// Gives what stands in the way of one use, or else adds the waits that it needs.
#[inline(never)]
fn look<B: Backend>(
    state: &mut State<B>,
    used: &impl Use<B>,
    index: usize,
    turn: &Turn<'_, B>,
    thread: ThreadId,
    waits: &mut Vec<Wait<B>>,
) -> Option<Obstacle<B>> {
    let (extent, access, own) = (
        used.extent(),
        used.access(),
        Holder::Operation(thread, turn.timeline.id),
    );
    if is_past_limit(state, used) {
        return Some(Obstacle::Refused(index, Refusal::Closed));
    }
    if let Some(holder) = state.holder(extent, access, |holder| holder != own) {
        return Some(match holder {
            Holder::Host => Obstacle::Refused(index, Refusal::HeldByHost),
            Holder::Operation(other, _) if other == thread => {
                Obstacle::Refused(index, Refusal::HeldOnOtherStream)
            }
            Holder::Operation(..) => Obstacle::Contended(index),
        });
    }
    if !state.record.may_conflict(access, turn.timeline.id) {
        return None;
    }
    let mut conflicts: Vec<Pending<B>> = Vec::new();
    state
        .record
        .conflicts(extent, access, Some(turn), &mut conflicts);
    if !conflicts.is_empty() {
        state.moves.note_wait(
            access == Access::Write,
            used.resource().recent.take_unheard(),
        );
        keep_latest(&mut conflicts);
        waits.extend(conflicts.into_iter().map(|pending| Wait {
            cause: index,
            pending,
        }));
    }
    None
}

/// Leaves one wait for each pair of streams, and puts the latest first: it may follow the others.
#[cold]
fn in_order<B: Backend>(mut waits: Vec<Wait<B>>, uses: &[impl Use<B>]) -> Vec<Wait<B>> {
    let pair = |wait: &Wait<B>| (uses[wait.cause].stream(), wait.pending.stamp.timeline.id);
    waits.sort_by_key(|wait| (pair(wait), Reverse(wait.pending.stamp.time)));
    waits.dedup_by_key(|wait| pair(wait));
    waits.sort_by_key(|wait| Reverse(wait.pending.stamp.time));
    waits
}

#[inline(always)]
fn is_past_limit<B: Backend>(state: &State<B>, used: &impl Use<B>) -> bool {
    used.extent().range.memory().end > state.limit && !used.ignores_limit()
}

fn hold<B: Backend>(state: &mut State<B>, used: &impl Use<B>, holder: Holder) {
    state.hold(used.extent(), used.access(), holder);
    used.resource().recent.invalidate();
}

fn holder<B: Backend>(turns: &[Turn<'_, B>], used: &impl Use<B>, thread: ThreadId) -> Holder {
    Holder::Operation(thread, turns[used.stream()].timeline.id)
}

/// Says whether an event should follow the operation.
fn advance<B: Backend>(turns: &mut [Turn<'_, B>]) -> bool {
    turns
        .iter_mut()
        .fold(false, |any, turn| any | turn.advance())
}

/// Records uses of one resource by one stream, and says whether an event should follow the operation.
#[inline(always)]
fn record<'a, B: Backend, U: Use<B> + 'a>(
    state: &mut State<B>,
    uses: impl Iterator<Item = &'a U> + Clone,
    turns: &[Turn<'_, B>],
) -> bool {
    let mut keeps_moving = false;
    let mut strongest = Access::Read;
    let mut stream: usize = 0;
    for used in uses.clone() {
        keeps_moving |= state.moves.note_use(used.access() == Access::Write);
        strongest = strongest.max(used.access());
        stream = used.stream();
    }
    let accesses = uses.map(|used| (used.extent(), used.access()));
    keeps_moving
        | state
            .record
            .add(accesses, strongest, &turns[stream], turns.len() == 1)
}
