//! An operation that one stream runs again and again with the same accesses, such as a graph's replay.
//!
//! A graph may use thousands of buffers, and taking each one's lock would cost many times what its
//! launch does. Most of them are weights, which nothing else writes. So a routine leaves a [`Claim`] in
//! each resource, which says: "my latest run has made these accesses". The time of that run is stored
//! once, in the routine, and a new run only changes that time.
//!
//! Anything that may conflict with a claim *recalls* it first. That turns the claim into ordinary entries
//! of the record, at the time of the latest run, and tells the routine. The next run checks that
//! resource in the usual way, and claims it again.
//!
//! | Operation | Weights | Input |
//! | --- | --- | --- |
//! | a run at time 5 | claimed | claimed |
//! | a run at time 6, which looks at neither | claimed | claimed |
//! | an upload to the input, which waits for time 6 | claimed | read at time 6, then written |
//! | a run at time 9, which waits for the upload | claimed | claimed |

use std::ptr;
use std::sync::Arc;
// The resource's lock orders all that matters, so loom need not explore this.
use std::sync::atomic::{AtomicBool, Ordering};

use smallvec::SmallVec;

use crate::Backend;
use crate::admission::Use;
use crate::range::{Access, Range};
use crate::set::{Extent, RangeSet};
use crate::sync::Mutex;
use crate::timeline::Timeline;
use crate::turn::Turn;

/// An operation that one stream runs again and again with the same uses. See
/// [`admit_routine`](crate::admit_routine).
pub struct Routine<B: Backend>(Arc<Shared<B>>);

struct Shared<B: Backend> {
    timeline: Arc<Timeline<B>>,
    /// The uses, by resource. A resource's number is its place here, and they rise with the addresses.
    resources: Vec<SmallVec<[KeptUse; 1]>>,
    latest: Mutex<Run>,
    has_ended: AtomicBool,
}

struct KeptUse {
    /// Its place among the operation's uses.
    index: usize,
    range: Range,
    set: Option<Arc<RangeSet>>,
    access: Access,
}

/// What a run has left behind.
#[derive(Default)]
pub(crate) struct Run {
    time: u64,
    /// The numbers of the resources that have no claim.
    pub(crate) unclaimed: SmallVec<[usize; 8]>,
}

impl<B: Backend> Routine<B> {
    /// A routine of this stream that has not run yet.
    pub fn new(timeline: &Arc<Timeline<B>>, uses: &[impl Use<B>]) -> Self {
        let address = |index: &usize| ptr::from_ref(uses[*index].resource()).addr();
        let keep = |&index: &usize| KeptUse {
            index,
            range: uses[index].extent().range,
            set: uses[index].extent().set.cloned(),
            access: uses[index].access(),
        };
        let mut indices: Vec<usize> = (0..uses.len()).collect();
        indices.sort_by_key(address);
        let mut resources: Vec<SmallVec<[KeptUse; 1]>> = Vec::new();
        for same in indices.chunk_by(|one, other| address(one) == address(other)) {
            resources.push(same.iter().map(keep).collect());
        }
        let latest = Mutex::<Run>::default();
        latest.lock().unclaimed.extend(0..resources.len());
        Self(Arc::new(Shared {
            timeline: timeline.clone(),
            resources,
            latest,
            has_ended: AtomicBool::new(false),
        }))
    }

    /// Whether it is this stream's.
    #[inline]
    pub fn runs_on(&self, timeline: &Arc<Timeline<B>>) -> bool {
        Arc::ptr_eq(&self.0.timeline, timeline)
    }

    /// Moves all claims on to the stream's latest operation. It returns what the run before has left,
    /// with the resources in order, and the caller must claim those or [undo](Self::undo) this.
    pub(crate) fn begin(&self, turn: &Turn<'_, B>) -> Run {
        debug_assert!(self.runs_on(turn.timeline));
        let new = Run {
            time: turn.state.time,
            unclaimed: SmallVec::new(),
        };
        let mut before = std::mem::replace(&mut *self.0.latest.lock(), new);
        before.unclaimed.sort_unstable();
        before
    }

    /// For a run that was not admitted.
    pub(crate) fn undo(&self, before: Run) {
        let mut latest = self.0.latest.lock();
        latest.time = before.time;
        latest.unclaimed.extend(before.unclaimed);
    }

    /// The indices of the uses of one resource.
    pub(crate) fn uses_of(&self, resource: usize) -> impl Iterator<Item = usize> {
        self.0.resources[resource].iter().map(|used| used.index)
    }

    pub(crate) fn claim(&self, resource: usize) -> Claim<B> {
        let uses = &self.0.resources[resource];
        Claim {
            routine: self.0.clone(),
            resource,
            writes: uses.iter().any(|used| used.access == Access::Write),
        }
    }
}

impl<B: Backend> Drop for Routine<B> {
    fn drop(&mut self) {
        self.0.has_ended.store(true, Ordering::Relaxed);
    }
}

/// Stands for the accesses that a routine's latest run has made to one resource.
pub(crate) struct Claim<B: Backend> {
    routine: Arc<Shared<B>>,
    resource: usize,
    writes: bool,
}

impl<B: Backend> Claim<B> {
    /// Whether any of its accesses is a write.
    #[inline]
    pub(crate) fn writes(&self) -> bool {
        self.writes
    }

    /// Whether the routine will never run again.
    pub(crate) fn has_ended(&self) -> bool {
        self.routine.has_ended.load(Ordering::Relaxed)
    }

    pub(crate) fn timeline(&self) -> &Arc<Timeline<B>> {
        &self.routine.timeline
    }

    pub(crate) fn accesses(&self) -> impl Iterator<Item = (Extent<'_>, Access)> {
        self.routine.resources[self.resource].iter().map(|used| {
            let extent = Extent {
                range: used.range,
                set: used.set.as_ref(),
            };
            (extent, used.access)
        })
    }

    /// Tells the routine that the claim is gone, and returns the time of its latest run.
    pub(crate) fn recall(&self) -> u64 {
        let mut latest = self.routine.latest.lock();
        latest.unclaimed.push(self.resource);
        latest.time
    }
}
