//! Something that operations read and write: its pending accesses, and the holds on it.

use std::ops::ControlFlow;

use crate::Backend;
use crate::eagerness::Moves;
use crate::range::{Access, Range};
use crate::record::{Pending, Record, keep_latest};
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

/// The held ranges, by [`Access`].
#[derive(Default)]
struct Holds([Tree<Holder, ()>; 2]);

pub(crate) struct State<B: Backend> {
    pub(crate) closed: bool,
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
        Self { closed: false, held: 0, moves: Moves::default(), record: Record::default(), holds: None }
    }
}

impl<B: Backend> State<B> {
    pub(crate) fn hold(&mut self, range: Range, access: Access, holder: Holder) {
        let holds = self.holds.get_or_insert_default();
        holds.0[access as usize].insert(Entry { range, tag: holder, version: 1, value: () });
        self.held += 1;
    }

    pub(crate) fn release(&mut self, range: Range, access: Access, holder: Holder) {
        let released = self.holds.as_mut().and_then(|holds| holds.0[access as usize].remove(range, holder));
        self.held -= usize::from(released.is_some());
    }

    /// A holder for whom `counts` is true, of a range that conflicts with an access.
    pub(crate) fn holder(
        &self,
        range: Range,
        access: Access,
        counts: impl Fn(Holder) -> bool,
    ) -> Option<Holder> {
        let [reads, writes] = &self.holds.as_ref()?.0;
        let pick = |_: Range, holder: Holder, (): &()| match counts(holder) {
            true => ControlFlow::Break(holder),
            false => ControlFlow::Continue(()),
        };
        writes
            .search(range, 0, pick)
            .or_else(|| (access == Access::Write).then(|| reads.search(range, 0, pick))?)
    }
}

/// The ordering state of an allocation, or of anything else that operations use. It lives in that thing, so that
/// forgetting a handle loses nothing.
pub struct Resource<B: Backend> {
    /// It is notified when an operation's hold ends.
    pub(crate) state: Monitor<State<B>>,
}

impl<B: Backend> Default for Resource<B> {
    #[inline]
    fn default() -> Self {
        Self { state: Monitor::new(State::default()) }
    }
}

impl<B: Backend> Resource<B> {
    /// Says whether new operations on it are refused.
    pub fn set_closed(&self, closed: bool) {
        self.state.lock().closed = closed;
    }

    /// Whether new operations on it are refused.
    pub fn is_closed(&self) -> bool {
        self.state.lock().closed
    }

    /// The pending accesses that conflict with this one: the latest of each stream, and the latest first.
    pub fn pending(&self, range: Range, access: Access) -> Vec<Pending<B>> {
        pending(&mut self.state.lock(), range, access)
    }

    /// Like [`pending`](Self::pending) for a write of all of it, once no other thread is queuing work on it.
    ///
    /// # Errors
    /// See [`HeldByThisThread`].
    pub fn pending_once_queued(&self, thread: ThreadId) -> Result<Vec<Pending<B>>, HeldByThisThread> {
        let mut state = self.once_queued(Range::ALL, Access::Write, thread)?;
        Ok(pending(&mut state, Range::ALL, Access::Write))
    }

    /// The latest access of each stream that it remembers, even if that is complete, and the latest first.
    pub fn last_uses(&mut self) -> Vec<Pending<B>> {
        let mut all = self.state.get_mut().record.all();
        keep_latest(&mut all);
        all
    }

    /// The id of the stream that all its accesses are of, where that is known without a search.
    #[inline]
    pub fn only_user(&mut self) -> Option<u64> {
        self.state.get_mut().record.only_user()
    }

    /// The ranges that it remembers accesses to, with those of one kind that touch each other joined.
    pub fn footprint(&self) -> Vec<(Range, Access)> {
        let all = self.state.lock().record.all();
        let mut footprint: Vec<(Range, Access)> = all.iter().map(|it| (it.range, it.access)).collect();
        footprint.dedup_by(|next, first| {
            let touches = first.1 == next.1 && next.0.start <= first.0.end;
            first.0 = if touches { first.0.hull(next.0) } else { first.0 };
            touches
        });
        footprint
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
            state.moves.note_wait(access == Access::Write);
        }
        state.moves.note_use(access == Access::Write);
        state.hold(range, access, Holder::Host);
        Ok(pending)
    }

    /// Undoes one [`hold_for_host`](Self::hold_for_host).
    pub fn release_host(&self, range: Range, access: Access) {
        self.state.lock().release(range, access, Holder::Host);
    }

    /// Sleeps while another thread is queuing an operation that conflicts with this access.
    pub fn wait_for_other_threads(&self, range: Range, access: Access, thread: ThreadId) {
        let is_other = |holder: Holder| matches!(holder, Holder::Operation(other, _) if other != thread);
        let mut state = self.state.lock();
        while state.holder(range, access, is_other).is_some() {
            state = self.state.wait(state);
        }
    }

    /// Takes over the pending accesses of a part of it, which lay at `offset`.
    pub fn absorb(&self, mut part: Self, offset: usize) {
        let (all, mut state) = (part.state.get_mut().record.all(), self.state.lock());
        for pending in all.into_iter().filter(|pending| !pending.stamp.is_complete()) {
            state.record.adopt(Pending { range: pending.range.shifted(offset), ..pending });
        }
    }

    /// Exchanges the pending accesses with another resource that stands for the same memory. The holds of `other`
    /// end: its owner proves that they were leaked.
    pub fn swap(&self, other: &mut Self) {
        let other = other.state.get_mut();
        (other.holds, other.held) = (None, 0);
        std::mem::swap(&mut *self.state.lock(), other);
    }

    fn once_queued(
        &self,
        range: Range,
        access: Access,
        thread: ThreadId,
    ) -> Result<MonitorGuard<'_, State<B>>, HeldByThisThread> {
        let mut state = self.state.lock();
        while let Some(Holder::Operation(other, _)) = state.holder(range, access, |it| it != Holder::Host) {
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
    state.record.conflicts(range, access, None, &mut found);
    keep_latest(&mut found);
    found
}
