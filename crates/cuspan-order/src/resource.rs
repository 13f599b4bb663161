//! Something that operations read and write: its pending accesses, and the holds on it.

use std::ops::ControlFlow;
use std::sync::Arc;

use crate::Backend;
use crate::eagerness::Moves;
use crate::exposure::Exposure;
use crate::footprint::{Footprint, join_footprint};
use crate::range::{Access, Range};
use crate::recent::Recent;
use crate::record::{Pending, Record, keep_latest};
use crate::set::{Extent, RangeSet};
use crate::sync::{Monitor, MonitorGuard};
use crate::tree::{Entry, Tree};

/// Tells a thread from the others that are alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ThreadId(pub usize);

/// The calling thread is inside an operation that holds the range, so waiting for it would never end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeldByThisThread;

/// Who holds a range: has an access to it that is in no record.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Holder {
    /// The host reads or writes it.
    Host,
    /// A thread is queuing an operation on the stream with this id.
    Operation(ThreadId, u64),
}

impl Holder {
    /// Whether it is an operation of another thread.
    fn is_other_than(self, thread: ThreadId) -> bool {
        matches!(self, Self::Operation(other, _) if other != thread)
    }
}

/// The held ranges, by [`Access`].
#[derive(Default)]
struct Holds([Tree<HoldTag, Option<Arc<RangeSet>>>; 2]);

/// The holder, and the address of the set that it holds, or 0.
type HoldTag = (Holder, usize);

fn tag(holder: Holder, extent: Extent<'_>) -> HoldTag {
    (holder, extent.set.map_or(0, |set| Arc::as_ptr(set).addr()))
}

pub(crate) struct State<B: Backend> {
    /// Operations on the bytes from here on are refused.
    pub(crate) limit: usize,
    /// How many entries `holds` has.
    pub(crate) held: usize,
    pub(crate) moves: Moves,
    pub(crate) record: Record<B>,
    /// Most resources never have one.
    holds: Option<Box<Holds>>,
}

impl<B: Backend> Default for State<B> {
    #[inline]
    fn default() -> Self {
        Self {
            limit: usize::MAX,
            held: 0,
            moves: Moves::default(),
            record: Record::default(),
            holds: None,
        }
    }
}

impl<B: Backend> State<B> {
    pub(crate) fn hold(&mut self, extent: Extent<'_>, access: Access, holder: Holder) {
        let holds = self.holds.get_or_insert_default();
        holds.0[access as usize].insert(Entry {
            range: extent.range,
            tag: tag(holder, extent),
            version: 1,
            value: extent.set.cloned(),
        });
        self.held += 1;
    }

    pub(crate) fn release(&mut self, extent: Extent<'_>, access: Access, holder: Holder) {
        let released = self
            .holds
            .as_mut()
            .and_then(|holds| holds.0[access as usize].remove(extent.range, tag(holder, extent)));
        self.held -= usize::from(released.is_some());
    }

    /// A holder for whom `counts` is true, of a range that conflicts with an access.
    pub(crate) fn holder(
        &self,
        extent: Extent<'_>,
        access: Access,
        counts: impl Fn(Holder) -> bool,
    ) -> Option<Holder> {
        let [reads, writes] = &self.holds.as_ref()?.0;
        let pick = |range: Range, (holder, _): HoldTag, set: &Option<Arc<RangeSet>>| {
            let conflicts = counts(holder)
                && extent
                    .first_common(Extent {
                        range,
                        set: set.as_ref(),
                    })
                    .is_some();
            if conflicts {
                ControlFlow::Break(holder)
            } else {
                ControlFlow::Continue(())
            }
        };
        writes
            .search(extent.range, 0, pick)
            .or_else(|| (access == Access::Write).then(|| reads.search(extent.range, 0, pick))?)
    }
}

