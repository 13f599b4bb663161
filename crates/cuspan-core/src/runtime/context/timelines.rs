//! The timelines of a context's streams, open or dropped, and syncing them all.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use cuspan_order::Snapshot;

use super::{Context, Owner};
use crate::driver::{self, Doing};
use crate::error::Result;
use crate::runtime::graphed;
use crate::runtime::order::{self, Busy, Timeline};

/// For each stream that is dropped, this many that were dropped earlier are asked about. That outpaces them, so
/// what is kept for dropped streams stays in proportion to their pending work.
const POLLS_PER_DROP: usize = 3;
/// So many are left alone, since a sync usually finds them complete first.
const UNASKED: usize = 4;

#[derive(Default)]
pub(super) struct Timelines {
    all: Vec<Weak<Timeline>>,
    /// The length at which those that are gone are dropped from `all`.
    prune_at: usize,
    /// Those of dropped streams whose work may be pending, the longest unasked first.
    closed: VecDeque<Closed>,
}

/// The timeline of a dropped stream.
struct Closed {
    timeline: Weak<Timeline>,
    /// Keeps it alive while it may be blocked. Nothing else need remember a callback, but calls
    /// that wait for the whole context must know of it.
    blocked: Option<Arc<Timeline>>,
}

impl Closed {
    fn new(timeline: &Arc<Timeline>) -> Self {
        Self {
            timeline: Arc::downgrade(timeline),
            blocked: timeline.may_block_after(0).then(|| timeline.clone()),
        }
    }
}

#[derive(Default)]
struct UntilSync(parking_lot::Mutex<Vec<Owner>>);

impl Context {
    pub(in crate::runtime) fn add_timeline(&self, timeline: &Arc<Timeline>) {
        let mut timelines = self.shared.timelines.lock();
        if timelines.all.len() >= timelines.prune_at {
            timelines.all.retain(|timeline| timeline.strong_count() > 0);
            timelines.prune_at = 2 * timelines.all.len() + 8;
        }
        timelines.all.push(Arc::downgrade(timeline));
    }

    /// Notes that a stream has been dropped.
    pub(in crate::runtime) fn add_closed_timeline(&self, timeline: &Arc<Timeline>) {
        let earlier: Vec<Closed> = {
            let closed = &mut self.shared.timelines.lock().closed;
            closed
                .drain(
                    ..if closed.len() < UNASKED {
                        0
                    } else {
                        POLLS_PER_DROP
                    },
                )
                .collect()
        };
        let mut pending: Vec<Closed> = vec![Closed::new(timeline)];
        for other in earlier.iter().filter_map(|it| it.timeline.upgrade()) {
            // A failure belongs to that other stream's work, and shows wherever that is waited for.
            let ends = [other.latest(), other.latest_blocker()];
            if ends.iter().all(|end| order::poll(end).unwrap_or(false)) {
                other.retire_events();
            } else {
                pending.push(Closed::new(&other));
            }
        }
        self.shared.timelines.lock().closed.extend(pending);
    }

    /// Lets go of the dropped streams that are known to be blocked no longer.
    fn forget_unblocked(&self) {
        let mut unblocked: Vec<Arc<Timeline>> = Vec::new();
        for closed in &mut self.shared.timelines.lock().closed {
            unblocked.extend(closed.blocked.take_if(|it| !it.may_block_after(0)));
        }
        // A timeline's events take a lock of the context's as they are dropped.
        drop(unblocked);
    }

    pub(in crate::runtime) fn timelines(&self) -> Vec<Arc<Timeline>> {
        self.shared
            .timelines
            .lock()
            .all
            .iter()
            .filter_map(Weak::upgrade)
            .collect()
    }

    /// Waits for all work in the context, unless that would ruin a capture. Returns the work of each stream.
    pub(super) fn wait_idle(&self) -> Result<Vec<Snapshot>> {
        let until_sync: Option<Arc<UntilSync>> = self.existing_attachment();
        let mut kept: Vec<Owner> = until_sync
            .iter()
            .flat_map(|it| std::mem::take(&mut *it.0.lock()))
            .collect();
        self.sync_all_streams().inspect_err(|_| {
            until_sync
                .iter()
                .for_each(|it| it.0.lock().append(&mut kept))
        })
    }

    /// Keeps something alive until a sync has covered all that the context has now.
    #[cfg(feature = "dlpack")]
    pub(crate) fn keep_until_sync(&self, value: Owner) {
        match self.attachment(|_| Ok(UntilSync::default())) {
            Ok(until_sync) => until_sync.0.lock().push(value),
            Err(_) => std::mem::forget(value),
        }
    }

    fn sync_all_streams(&self) -> Result<Vec<Snapshot>> {
        let _current = self.enter()?;
        graphed::before_host_wait();
        let _pause = graphed::pause_recording(self)?;
        let timelines = self.timelines();
        let _busy: Vec<Busy<'_>> = timelines
            .iter()
            .map(|it| it.busy().ok_or_else(|| order::being_captured(it)))
            .collect::<Result<_>>()?;
        let snapshots: Vec<Snapshot> = timelines
            .iter()
            .map(|timeline| timeline.turn().snapshot())
            .collect();
        driver::Context::sync_current().doing(|| format!("sync {}", self.device()))?;
        snapshots.iter().for_each(Snapshot::set_complete);
        self.forget_unblocked();
        Ok(snapshots)
    }

    /// Gives up on the work of a context that has faulted and is about to be destroyed.
    pub(super) fn forget_work(&self) {
        for timeline in self.timelines() {
            timeline.turn().snapshot().set_complete();
            timeline.retire_events();
        }
        self.forget_unblocked();
    }
}
