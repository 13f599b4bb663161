//! Admitting an operation: the one place that decides whether it may be queued.

use std::cmp::Reverse;
use std::ptr;

use smallvec::SmallVec;

use crate::Backend;
use crate::range::{Access, Range};
use crate::record::{Pending, keep_latest};
use crate::resource::{Holder, Resource, State, ThreadId};
use crate::sync::Guard;
use crate::turn::Turn;

/// An operation on up to this many resources needs no heap.
const INLINE: usize = 48;

/// One access of an operation.
pub trait Use<B: Backend> {
    /// What it uses.
    fn resource(&self) -> &Resource<B>;
    /// Which bytes. The range is not empty.
    fn range(&self) -> Range;
    /// How.
    fn access(&self) -> Access;
    /// On which of the operation's streams, as an index into its turns.
    fn stream(&self) -> usize;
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

/// What the caller of [`admit`] must do. An index is one into the uses, as `admit` has sorted them.
#[must_use]
pub enum Decision<B: Backend> {
    /// Queue the operation.
    Admitted {
        /// Whether to record an event right after it. A held operation is told by [`finish`].
        record_event: bool,
    },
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
    /// The resource is closed.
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

fn same_resource<B: Backend, U: Use<B>>(one: &U, other: &U) -> bool {
    ptr::eq(one.resource(), other.resource())
}

/// Decides whether `thread` may queue an operation on the streams whose turns it has. It sorts `uses`.
///
/// All its resources are locked together, so the operation takes effect on all of them or on none.
#[inline(always)]
pub fn admit<B: Backend, U: Use<B>>(
    turns: &mut [Turn<'_, B>],
    uses: &mut [U],
    thread: ThreadId,
    mode: Mode,
) -> Decision<B> {
    let address = |used: &U| ptr::from_ref(used.resource()).addr();
    if !uses.is_sorted_by_key(address) {
        uses.sort_unstable_by_key(address);
    }
    let mut locked: SmallVec<[Guard<'_, State<B>>; INLINE]> = SmallVec::new();
    let (mut waits, mut index): (Vec<Wait<B>>, usize) = (Vec::new(), 0);
    for group in uses.chunk_by(same_resource) {
        let mut state = group[0].resource().state.lock();
        for used in group {
            let turn = &turns[used.stream()];
            let needs_look =
                state.closed || state.held > 0 || state.record.may_conflict(used.access(), turn.timeline.id);
            if needs_look && let Some(obstacle) = look(&mut state, used, index, turn, thread, &mut waits) {
                return obstacle;
            }
            index += 1;
        }
        locked.push(state);
    }
    if !waits.is_empty() {
        drop(locked);
        return Decision::Wait(in_order(waits, uses));
    }
    let groups = uses.chunk_by(same_resource).zip(locked.iter_mut());
    let Mode::Record { has_users } = mode else {
        for (group, state) in groups {
            group.iter().for_each(|it| state.hold(it.range(), it.access(), holder(turns, it, thread)));
        }
        return Decision::Admitted { record_event: false };
    };
    let mut record_event = (has_users || !uses.is_empty()) && advance(turns);
    for (group, state) in groups {
        group.iter().for_each(|used| record_event |= record(state, used, turns));
    }
    Decision::Admitted { record_event }
}

/// Records a [held](Mode::Hold) operation, now that the driver has it, and releases its ranges. It says whether to
/// record an event on its streams. The turns and the uses are in the order that `admit` saw and left.
pub fn finish<B: Backend, U: Use<B>>(turns: &mut [Turn<'_, B>], uses: &[U], thread: ThreadId) -> bool {
    let mut record_event = !uses.is_empty() && advance(turns);
    for group in uses.chunk_by(same_resource) {
        let resource = group[0].resource();
        let mut state = resource.state.lock();
        for used in group {
            state.release(used.range(), used.access(), holder(turns, used, thread));
            record_event |= record(&mut state, used, turns);
        }
        drop(state);
        resource.released.notify_all();
    }
    record_event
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
) -> Option<Decision<B>> {
    let (range, access, own) = (used.range(), used.access(), Holder::Operation(thread, turn.timeline.id));
    if state.closed {
        return Some(Decision::Refused(index, Refusal::Closed));
    }
    if let Some(holder) = state.holder(range, access, |holder| holder != own) {
        return Some(match holder {
            Holder::Host => Decision::Refused(index, Refusal::HeldByHost),
            Holder::Operation(other, _) if other == thread => {
                Decision::Refused(index, Refusal::HeldOnOtherStream)
            }
            Holder::Operation(..) => Decision::Contended(index),
        });
    }
    let mut conflicts: Vec<Pending<B>> = Vec::new();
    state.record.conflicts(range, access, Some(turn), &mut conflicts);
    if !conflicts.is_empty() {
        state.moves.note_wait(access == Access::Write);
        keep_latest(&mut conflicts);
        waits.extend(conflicts.into_iter().map(|pending| Wait { cause: index, pending }));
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

fn holder<B: Backend>(turns: &[Turn<'_, B>], used: &impl Use<B>, thread: ThreadId) -> Holder {
    Holder::Operation(thread, turns[used.stream()].timeline.id)
}

/// This and the next say whether an event should follow the operation.
#[inline(always)]
fn advance<B: Backend>(turns: &mut [Turn<'_, B>]) -> bool {
    turns.iter_mut().fold(false, |any, turn| any | turn.advance())
}

#[inline(always)]
fn record<B: Backend>(state: &mut State<B>, used: &impl Use<B>, turns: &[Turn<'_, B>]) -> bool {
    let keeps_moving = state.moves.note_use(used.access() == Access::Write);
    keeps_moving | state.record.add(used.range(), used.access(), &turns[used.stream()], turns.len() == 1)
}
