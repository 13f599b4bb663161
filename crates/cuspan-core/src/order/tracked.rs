//! Things that GPU work uses: allocations, loaded code, peer links and graphs.

use std::cell::UnsafeCell;
use std::sync::Arc;

use smallvec::SmallVec;

use super::clock::Slot;
use super::habit::Habit;
use super::ledger::{self, Key};
use super::record::{Entry, Record, Span};
use crate::error::{Error, ErrorKind};

/// A resource's part of the ledger. It lives in the resource, so forgetting a handle loses nothing.
#[derive(Default)]
pub(crate) struct Tracked(UnsafeCell<State>);

// SAFETY: the state is reached only through the ledger's one `Key`, or by owning it.
unsafe impl Sync for Tracked {}

#[derive(Default)]
pub(super) struct State {
    pub(super) record: Record,
    pub(super) habit: Habit,
    pub(super) claims: SmallVec<[Claim; 2]>,
    /// Whether new work is refused, with [`Resource::refusal`].
    pub(super) closed: bool,
}

/// An access that is in no record yet: an operation that is being queued, or a host guard.
pub(super) struct Claim {
    pub(super) id: u64,
    pub(super) span: Span,
    pub(super) write: bool,
    /// The thread and stream of an operation. `None` for a host guard.
    pub(super) by: Option<(usize, Slot)>,
}

impl State {
    #[inline]
    pub(super) fn rivals(&self, span: Span, write: bool) -> impl Iterator<Item = &Claim> {
        self.claims.iter().filter(move |claim| (write || claim.write) && claim.span.overlaps(span))
    }

    #[inline]
    pub(super) fn unclaim(&mut self, id: u64) {
        if let Some(at) = self.claims.iter().rposition(|claim| claim.id == id) {
            self.claims.swap_remove(at);
        }
    }
}

impl Tracked {
    #[inline]
    pub(super) fn state<'a>(&'a self, _: &'a mut Key) -> &'a mut State {
        // SAFETY: there is one key, and it stays borrowed for as long as the state does.
        unsafe { &mut *self.0.get() }
    }

    pub(crate) fn set_closed(&self, closed: bool) {
        ledger::with(|ledger| self.state(&mut ledger.key).closed = closed);
    }

    pub(crate) fn is_closed(&self) -> bool {
        ledger::with(|ledger| self.state(&mut ledger.key).closed)
    }

    /// The ranges with pending accesses, and whether each is written.
    pub(crate) fn footprint(&self) -> Vec<(Span, bool)> {
        let accesses =
            |state: &State| state.record.entries.iter().map(|entry| (entry.span, entry.write)).collect();
        ledger::with(|ledger| accesses(self.state(&mut ledger.key)))
    }

    /// Takes over the pending accesses of a part, which lay at `offset`.
    pub(crate) fn absorb(&self, part: Self, offset: usize) {
        ledger::with(|ledger| {
            let record = &mut self.state(&mut ledger.key).record;
            for entry in part.0.into_inner().record.entries {
                let moved = Entry::new(entry.span.shifted(offset), entry.write, entry.stamp());
                record.add(moved, |stamp| ledger.timelines.is_done(stamp), |_| false);
            }
        });
    }

    /// Exchanges all that is known with another resource that stands for the same memory.
    pub(crate) fn swap(&self, other: &Self) {
        ledger::with(|ledger| {
            let own = std::mem::take(self.state(&mut ledger.key));
            *self.state(&mut ledger.key) = std::mem::replace(other.state(&mut ledger.key), own);
        });
    }

    /// Forgets guards that were leaked. Owning the resource proves that none can still be used.
    pub(crate) fn clear_guards(&mut self) {
        self.0.get_mut().claims.clear();
    }
}

/// Something that a graph can keep alive.
pub(crate) trait Resource: Send + Sync + 'static {
    fn tracked(&self) -> &Tracked;

    /// Why work is refused while the resource is closed.
    fn refusal(&self) -> Error {
        let message = "cannot use a buffer that was allocated in a capture that is under way or was abandoned: \
                       it has no contents";
        Error::new(ErrorKind::Capture, message)
    }
}

pub(crate) trait Share: Sync {
    fn share(&self) -> Arc<dyn Resource>;
}

impl<R: Resource> Share for Arc<R> {
    fn share(&self) -> Arc<dyn Resource> {
        self.clone()
    }
}

impl Share for Arc<dyn Resource> {
    fn share(&self) -> Arc<dyn Resource> {
        self.clone()
    }
}

/// One access of an operation.
#[derive(Clone, Copy)]
pub(crate) struct Use<'a> {
    pub(crate) tracked: &'a Tracked,
    /// `None` for memory that is being allocated or freed, which no capture sees.
    pub(crate) resource: Option<&'a dyn Share>,
    pub(crate) span: Span,
    pub(crate) write: bool,
}

impl<'a> Use<'a> {
    #[inline]
    pub(crate) fn new<R: Resource + ?Sized>(resource: &'a Arc<R>, span: Span, write: bool) -> Self
    where
        Arc<R>: Share,
    {
        Self { tracked: resource.tracked(), resource: Some(resource), span, write }
    }

    /// The allocation or the free of `tracked`'s memory.
    #[inline]
    pub(crate) fn exclusive(tracked: &'a Tracked, bytes: usize) -> Self {
        Self { tracked, resource: None, span: Span { start: 0, end: bytes }, write: true }
    }
}