/// The ordering state of an allocation, or of anything else that operations use. It lives in that thing, so that
/// forgetting a handle loses nothing.
pub struct Resource<B: Backend> {
    /// It is notified when an operation's hold ends.
    pub(crate) state: Monitor<State<B>>,
    pub(crate) recent: Recent,
}

impl<B: Backend> Default for Resource<B> {
    #[inline]
    fn default() -> Self {
        Self {
            state: Monitor::new(State::default()),
            recent: Recent::default(),
        }
    }
}

impl<B: Backend> Resource<B> {
    /// Says whether new operations on it are refused.
    pub fn set_closed(&self, closed: bool) {
        self.set_limit(if closed { 0 } else { usize::MAX });
    }

    /// Refuses new operations that use or keep the bytes from `limit` on.
    pub fn set_limit(&self, limit: usize) {
        let mut state = self.state.lock();
        state.limit = limit;
        // A routine checks the limit only where its claim has been recalled.
        state.record.catch_up();
        self.recent.invalidate();
    }

    /// Where the bytes begin that are refused: 0 while it is closed.
    pub fn limit(&self) -> usize {
        self.state.lock().limit
    }

    /// Whether new operations on it are refused.
    pub fn is_closed(&self) -> bool {
        self.limit() == 0
    }

    /// The pending accesses that conflict with this one: the latest of each stream, and the latest first.
    pub fn pending(&self, range: Range, access: Access) -> Vec<Pending<B>> {
        pending(&mut self.state.lock(), range, access)
    }

    /// A failure that has spoiled the contents of some of these bytes.
    pub fn failure(&self, extent: Extent<'_>) -> Option<Arc<Exposure>> {
        self.state.lock().record.spoiled_write(extent)
    }

    /// Stops counting its contents as spoiled. Later writes still wait for the failed work.
    pub fn forget_failures(&self) {
        let mut state = self.state.lock();
        if state.record.spoiled_write(Range::ALL.into()).is_none() {
            return;
        }
        for mut pending in std::mem::take(&mut state.record).all() {
            if pending.stamp.is_complete() {
                continue;
            }
            if pending.stamp.failure().is_some() {
                pending.access = Access::Read;
            }
            state.record.adopt(pending);
        }
        self.recent.invalidate();
    }

    /// Tells the stream of a pending access that an access of this kind is about to wait for it, and says how late that is:
    /// more than 0 if the stream has queued operations since. Such a stream then records events early for a while.
    pub fn note_need(&self, pending: &Pending<B>, access: Access) -> u64 {
        pending.stamp.timeline.note_need(self.recent.latest_time(
            pending.range,
            access,
            &pending.stamp,
        ))
    }

    /// Like [`pending`](Self::pending) for a write of all of it, once no other thread is queuing work on it.
    ///
    /// # Errors
    /// See [`HeldByThisThread`].
    pub fn pending_once_queued(
        &self,
        thread: ThreadId,
    ) -> Result<Vec<Pending<B>>, HeldByThisThread> {
        let mut state = self.once_queued(Range::ALL, Access::Write, thread)?;
        Ok(pending(&mut state, Range::ALL, Access::Write))
    }

    /// The latest access of each stream that it remembers, even if that is complete, and the latest first.
    pub fn last_uses(&mut self) -> Vec<Pending<B>> {
        let mut all = self.state.get_mut().record.all();
        keep_latest(&mut all);
        all
    }

    /// Readies it for another use of its memory, which must wait for what only [keeps](Range::kept) it alive too.
    #[inline]
    pub fn order_kept(&mut self) {
        self.state.get_mut().record.order_kept();
    }

    /// The id of the stream that all its accesses are of, where that is known without a search.
    #[inline]
    pub fn only_user(&mut self) -> Option<u64> {
        self.state.get_mut().record.only_user()
    }

    /// The ranges that it remembers accesses to, with those of one kind that touch each other joined.
    pub fn footprint(&self) -> Footprint {
        let all = self.state.lock().record.all();
        join_footprint(
            all.into_iter()
                .map(|it| (it.range, it.set, it.access))
                .collect(),
        )
    }

    /// Holds a range for the host until [`release_host`](Self::release_host), which refuses the operations that
    /// conflict. It gives the pending accesses that the host must wait for first, as [`pending`](Self::pending) does.
    ///
    /// # Errors
    /// See [`HeldByThisThread`].
    pub fn hold_for_host(
        &self,
        range: Range,
        access: Access,
        thread: ThreadId,
    ) -> Result<Vec<Pending<B>>, HeldByThisThread> {
        let mut state = self.once_queued(range, access, thread)?;
        let pending = pending(&mut state, range, access);
        if !pending.is_empty() {
            state
                .moves
                .note_wait(access == Access::Write, self.recent.take_unheard());
        }
        state.moves.note_use(access == Access::Write);
        state.hold(range.into(), access, Holder::Host);
        self.recent.invalidate();
        Ok(pending)
    }

    /// Undoes one [`hold_for_host`](Self::hold_for_host).
    pub fn release_host(&self, range: Range, access: Access) {
        self.state
            .lock()
            .release(range.into(), access, Holder::Host);
    }

    /// Returns another thread that is queuing an operation which conflicts with this access.
    pub fn other_holder(
        &self,
        extent: Extent<'_>,
        access: Access,
        thread: ThreadId,
    ) -> Option<ThreadId> {
        let state = self.state.lock();
        match state.holder(extent, access, |holder| holder.is_other_than(thread))? {
            Holder::Operation(other, _) => Some(other),
            Holder::Host => None,
        }
    }

    /// Sleeps while another thread is queuing an operation that conflicts with this access.
    pub fn wait_for_other_threads(&self, extent: Extent<'_>, access: Access, thread: ThreadId) {
        let is_other = |holder: Holder| holder.is_other_than(thread);
        let mut state = self.state.lock();
        while state.holder(extent, access, is_other).is_some() {
            state = self.state.wait(state);
        }
    }

    /// Takes over the pending accesses of a part of it, which lay at `offset`.
    pub fn absorb(&self, part: Self, offset: usize) {
        self.copy_pending_from(&part, offset);
    }

    /// The same, but the part keeps them too.
    pub fn copy_pending_from(&self, part: &Self, offset: usize) {
        let all = part.state.lock().record.all();
        let mut state = self.state.lock();
        for pending in all
            .into_iter()
            .filter(|pending| !pending.stamp.is_complete())
        {
            state.record.adopt(Pending {
                range: pending.range.shifted(offset),
                ..pending
            });
        }
    }

    /// Exchanges the pending accesses with another resource that stands for the same memory. The holds of `other`
    /// end: its owner proves that they were leaked.
    pub fn swap(&self, other: &mut Self) {
        other.recent.invalidate();
        let other = other.state.get_mut();
        (other.holds, other.held) = (None, 0);
        other.record.order_kept();
        let mut state = self.state.lock();
        state.record.catch_up();
        std::mem::swap(&mut *state, other);
        self.recent.invalidate();
    }

    fn once_queued(
        &self,
        range: Range,
        access: Access,
        thread: ThreadId,
    ) -> Result<MonitorGuard<'_, State<B>>, HeldByThisThread> {
        let mut state = self.state.lock();
        while let Some(Holder::Operation(other, _)) =
            state.holder(range.into(), access, |it| it != Holder::Host)
        {
            if other == thread {
                return Err(HeldByThisThread);
            }
            state = self.state.wait(state);
        }
        Ok(state)
    }
}

fn pending<B: Backend>(state: &mut State<B>, range: Range, access: Access) -> Vec<Pending<B>> {
    let mut found: Vec<Pending<B>> = Vec::new();
    state
        .record
        .conflicts(range.into(), access, None, &mut found);
    // The record keeps spoiled accesses after they are complete.
    found.retain(|pending| !pending.stamp.is_complete());
    keep_latest(&mut found);
    found
}
